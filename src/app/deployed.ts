import { AsyncLocalStorage } from "node:async_hooks";
import { ClusterCopies } from "../kubernetes/copy/copies.ts";
import type { LogRecord } from "../model/log.ts";
import type { Services } from "../model/ports/services.ts";
import { processEnvironment } from "./environment.ts";
import { systemRuntime } from "./runtime.ts";
import { servicesFrom } from "./services.ts";

type Logger = Pick<Console, "log" | "warn">;

const invocation = new AsyncLocalStorage<Logger>();

function log(record: LogRecord): void {
  const logger = invocation.getStore() ?? console;
  const line = JSON.stringify(record);
  if (record.event === "warning" || record.event === "poisoned") logger.warn(line);
  else logger.log(line);
}

const clusterCopies = new ClusterCopies(Date.now);

/** Made as the app loads, so that a bad setting stops it with the reason. It holds only clients and caches. */
export const services: Services = servicesFrom(processEnvironment(), systemRuntime(log), clusterCopies);

/** Runs a handler with its log lines tied to its invocation. */
export function invoke<T>(context: Logger, handler: (services: Services) => T): T {
  clusterCopies.dropUnused();
  return invocation.run(context, handler, services);
}
