import { type Step, step } from "../step.ts";
import type { Claim, DemandInput } from "./demand.ts";

/** A pool that replaces another shows that it can make a working machine before the other is emptied. */
export function firstMachine({ pool: { spec, retires } }: DemandInput): Step<Claim | undefined> {
  const reason = `one machine must work before "${spec.replaces}" is retired`;
  return step(spec.replaces && retires !== spec.replaces ? { count: 1, reason } : undefined);
}
