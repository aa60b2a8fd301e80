import type { Held } from "../../model/held.ts";
import { LIMITS } from "../../model/limits.ts";
import { isPoweredOn } from "../../model/machine.ts";
import { MINUTE, timeOfDay } from "../../model/time.ts";
import { plural } from "../../model/wording.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import { describeGap, isCapacityFarTooLow, listingInDoubt, staying, unexplainedGap } from "../survey/listing.ts";
import { describeTarget, type Target } from "../target.ts";
import { unanswered } from "./calls.ts";
import { awaited, headroom } from "./supply.ts";

/** Growing while deletes run can overshoot, so they get this long to finish, and no longer. */
const DELETE_WAIT = 2 * MINUTE;

export interface Need {
  count: number;
  forParking: boolean;
}

export function grow(draft: Draft, target: Target, need: Need): void {
  if (need.count <= 0) {
    draft.pacing.growthWaitingSince = undefined;
    draft.pacing.growthStep = undefined;
    return;
  }
  const held = obstacle(draft, `create ${plural(need.count, "machine")}`);
  if (held) draft.held.push(held);
  else takeStep(draft, target, need);
}

function obstacle(draft: Draft, what: string): Held | undefined {
  const { now, pacing, found } = draft;
  const { grow: failed, eviction } = pacing.backoffs;
  if (isWaiting(failed, now)) return heldByBackoff(what, failed);
  if (isWaiting(eviction, now)) return heldByBackoff(what, eviction, "SpotEvicted");

  const distrust = draft.held.find(({ reason }) => reason === "RepairHalted" || reason === "NodeUnmatched");

  if (distrust && draft.inState("failed").some(({ seen }) => isPoweredOn(seen))) {
    return {
      reason: distrust.reason,
      message: `Cannot ${what}: the ones that look broken are powered on, and may be working.`,
    };
  }

  // If-Match fences a late growth, except that a write which only repeats a capacity that is too high may keep the ETag.
  const isFenced = found.set.etag && found.set.capacity <= found.machines.length;
  // A late delete or deallocate could hit a new machine that reuses the id.
  const inDoubt = unanswered(draft, "delete", "deallocate", ...(isFenced ? [] : ["grow" as const]));
  if (inDoubt.length > 0) {
    const until = Math.max(...inDoubt.map(({ expiresAt }) => expiresAt));
    const message = `Cannot ${what} before ${timeOfDay(until)}: an earlier call got no answer and may still take effect.`;
    return { reason: "OutcomeUnknown", message, lookAgainAt: until };
  }
  if (awaited(draft, false) + awaited(draft, true) > 0) {
    return { reason: "OperationInProgress", message: `Waiting to ${what} until Azure lists the last ones.` };
  }
  if (deletesNeedTime(draft))
    return {
      reason: "OperationInProgress",
      message: `Waiting to ${what} until the running deletes end, for two minutes at most.`,
    };
  const farTooLow = isCapacityFarTooLow(draft);
  if (!listingInDoubt(draft) && !farTooLow) return undefined;
  const advice = farTooLow ? "If this lasts, set its capacity to the number of its machines." : "This mends itself.";
  const message = `Cannot ${what} yet: the scale set's capacity is ${found.set.capacity}, and it lists ${found.machines.length}. ${advice}`;
  return { reason: "CapacityMismatch", message, lookAgainAt: farTooLow ? now + 5 * MINUTE : undefined };
}

function deletesNeedTime(draft: Draft): boolean {
  const sendingOne = draft.actions.some(({ write }) => write.kind === "delete");
  if (!sendingOne && draft.inState("deleting").every(({ stageSince }) => draft.hasCome(stageSince + DELETE_WAIT)))
    return false;
  // Measured from the first wait, or a steady stream of deletes would hold growth for ever.
  draft.pacing.growthWaitingSince ??= draft.now;
  return !draft.hasCome(draft.pacing.growthWaitingSince + DELETE_WAIT);
}

function takeStep(draft: Draft, target: Target, need: Need): void {
  const { pacing, found } = draft;
  // Growth is sent before this pass's deletes, so their machines still stay when it lands.
  const stay = staying(draft);
  const room = headroom(draft, target);
  // A higher count would only wake parked nodes, so the warm pool grows through the scale set.
  const throughAks = found.agentPool !== undefined && !need.forParking;
  const wakes = throughAks ? draft.inState("parked").length : 0;
  const asked = Math.min(need.count, pacing.growthStep?.size ?? Infinity, room, LIMITS.machinesPerPool - stay + wakes);
  // By now a capacity above the listing has outlasted any lag. Writing just past the listing mends it, unless the listing
  // may be the one at fault: then only a capacity that is no lower is sure to remove nothing.
  const unseen = unexplainedGap(draft);
  const least = unseen > 0 ? found.set.capacity : Math.min(found.set.capacity, found.machines.length) + 1;
  const capacity = Math.max(least, stay + asked);
  const adds = throughAks ? asked : capacity - stay;
  if (unseen > 0 && adds > Math.max(asked, 0)) {
    draft.hold("CapacityMismatch", `Cannot create ${plural(need.count, "machine")} yet. ${describeGap(draft)}`);
    return;
  }
  if (asked <= 0 || adds > room || stay + adds - wakes > LIMITS.machinesPerPool) {
    const limit =
      adds > room || room <= 0 ? `the maximum of ${target.max}` : "the limit of 1,000 machines, parked ones included";
    const message = `Cannot create ${plural(need.count, "machine")}: with machines that are failed, unlisted or still being deleted, the pool could pass ${limit}.`;
    draft.hold(need.forParking ? "NoRoomToWarm" : "NoRoomToGrow", message);
    return;
  }
  const reason = need.forParking
    ? `${plural(need.count, "more machine")} should be parked and ready (parked.min is ${target.parkedMin}).`
    : `${describeTarget(target)}, and ${plural(need.count, "more machine")} ${wakes > 0 ? "must come, parked ones first" : "must be created"}.`;
  const reduced = asked < need.count && asked === pacing.growthStep?.size;
  const growth = { asked, awaited: adds, forParking: need.forParking, reduced, etag: found.set.etag };
  if (!reduced) pacing.growthStep = undefined;
  if (throughAks) {
    draft.countChange = { by: asked, reason, growth };
    return;
  }
  draft.write({ kind: "grow", set: found.set, capacity }, reason, { growth });
  pacing.growthWaitingSince = undefined;
  pacing.rivalry.lastCorrection = { direction: "up", at: draft.now };
}
