import { clamp } from "../../model/collections.ts";
import type { MachineRecord } from "../../model/machine.ts";
import { isLargeGap } from "../../model/observation.ts";
import { wasAccepted } from "../../model/operation.ts";
import { HOUR, MINUTE, timeOfDay } from "../../model/time.ts";
import type { Draft } from "../draft.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { hasFailedState } from "./agent-pool.ts";

/** Well past the time by which `sku.capacity` follows a delete, or a listing a growth. */
const SETTLES_WITHIN = 3 * MINUTE;
/** A set can show Updating for ever. */
const SETTLES_WHILE_BUSY_WITHIN = 20 * MINUTE;

/** Long enough for the alert on a blocked pool to fire, and for someone to answer it. */
const UNEXPLAINED_GAP_WAIT = HOUR;

export function staying(draft: Draft): number {
  return draft.machines.length - draft.inState("deleting").length;
}

/** A machine that is being deleted may or may not still be part of `sku.capacity`. */
function discrepancy(draft: Draft): "capacityHigher" | "capacityLower" | undefined {
  const { capacity } = draft.found.set;
  if (capacity > draft.machines.length) return "capacityHigher";
  return capacity < staying(draft) ? "capacityLower" : undefined;
}

function settlingMs({ found, operations }: Draft): number {
  const busy = found.set.updating || operations.some(({ kind, phase }) => kind === "grow" && phase === "accepted");
  return busy ? SETTLES_WHILE_BUSY_WITHIN : SETTLES_WITHIN;
}

/** A disagreement that has lasted vouches for these two numbers alone: a listing that is shorter still is a new one. */
export function trackDisagreement(draft: Draft): void {
  const { found, pacing, input } = draft;
  const state = `${found.set.capacity} for ${found.machines.length}`;
  pacing.disagreement = discrepancy(draft) && extendStreak(pacing.disagreement, state, SETTLES_WITHIN, input);
}

/**
 * A gap is explained if it came from a rise in capacity, or from machines that we saw fail or being deleted.
 * What was missing from the start, or dropped out of the listing unannounced, may still be there.
 */
export function trackGap(draft: Draft, remembered: ReadonlyMap<string, MachineRecord>): void {
  const { found, input, record, pacing, now } = draft;
  const size = found.set.capacity - found.machines.length - draft.unlisted.length;
  if (size <= 0) {
    pacing.gap = undefined;
    return;
  }
  const known = new Set([...found.machines, ...record.departed].map(({ vmId }) => vmId));
  const dropped = [...remembered.values()].filter(({ vmId, newborn }) => !newborn && !known.has(vmId)).length;
  const before = pacing.gap ?? { size: 0, unexplained: 0, believedAt: now };
  const added = input.record.report.observedAt === undefined ? size : Math.min(size - before.size, dropped);
  const believedAt = added > 0 ? now + UNEXPLAINED_GAP_WAIT : before.believedAt;
  pacing.gap = { size, unexplained: clamp(before.unexplained + added, 0, size), believedAt };
}

/**
 * The set and its listing are two reads, and while they disagree one of them is stale or short.
 * A disagreement that lasts is no lag, and then the listing is believed.
 */
export function listingInDoubt(draft: Draft): "capacityHigher" | "capacityLower" | undefined {
  if (draft.unlisted.some(({ stage }) => stage !== "deleting")) return "capacityHigher";
  const { disagreement } = draft.pacing;
  if (!disagreement || hasLasted(disagreement, settlingMs(draft))) return undefined;
  const since = draft.now - disagreement.seenMs;
  const soon = draft.now + pollInterval(draft, since);
  draft.lookAgainAt(Math.min(soon, nextReadAt(disagreement, settlingMs(draft), draft.input)));
  return discrepancy(draft);
}

/** No lag and no spare machine explains such a capacity, so it is never believed. */
export function isCapacityFarTooLow(draft: Draft): boolean {
  return isLargeGap(staying(draft) - draft.found.set.capacity, staying(draft));
}

/** How many machines may be there that the listing lacks, unless they are few, or it has lacked them for long. */
export function unexplainedGap(draft: Draft): number {
  const { set, agentPool } = draft.found;
  const { unexplained = 0, believedAt = 0 } = draft.pacing.gap ?? {};
  if (!isLargeGap(unexplained, set.capacity) || (agentPool && hasFailedState(agentPool))) return 0;
  return draft.hasCome(believedAt) ? 0 : unexplained;
}

export function describeGap({ found: { set, machines }, pacing, now }: Draft): string {
  const until = timeOfDay(pacing.gap?.believedAt ?? now);
  return `The scale set lists ${machines.length} of a capacity of ${set.capacity}. At ${until} the listing is believed, so if it lacks machines, suspend the pool before then.`;
}

/** Listed machines that Azure is about to take away itself, or has already. */
export function mayHaveSpares(draft: Draft): boolean {
  const overprovisioning =
    draft.found.set.overprovisions && draft.operations.some((operation) => operation.growth && wasAccepted(operation));
  return overprovisioning || listingInDoubt(draft) === "capacityLower";
}

/** How long to leave something that has been under way since `since`: the longer it takes, the less often we ask. */
export function pollInterval({ now, input }: Draft, since: number): number {
  const age = now - since;
  return Math.round(Math.min(Math.max(age / 3, input.leaseMs / 6), age > 30 * MINUTE ? 5 * MINUTE : MINUTE));
}
