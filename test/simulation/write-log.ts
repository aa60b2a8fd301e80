import type { Listener } from "./events.ts";
import type { Simulation } from "./simulation.ts";

/** Notes each write that reaches ARM or a cluster. A change that only moves code leaves these lines as they were. */
export function writeLogger(sim: Simulation, lines: string[]): Listener {
  const note = (text: string): void => void lines.push(`${new Date(sim.now).toISOString()} ${text}`);
  return {
    wrote: ({ pool, call, body }) => note(`${pool.label} ${call.name} ${JSON.stringify(body)} ${call.status}`),
    wroteToCluster: ({ request }) => note(`${request.method} ${request.path} ${JSON.stringify(request.body)}`),
  };
}
