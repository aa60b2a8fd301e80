import { resolve } from "node:path";
import { startHost } from "../../host/host.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { keepServing, logFrom } from "../serving.ts";

export async function serve(
  options: GlobalOptions & { port: number; data: string; workerWake?: number },
): Promise<void> {
  const { port, data, workerWake: workerWakeMs } = options;
  const log = logFrom("information");
  const settings = { ...process.env, POOLKEEPER_LIVE_WATCH: process.env.POOLKEEPER_LIVE_WATCH?.trim() || "true" };
  await keepServing(options, () => startHost({ port, dataFolder: resolve(data), settings, log, workerWakeMs }));
}
