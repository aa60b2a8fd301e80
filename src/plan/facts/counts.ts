import { sum, take } from "../../model/collections.ts";
import { type Entry, isUnsent, type RemovalCause } from "../../model/ledger.ts";
import { countsTowardTarget, isPoweredOn, type MachineRecord, type MachineState } from "../../model/machine.ts";
import { type Operation, wasAccepted } from "../../model/operation.ts";
import { UNKNOWN_REPORTED_AFTER } from "../timing.ts";
import type { Facts, Machine, Tracked } from "./facts.ts";
import { hasKnownGap, listingInDoubt, mayHaveSpares, staying, unexplainedGap } from "./listing.ts";
import { hasJustGoneDown, mayBeRebooting } from "./trouble.ts";

/** A listed machine with its open entry. */
export interface Leaving {
  readonly machine: Machine;
  readonly entry: Entry;
}

export function inState({ machines }: Tracked, ...states: MachineState[]): Machine[] {
  return machines.filter(({ state }) => states.includes(state));
}

/** Reads have only just begun to leave out whether these run. One that stays untold must not hold the pool for ever. */
export function newlyUntold({ machines, now }: Tracked): Machine[] {
  return machines.filter(
    ({ stage, seen, stageSince }) =>
      stage === "unknown" && !isPoweredOn(seen) && now < stageSince + UNKNOWN_REPORTED_AFTER,
  );
}

export function counted({ machines }: Tracked): Machine[] {
  return machines.filter(({ state }) => countsTowardTarget(state));
}

/** The machines that have an open entry, for any of `causes` if some are given. */
export function leaving({ machines }: Tracked, ...causes: RemovalCause[]): Leaving[] {
  const found: Leaving[] = [];
  for (const machine of machines) {
    const { entry } = machine;
    if (entry && (causes.length === 0 || causes.includes(entry.cause))) found.push({ machine, entry });
  }
  return found;
}

/** Machines that were chosen for one of `causes`, and would count again if their entries were cancelled. */
export function notYetSentOff(facts: Tracked, ...causes: RemovalCause[]): Leaving[] {
  return leaving(facts, ...causes).filter(({ entry, machine }) => isUnsent(entry) && countsTowardTarget(machine.stage));
}

/** The machine counts toward the target, so that nothing is created for it, and may yet prove parked or failed. */
export function isUnproven({ state, boot }: Machine): boolean {
  return state === "unknown" && boot?.readyAt === undefined;
}

/** How many listed machines may be a standby pool's. Only the instance view tells, and a reply can lack it. */
export function mayBeStandby({ found: { set }, machines }: Tracked): number {
  if (set.orchestration === "Uniform") return 0;
  return Math.max(0, Math.min(machines.filter(isUnproven).length, staying({ machines }) - set.capacity));
}

/** A machine that is first listed without its instance view may be a standby pool's, even if the capacity counts it. */
export function hasUntoldNewcomers(facts: Tracked): boolean {
  return facts.found.set.orchestration === "Flexible" && newlyUntold(facts).some(isUnproven);
}

/** Calls that got no answer, and so may land at any moment. */
export function unanswered({ operations }: Tracked, ...kinds: Operation["kind"][]): Operation[] {
  return operations.filter(({ kind, phase }) => phase === "unanswered" && kinds.includes(kind));
}

/** The `vmId`s that unanswered calls name. */
export function machinesInDoubt(facts: Tracked, ...kinds: Operation["kind"][]): Set<string> {
  return new Set(unanswered(facts, ...kinds).flatMap(({ vmIds }) => vmIds));
}

/** Counted machines that are unproven, or whose start Azure has not been seen to accept. */
export function mayNeverWork(facts: Facts): Machine[] {
  const inDoubt = machinesInDoubt(facts, "start");
  const mayNeverStart = ({ vmId, seen }: Machine): boolean =>
    facts.plannedStarts.has(vmId) || (inDoubt.has(vmId) && !isPoweredOn(seen));
  return counted(facts).filter((machine) => isUnproven(machine) || mayNeverStart(machine));
}

/** How many machines Azure has agreed to create and does not list yet. */
export function awaited({ operations }: Tracked, purpose: "work" | "parking"): number {
  const growths = operations.filter(wasAccepted).flatMap(({ growth }) => growth ?? []);
  return sum(growths.map((growth) => (growth.forParking === (purpose === "parking") ? growth.awaited : 0)));
}

/** How many machines do not count in this read and may be back in the next: they reboot, or the listing is short. */
export function mayReturn(facts: Tracked): number {
  const recallable = facts.ledger.filter((entry) => isUnsent(entry) && ["scaleIn", "warmedUp"].includes(entry.cause));
  // Once it is listed again, a machine that was warming or only chosen is put back to work.
  const wouldWork = ({ vmId, state, stage }: MachineRecord): boolean =>
    countsTowardTarget(state) ||
    state === "warming" ||
    (countsTowardTarget(stage) && recallable.some(({ machine }) => machine.vmId === vmId));
  const unlisted = facts.unlisted.filter(
    (machine) => wouldWork(machine) || (hasJustGoneDown(machine) && !machine.newborn),
  );
  const rebooting = facts.machines.filter((machine) => mayBeRebooting(machine) && !machine.warm);
  const neverListed = listingInDoubt(facts) === "capacityHigher" ? (facts.pacing.gap?.unexplained ?? 0) : 0;
  return rebooting.length + unlisted.length + neverListed;
}

/** How many machines may be there that the listing lacks, and that no growth or delete of ours accounts for. */
export function mayBeUnlisted(facts: Tracked): number {
  const { found, pacing, unlisted } = facts;
  const dropped = unlisted.filter(({ stage }) => stage !== "deleting").length;
  const stillInCapacity = (pacing.absences ?? []).filter(
    ({ deleted, leftCapacity, machine }) => (deleted && !leftCapacity) || machine?.stage === "deleting",
  );
  const accounted = awaited(facts, "work") + awaited(facts, "parking") + stillInCapacity.length;
  // A growth that fails can leave the capacity raised.
  const isExplained = hasKnownGap(facts) || pacing.backoffs.grow !== undefined || pacing.growthStep !== undefined;
  const gap = found.set.capacity - found.machines.length;
  return Math.max(0, Math.min(dropped, gap), isExplained ? 0 : gap - accounted, unexplainedGap(facts));
}

/** As many of the new machines as Azure has overprovisioned, and will take away itself. */
export function sparesAmong(facts: Tracked): Machine[] {
  const { overprovisions, capacity } = facts.found.set;
  const isNew = ({ boot, seen, entry, stage }: Machine): boolean =>
    !entry && stage !== "failed" && (boot?.by === "create" || seen.provisioning === "Creating");
  const newestFirst = facts.machines.filter(isNew).sort((a, b) => (b.boot?.at ?? 0) - (a.boot?.at ?? 0));
  // Azure keeps those that come up, so one that failed to is the first to go.
  const stillborn = facts.machines.filter(({ stage, newborn }) => stage === "failed" && newborn).length;
  return overprovisions && mayHaveSpares(facts) ? take(newestFirst, staying(facts) - capacity - stillborn) : [];
}

/** The deficit if none of the machines that may return does. Nothing that could fill it is sent away. */
export function worstDeficit(facts: Tracked, target: { count: number }): number {
  return target.count - counted(facts).length - awaited(facts, "work");
}

export function deficit(facts: Tracked, target: { count: number }): number {
  return worstDeficit(facts, target) - mayReturn(facts);
}

export function failedButPoweredOn(facts: Tracked): Machine[] {
  return inState(facts, "failed").filter(({ seen }) => isPoweredOn(seen));
}

/** Room under the maximum. A failed machine that is powered on takes some, or a misreading could grow the pool for ever. */
export function headroom(facts: Tracked, { max }: { max: number }): number {
  const taken = counted(facts).length + inState(facts, "warming").length + failedButPoweredOn(facts).length;
  const rewarming = facts.machines.filter((machine) => machine.warm && mayBeRebooting(machine));
  return max - taken - rewarming.length - mayReturn(facts);
}

/** How many of so many machines may be taken at a time. */
export function aFifthOf(machines: number): number {
  return Math.max(1, Math.floor(machines / 5));
}
