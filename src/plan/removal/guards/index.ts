import type { Facts } from "../../facts/facts.ts";
import { step } from "../../step.ts";
import type { Checkpoint, Clearance, Guard, Removal } from "../removal.ts";
import { budget } from "./budget.ts";
import { doubt } from "./doubt.ts";
import { drain } from "./drain.ts";
import { minimum } from "./minimum.ts";
import { parking } from "./parking.ts";
import { protection } from "./protection.ts";
import { retry } from "./retry.ts";
import { upgrade } from "./upgrade.ts";

/**
 * All that can stop a removal. Each guard sees only what those before it let through, so no Node is drained for a
 * removal that an earlier guard holds, and `minimum` counts only machines that would really go.
 */
export const GUARDS: readonly Guard[] = [doubt, upgrade, protection, parking, retry, budget, drain, minimum];

export function passGuards<R extends Removal>(facts: Facts, removals: readonly R[], at: Checkpoint): Clearance<R> {
  return GUARDS.reduce<Clearance<R>>((before, guard) => {
    if (before.value.length === 0) return before;
    const after = guard(facts, before.value, at);
    return { ...step(after.value, before, after), drains: after.drains ?? before.drains };
  }, step(removals));
}
