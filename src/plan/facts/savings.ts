import type { Savings } from "../../model/record.ts";
import type { Tracked } from "./facts.ts";

/** Adds up what parking buys: time not paid for, and how much sooner a started machine is ready than a created one. */
export function trackSavings({ record: { savings, report }, machines, remembered, now }: Tracked): Savings {
  const parkedMs = savings.parkedMs + report.counts.parked * Math.max(0, now - (report.observedAt ?? now));
  const next = { ...savings, parkedMs };
  for (const { vmId, boot } of machines) {
    if (boot?.readyAt === undefined || boot.by === "other" || remembered.get(vmId)?.boot?.readyAt !== undefined)
      continue;
    const kind = boot.by === "start" ? "started" : "created";
    next[kind] = { count: next[kind].count + 1, totalMs: next[kind].totalMs + boot.readyAt - boot.at };
  }
  return next;
}
