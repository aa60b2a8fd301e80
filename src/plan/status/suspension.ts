import type { Held } from "../../model/held.ts";
import type { PoolSummary, Report, Suspension } from "../../model/record.ts";
import { blockage, withVerdicts } from "./conditions.ts";

export function suspensionBySpec({ spec, declaredAt: since }: PoolSummary): Suspension | undefined {
  return spec.suspended ? { by: "its spec", reason: "suspended is true", since, fixed: true } : undefined;
}

export function heldBySuspension({ by, reason }: Suspension, ifResumed = ""): Held {
  return { reason: "Suspended", message: `Suspended by ${by}: ${reason.replace(/\.?$/, ".")}${ifResumed}` };
}

/** Suspending takes effect at once and needs no pass, so the status shows it without one. */
export function withSuspension(report: Report, suspension: Suspension | undefined): Report {
  if (report.held.some(({ reason }) => reason === "Suspended") === (suspension !== undefined)) return report;
  const others = report.held.filter(({ reason }) => reason !== "Suspended");
  const held = suspension ? [...others, heldBySuspension(suspension)] : others;
  const since = suspension?.since ?? report.observedAt ?? 0;
  return { ...report, held, conditions: withVerdicts(report.conditions, [blockage(held)], since) };
}
