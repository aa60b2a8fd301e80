import { take } from "../../../model/collections.ts";
import { isOpen } from "../../../model/ledger.ts";
import { formatDuration } from "../../../model/time.ts";
import { orderBy } from "../../choice.ts";
import { parkedDeleteVerdict } from "../../facts/agent-pool.ts";
import { aFifthOf, inState, worstDeficit } from "../../facts/counts.ts";
import type { Facts, Machine } from "../../facts/facts.ts";
import { agedAt } from "../../facts/parked.ts";
import { hold, step } from "../../step.ts";
import { isStuck } from "../../timing.ts";
import { type Proposal, proposals, type Reason } from "../removal.ts";

const COUNT_MOVED =
  "Deleting a parked node moved the pool's count, so parked.max and parked.maxAge are no longer enforced. Check the count, then retry the pool.";

/** Deletes the oldest parked machines above `parked.max`, and aged ones once others stand in for them. */
export const parkedLimit: Reason = {
  cause: "parkedLimit",
  needsCount: false,
  propose(facts, { authority, target, owned }) {
    const { now } = facts;
    if (owned && worstDeficit(facts, owned) > 0) return step([]);
    const parked = inState(facts, "parked").sort(orderBy(({ parkedAt = 0 }) => parkedAt));
    const waits = parked.map((machine) => agedAt(facts, machine)).find((at) => at > now);
    const open = facts.ledger.filter((entry) => isOpen(entry) && entry.cause === "parkedLimit");
    const underWay = open.filter(({ requestedAt }) => !isStuck(requestedAt, now)).length;
    const { due, protectedOnes } = pastLimits(facts, parked, target?.parkedMin ?? 0, underWay);
    const verdict = parkedDeleteVerdict(facts);
    if (verdict === "moveCount" && authority.owner === "another" && due.length > 0)
      return step(protectedOnes, waits, hold("CountMoved", COUNT_MOVED));
    // Without a verdict one machine goes first, to learn whether that moves a count which may be someone else's.
    return step([...(verdict ? due : take(due, 1 - open.length)), ...protectedOnes], waits);
  },
  lapse(facts, { machine }) {
    if (machine.stage !== "parked") return "it is no longer parked.";
    const isPastLimits =
      inState(facts, "parked").length >= facts.policy.parkedMax || facts.now >= agedAt(facts, machine);
    return isPastLimits ? undefined : "the limits on parked machines now let it stay.";
  },
};

/** `protectedOnes` would be due too, and are proposed so that the protection guard says what keeps them. */
type PastLimits = Record<"due" | "protectedOnes", Proposal[]>;
function pastLimits(facts: Facts, oldestFirst: readonly Machine[], parkedMin: number, underWay: number): PastLimits {
  const { parkedMax, parkedMaxAgeMs } = facts.policy;
  const isAged = (machine: Machine): boolean => facts.now >= agedAt(facts, machine);
  const free = oldestFirst.filter(({ seen }) => !seen.protected);
  const excess = take(free, oldestFirst.length - parkedMax);
  const left = oldestFirst.length - excess.length;
  const mostAged = Math.min(left - parkedMin, aFifthOf(oldestFirst.length) - underWay - excess.length);
  const aged = take(free.slice(excess.length).filter(isAged), mostAged);
  const kept = oldestFirst.filter((machine) => machine.seen.protected && (left > parkedMax || isAged(machine)));
  const tooMany = facts.retiredBy
    ? `The pool is replaced by "${facts.retiredBy}".`
    : `It is among the oldest of ${oldestFirst.length} parked machines, and parked.max is ${parkedMax}.`;
  const tooOld = `It has been parked for longer than parked.maxAge (${formatDuration(parkedMaxAgeMs)}).`;
  const deleting = (machines: readonly Machine[], reason: string): Proposal[] =>
    proposals(machines, { action: "Delete", cause: "parkedLimit", reason });
  return { due: [...deleting(excess, tooMany), ...deleting(aged, tooOld)], protectedOnes: deleting(kept, tooMany) };
}
