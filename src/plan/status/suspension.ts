import type { Held } from "../../model/held.ts";
import type { PoolSummary, Report, Suspension } from "../../model/record.ts";
import { describeTally, NO_CALLS, type Tally } from "../../model/tally.ts";
import { blockage, withVerdicts } from "./conditions.ts";

export function suspensionBySpec({ spec, declaredAt: since }: PoolSummary): Suspension | undefined {
  return spec.suspended ? { by: "its spec", reason: "suspended is true", since, fixed: true } : undefined;
}

export function heldBySuspension({ by, reason }: Suspension, ifResumed = ""): Held {
  return { reason: "Suspended", message: `Suspended by ${by}: ${reason.replace(/\.?$/, ".")}${ifResumed}` };
}

/** Without a `tally`, only the first pass is known. */
export function describeResuming(tally: Tally | undefined, firstSteps: readonly string[]): string {
  const [calls, first] = [tally && describeTally(tally), firstSteps.join("; ")];
  if (calls) return ` Resuming would ${calls}.${first && ` It would first ${first}.`}`;
  return ` Resuming would ${first || "change nothing"}${tally ? "" : " at first"}.`;
}

/** Suspending takes effect at once and needs no pass, so the status shows it without one. */
export function withSuspension({ report, nextLookAt }: PoolSummary, suspension: Suspension | undefined): Report {
  if (report.held.some(({ reason }) => reason === "Suspended") === (suspension !== undefined)) return report;
  const others = report.held.filter(({ reason }) => reason !== "Suspended");
  // A pool that its last pass left at rest has nothing to catch up on, and any news of it brings a pass.
  const isAtRest = nextLookAt === undefined && report.observedAt !== undefined;
  const ifResumed = suspension && isAtRest ? NO_CALLS : undefined;
  const held = suspension
    ? [...others, heldBySuspension(suspension, ifResumed && describeResuming(ifResumed, []))]
    : others;
  const since = suspension?.since ?? report.observedAt ?? 0;
  return { ...report, held, ifResumed, conditions: withVerdicts(report.conditions, [blockage(held)], since) };
}
