import { countsAgainstBrake, isUnsent } from "../../../model/ledger.ts";
import { HOUR } from "../../../model/time.ts";
import { plural } from "../../../model/wording.ts";
import { aFifthOf, leaving } from "../../facts/counts.ts";
import type { Facts } from "../../facts/facts.ts";
import { activeMachines, neverWorked } from "../../facts/faults.ts";
import { hold, type Step, step } from "../../step.ts";
import { isStuck } from "../../timing.ts";
import { type Guard, holdBack, type Removal } from "../removal.ts";

/** Bounds how many machines go of the pool's own accord, so that a misreading or a wrong spec cannot take many. */
export const budget: Guard = (facts, removals, { when }) => {
  const paced = when === "chosen" ? aFifthAtATime(facts, removals) : step(removals);
  const limit = facts.policy.maxRemovalsPerHour;
  const sent = facts.pacing.removals;
  // Entries that wait have their place in the hour. They are counted again when sent, as the limit may have been lowered.
  const reserved =
    when === "sent" ? 0 : facts.ledger.filter((entry) => isUnsent(entry) && countsAgainstBrake(entry)).length;
  const automatic = paced.value.filter(({ entry }) => countsAgainstBrake(entry));
  const over = new Set(automatic.slice(Math.max(0, limit - sent.length - reserved)));
  const message = `maxRemovalsPerHour (${limit}) holds back the removal of ${plural(over.size, "machine")}. Wait, raise it, or name the machines.`;
  const limited = hold("RemovalRateLimited", message, limit > 0 ? (sent[0] ?? facts.now) + HOUR : undefined);
  const braked = holdBack(
    paced.value,
    (removal) => over.has(removal),
    () => limited,
  );
  return step(braked.value, paced, braked);
};

/** Repair takes a fifth of the pool at a time, of the machines that may once have worked. */
function aFifthAtATime<R extends Removal>(facts: Facts, removals: readonly R[]): Step<readonly R[]> {
  const repairs = removals.filter(({ entry, machine }) => entry.cause === "repair" && !neverWorked(machine));
  if (repairs.length === 0) return step(removals);
  const underWay = leaving(facts, "repair").filter(
    ({ entry, machine }) => !machine.newborn && !isStuck(entry.requestedAt, facts.now),
  );
  const over = new Set(repairs.slice(Math.max(0, aFifthOf(activeMachines(facts).length) - underWay.length)));
  const message = `${plural(over.size, "more machine")} will be repaired; a fifth of the pool goes at a time.`;
  return holdBack(
    removals,
    (removal) => over.has(removal),
    () => hold("RepairLimited", message),
  );
}
