import { type Backoff, type CloudFailure, describeFailure, type FailureKind, isLackOfRoom } from "../model/failure.ts";
import { type BlockingReason, DETAILS_MARK, type Held } from "../model/held.ts";
import type { Moment } from "../model/plan.ts";
import { jitter } from "../model/retry.ts";
import { type Instant, timeOfDay } from "../model/time.ts";
import { LASTING_FAULT, LONGEST_BACKOFF, PASSING_FAULT } from "./timing.ts";

function firstDelay(failure: CloudFailure): number {
  return isLackOfRoom(failure) || failure.kind === "machine" ? LASTING_FAULT : PASSING_FAULT;
}

export function backOff(
  previous: Backoff | undefined,
  failure: CloudFailure,
  { now, nonce }: Moment,
  first = firstDelay(failure),
): Backoff {
  // A call that we held back, or that was throttled, does not show that the work fails, so later waits get no longer.
  if (failure.kind === "notSent") return { attempts: previous?.attempts ?? 0, until: now, failure };
  if (failure.retryAt !== undefined) {
    const spread = Math.max(0, failure.retryAt - now) * 0.1 * jitter(nonce);
    return { attempts: previous?.attempts ?? 0, until: Math.round(failure.retryAt + spread), failure };
  }
  // One fault often shows twice, in its operation and on its machines.
  if (isWaiting(previous, now) && firstDelay(previous.failure) >= first) {
    return isLackOfRoom(failure) ? { ...previous, failure } : previous;
  }
  const attempts = previous && firstDelay(previous.failure) >= firstDelay(failure) ? previous.attempts + 1 : 1;
  return { attempts, until: now + backoffMs(first, attempts, nonce), failure };
}

/** The wait after so many failures in a row. It is jittered, so that hosts do not retry together. */
export function backoffMs(firstMs: number, attempts: number, nonce: string, factor = 2): number {
  const grownMs = firstMs * factor ** Math.min(attempts - 1, 20);
  return Math.round(Math.min(LONGEST_BACKOFF, grownMs * (1 + jitter(nonce) / 4)));
}

export function isWaiting(backoff: Backoff | undefined, now: Instant): backoff is Backoff & { waiting?: true } {
  return backoff !== undefined && backoff.until > now;
}

/** A fault that has not come back for the longest backoff starts again from the shortest wait. */
export function hasFaded(backoff: Backoff | undefined, now: Instant): boolean {
  return backoff !== undefined && now > backoff.until + LONGEST_BACKOFF;
}

const ADVICE: Partial<Record<FailureKind, [BlockingReason, string]>> = {
  throttled: ["Throttled", " Wait, and look for whatever else calls Azure so often."],
  quota: ["QuotaExceeded", " Raise the quota or lower the count."],
  allocation: ["AllocationFailed", " Try another size or zone, or set fallbackTo."],
  machine: ["MachineFailed", " Check the image, the extensions and startTimeout."],
  forbidden: ["Forbidden", " Check the role assignments and locks; `poolkeeper doctor` names missing rights."],
};

const EVICTED = " If evictions go on, try another size or zone.";
const SEE_DETAILS = " If this lasts, mend what the details name.";

export function heldByBackoff(what: string, backoff: Backoff, otherwise: BlockingReason = "WriteFailed"): Held {
  const { failure, until } = backoff;
  const [reason, advice] = ADVICE[failure.kind] ?? [otherwise, otherwise === "SpotEvicted" ? EVICTED : SEE_DETAILS];
  const message = `Cannot ${what}.${advice} Next try at ${timeOfDay(until)}.${DETAILS_MARK}${describeFailure(failure)}`;
  return { reason, message, lookAgainAt: until };
}
