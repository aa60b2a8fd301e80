import type { LogRecord } from "../../model/log.ts";
import { countByState, MACHINE_STATES, type MachineCounts } from "../../model/machine.ts";
import type { PoolSummary } from "../../model/record.ts";
import { type Instant, MINUTE } from "../../model/time.ts";

export function fleetCounts(pools: readonly PoolSummary[]): MachineCounts {
  const counts = { ...countByState([]) };
  for (const { report } of pools) for (const state of MACHINE_STATES) counts[state] += report.counts[state];
  return counts;
}

/** Repeated at every sweep, so that an alert on them ends when the pool is free again. */
export function blockedRecords(pools: readonly PoolSummary[], now: Instant): LogRecord[] {
  return pools.flatMap(({ spec, report }): LogRecord[] => {
    const blocked = report.conditions.find(({ type, status }) => type === "Blocked" && status === "True");
    if (!blocked) return [];
    const { reason, message, since } = blocked;
    return [{ event: "blocked", pool: spec.name, reason, message, blockedMinutes: Math.floor((now - since) / MINUTE) }];
  });
}
