import { ClusterCopies } from "../kubernetes/copy/copies.ts";
import type { Services } from "../model/ports/services.ts";
import { processEnvironment } from "./environment.ts";
import { type Logger, loggingTo, logToInvocation } from "./invocation-log.ts";
import { systemRuntime } from "./runtime.ts";
import { servicesFrom } from "./services.ts";

const clusterCopies = new ClusterCopies(Date.now);

/** Made as the app loads, so that a bad setting stops it with the reason. It holds only clients and caches. */
export const services: Services = servicesFrom(processEnvironment(), systemRuntime(logToInvocation), clusterCopies);

/** Runs a handler with its log lines tied to its invocation. */
export function invoke<T>(context: Logger, handler: (services: Services) => Promise<T>): Promise<T> {
  clusterCopies.dropUnused();
  return loggingTo(context, () => handler(services));
}
