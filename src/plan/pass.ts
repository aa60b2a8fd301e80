import type { Plan, PlanInput } from "../model/plan.ts";
import { planPool } from "./plan.ts";
import { callsIfResumed, finishResumption } from "./requests/resume.ts";

/** `planPool`, with the two things around a suspension that take a preview, and so cannot be part of it. */
export function planPass(stored: PlanInput): Plan {
  const input = finishResumption(stored);
  const plan = planPool(input);
  const ifResumed = input.suspension && callsIfResumed({ ...input, record: plan.record });
  return ifResumed ? planPool({ ...input, ifResumed }) : plan;
}
