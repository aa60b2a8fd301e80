// A pool that Azure refuses is blocked only between its tries. An alert must count through those tries.
import { ASKED_FOR, firstBlocker, type Held } from "../../model/held.ts";
import type { NodeAction } from "../../model/plan.ts";
import type { Report, Setback } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import type { Goal } from "../demand/target.ts";
import { inState } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { RELAPSE_WITHIN } from "../timing.ts";

/** These are not known to be over until a call has got somewhere. Any other is over when a pass no longer finds it. */
const ANSWERED_BY_A_TRY: readonly Held["reason"][] = [
  "Throttled",
  "Forbidden",
  "NodeWriteFailed",
  "QuotaExceeded",
  "AllocationFailed",
  "MachineFailed",
  "WriteFailed",
  "SpotEvicted",
  "OutcomeUnknown",
];

/** What a pass in which nothing blocks says of the setback before it. */
export interface Recovery {
  /** Fewer machines run than the target. */
  readonly isShort: boolean;
  /** A try is under way, and has not got anywhere yet. */
  readonly isTrying: boolean;
}

export function setbackAfter(
  before: Report,
  held: readonly Held[],
  { isShort, isTrying }: Recovery,
  now: Instant,
): Setback | undefined {
  const blocker = firstBlocker(held);
  if (blocker?.reason === "Suspended") return undefined;
  const setback = now < (before.setback?.caughtUpAt ?? now) + RELAPSE_WITHIN ? before.setback : undefined;
  if (blocker && !ASKED_FOR.includes(blocker.reason)) {
    const { reason, message } = blocker;
    return { since: setback?.since ?? blockedSince(before) ?? now, blocker: { reason, message } };
  }
  if (!setback || setback.caughtUpAt !== undefined) return setback;
  if (setback.blocker && isTrying && ANSWERED_BY_A_TRY.includes(setback.blocker.reason)) return setback;
  return { since: setback.since, caughtUpAt: isShort ? undefined : now };
}

/** Format 1 kept no setback. */
function blockedSince({ conditions }: Report): Instant | undefined {
  const blocked = conditions.find(({ type, status }) => type === "Blocked" && status === "True");
  return blocked && !ASKED_FOR.includes(blocked.reason) ? blocked.since : undefined;
}

export function recoveryOf(facts: Facts, { owned }: Goal, nodeActions: readonly NodeAction[]): Recovery {
  const { machines, operations, ledger, record, now } = facts;
  if (!record.report.setback) return { isShort: false, isTrying: false };
  const isShort = inState(facts, "running").length < (owned?.count ?? 0);
  const booting = machines.filter(({ stage }) => stage === "starting");
  // Power is all that Azure was refusing, unless the machines themselves failed to come up.
  const needsOnlyPower = record.report.setback.blocker?.reason !== "MachineFailed";
  const gotMachine =
    machines.some(({ boot }) => boot?.readyAt === now) ||
    (needsOnlyPower && booting.some(({ seen }) => seen.power === "running"));
  const removedOne = !isShort && ledger.some(({ state, finishedAt }) => state === "done" && finishedAt === now);
  const wasUnreadable = record.pacing.backoffs.read !== undefined;
  const isAtWork = isShort || booting.length + operations.length + nodeActions.length > 0;
  return { isShort, isTrying: isAtWork && !gotMachine && !removedOne && !wasUnreadable };
}
