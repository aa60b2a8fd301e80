// Ties each log line to the invocation that caused it.
import { AsyncLocalStorage } from "node:async_hooks";
import type { LogRecord } from "../model/log.ts";

export type Logger = Pick<Console, "log" | "warn">;

const invocation = new AsyncLocalStorage<{ logger: Logger }>();

export function logToInvocation(record: LogRecord): void {
  const logger = invocation.getStore()?.logger ?? console;
  const line = JSON.stringify(record);
  if (record.event === "warning" || record.event === "poisoned") logger.warn(line);
  else logger.log(line);
}

/** A slow first pass outlives its reply, and the host drops a finished invocation's lines. Those go to the console. */
export async function loggingTo<T>(context: Logger, handler: () => Promise<T>): Promise<T> {
  const current = { logger: context };
  try {
    return await invocation.run(current, handler);
  } finally {
    current.logger = console;
  }
}
