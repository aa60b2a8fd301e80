import type { Moment } from "../../model/plan.ts";
import type { PoolRecord } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import { targetOf } from "../demand/target.ts";
import { type Note, withHistory } from "../history.ts";
import { verdict, withVerdicts } from "../status/conditions.ts";
import { targetFields } from "../status/report.ts";

/** After a user's change, a pass is due, the status no longer says that the pool is ready, and no earlier preview binds it. */
export function awaitingPass(record: PoolRecord, note: Note, moment: Moment): PoolRecord {
  const { now } = moment;
  const pending = verdict("Ready", "Unknown", "PassPending", "The latest change has not had its pass yet.");
  const { observedAt, conditions: before } = record.report;
  const conditions = withVerdicts(before, observedAt === undefined ? [] : [pending], now);
  const report = { ...record.report, ...targetFields(record, targetOf(record, { peers: [], now }).value), conditions };
  return withHistory({ ...withoutPreviewLimit(record), report, nextLookAt: now }, [note], moment);
}

export function withoutPreviewLimit(record: PoolRecord): PoolRecord {
  return record.pacing.previewLimit ? { ...record, pacing: { ...record.pacing, previewLimit: undefined } } : record;
}

/** For a request that asks for nothing new. */
export function keepingPreviewLimit({ pacing: { previewLimit } }: PoolRecord, after: PoolRecord): PoolRecord {
  return { ...after, pacing: { ...after.pacing, previewLimit } };
}

/** A person has stepped in, and may have mended the cause: try at once. Throttle deadlines are Azure's, and stay. */
export function withFreshStart(record: PoolRecord): PoolRecord {
  const ended = <T extends { until: Instant }>(wait: T | undefined): T | undefined => wait && { ...wait, until: 0 };
  return {
    ...record,
    pacing: { ...record.pacing, backoffs: {}, growthStep: undefined, rivalry: { reversals: [] } },
    aks: record.aks && { ...record.aks, parkedDeletes: undefined },
    machines: record.machines.map((machine) =>
      machine.failedStart ? { ...machine, failedStart: ended(machine.failedStart) } : machine,
    ),
    ledger: record.ledger.map((entry) => (entry.retry ? { ...entry, retry: ended(entry.retry) } : entry)),
  };
}
