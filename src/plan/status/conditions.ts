import { ASKED_FOR, firstBlocker, type Held } from "../../model/held.ts";
import type { Condition, Setback } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";

export type Verdict = Omit<Condition, "since"> & Partial<Pick<Condition, "since">>;

/** A pool that is blocked again has been so since its setback began. */
export function blockage(held: readonly Held[], setback?: Setback): Verdict {
  const blocker = firstBlocker(held);
  const since = blocker && !ASKED_FOR.includes(blocker.reason) ? setback?.since : undefined;
  if (blocker) return { ...verdict("Blocked", "True", blocker.reason, blocker.message), since };
  return verdict("Blocked", "False", "NothingBlocks", "Nothing holds this pool back.");
}

export function verdict(type: Verdict["type"], status: Verdict["status"], reason: string, message: string): Verdict {
  return { type, status, reason, message };
}

export function unobserved(reason: string, message: string): Verdict[] {
  return [verdict("Ready", "Unknown", reason, message), verdict("InSync", "Unknown", reason, message)];
}

/** `since` moves when the status does, and between a wait that the owner asked for and one that may raise an alert. */
export function withVerdicts(earlier: readonly Condition[], verdicts: readonly Verdict[], now: Instant): Condition[] {
  const byType = new Map(earlier.map((condition) => [condition.type, condition]));
  for (const next of verdicts) {
    const before = byType.get(next.type);
    const lasts =
      before?.status === next.status && ASKED_FOR.includes(before.reason) === ASKED_FOR.includes(next.reason);
    byType.set(next.type, { ...next, since: next.since ?? (lasts ? before.since : now) });
  }
  return [...byType.values()];
}
