import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Log } from "./protocol.ts";

/** Remembers, from one start of the host to the next, up to when each timer's ticks have been run. */
export interface ScheduleMonitor {
  caughtUpAt(functionName: string): Date | undefined;
  noteCaughtUp(functionName: string): void;
}

/** Azure keeps this in a blob for each timer. Losing it costs one late run at most. */
export function monitorInFolder(folder: string, log: Log): ScheduleMonitor {
  const fileOf = (functionName: string): string => join(folder, `timer-${functionName}.txt`);
  return {
    caughtUpAt(functionName) {
      try {
        const at = new Date(readFileSync(fileOf(functionName), "utf8"));
        return Number.isNaN(at.getTime()) ? undefined : at;
      } catch {
        return undefined;
      }
    },
    noteCaughtUp(functionName) {
      try {
        writeFileSync(fileOf(functionName), new Date().toISOString());
      } catch (error) {
        log("warning", `Cannot record the run of "${functionName}": ${(error as Error).message}`);
      }
    },
  };
}
