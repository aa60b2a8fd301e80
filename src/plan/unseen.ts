import type { CloudFailure } from "../model/failure.ts";
import type { Held } from "../model/held.ts";
import { countByState } from "../model/machine.ts";
import type { Observation } from "../model/observation.ts";
import type { Plan, PlanInput } from "../model/plan.ts";
import type { PoolRecord } from "../model/record.ts";
import { MINUTE } from "../model/time.ts";
import { backOff, heldByBackoff } from "./backoff.ts";
import { blockage, unknown, withVerdicts } from "./conditions.ts";
import { withHistory } from "./history.ts";
import { advance } from "./ledger.ts";
import { withReport } from "./operations.ts";
import { blockNotes, earliestLook } from "./report.ts";
import { extendStreak, hasLasted, nextReadAt } from "./streak.ts";

const OFF_LIMITS = ["OutOfScope", "ResourceAlreadyManaged"] as const;

/** A pool that we may not look at is treated like one that we cannot. */
export function offLimits(code: (typeof OFF_LIMITS)[number], message: string): Observation {
  return { kind: "unreadable", failure: { kind: "invalid", code, message } };
}

/** A host that stalled would otherwise plan from a world that has moved on. */
export function unlessStale(observation: Observation, ageMs: number, leaseMs: number): Observation {
  if (observation.kind !== "found" || ageMs <= leaseMs) return observation;
  const message = "Reading the pool took longer than a lease. If this lasts, raise POOLKEEPER_LEASE_SECONDS";
  return { kind: "unreadable", failure: { kind: "transient", code: "ReadTooSlow", message } };
}

/** A failed read is not an empty pool: what we knew stays as it was, and nothing is done. */
export function planUnreadable(input: PlanInput, failure: CloudFailure): Plan {
  const { record } = input;
  const read = backOff(record.pacing.backoffs.read, failure, input);
  const held = heldByBackoff(
    "read the pool",
    read,
    OFF_LIMITS.find((code) => code === failure.code) ?? "AzureUnreadable",
  );
  const pacing = { ...record.pacing, backoffs: { ...record.pacing.backoffs, read } };
  // A fault that passes at once must not send the pool's pods to a worse one.
  const lasts = read.until >= input.now + MINUTE;
  return blocked(input, { ...(lasts ? withoutOffer(record, "it cannot be read") : record), pacing }, held);
}

/** The other pools of its cluster leave pods to this one for as long as it says that it can take them. */
export function withoutOffer(record: PoolRecord, limitedBy: string): PoolRecord {
  const { nodes } = record;
  return { ...record, nodes: nodes && { ...nodes, offer: { ...nodes.offer, headroom: 0, arriving: [], limitedBy } } };
}

export function planAbsent(input: PlanInput): Plan {
  const { record, now, leaseMs } = input;
  const failure: CloudFailure = {
    kind: "notFound",
    code: "ResourceNotFound",
    message: `${record.spec.resourceId} does not exist`,
  };
  const previous = record.pacing.backoffs.read;
  const read = backOff(previous, failure, input);
  const before = record.pacing.absent;
  const absent = before && hasLasted(before, leaseMs) ? before : extendStreak(before, "absent", leaseMs, input);
  const pacing = { ...record.pacing, absent, backoffs: { ...record.pacing.backoffs, read } };
  const held: Held = {
    reason: "ResourceNotFound",
    message: `${failure.message}. Create it, or forget the pool.`,
    lookAgainAt: read.until,
  };
  // One stale 404 must not end anything.
  if (!hasLasted(absent, leaseMs))
    return blocked(input, { ...record, pacing }, { ...held, lookAgainAt: nextReadAt(absent, leaseMs, input) });
  const emptied: PoolRecord = {
    ...withoutOffer(record, "its resource does not exist"),
    pacing: { ...pacing, unlisted: undefined },
    retires: undefined,
    shortfall: undefined,
    machines: [],
    operations: [],
    ledger: record.ledger.map((entry) =>
      advance(entry, { type: "finish", observed: "Then the whole pool was seen gone." }, now),
    ),
    report: { ...record.report, counts: countByState([]) },
    fingerprints: undefined,
    forgettingSince: record.forgettingSince ?? (record.source === "tags" ? now : undefined),
  };
  return blocked(input, emptied, held);
}

export function blocked(input: PlanInput, record: PoolRecord, blocker: Held): Plan {
  const { now, reports } = input;
  const held = [blocker];
  const verdicts = [
    unknown("Ready", blocker.reason, blocker.message),
    unknown("InSync", blocker.reason, blocker.message),
    blockage(held),
  ];
  const next: PoolRecord = {
    ...record,
    operations: record.operations.map((operation) => withReport(operation, reports.get(operation.id), now)),
    report: { ...record.report, held, conditions: withVerdicts(record.report.conditions, verdicts, now) },
    nextLookAt: earliestLook(held),
  };
  return { record: withHistory(next, blockNotes(record.report.held, held), input), actions: [], held };
}
