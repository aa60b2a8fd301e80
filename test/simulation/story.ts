import type { AgentPoolSetup } from "../../src/sandbox/aks/setup.ts";
import type { ScaleSetSetup } from "../../src/sandbox/compute/setup.ts";
import { isWrite } from "./monitor.ts";
import type { Platform } from "./platform.ts";
import { Simulation, type SimulationOptions } from "./simulation.ts";
import type { WatchedPool } from "./watched-pool.ts";
import { aksCluster } from "./workload/agent-pools.ts";

interface Story extends SimulationOptions {
  set?: Partial<ScaleSetSetup>;
  agentPool?: Partial<AgentPoolSetup>;
  spec?: object | ((sim: Simulation) => object);
  prepare?(sim: Simulation, pool: WatchedPool): unknown;
}

/** A simulation without faults, with one scale set or agent pool that is managed as "red" and has had its first pass. */
export async function story({ set = {}, agentPool, spec = {}, prepare, ...options }: Story = {}) {
  const sim = new Simulation(options);
  const { azure } = sim;
  const resource = agentPool
    ? azure.addAgentPool({ cluster: aksCluster(sim), name: "red", ...agentPool })
    : azure.addScaleSet({ name: "red", ...set });
  const pool = sim.monitor.watch("red", resource);
  const api = (...request: Parameters<Platform["api"]>) => sim.until(sim.platform.api(...request));
  const apply = (fields: object) =>
    api("PUT", "pools/red", {
      name: "red",
      resourceId: resource.id,
      capacity: { min: 0, max: 10 },
      scaleDownMode: "Deallocate",
      ...fields,
    });
  // A simulation keeps no audit log.
  const writes: string[] = [];
  azure.audit.callListeners.add((call) => isWrite(call) && writes.push(call.name));
  await prepare?.(sim, pool);
  const { status, body } = await apply(typeof spec === "function" ? spec(sim) : spec);
  if (status !== 201) throw new Error(body?.error?.message);
  await sim.run(10_000);
  const broken = () => [...new Set(sim.violations.map(({ promise }) => promise))];
  return {
    sim,
    azure,
    pool,
    writes,
    api,
    apply,
    broken,
    scaleTo: (count: number) => api("PUT", "pools/red/desired", { count }),
  };
}
