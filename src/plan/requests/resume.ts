import type { Author } from "../../model/author.ts";
import { clamp } from "../../model/collections.ts";
import type { Held } from "../../model/held.ts";
import { CONTROLLER } from "../../model/history.ts";
import { countsTowardTarget } from "../../model/machine.ts";
import type { Moment, PlanInput } from "../../model/plan.ts";
import type { PoolRecord, PoolSummary, Resumption, Suspension } from "../../model/record.ts";
import { desiredIsFloor } from "../../model/spec/policy.ts";
import { type Calls, describeTally, type Stops, stopsMore } from "../../model/tally.ts";
import { plural } from "../../model/wording.ts";
import { presentSize } from "../authority.ts";
import { shortfallsFor } from "../demand/fallback.ts";
import { targetOf } from "../demand/target.ts";
import { countUnderWay } from "../facts/agent-pool.ts";
import { awaited, counted, mayBeStandby, mayBeUnlisted, notYetSentOff, sparesAmong } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { mayBeRebooting } from "../facts/trouble.ts";
import { withHistory } from "../history.ts";
import { mayReplace } from "../peers.ts";
import { assess, planPool } from "../plan.ts";
import type { PoolForecast } from "../preview/forecast.ts";
import { playForward } from "../preview/play.ts";
import { hold } from "../step.ts";
import { followTags } from "./declare.ts";
import { awaitingPass, withFreshStart } from "./pending.ts";
import { suspend } from "./suspension.ts";

interface Resuming {
  readonly by: Author;
  /** The suspension of all pools, if there is one. */
  readonly fleet?: Suspension;
  readonly resumption?: Resumption;
}

export function resume(record: PoolRecord, { by, fleet, resumption }: Resuming, moment: Moment): PoolRecord {
  const next = { ...withFreshStart(record), suspension: undefined, resumedFrom: fleet?.since, resumption };
  const reason = `Resumed${record.desired === undefined ? "" : `, with a desired count of ${record.desired}`}.`;
  return awaitingPass(next, { action: "Resume", reason, by }, moment);
}

/**
 * The record with the desired count that keeps what runs now. Machines that a schedule or another pool's shortfall
 * accounts for are not counted again. Only with `mayLower` does a pool that is short of its target settle for less.
 */
export function adopt(input: PlanInput, { mayLower }: { mayLower: boolean }): PoolRecord {
  const { record, observation } = input;
  if (observation.kind !== "found") return record;
  // The next pass goes by the tags of this read, whose bounds may not be the stored ones.
  const tagged = followTags(record, observation.set, input);
  const declared = tagged.forgettingSince === undefined ? tagged : record;
  // Where pods or work decide the size, the desired count is only a floor.
  if (desiredIsFloor(record.spec) || desiredIsFloor(declared.spec)) return record;
  const { facts, goal } = assess({ ...input, record: declared }, observation).value;
  const { bounds } = facts.policy;
  const target = targetOf(goal.authority.record, input).value;
  if (!bounds || !target) return record;
  const size = sizeToKeep(facts);
  const wouldShrink = size > target.count && (mayLower || declared.spec.scaleIn !== "OnRequest");
  if (!wouldShrink && !(mayLower && size < target.count && presentSize(facts) !== undefined)) return record;
  const desired = clamp(Math.min(size, target.max) - shortfallsFor(record, input).refused, bounds.min, bounds.max);
  const adopted = { desired, desiredIsProvisional: undefined, desiredIsAdopted: true };
  const isNeedless = targetOf({ ...declared, ...adopted }, input).value?.count === target.count;
  return isNeedless ? record : { ...record, ...adopted };
}

/** A machine that reboots, or that the listing may lack, would come back as a surplus. */
function sizeToKeep(facts: Facts): number {
  const underWay = countUnderWay(facts.found);
  if (underWay !== undefined) return underWay;
  const unlisted = Math.max(0, mayBeUnlisted(facts) - facts.unlisted.filter(({ stage }) => stage === "parked").length);
  const present = presentSize(facts) ?? counted(facts).length + notYetSentOff(facts, "scaleIn").length + unlisted;
  const rebooting = facts.machines.filter((each) => mayBeRebooting(each) && !each.warm).length;
  const spares = sparesAmong(facts).filter(({ state }) => countsTowardTarget(state)).length;
  const most = Math.max(facts.found.set.capacity, facts.machines.length);
  // A growth that this read already shows owes no more than the capacity has room for. The rest failed and vanished.
  const unshown = facts.operations.flatMap(({ growth }) =>
    growth && growth.etag === facts.found.set.etag ? growth : [],
  );
  const coming = Math.min(awaited(facts, "work"), unshown.length > 0 ? Infinity : most - facts.machines.length);
  // A growth may fill the very gap that is kept for machines which the listing may lack.
  const afterGrowth = Math.max(most, ...unshown.map(({ capacity = Infinity }) => capacity));
  return Math.min(Math.min(present + rebooting - spares - mayBeStandby(facts), most) + coming, afterGrowth);
}

/** How many machines a resumed pool would remove of its own accord, now or once it is able to. */
export function machinesAtRisk(input: PlanInput): number {
  const { ledger, report } = planPool(input).record;
  const sentBefore = new Set(input.record.ledger.filter(({ state }) => state === "sent").map(({ id }) => id));
  const open = ledger.filter(({ id, finishedAt }) => !finishedAt && !sentBefore.has(id));
  const own = open.filter(({ cause }) => cause !== "request" && cause !== "warmedUp");
  return own.length + surplusOf({ ...input.record, report });
}

export function surplusOf({ spec, report: { counts, target = Infinity } }: PoolSummary): number {
  return spec.scaleIn === "OnRequest" ? 0 : Math.max(0, counts.running + counts.starting + counts.unknown - target);
}

/** For the preview of a resume with `adopt`. */
export function unadopted({ calls: { unasked } }: PoolForecast): Held[] {
  const message = `Adopting cannot keep ${plural(unasked, "machine")}. Only a change of the spec before you resume can.`;
  return unasked > 0 ? [hold("NotAdopted", message)] : [];
}

/** A pass must stay short, so a large pool's status says what resuming would do only if few passes do it. */
const MOST_MACHINES_PLAYED = 6000;
const PODS_PER_MACHINE = 10;

/** For a suspended pool, under the spec that its record has. Absent if that is not known. */
export function callsIfResumed(input: PlanInput): Calls | undefined {
  if (input.observation.kind !== "found") return undefined;
  const record = { ...withFreshStart(input.record), spec: { ...input.record.spec, suspended: undefined } };
  const pods = input.cluster?.snapshot.kind === "read" ? input.cluster.snapshot.value.pods.length : 0;
  const mostRounds = Math.min(
    200,
    MOST_MACHINES_PLAYED / (input.observation.machines.length + pods / PODS_PER_MACHINE),
  );
  const play = playForward([{ ...input, record, suspension: undefined }], { followsTags: false, mostRounds });
  return play.unknown ? undefined : play.forecasts[0]?.calls;
}

/** Does what the resume could not do without a read. A pool that would stop more than was agreed is suspended again. */
export function finishResumption(input: PlanInput): PlanInput {
  const { resumption, desired } = input.record;
  if (!resumption || input.suspension || input.observation.kind !== "found") return input;
  const adopted = resumption.adopt ? adopt(input, { mayLower: false }) : input.record;
  const reason = `What runs was adopted: the desired count is ${adopted.desired}, from ${desired}.`;
  const notes = adopted.desired === desired ? [] : [{ action: "Resume", reason }];
  const record = withHistory({ ...adopted, resumption: undefined }, notes, input);
  const why = resumption.most && breachOf(resumption.most, { ...input, record });
  if (!why) return { ...input, record };
  const suspended = suspend(record, CONTROLLER, `${why}, which was not known when all pools were resumed`, input);
  return { ...input, record: suspended, suspension: suspended.suspension };
}

function breachOf(most: Stops, input: PlanInput): string | undefined {
  const { name } = input.record.spec;
  const successor = input.peers.find((peer) => mayReplace(peer, input.record) && peer.retires !== name);
  if (successor) return `"${successor.spec.name}" may retire it`;
  const { unknown, forecasts } = playForward([input]);
  if (unknown) return "it may park or delete machines";
  const calls = forecasts[0]?.calls;
  return calls && stopsMore(calls, most) ? `it would ${describeTally(calls)}` : undefined;
}
