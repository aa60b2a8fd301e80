import { clamp } from "../../model/collections.ts";
import { type Step, step } from "../step.ts";
import type { Claim, DemandInput } from "./demand.ts";

/** The desired count, within the limits in force. */
export function desiredCount({ desired, limits: { min, max, schedule } }: DemandInput): Step<Claim> {
  const count = clamp(desired, min, max);
  const under = schedule.inForce?.name ? ` under the schedule "${schedule.inForce.name}"` : "";
  const limit = `the ${count > desired ? "minimum" : "maximum"}${under}`;
  return step({ count, reason: count === desired ? "the desired count" : limit });
}
