// Meets a deficit, with what is ready soonest: machines that were about to go, warming ones, parked ones, then new ones.
import { clamp, take } from "../model/collections.ts";
import type { Held } from "../model/held.ts";
import { timeOfDay } from "../model/time.ts";
import { namesOf, plural } from "../model/wording.ts";
import { heldByBackoff, isWaiting } from "./backoff.ts";
import { orderBy, pickAcrossZones, stalenessAmong } from "./choice.ts";
import { describeTarget, type Target } from "./demand/demand.ts";
import { hasJoined, joinDoubt } from "./facts/cluster.ts";
import * as count from "./facts/counts.ts";
import type { Facts, Machine } from "./facts/facts.ts";
import { suspectsOf } from "./facts/faults.ts";
import { mayHaveSpares } from "./facts/listing.ts";
import { agedAt, warmPool } from "./facts/parked.ts";
import { afterCancelling, afterPutToWork, afterStarts } from "./facts/projection.ts";
import { awaitingReplacement, replacementsToWarm } from "./facts/refresh.ts";
import { hasStayedStopped, mayBeRebooting } from "./facts/trouble.ts";
import { type Starts, startsThatFit } from "./kinds/calls.ts";
import { isCancellable } from "./ledger.ts";
import { replaceableByIdle } from "./removal/victims.ts";
import { hold, type Step, step } from "./step.ts";
import { isStuck, PARKING_WAIT } from "./timing.ts";

export interface Creation {
  readonly count: number;
  readonly forParking: boolean;
}

/** Takes back the machines that scale-in had chosen, then those bound for the warm pool, then outdated parked ones. */
function takeBack(facts: Facts, target: Target): Facts {
  const chosen = count.notYetSentOff(facts, "scaleIn").filter(({ entry }) => isCancellable(entry, facts.now));
  const kept = afterCancelling(facts, take(chosen, count.deficit(facts, target)), "it is needed again.");
  const warmed = take(count.leaving(kept, "warmedUp"), count.deficit(kept, target));
  const unparked = afterCancelling(kept, warmed, "it is needed at work.");
  const isIdle = ({ node }: Machine): boolean => facts.nodes?.isIdle(node) ?? true;
  const busyFirst = orderBy(isIdle, ({ stage }) => stage !== "running");
  const warming = count.inState(unparked, "warming").sort(busyFirst);
  const overMaximum = mayHaveSpares(facts) ? 0 : count.counted(unparked).length + warming.length - target.max;
  // Machines that can no longer be parked would warm for ever. At work, scale-in deals with them.
  const unparkable = willNotPark(facts) ? warming.length : 0;
  const putToWork = Math.max(count.deficit(unparked, target), overMaximum, unparkable);
  const atWork = afterPutToWork(unparked, take(warming, putToWork));
  const outdated = awaitingReplacement(atWork).filter(({ machine }) => machine.stage === "parked");
  const lacking = count.deficit(atWork, target) - count.inState(atWork, "parked").length;
  const startable = afterCancelling(atWork, take(outdated, lacking), "it is needed before a new one could be ready.");
  const spared = facts.nodes ? "an idle node goes in its place." : "an idle machine goes in its place.";
  return afterCancelling(startable, replaceableByIdle(startable), spared);
}

/** An obstacle that the spec's own `scaleDownMode` is about to lift does not count. */
function willNotPark({ abilities: { parkingObstacle, mode, namesPower } }: Facts): boolean {
  return parkingObstacle !== undefined && (mode === "Delete" || !namesPower);
}

interface Started {
  readonly facts: Facts;
  readonly start?: Starts;
  /** How many machines must still be created. */
  readonly missing: number;
}

/** Takes machines back, and then starts stopped and parked ones. `target` is absent unless the count is ours. */
export function supplyExisting(before: Facts, target: Target | undefined): Step<Started> {
  if (!target) return step({ facts: before, missing: 0 });
  const fresh = clamp(count.deficit(before, target), 0, target.pods?.mustBeNew ?? 0);
  const started = supplyUpTo(before, { ...target, count: target.count - fresh });
  return step({ ...started.value, missing: started.value.missing + fresh }, started);
}

function supplyUpTo(before: Facts, target: Target): Step<Started> {
  const facts = takeBack(before, target);
  const { now } = facts;
  // A machine that could not be taken back yet, since a call for it is in doubt, is not replaced.
  const inHand = count.notYetSentOff(facts, "scaleIn", "warmedUp").length + withoutAgent(facts).length;
  const need = count.deficit(facts, target) - inHand;
  const away = Math.min(count.mayReturn(facts), count.worstDeficit(facts, target));
  const awaitsReturn =
    away > 0 &&
    hold("OperationInProgress", `Waiting to see whether ${plural(away, "machine")} that dropped out will be back.`);
  // Asked for a higher count, AKS starts its parked nodes first by itself.
  if (need <= 0 || !facts.abilities.namesPower) return step({ facts, missing: Math.max(0, need) }, awaitsReturn);

  const inDoubt = count.machinesInDoubt(facts, "deallocate", "delete");
  const isOff = (machine: Machine): boolean => machine.state === "parked" || hasStayedStopped(machine);
  const rested = count.inState(facts, "parked", "stopped").filter(({ failedStart }) => !isWaiting(failedStart, now));
  const idle = rested.filter((machine) => !mayBeRebooting(machine));
  const startable = idle.filter((machine) => !inDoubt.has(machine.vmId) && isOff(machine));
  const majority = facts.policy.checkIn && suspectsOf(facts).majority;
  // A machine that looks broken for want of a Node may be at work, while we cannot be sure that it has none.
  // So may a silent one, while most are.
  const isInDoubt = (machine: Machine): unknown => (machine.work ? majority : joinDoubt(facts, machine));
  const mayBeAtWork = count.failedButPoweredOn(facts).filter(isInDoubt).length;
  const chosen = chooseToStart(facts, target, startable, Math.min(need - mayBeAtWork, count.headroom(facts, target)));
  const backingOff = chosen.length > 0 && heldByFailures(facts, "start", `start ${plural(chosen.length, "machine")}`);
  const sent = startsThatFit(facts, backingOff ? [] : chosen);
  const reason = `${describeTarget(target)}, with ${count.counted(facts).length} at work. Parked machines go first.`;

  // A start that waits keeps its room under the maximum, or a new machine would take it while parked ones are left.
  const rest = need - (sent.value.length < chosen.length ? Math.min(need, startable.length) : chosen.length);
  const parking = rest > 0 ? count.inState(facts, "parking").filter(({ entry }) => entry?.action !== "Delete") : [];
  const parkedBy = parking.map(({ stageSince }) => stageSince + PARKING_WAIT).filter((at) => at > now);
  const soon = Math.min(rest, idle.length - startable.length + parkedBy.length);
  const awaitsParked = `Waiting to start ${plural(soon, "machine")} that cannot be started yet, instead of creating new ones.`;
  return step(
    { facts: afterStarts(facts, sent.value), start: { machines: sent.value, reason }, missing: rest - soon },
    [awaitsReturn, backingOff, sent, parkedBy],
    soon > 0 && hold("OperationInProgress", awaitsParked),
    rest > soon && heldByResting(facts),
  );
}

/** New machines that may work without an agent. They are not repaired, and their replacements would be no different. */
function withoutAgent(facts: Facts): Machine[] {
  return facts.pacing.mayLackAgents ? count.failedButPoweredOn(facts).filter(({ work }) => !work?.isOlder) : [];
}

function chooseToStart(facts: Facts, target: Target, startable: readonly Machine[], most: number): Machine[] {
  const order = orderBy(
    // A machine's protection may make Azure refuse the start.
    ({ seen }) => seen.protected === true,
    ({ agent }) => agent?.isDisabledByOthers === true,
    ({ failedStart }) => failedStart?.attempts ?? 0,
    stalenessAmong(startable),
    ({ parkedAt = 0 }) => -parkedAt,
  );
  const chosen: Machine[] = [];
  const left = (fits: (machine: Machine) => boolean): Machine[] =>
    startable.filter((machine) => fits(machine) && !chosen.includes(machine));
  for (const zone of take(target.pods?.zones ?? [], most))
    chosen.push(...take(left((machine) => machine.zone === zone).sort(order), 1));
  // Stopped machines before parked ones, since they are billed already.
  const stopped = left(({ state }) => state === "stopped");
  chosen.push(...take(stopped, most - chosen.length));
  const parked = left(({ state }) => state === "parked");
  const working = [...count.counted(facts), ...chosen];
  return [...chosen, ...pickAcrossZones(parked, most - chosen.length, { working, direction: "join", order })];
}

function heldByFailures({ pacing: { backoffs }, now }: Facts, call: "start" | "grow", what: string): Held | undefined {
  const failed = backoffs[call];
  if (isWaiting(failed, now)) return heldByBackoff(what, failed);
  return isWaiting(backoffs.eviction, now) ? heldByBackoff(what, backoffs.eviction, "SpotEvicted") : undefined;
}

function heldByResting(facts: Facts): Held | undefined {
  const resting = count.inState(facts, "parked").filter(({ failedStart }) => isWaiting(failedStart, facts.now));
  if (resting.length === 0) return undefined;
  const until = Math.min(...resting.map(({ failedStart }) => failedStart?.until ?? Infinity));
  const message = `After a failed start, ${namesOf(resting)} will rest until ${timeOfDay(until)} or later.`;
  return hold("MachineResting", message, until);
}

/** The machines to create: for work if any are missing, and otherwise for the warm pool. Absent while that is held. */
export function creationFor(facts: Facts, target: Target | undefined, missing: number): Step<Creation | undefined> {
  if (!target) return step(undefined);
  const needed = missing > 0 ? step(missing) : warmShortage(facts, target);
  const what = `create ${plural(needed.value, "machine")}`;
  const failed = needed.value > 0 && heldByFailures(facts, "grow", what);
  const distrust = needed.value > 0 && heldByDistrust(facts, what);
  if (!failed && distrust && mayProveCluster(facts, target)) return step({ count: 1, forParking: false }, distrust);
  const held = failed || distrust;
  return step(held ? undefined : { count: needed.value, forParking: missing === 0 }, needed, held);
}

/** While our view of the broken machines is in doubt, those that are powered on get no replacement. */
function heldByDistrust(facts: Facts, what: string): Held | undefined {
  if (count.failedButPoweredOn(facts).length === 0) return undefined;
  const { joinDoubt: unmatched, majority } = suspectsOf(facts);
  const message = `Cannot ${what}: the ones that look broken are powered on, and may be working.`;
  return unmatched || majority ? hold(unmatched ? "NodeUnmatched" : "RepairHalted", message) : undefined;
}

/** Pods wait, and no machine has joined. One more at a time shows whether the set-up has been mended. */
function mayProveCluster(facts: Facts, { pods }: Target): boolean {
  const isTrying = count.inState(facts, "starting").length + count.awaited(facts, "work") > 0;
  return Boolean(pods?.growsFor.length) && !isTrying && facts.nodes?.unmatched.length === 0 && !hasJoined(facts);
}

function warmShortage(facts: Facts, target: Target): Step<number> {
  const { abilities, spec, now } = facts;
  const forOutdated = replacementsToWarm(facts, target);
  if (target.parkedMin + forOutdated === 0 || count.worstDeficit(facts, target) > 0 || abilities.parkingObstacle)
    return step(0);
  // A machine whose start got no answer may still be parked, so the warm pool's shortage is unknown.
  if (count.unanswered(facts, "start").length > 0) return step(0);
  // So may one whose power state this read left out.
  const untold = count.inState(facts, "unknown").filter(({ parkedAt }) => parkedAt !== undefined);
  if (untold.some(({ stageSince }) => !isStuck(stageSince, now))) return step(0);
  const aged = count.inState(facts, "parked").filter((each) => now >= agedAt(facts, each) && !each.seen.protected);
  // An aged machine's replacement is made first, so that the warm pool never runs low.
  const replacing = Math.min(aged.length, count.aFifthOf(target.parkedMin));
  const parksSurplus = abilities.mode === "Deallocate" && spec.scaleIn !== "OnRequest";
  const surplus = parksSurplus ? (target.pods?.goingLater ?? 0) - count.deficit(facts, target) : 0;
  const belowMin = target.parkedMin + replacing - warmPool(facts).length - count.awaited(facts, "parking") - surplus;
  const short = forOutdated > 0 ? Math.max(belowMin, forOutdated) : belowMin;
  const room = count.headroom(facts, target);
  const message = `The warm pool needs ${plural(short, "machine")}, and the maximum of ${target.max} leaves no room to set one up.`;
  return step(Math.min(short, room), short > 0 && room <= 0 && hold("NoRoomToWarm", message));
}
