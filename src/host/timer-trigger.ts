import { setTimeout as sleep } from "node:timers/promises";
import { Cron } from "croner";
import { expandSettings } from "./configuration.ts";
import type { AppSettings, HostedFunction, Listener } from "./protocol.ts";

/** A run may last until the next tick, as the live watch does. What it leaves undone, the next start's run makes up for. */
const graceMs = 1000;

/** Runs the function on its six-field schedule, in UTC. A run that falls due during another is left out. */
export function timerTrigger(target: HostedFunction, settings: AppSettings): Listener {
  const cron = parseSchedule(target.name, expandSettings(target.trigger.schedule ?? "", settings));
  let running: Promise<unknown> | undefined;
  const run = (): void => {
    const timer = { Schedule: { AdjustForDST: true }, ScheduleStatus: null, IsPastDue: false };
    running ??= target.invoke({ data: { json: JSON.stringify(timer) } }).finally(() => {
      running = undefined;
    });
  };
  cron.schedule(run);
  if (target.trigger.runOnStartup) run();
  return {
    async stop(): Promise<void> {
      cron.stop();
      await Promise.race([running, sleep(graceMs, undefined, { ref: false })]);
    },
  };
}

function parseSchedule(functionName: string, schedule: string): Cron {
  try {
    // Azure's dialect: "0/10" is a step, and a day must fit both day fields.
    return new Cron(schedule, { mode: "6-part", utcOffset: 0, sloppyRanges: true, domAndDow: true });
  } catch (cause) {
    throw new Error(`Function "${functionName}" needs a six-field CRON schedule, not "${schedule}".`, { cause });
  }
}
