import { countsAgainstRateLimit, isUnsent } from "../../../model/ledger.ts";
import { HOUR } from "../../../model/time.ts";
import { plural } from "../../../model/wording.ts";
import { aFifthOf, leaving } from "../../facts/counts.ts";
import { activeMachines, neverWorked } from "../../facts/faults.ts";
import { hold, step } from "../../step.ts";
import { isStuck } from "../../timing.ts";
import { type Guard, holdBack, inTurn } from "../removal.ts";

/** Repair takes a fifth of the pool at a time, of the machines that may once have worked. */
const aFifthAtATime: Guard = (facts, removals, { when }) => {
  const repairs = removals.filter(({ entry, machine }) => entry.cause === "repair" && !neverWorked(machine));
  if (when !== "chosen" || repairs.length === 0) return step(removals);
  const recent = leaving(facts, "repair").filter(({ entry }) => !isStuck(entry.requestedAt, facts.now));
  const underWay = recent.filter(({ machine }) => !machine.newborn).length;
  const over = repairs.slice(Math.max(0, aFifthOf(activeMachines(facts).length) - underWay));
  const message = `${plural(over.length, "more machine")} will be repaired; a fifth of the pool goes at a time.`;
  return holdBack(removals, over, () => hold("RepairLimited", message));
};

/** Entries that wait have their place in the hour. They are counted again when sent, as the limit may have been lowered. */
const withinTheHour: Guard = ({ policy, pacing, ledger, now }, removals, { when }) => {
  const limit = policy.maxRemovalsPerHour;
  const reserved = when === "sending" ? 0 : ledger.filter(isUnsent).filter(countsAgainstRateLimit).length;
  const room = Math.max(0, limit - pacing.removals.length - reserved);
  const over = removals.filter(({ entry }) => countsAgainstRateLimit(entry)).slice(room);
  const message = `maxRemovalsPerHour (${limit}) holds back the removal of ${plural(over.length, "machine")}. Wait, raise it, or name the machines.`;
  const roomAt = limit > 0 ? (pacing.removals[0] ?? now) + HOUR : undefined;
  return holdBack(removals, over, () => hold("RemovalRateLimited", message, roomAt));
};

/** Bounds how many machines go of the pool's own accord, so that a misreading or a wrong spec cannot take many. */
export const budget: Guard = (facts, removals, at) => inTurn([aFifthAtATime, withinTheHour], facts, removals, at);
