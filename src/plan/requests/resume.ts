import { clamp } from "../../model/collections.ts";
import type { Held } from "../../model/held.ts";
import { CONTROLLER } from "../../model/history.ts";
import { countsTowardTarget } from "../../model/machine.ts";
import type { Moment, PlanInput } from "../../model/plan.ts";
import type { PoolRecord, Resumption, Suspension } from "../../model/record.ts";
import { type Calls, describeTally, stopsMore } from "../../model/tally.ts";
import { plural } from "../../model/wording.ts";
import { presentSize } from "../authority.ts";
import { shortfallsFor } from "../demand/fallback.ts";
import { targetOf } from "../demand/target.ts";
import { countUnderWay } from "../facts/agent-pool.ts";
import { awaited, counted, machinesToCome, notYetSentOff } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { mayBeRebooting } from "../facts/trouble.ts";
import { withHistory } from "../history.ts";
import { assess } from "../plan.ts";
import type { PoolForecast } from "../preview/forecast.ts";
import { playForward } from "../preview/play.ts";
import { hold } from "../step.ts";
import { awaitingPass, withFreshStart } from "./pending.ts";
import { suspend } from "./suspension.ts";

interface Resuming {
  readonly by: string;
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
  // Under autoscale the pods decide the size, and the desired count is only a floor.
  if (observation.kind !== "found" || record.spec.kubernetes?.autoscale) return record;
  const { facts, goal } = assess(input, observation).value;
  const { bounds } = facts.policy;
  const target = targetOf(goal.authority.record, input).value;
  if (!bounds || !target) return record;
  const size = sizeToKeep(facts);
  const wouldShrink = size > target.count && (mayLower || record.spec.scaleIn !== "OnRequest");
  if (!wouldShrink && !(mayLower && size < target.count && presentSize(facts) !== undefined)) return record;
  const desired = clamp(Math.min(size, target.max) - shortfallsFor(record, input).refused, bounds.min, bounds.max);
  const adopted = { ...record, desired, desiredIsProvisional: undefined, desiredIsAdopted: true };
  return targetOf(adopted, input).value?.count === target.count ? record : adopted;
}

/** A machine that reboots, or that the listing may lack, would come back as a surplus. */
function sizeToKeep(facts: Facts): number {
  const underWay = countUnderWay(facts.found);
  if (underWay !== undefined) return underWay;
  const { returning, added } = machinesToCome(facts);
  const unlisted = returning.filter(({ state }) => countsTowardTarget(state)).length + added;
  const present = presentSize(facts) ?? counted(facts).length + notYetSentOff(facts, "scaleIn").length + unlisted;
  return present + awaited(facts, "work") + facts.machines.filter((each) => mayBeRebooting(each) && !each.warm).length;
}

/** For the preview of a resume with `adopt`. */
export function unadopted({ calls: { unasked } }: PoolForecast): Held[] {
  const message = `Adopting cannot keep ${plural(unasked, "machine")}. To keep them, change the spec before you resume.`;
  return unasked > 0 ? [hold("NotAdopted", message)] : [];
}

/** A pass must stay short, so a large pool's status says what resuming would do only if few passes do it. */
const MOST_MACHINES_PLAYED = 20_000;

/** For a suspended pool, under the spec that its record has. Absent if that is not known. */
export function callsIfResumed(input: PlanInput): Calls | undefined {
  if (input.observation.kind !== "found") return undefined;
  const record = { ...withFreshStart(input.record), spec: { ...input.record.spec, suspended: undefined } };
  const mostRounds = Math.min(200, MOST_MACHINES_PLAYED / input.observation.machines.length);
  const play = playForward([{ ...input, record, suspension: undefined }], { followsTags: false, mostRounds });
  return play.atRest ? play.forecasts[0]?.calls : undefined;
}

/** Does what the resume could not do without a read. A pool that would stop more than was agreed is suspended again. */
export function finishResumption(input: PlanInput): PlanInput {
  const { resumption, desired } = input.record;
  if (!resumption || input.suspension || input.observation.kind !== "found") return input;
  const adopted = resumption.adopt ? adopt(input, { mayLower: false }) : input.record;
  const reason = `What runs was adopted: the desired count is ${adopted.desired}, from ${desired}.`;
  const notes = adopted.desired === desired ? [] : [{ action: "Resume", reason }];
  const record = withHistory({ ...adopted, resumption: undefined }, notes, input);
  const { most } = resumption;
  const calls = most && playForward([{ ...input, record }]).forecasts[0]?.calls;
  if (!most || !calls || !stopsMore(calls, most)) return { ...input, record };
  const why = `it would ${describeTally(calls)}, which was not known when all pools were resumed`;
  const suspended = suspend(record, CONTROLLER, why, input);
  return { ...input, record: suspended, suspension: suspended.suspension };
}
