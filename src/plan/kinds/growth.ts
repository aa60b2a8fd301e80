// Asking for more machines, in a way that never leaves Azure a machine to remove.
import type { Held } from "../../model/held.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Growth } from "../../model/operation.ts";
import { timeOfDay } from "../../model/time.ts";
import { plural } from "../../model/wording.ts";
import { describeTarget, type Target } from "../demand/demand.ts";
import { awaited, headroom, inState, unanswered } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { describeGap, isCapacityFarTooLow, listingInDoubt, staying, unexplainedGap } from "../facts/listing.ts";
import { replacementsToWarm } from "../facts/refresh.ts";
import type { Intent } from "../intent.ts";
import type { PlannedWrite } from "../operations.ts";
import { hold, type Step, soonestAhead, step } from "../step.ts";
import type { Creation } from "../supply.ts";
import { DELETE_WAIT, RECHECK } from "../timing.ts";
import type { Writes } from "./kind.ts";

/** A write of the scale set's capacity. An agent pool may instead add `growth.asked` to its count. */
export type Raise = PlannedWrite & { readonly growth: Growth };

type Grown = Pick<Writes, "pacing"> & { readonly raise?: Raise };

interface GrowthPath {
  /** The pass's other calls. */
  readonly after: readonly PlannedWrite[];
  /** The growth goes through AKS's count, which starts parked nodes before it creates any. */
  readonly wakesParked: boolean;
}

export function planGrowth({ facts, create }: Intent, target: Target | undefined, route: GrowthPath): Step<Grown> {
  const { now, pacing } = facts;
  if (!create || !target) return step({});
  if (create.count <= 0) return step({ pacing: { growthStep: undefined, growthWaitingSince: undefined } });
  const what = plural(create.count, "machine");
  const otherCall = heldByEarlierCall(facts, what) ?? heldByStopOfNewMachine(facts, route, what);
  if (otherCall) return step({}, otherCall);

  const deadlines = inState(facts, "deleting").map(({ stageSince }) => stageSince + DELETE_WAIT);
  const isDeleting = deadlines.some((at) => at > now) || route.after.some(({ write }) => write.kind === "delete");
  // The wait is measured from its beginning, or a steady stream of deletes would hold growth for ever.
  const growthWaitingSince = pacing.growthWaitingSince ?? (isDeleting ? now : undefined);
  const waitEnds = (growthWaitingSince ?? now) + DELETE_WAIT;
  const message = `Waiting to create ${what} until the running deletes end, for two minutes at most.`;
  const deleting = hold("OperationInProgress", message, soonestAhead([waitEnds, ...deadlines], now));
  const held = isDeleting && now < waitEnds ? deleting : heldByListing(facts, what);
  const { value: raise, ...waits } = held ? step(undefined, held) : raiseBy(facts, target, create, route);
  if (!raise) return { ...waits, value: { pacing: { growthWaitingSince } } };
  const growthStep = raise.growth.reduced ? pacing.growthStep : undefined;
  return step({
    raise,
    pacing: { growthStep, growthWaitingSince: route.wakesParked ? growthWaitingSince : undefined },
  });
}

function heldByEarlierCall(facts: Facts, what: string): Held | undefined {
  const { set, machines } = facts.found;
  // If-Match fences a late growth, except that a write which only repeats a capacity that is too high may keep the ETag.
  const isFenced = set.etag && set.capacity <= machines.length;
  // A late delete or deallocate could hit a new machine that reuses the id.
  const inDoubt = unanswered(facts, "delete", "deallocate", ...(isFenced ? [] : ["grow" as const]));
  if (inDoubt.length > 0) {
    const until = Math.max(...inDoubt.map(({ expiresAt }) => expiresAt));
    const message = `Cannot create ${what} before ${timeOfDay(until)}: an earlier call got no answer and may still take effect.`;
    return hold("OutcomeUnknown", message, until);
  }
  if (awaited(facts, "work") + awaited(facts, "parking") === 0) return undefined;
  return hold("OperationInProgress", `Waiting to create ${what} until Azure lists the last ones.`);
}

/** Azure may take away a machine that it is still creating. A growth would then reuse the id that the stop names. */
function heldByStopOfNewMachine({ machines, now }: Facts, { after }: GrowthPath, what: string): Held | undefined {
  const creating = new Set(machines.flatMap(({ vmId, seen }) => (seen.provisioning === "Creating" ? vmId : [])));
  const stopped = after.flatMap(({ write }) => ("machines" in write && write.kind !== "start" ? write.machines : []));
  if (!stopped.some(({ vmId }) => creating.has(vmId))) return undefined;
  const message = `Waiting to create ${what} until Azure has answered the stop of one that it is still creating.`;
  return hold("OperationInProgress", message, now + RECHECK.atOnce);
}

function heldByListing(facts: Facts, what: string): Held | undefined {
  const { set, machines } = facts.found;
  const message = `Cannot create ${what} yet: the scale set's capacity is ${set.capacity}, and it lists ${machines.length}.`;
  const advice = "If this lasts, set its capacity to the number of its machines.";
  if (isCapacityFarTooLow(facts)) return hold("CapacityMismatch", `${message} ${advice}`, facts.now + RECHECK.later);
  return listingInDoubt(facts) && hold("CapacityMismatch", `${message} This mends itself.`);
}

function raiseBy(facts: Facts, target: Target, create: Creation, { wakesParked }: GrowthPath): Step<Raise | undefined> {
  const { count, forParking } = create;
  const { set, machines } = facts.found;
  const { growthStep } = facts.pacing;
  // Growth is sent before this pass's deletes, so their machines still stay when it lands.
  const stay = staying(facts);
  const room = headroom(facts, target);
  const wakes = wakesParked ? inState(facts, "parked").length : 0;
  const asked = Math.min(count, growthStep?.size ?? Infinity, room, LIMITS.machinesPerPool - stay + wakes);
  // By now a capacity above the listing has outlasted any lag. Writing just past the listing mends it, unless the listing
  // may be the one at fault: then only a capacity that is no lower is sure to remove nothing.
  const unseen = unexplainedGap(facts);
  const capacity = Math.max(unseen > 0 ? set.capacity : Math.min(set.capacity, machines.length) + 1, stay + asked);
  const adds = wakesParked ? asked : capacity - stay;
  const cannot = `Cannot create ${plural(count, "machine")}`;
  if (unseen > 0 && adds > Math.max(asked, 0))
    return step(undefined, hold("CapacityMismatch", `${cannot} yet. ${describeGap(facts)}`));
  if (asked <= 0 || adds > room || stay + adds - wakes > LIMITS.machinesPerPool) {
    const limit =
      adds > room || room <= 0 ? `the maximum of ${target.max}` : "the limit of 1,000 machines, parked ones included";
    const message = `${cannot}: with machines that are failed, unlisted or still being deleted, the pool could pass ${limit}.`;
    return step(undefined, hold(forParking ? "NoRoomToWarm" : "NoRoomToGrow", message));
  }
  const more = plural(count, "more machine");
  const warmedFor =
    replacementsToWarm(facts, target) > 0 ? "to replace outdated ones" : `parked.min is ${target.parkedMin}`;
  const reason = forParking
    ? `${more} should be parked and ready (${warmedFor}).`
    : `${describeTarget(target)}, and ${more} ${wakes > 0 ? "must come, parked ones first" : "must be created"}.`;
  const reduced = asked < count && asked === growthStep?.size;
  const growth = { asked, awaited: adds, forParking, reduced, etag: set.etag, capacity };
  const { standbyInCapacity } = facts;
  const asRead = { ...set, capacity: set.capacity + standbyInCapacity };
  // A wrong guess would create too many, so it is tested where that takes no lower capacity, which lets Azure pick victims.
  const testsGuess =
    facts.pacing.countsStandby === "guessed" && capacity >= Math.max(asRead.capacity, stay + standbyInCapacity);
  const written = testsGuess ? capacity : capacity + standbyInCapacity;
  return step({ write: { kind: "grow", set: asRead, capacity: written }, reason, growth });
}
