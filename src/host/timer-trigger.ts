import { setTimeout as sleep } from "node:timers/promises";
import { Cron } from "croner";
import { expandSettings } from "./configuration.ts";
import type { AppSettings, HostedFunction, Listener } from "./protocol.ts";
import type { ScheduleMonitor } from "./schedule-monitor.ts";

/** A run may last until the next tick, as the live watch does. What it leaves undone, the next start's run makes up for. */
const graceMs = 1000;

/**
 * Runs the function on its six-field schedule, in UTC. A run that falls due during another is left out. Ticks that
 * passed while the host was down are made up for by one run at the start, if the timer is monitored.
 */
export function timerTrigger(target: HostedFunction, settings: AppSettings, hostMonitor?: ScheduleMonitor): Listener {
  const { name, trigger } = target;
  const cron = parseSchedule(name, expandSettings(trigger.schedule ?? "", settings));
  const monitor = trigger.useMonitor === false || isFrequent(cron) ? undefined : hostMonitor;
  let running: Promise<unknown> | undefined;
  const run = (isPastDue: boolean): void => {
    const timer = { Schedule: { AdjustForDST: true }, ScheduleStatus: null, IsPastDue: isPastDue };
    running ??= target.invoke({ data: { json: JSON.stringify(timer) } }).finally(() => {
      running = undefined;
      monitor?.noteCaughtUp(name);
    });
  };
  cron.schedule(() => run(false));
  const caughtUpAt = monitor?.caughtUpAt(name);
  if (!caughtUpAt) monitor?.noteCaughtUp(name);
  const dueAt = caughtUpAt && cron.nextRun(caughtUpAt);
  if (dueAt && dueAt.getTime() <= Date.now()) run(true);
  else if (trigger.runOnStartup) run(false);
  return {
    async stop(): Promise<void> {
      cron.stop();
      await Promise.race([running, sleep(graceMs, undefined, { ref: false })]);
    },
  };
}

/** Azure monitors no timer that fires twice in the coming minute, whatever its `useMonitor` says. */
function isFrequent(cron: Cron): boolean {
  const [, second] = cron.nextRuns(2);
  return second !== undefined && second.getTime() < Date.now() + 60_000;
}

function parseSchedule(functionName: string, schedule: string): Cron {
  try {
    // Azure's dialect: "0/10" is a step, and a day must fit both day fields.
    return new Cron(schedule, { mode: "6-part", utcOffset: 0, sloppyRanges: true, domAndDow: true });
  } catch (cause) {
    throw new Error(`Function "${functionName}" needs a six-field CRON schedule, not "${schedule}".`, { cause });
  }
}
