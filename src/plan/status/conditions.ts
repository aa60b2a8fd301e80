import { ASKED_FOR, firstBlocker, type Held } from "../../model/held.ts";
import type { Condition } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";

export type Verdict = Omit<Condition, "since">;

export function blockage(held: readonly Held[]): Verdict {
  const blocker = firstBlocker(held);
  return blocker
    ? { type: "Blocked", status: "True", reason: blocker.reason, message: blocker.message }
    : { type: "Blocked", status: "False", reason: "NothingBlocks", message: "Nothing holds this pool back." };
}

export function unknown(type: Condition["type"], reason: string, message: string): Verdict {
  return { type, status: "Unknown", reason, message };
}

/** `since` moves when the status does, and between a wait that the owner asked for and one that may raise an alert. */
export function withVerdicts(
  conditions: readonly Condition[],
  verdicts: readonly Verdict[],
  now: Instant,
): Condition[] {
  const byType = new Map(conditions.map((condition) => [condition.type, condition]));
  for (const verdict of verdicts) {
    const before = byType.get(verdict.type);
    const lasts =
      before?.status === verdict.status && ASKED_FOR.includes(before.reason) === ASKED_FOR.includes(verdict.reason);
    byType.set(verdict.type, { ...verdict, since: lasts ? before.since : now });
  }
  return [...byType.values()];
}
