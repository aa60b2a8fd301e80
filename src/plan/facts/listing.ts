// Whether the listing can be trusted. The set and its listing are two reads, and either can be stale or short.
import { clamp } from "../../model/collections.ts";
import { isLargeGap } from "../../model/observation.ts";
import { wasAccepted } from "../../model/operation.ts";
import type { Pacing } from "../../model/pacing.ts";
import { timeOfDay } from "../../model/time.ts";
import { type Step, step } from "../step.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { BUSY_LISTING_SETTLES, LISTING_SETTLES, nextPollAt, UNEXPLAINED_GAP_WAIT } from "../timing.ts";
import { hasFailedState } from "./agent-pool.ts";
import type { Tracked } from "./facts.ts";

type Discrepancy = "capacityHigher" | "capacityLower" | undefined;

export function trackListing(before: Tracked): Step<Tracked> {
  const { pacing, now } = before;
  // A disagreement that has lasted vouches for these two numbers alone: a listing that is shorter still is a new one.
  const state = pairOf(before);
  const disagreement = discrepancy(before) && extendStreak(pacing.disagreement, state, LISTING_SETTLES, before);
  const facts = { ...before, pacing: { ...pacing, disagreement, gap: trackGap(before) } };
  const settling = disagreement && !hasLasted(disagreement, settlingMs(facts)) ? disagreement : undefined;
  const short = unexplainedGap(facts) > 0 && facts.pacing.gap?.streak;
  const polls = settling && [nextPollAt(facts, now - settling.seenMs), nextReadAt(settling, settlingMs(facts), facts)];
  return step(facts, polls, short && nextReadAt(short, UNEXPLAINED_GAP_WAIT, facts));
}

export function pairOf({ found }: Pick<Tracked, "found">): string {
  return `${found.set.capacity} for ${found.machines.length}`;
}

/** Earlier passes saw this very capacity and listing disagree for long enough to believe the listing. */
export function hasKnownGap(facts: Tracked): boolean {
  const { disagreement } = facts.record.pacing;
  return disagreement?.state === pairOf(facts) && hasLasted(disagreement, LISTING_SETTLES);
}

export function staying({ machines }: Pick<Tracked, "machines">): number {
  return machines.filter(({ stage }) => stage !== "deleting").length;
}

function undeleted(machines: Tracked["found"]["machines"]): number {
  return machines.filter(({ provisioning }) => provisioning !== "Deleting").length;
}

/** A machine that shows as being deleted may or may not still be part of `sku.capacity`. Our word alone explains nothing. */
function discrepancy(facts: Tracked): Discrepancy {
  const { set, machines } = facts.found;
  if (set.capacity > machines.length || maskedGap(facts) > 0) return "capacityHigher";
  return set.capacity < undeleted(machines) ? "capacityLower" : undefined;
}

/** Machines that have left the capacity, and are still listed as being deleted, can hide a gap that has not closed. */
function maskedGap({ found: { set, machines }, record, remembered }: Tracked): number {
  const unexplained = record.pacing.gap?.unexplained ?? 0;
  if (unexplained === 0) return 0;
  const appeared = machines.filter(({ vmId }) => !remembered.has(vmId)).length;
  return Math.min(unexplained - appeared, set.capacity - undeleted(machines));
}

function settlingMs({ found, operations }: Tracked): number {
  const busy = found.set.updating || operations.some(({ kind, phase }) => kind === "grow" && phase === "accepted");
  return busy ? BUSY_LISTING_SETTLES : LISTING_SETTLES;
}

/**
 * A gap is explained if it came from a rise in capacity, or from machines that we saw fail or being deleted.
 * What was missing from the start, or dropped out of the listing unannounced, may still be there.
 */
function trackGap(facts: Tracked): Pacing["gap"] {
  const { found, record, pacing, unlisted, remembered } = facts;
  const size = Math.max(
    found.set.capacity - found.machines.length - unlisted.length,
    maskedGap(facts) - unlisted.length,
  );
  if (size <= 0) return undefined;
  const deleted = pacing.absences?.filter((absence) => absence.deleted) ?? [];
  const known = new Set([...found.machines, ...deleted].map(({ vmId }) => vmId));
  const dropped = [...remembered.values()].filter(({ vmId, newborn }) => !newborn && !known.has(vmId)).length;
  const before = pacing.gap ?? { size: 0, unexplained: 0 };
  const added = record.report.observedAt === undefined ? size : Math.min(size - before.size, dropped);
  const streak = extendStreak(added > 0 ? undefined : before.streak, "short", UNEXPLAINED_GAP_WAIT, facts);
  const unexplained = hasLasted(streak, UNEXPLAINED_GAP_WAIT) ? 0 : clamp(before.unexplained + added, 0, size);
  return { size, unexplained, streak: unexplained > 0 ? streak : undefined };
}

/** How the capacity and the listing disagree, until that has lasted. Then it is no lag, and the listing is believed. */
export function listingInDoubt(facts: Tracked): Discrepancy {
  if (facts.unlisted.some(({ stage }) => stage !== "deleting")) return "capacityHigher";
  const { disagreement } = facts.pacing;
  return !disagreement || hasLasted(disagreement, settlingMs(facts)) ? undefined : discrepancy(facts);
}

/** No lag and no spare machine explains such a capacity, so it is never believed. */
export function isCapacityFarTooLow(facts: Tracked): boolean {
  return isLargeGap(staying(facts) - facts.found.set.capacity, staying(facts));
}

/** How many machines may be there that the listing lacks, unless they are few, or it has lacked them for long. */
export function unexplainedGap({ found: { set, agentPool }, pacing }: Tracked): number {
  const unexplained = pacing.gap?.unexplained ?? 0;
  return isLargeGap(unexplained, set.capacity) && !(agentPool && hasFailedState(agentPool)) ? unexplained : 0;
}

export function describeGap({ found: { set, machines }, pacing, now }: Tracked): string {
  const until = timeOfDay(now + UNEXPLAINED_GAP_WAIT - (pacing.gap?.streak?.seenMs ?? 0));
  return `The scale set lists ${machines.length} of a capacity of ${set.capacity}. At about ${until} the listing is believed, so if it lacks machines, suspend the pool before then.`;
}

/** The listing may show machines that Azure is about to take away itself, or has already. */
export function mayHaveSpares(facts: Tracked): boolean {
  const isGrowing = facts.operations.some((operation) => operation.growth && wasAccepted(operation));
  return (facts.found.set.overprovisions && isGrowing) || listingInDoubt(facts) === "capacityLower";
}
