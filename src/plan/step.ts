import type { Held } from "../model/held.ts";
import type { Instant } from "../model/time.ts";

/** What each step of the planner returns. A wait is part of the result, and is never booked on the side. */
export interface Step<T> {
  readonly value: T;
  readonly held: readonly Held[];
  /** Infinity if the step waits for no time. */
  readonly nextPassAt: Instant;
}

/** Something held back, a time for the next pass, or all that an earlier step waits for. */
export type Wait = Held | Instant | Step<unknown> | readonly Wait[] | false | undefined;

export function step<T>(value: T, ...waits: Wait[]): Step<T> {
  const held: Held[] = [];
  let nextPassAt = Infinity;
  const add = (wait: Wait): void => {
    if (wait === undefined || wait === false) return;
    if (typeof wait === "number") nextPassAt = Math.min(nextPassAt, wait);
    else if ("held" in wait) add([wait.held, wait.nextPassAt]);
    else if ("reason" in wait) {
      held.push(wait);
      add(wait.lookAgainAt);
    } else wait.forEach(add);
  };
  add(waits);
  return { value, held, nextPassAt };
}

export function hold(reason: Held["reason"], message: string, lookAgainAt?: Instant): Held {
  return { reason, message, lookAgainAt };
}

/** A deadline that has passed calls for no pass. */
export function soonestAhead(deadlines: readonly Instant[], now: Instant): Instant | undefined {
  return deadlines.some((at) => at > now) ? Math.min(...deadlines.filter((at) => at > now)) : undefined;
}
