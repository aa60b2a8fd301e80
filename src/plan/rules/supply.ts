import { sum, take } from "../../model/collections.ts";
import { isUnsent } from "../../model/ledger.ts";
import { countsTowardTarget, isPoweredOn } from "../../model/machine.ts";
import { wasAccepted } from "../../model/operation.ts";
import { MINUTE, timeOfDay } from "../../model/time.ts";
import { listed, plural } from "../../model/wording.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import type { Draft, Machine } from "../draft.ts";
import { isCancellable } from "../ledger.ts";
import { joinDoubt } from "../nodes/drain.ts";
import { listingInDoubt, mayHaveSpares } from "../survey/listing.ts";
import { hasJustGoneDown, hasStayedDown, mayBeRebooting } from "../survey/trouble.ts";
import { describeTarget, type Target } from "../target.ts";
import { callOn, machinesInDoubt } from "./calls.ts";
import { orderBy, pickAcrossZones, stalenessAmong } from "./choice.ts";

/** A machine that is about to be parked is ready sooner than a new one, unless its deallocation hangs. */
const PARKING_WAIT = 2 * MINUTE;

export function hasStayedStopped(machine: Machine): boolean {
  const { state, seen } = machine;
  // One whose start failed counts as parked, and is billed all the same.
  return (state === "stopped" || state === "parked") && seen.power === "stopped" && hasStayedDown(machine);
}

/** Machines that do not count in this read, and may be back in the next: they reboot, or the listing is short. */
function mayReturn(draft: Draft): number {
  const unlisted = draft.unlisted.filter(
    (machine) => countsTowardTarget(machine.state) || (hasJustGoneDown(machine) && !machine.newborn),
  );
  const rebooting = draft.machines.filter((machine) => mayBeRebooting(machine) && !machine.warm);
  const neverListed = listingInDoubt(draft) === "capacityHigher" ? (draft.pacing.gap?.unexplained ?? 0) : 0;
  return rebooting.length + unlisted.length + neverListed;
}

/** Machines that look broken for want of a Node, while we cannot be sure that they have none. */
function mayBeAtWork(draft: Draft): number {
  const view = draft.nodes;
  return view
    ? draft.inState("failed").filter((machine) => isPoweredOn(machine.seen) && joinDoubt(draft, view, machine)).length
    : 0;
}

/** Machines that Azure has agreed to create and does not list yet. */
export function awaited(draft: Draft, forParking: boolean): number {
  return sum(
    draft.operations.map((op) => (wasAccepted(op) && op.growth?.forParking === forParking ? op.growth.awaited : 0)),
  );
}

export function deficit(draft: Draft, target: Target): number {
  return target.count - draft.counted().length - awaited(draft, false) - mayReturn(draft);
}

/** The deficit if none of the machines that may return does. Nothing that could fill it is sent away. */
export function worstDeficit(draft: Draft, target: Target): number {
  return deficit(draft, target) + mayReturn(draft);
}

/** Room under the maximum. A failed machine that stays powered on takes some, or a misreading could grow the pool for ever. */
export function headroom(draft: Draft, target: Target): number {
  const unrepaired = draft.inState("failed").filter(({ seen }) => isPoweredOn(seen));
  return target.max - draft.counted().length - draft.inState("warming").length - unrepaired.length - mayReturn(draft);
}

/** Meets demand with what is already powered on: machines that scale-in had chosen, then warming ones. */
export function reclaim(draft: Draft, target: Target): void {
  const chosen = draft
    .leaving()
    .filter(
      ({ entry, machine }) =>
        entry.cause === "scaleIn" && isCancellable(entry, draft.now) && countsTowardTarget(machine.stage),
    );
  for (const { entry, machine } of take(chosen, deficit(draft, target))) {
    draft.advance(entry, { type: "cancel", why: "it is needed again." }, machine);
  }
  for (const { entry, machine } of take(
    draft.leaving().filter(({ entry }) => entry.cause === "warmedUp"),
    deficit(draft, target),
  )) {
    draft.advance(entry, { type: "cancel", why: "it is needed at work." }, machine);
  }
  const warming = draft.inState("warming").sort(
    orderBy(
      ({ node }) => !draft.nodes?.tenantsOf(node).length,
      ({ stage }) => stage !== "running",
    ),
  );
  const overMaximum = mayHaveSpares(draft) ? 0 : draft.counted().length + warming.length - target.max;
  for (const machine of take(warming, Math.max(deficit(draft, target), overMaximum))) {
    machine.warm = undefined;
    draft.restate(machine);
  }
}

/** What `reclaim` could not take back yet, since a call for it is in doubt. It is neither sent off again nor replaced. */
export function neededAgain(draft: Draft, target: Target): Machine[] {
  return take(notYetSentOff(draft), deficit(draft, target));
}

/** What is needed again if none of the machines that may return does. */
export function perhapsNeededAgain(draft: Draft, target: Target): Machine[] {
  return take(notYetSentOff(draft), worstDeficit(draft, target));
}

function notYetSentOff(draft: Draft): Machine[] {
  const chosen = draft
    .leaving()
    .filter(
      ({ entry, machine }) =>
        (entry.cause === "scaleIn" || entry.cause === "warmedUp") &&
        isUnsent(entry) &&
        countsTowardTarget(machine.stage),
    );
  return chosen.map(({ machine }) => machine);
}

/** Starts stopped and parked machines, and returns how many machines must still be created. */
export function startParked(draft: Draft, target: Target): number {
  const need = deficit(draft, target) - neededAgain(draft, target).length;
  const missing = Math.min(mayReturn(draft), worstDeficit(draft, target));
  if (missing > 0)
    draft.hold(
      "OperationInProgress",
      `Waiting to see whether ${plural(missing, "machine")} that dropped out will be back.`,
    );
  // Asked for a higher count, AKS starts its parked nodes first by itself.
  if (need <= 0 || !draft.abilities.namesPower) return Math.max(0, need);
  const inDoubt = machinesInDoubt(draft, "deallocate", "delete");
  const idle = draft
    .inState("parked", "stopped")
    .filter((machine) => !isWaiting(machine.failedStart, draft.now) && !mayBeRebooting(machine));
  const startable = idle.filter(
    (machine) => !inDoubt.has(machine.vmId) && (machine.state === "parked" || hasStayedStopped(machine)),
  );
  const order = orderBy(
    // Its protection may make Azure refuse the start.
    ({ seen }) => seen.protected,
    ({ failedStart }) => failedStart?.attempts ?? 0,
    stalenessAmong(startable),
    ({ parkedAt = 0 }) => -parkedAt,
  );
  const most = Math.min(need - mayBeAtWork(draft), headroom(draft, target));
  const chosen: Machine[] = [];
  const left = (fits: (machine: Machine) => boolean): Machine[] =>
    startable.filter((machine) => fits(machine) && !chosen.includes(machine));
  for (const zone of take(target.demand?.zones ?? [], most))
    chosen.push(...take(left((machine) => machine.zone === zone).sort(order), 1));
  // Stopped machines before parked ones, since they are billed already.
  chosen.push(
    ...take(
      left(({ state }) => state === "stopped"),
      most - chosen.length,
    ),
  );
  const working = [...draft.counted(), ...chosen];
  chosen.push(
    ...pickAcrossZones(
      left(({ state }) => state === "parked"),
      most - chosen.length,
      { working, direction: "join", order },
    ),
  );
  start(draft, chosen, target);

  const rest = need - chosen.length;
  const soon = rest > 0 ? Math.min(rest, idle.length - startable.length + aboutToBeParked(draft).length) : 0;
  if (soon > 0)
    draft.hold(
      "OperationInProgress",
      `Waiting to start ${plural(soon, "machine")} that cannot be started yet, instead of creating new ones.`,
    );
  if (rest > soon) noteResting(draft);
  return rest - soon;
}

function aboutToBeParked(draft: Draft): Machine[] {
  return draft
    .inState("parking")
    .filter(
      (machine) => draft.entryOf(machine)?.action !== "Delete" && !draft.hasCome(machine.stageSince + PARKING_WAIT),
    );
}

function start(draft: Draft, machines: Machine[], target: Target): void {
  if (machines.length === 0) return;
  const what = `start ${plural(machines.length, "machine")}`;
  const { start: failed, eviction } = draft.pacing.backoffs;
  if (isWaiting(failed, draft.now)) draft.held.push(heldByBackoff(what, failed));
  else if (isWaiting(eviction, draft.now)) draft.held.push(heldByBackoff(what, eviction, "SpotEvicted"));
  else {
    const reason = `${describeTarget(target)}, with ${draft.counted().length} at work. Parked machines go first.`;
    for (const machine of callOn(draft, "start", machines, reason).flatMap((call) => call.machines)) {
      machine.stage = "starting";
      machine.stageSince = draft.now;
      machine.trouble = undefined;
      draft.restate(machine);
    }
    draft.pacing.rivalry.lastCorrection = { direction: "up", at: draft.now };
  }
}

function noteResting(draft: Draft): void {
  const resting = draft.inState("parked").filter(({ failedStart }) => isWaiting(failedStart, draft.now));
  if (resting.length === 0) return;
  const until = Math.min(...resting.map(({ failedStart }) => failedStart?.until ?? Infinity));
  draft.hold(
    "MachineResting",
    `After a failed start, ${listed(resting.map(({ name }) => name))} will rest until ${timeOfDay(until)} or later.`,
    until,
  );
}
