import type { Author } from "../../model/author.ts";
import { clamp } from "../../model/collections.ts";
import { Refusal } from "../../model/errors.ts";
import { CONTROLLER } from "../../model/history.ts";
import { countByState } from "../../model/machine.ts";
import type { ScaleSet } from "../../model/observation.ts";
import type { Moment, PlanInput } from "../../model/plan.ts";
import type { PoolRecord, PoolSummary } from "../../model/record.ts";
import { resourceOf } from "../../model/resource-id.ts";
import { boundsOf, desiredIsFloor } from "../../model/spec/policy.ts";
import type { PoolSpec } from "../../model/spec/schema.ts";
import { distinctName, ourTags, readTags } from "../../model/tags.ts";
import { CLOCK_SKEW, type Instant } from "../../model/time.ts";

import { STATED } from "../authority.ts";
import { beginForgetting } from "../forgetting.ts";
import { UNBOUND } from "../peers.ts";
import { blockage, unobserved, withVerdicts } from "../status/conditions.ts";
import { awaitingPass, withCountReclaimed, withFreshStart } from "./pending.ts";
import { describeChanges, specChanges } from "./spec-changes.ts";

export interface Declaration {
  spec: PoolSpec;
  source: PoolSummary["source"];
  by: Author;
}

/** The record after its owner declared a spec. The same spec again gives the same record, and so undoes nothing. */
export function declare(record: PoolRecord | undefined, { spec, source, by }: Declaration, moment: Moment): PoolRecord {
  refuseOtherResource(record, spec);
  const changes = specChanges(record?.spec, spec);
  if (record?.source === source && record.forgettingSince === undefined && changes.length === 0) return record;
  const goesOn = record !== undefined && record.forgettingSince === undefined;
  const namesAnew = !goesOn || record.spec.replaces !== spec.replaces;
  const earlier = record && statesNewCount(spec, record) ? withCountReclaimed(record, moment.now) : record;
  const fresh = earlier ? withFreshStart(earlier) : newRecord(spec, moment.now);
  const addsCheckIn = record && spec.checkIn && !record.spec.checkIn;
  const next: PoolRecord = {
    ...fresh,
    // No pass may have come since an earlier `checkIn` was taken away, and any machine can have gone to work meanwhile.
    machines: addsCheckIn ? fresh.machines.map((machine) => ({ ...machine, work: undefined })) : fresh.machines,
    pacing: {
      ...fresh.pacing,
      checkInSince: spec.checkIn && (fresh.pacing.checkInSince ?? moment.now),
      mayLackAgents: spec.checkIn && (fresh.pacing.mayLackAgents || addsCheckIn || undefined),
    },
    spec,
    source,
    desired: desiredUnder(spec, record),
    ...(spec.capacity?.desired !== undefined && STATED),
    declaredAt: moment.now,
    declarationId: goesOn && record.spec.name === spec.name ? record.declarationId : moment.nonce,
    replacedId: spec.replaces && (namesAnew ? UNBOUND : record.replacedId),
    // The name may be another pool's by now, whose retirement is news to it and to the preview.
    retires: namesAnew ? undefined : record.retires,
    tagProblem: undefined,
    forgettingSince: undefined,
  };
  const how = source === "tags" ? "from the scale set's tags" : "from an applied spec";
  const reason = record && changes.length > 0 ? `Changed ${how}: ${describeChanges(changes)}.` : `Managed ${how}.`;
  return awaitingPass(next, { action: "Apply", reason, by }, moment);
}

export function refuseOtherResource(record: PoolSummary | undefined, spec: PoolSpec): void {
  if (record && resourceOf(record.spec).key !== resourceOf(spec).key) {
    const message = `The pool "${spec.name}" manages ${record.spec.resourceId}, and a name keeps its resource. Forget the pool first, or use another name.`;
    throw new Refusal("ResourceIdFixed", message);
  }
}

function desiredUnder(spec: PoolSpec, record: PoolRecord | undefined): number | undefined {
  const bounds = boundsOf(spec);
  const stated = spec.capacity?.desired;
  // The count means a floor under autoscale or demand and a size without, so it does not carry over from one to the other.
  const kept = desiredIsFloor(spec) === desiredIsFloor(record?.spec) ? record?.desired : stated;
  const desired = statesNewCount(spec, record) ? stated : kept;
  return bounds && desired !== undefined ? clamp(desired, bounds.min, bounds.max) : undefined;
}

function statesNewCount({ capacity }: PoolSpec, record: PoolRecord | undefined): boolean {
  return capacity?.desired !== undefined && capacity.desired !== record?.spec.capacity?.desired;
}

function newRecord(spec: PoolSpec, now: Instant): PoolRecord {
  const conditions = withVerdicts(
    [],
    [...unobserved("NotObserved", "The pool has not been read yet."), blockage([])],
    now,
  );
  return {
    spec,
    source: "applied",
    declaredAt: now,
    report: { targetReason: "", counts: countByState([]), conditions, held: [] },
    savings: { parkedMs: 0, started: { count: 0, totalMs: 0 }, created: { count: 0, totalMs: 0 } },
    machines: [],
    operations: [],
    ledger: [],
    history: [],
    pacing: { backoffs: {}, removals: [], rivalry: { reversals: [] } },
  };
}

/** A read that lacks the tag, so soon after one that showed it, may be the older of the two. */
export function mayPredateTags({ record, readAt, leaseMs }: PlanInput, set: ScaleSet): boolean {
  const isTagged = record.source === "tags" && record.forgettingSince === undefined;
  return isTagged && readAt < record.declaredAt + leaseMs + CLOCK_SKEW && !readTags(set.resource, set.tags);
}

/** Every pass reads the tags afresh, so a pool never acts on tags that were changed or taken off. */
export function followTags(record: PoolRecord, set: ScaleSet, moment: Moment): PoolRecord {
  if (record.source !== "tags") return record;
  const tagged = readTags(set.resource, set.tags);
  if (!tagged) return beginForgetting(record, CONTROLLER, "The tag poolkeeper-enabled was taken off.", moment);
  const { name } = record.spec;
  const wanted = tagged.spec.name;
  const named = isNamedByTags(name, tagged.spec, set);
  const problem = tagged.problem ?? (named ? undefined : `poolkeeper-name: another pool is called "${wanted}"`);
  if (problem) return { ...record, tagProblem: problem };
  const spec = { ...tagged.spec, name };
  const next = declare({ ...record, tagProblem: undefined }, { spec, source: "tags", by: CONTROLLER }, moment);
  const limit = record.pacing.previewLimit;
  const mayPredateLimit = limit && (!limit.circumstances || moment.now < (limit.undatedUntil ?? 0));
  if (!mayPredateLimit || next.pacing.previewLimit) return next;
  return { ...next, pacing: { ...next.pacing, previewLimit: { ...limit, circumstances: undefined } } };
}

/** A name that a tag spells out must be the pool's; a derived one may have been made distinct. */
export function isNamedByTags(name: string, tagged: PoolSpec, set: Pick<ScaleSet, "resource" | "tags">): boolean {
  const isDerived = !("poolkeeper-name" in ourTags(set.tags));
  return name === tagged.name || (isDerived && name === distinctName(tagged.name, set.resource));
}
