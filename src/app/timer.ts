import { HOUR, MINUTE, SECOND } from "../model/time.ts";

/** The host makes up for no late tick of a timer under a minute, so the next must come before an idle instance is gone. */
const LONGEST_UNMONITORED = 30 * SECOND;

/** A six-field CRON expression that fires at least every `ms`. CRON can only divide a minute or an hour. */
export function cronEvery(ms: number): string {
  if (ms < MINUTE) return `*/${Math.floor(Math.min(ms, LONGEST_UNMONITORED) / SECOND)} * * * * *`;
  return ms < HOUR ? `0 */${Math.floor(ms / MINUTE)} * * * *` : "0 0 * * * *";
}
