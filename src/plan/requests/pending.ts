import type { PoolRecord } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import { targetOf } from "../demand/target.ts";
import { unknown, withVerdicts } from "../status/conditions.ts";
import { targetFields } from "../status/report.ts";

/** After a user's change, the status must not go on saying that the pool is ready, and a pass is due. */
export function awaitingPass(record: PoolRecord, now: Instant): PoolRecord {
  const { report } = record;
  const verdicts =
    report.observedAt === undefined
      ? []
      : [unknown("Ready", "PassPending", "The latest change has not had its pass yet.")];
  return {
    ...record,
    nextLookAt: now,
    report: {
      ...report,
      ...targetFields(record, targetOf(record, { peers: [], now }).value),
      conditions: withVerdicts(report.conditions, verdicts, now),
    },
  };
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
