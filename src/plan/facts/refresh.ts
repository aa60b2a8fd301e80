// How far the replacing of outdated machines has come.

import { awaitsReplacement } from "../../model/ledger.ts";
import { isPoweredOn, type MachineState, stateOf } from "../../model/machine.ts";
import type { RefreshHalt } from "../../model/pacing.ts";
import type { Report } from "../../model/record.ts";
import { tellsWhoIsBusy } from "../../model/spec/policy.ts";
import { CLOCK_SKEW, type Instant } from "../../model/time.ts";
import { isStuck } from "../timing.ts";
import { awaited, counted, failedButPoweredOn, inState, type Leaving, leaving } from "./counts.ts";
import type { Facts, Machine, Tracked } from "./facts.ts";
import { foundNoRoom } from "./trouble.ts";

export function isDueForRefresh({ spec }: Tracked, { outdated }: Machine): boolean {
  return outdated === "roll" || outdated === "age" || (outdated !== undefined && spec.refresh?.outdated === true);
}

/** The batch whose replacements are being made. There is one at a time. */
export function awaitingReplacement(facts: Tracked): Leaving[] {
  return leaving(facts, "outdated").filter(({ entry }) => awaitsReplacement(entry));
}

/** The state that users see. A machine that works on until its replacement does is not shown as draining yet. */
export function shownStateOf(machine: Machine): MachineState {
  return machine.entry && awaitsReplacement(machine.entry) ? stateOf(machine, false) : machine.state;
}

function batchBeganAt(facts: Tracked): Instant {
  return Math.min(...awaitingReplacement(facts).map(({ entry }) => entry.requestedAt));
}

function madeSince(facts: Tracked, since: Instant): Machine[] {
  const isNew = ({ createdAt = 0, joinedAt = createdAt }: Machine): boolean => joinedAt >= since - CLOCK_SKEW;
  return facts.machines.filter((machine) => isNew(machine) && !isDueForRefresh(facts, machine));
}

/** The machines that have come since the present batch began. */
export function replacementsMade(facts: Tracked): Machine[] {
  return madeSince(facts, batchBeganAt(facts));
}

export function cameUpWell({ stage, seen, newborn }: Machine): boolean {
  return ["running", "parking", "parked"].includes(stage) && seen.provisioning === "Succeeded" && !newborn;
}

/** A lack of room says nothing of the image, and growth has its own backoff for it. */
function cameUpBadly(machine: Machine): boolean {
  return (machine.stage === "failed" || machine.seen.provisioning === "Failed") && !foundNoRoom(machine);
}

/** A refresh stops when a new machine has failed and none has come up. One that does later lets it go on. */
export function trackRefreshHalt(facts: Tracked): RefreshHalt | undefined {
  const { found, latestImage, pacing, machines } = facts;
  if (!machines.some((machine) => isDueForRefresh(facts, machine))) return undefined;
  const image = `${found.set.image} ${latestImage?.version}`;
  const stored = pacing.refreshHalt?.image === image ? pacing.refreshHalt : undefined;
  const since = stored?.since ?? batchBeganAt(facts);
  const made = madeSince(facts, since);
  // A parked machine may be from a bad image too, if it was parked before it ever worked.
  const started = machines.filter(
    (each) => each.boot?.by === "start" && each.boot.at >= since && !isDueForRefresh(facts, each),
  );
  const cameToWork = started.filter(({ boot }) => boot?.readyAt !== undefined);
  if (made.some(cameUpWell) || cameToWork.some(({ name }) => name === stored?.machine)) return undefined;
  const overdue = started.find(({ stage, seen }) => stage === "failed" && isPoweredOn(seen));
  const failed = made.find(cameUpBadly) ?? (cameToWork.length === 0 ? overdue : undefined);
  return stored ?? (failed && { since, machine: failed.name, image });
}

/** Whether a parked machine's replacement is set up and parked before it goes. */
export function warmsReplacements(facts: Facts, target: { max: number; parkedMin: number }): boolean {
  const { abilities, spec, policy } = facts;
  const keepsParked = (abilities.mode === "Deallocate" || target.parkedMin > 0) && !abilities.parkingObstacle;
  const parksWarmed = spec.scaleIn !== "OnRequest" || tellsWhoIsBusy(spec);
  // A schedule's lower maximum passes, and the parked machines are for the time after it.
  const weekly = (spec.schedules ?? []).filter(({ start, end }) => !start && !end);
  const highestMax = Math.max(target.max, policy.bounds?.max ?? 0, ...weekly.map(({ max = 0 }) => max));
  // A broken machine that repair may not take keeps its place under the maximum for good.
  const kept = failedButPoweredOn(facts).filter(({ seen }) => seen.protected);
  const hasRoom =
    counted(facts).length + kept.length < highestMax && inState(facts, "parked").length < policy.parkedMax;
  return keepsParked && parksWarmed && hasRoom;
}

/** How many machines are still to be created for the parked ones that await a replacement. */
export function replacementsToWarm(facts: Facts, target: { max: number; parkedMin: number }): number {
  const parked = awaitingReplacement(facts).filter(({ machine }) => machine.stage === "parked");
  if (parked.length === 0 || !warmsReplacements(facts, target)) return 0;
  const made = replacementsMade(facts).filter(({ stage }) => stage !== "failed" && stage !== "deleting");
  return Math.max(0, parked.length - made.length - awaited(facts, "parking"));
}

/**
 * How many warmed machines the next batches will put to work. Parking them in between would make the number of stops
 * depend on timing, which no preview could show. A batch that is stuck keeps none running.
 */
export function wantedByNextBatches(facts: Facts): number {
  const due = facts.machines.filter((machine) => isDueForRefresh(facts, machine));
  const isMoving = leaving(facts, "outdated").some(
    ({ entry, machine: { work, stageSince } }) =>
      (work?.state !== undefined && !entry.retry && !awaitsReplacement(entry)) ||
      !isStuck(Math.max(entry.requestedAt, stageSince), facts.now),
  );
  if (!isMoving || due.some(({ stage }) => stage === "parked")) return 0;
  return due.filter(({ state, seen }) => state === "running" && !seen.protected).length;
}

export function refreshProgress(facts: Facts): Report["refresh"] {
  const due = facts.machines.filter((machine) => isDueForRefresh(facts, machine));
  const replacing = due.filter(({ entry }) => entry?.cause === "outdated").length;
  const progress = { outdated: due.length, replacing, current: facts.machines.length - due.length };
  return facts.spec.refresh || due.length > 0 ? progress : undefined;
}
