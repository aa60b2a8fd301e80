import type { Diagnosis } from "./views.ts";

export type Check = Diagnosis["checks"][number];

export function diagnosisOf(checks: Check[]): Diagnosis {
  return { healthy: checks.every(({ status }) => status !== "failed"), checks };
}
