// "It has been so for a while": the one way in which a plan comes to believe what a single read may have wrong.
import { clamp } from "../model/collections.ts";
import type { PlanInput } from "../model/plan.ts";
import type { Streak } from "../model/streak.ts";
import type { Instant } from "../model/time.ts";
import { BLIND_SPELL, KEEP_ALIVE, MOST_SEEN_PER_READ, SHORTEST_BLIND_SPELL, shortestPollMs } from "./timing.ts";

type ReadTimes = Pick<PlanInput, "readAt" | "now" | "leaseMs">;

/** Whether this plan's read follows the streak's last without a blind spell. */
export function isUnbroken(streak: Streak, graceMs: number, { readAt }: ReadTimes): boolean {
  // What a short grace period waits out is short too, and can end and come again in less time.
  const blindMs = hasLasted(streak, graceMs) ? BLIND_SPELL : clamp(2 * graceMs, SHORTEST_BLIND_SPELL, BLIND_SPELL);
  return readAt <= streak.readAt + blindMs;
}

/** The most that one read adds, so that no streak lasts on fewer than four. */
function stepMs(graceMs: number): number {
  return Math.min(graceMs / 3, MOST_SEEN_PER_READ);
}

/** The streak after this plan's read showed `state`. It counts toward a grace period of `graceMs`. */
export function extendStreak(previous: Streak | undefined, state: string, graceMs: number, read: ReadTimes): Streak {
  const { readAt, now } = read;
  // A read takes time, so the count runs from the end of the first to the start of the last.
  if (previous?.state !== state || !isUnbroken(previous, graceMs, read)) return { state, seenMs: 0, readAt: now };
  const seenMs = previous.seenMs + clamp(readAt - previous.readAt, 0, Math.ceil(stepMs(graceMs)));
  return { state, seenMs, readAt: Math.max(readAt, previous.readAt) };
}

export function hasLasted(streak: Streak | undefined, graceMs: number): boolean {
  return streak !== undefined && streak.seenMs >= graceMs;
}

/** When the pool must be read again for the streak to go on. Early enough that a late pass loses no time. */
export function nextReadAt({ seenMs }: Streak, graceMs: number, { now, leaseMs }: ReadTimes): Instant {
  if (seenMs >= graceMs) return now + KEEP_ALIVE;
  return now + Math.max(shortestPollMs(leaseMs), Math.min(graceMs - seenMs, (2 * stepMs(graceMs)) / 3));
}
