import { counted, failedButPoweredOn, worstDeficit } from "../../facts/counts.ts";
import { hasStayedStopped, isDown, isPastGrace } from "../../facts/trouble.ts";
import { step } from "../../step.ts";
import type { Reason } from "../removal.ts";
import { parkableInstead, parkOrDelete } from "../scale-down-mode.ts";

/** A machine that is stopped, and not deallocated, is billed and does no work. */
export const stopped: Reason = {
  cause: "stopped",
  needsCount: true,
  propose(facts, { owned }) {
    const { namesPower } = facts.abilities;
    if (!owned) return step([]);
    const isShort = worstDeficit(facts, owned) > 0;
    const isFull = counted(facts).length + failedButPoweredOn(facts).length >= owned.max;
    // A stopped machine that we cannot start is of no use, however many are missing.
    if (namesPower && isShort && !isFull) return step([]);
    const machines = facts.machines.filter((machine) => hasStayedStopped(machine) && isPastGrace(facts, machine));
    const needless = isShort ? "the maximum leaves no room to start it" : "the pool is at its target without it";
    const why = namesPower ? needless : "cannot be started by name";
    return step(
      parkOrDelete(facts, machines, { cause: "stopped", reason: `It is stopped but still billed, and ${why}.` }),
    );
  },
  lapse(facts, removal) {
    const { machine, entry } = removal;
    // A call that failed starts the grace period again. The entry outlasts that, or its backoff would never grow.
    const isDue = entry.retry || isPastGrace(facts, machine);
    const isStillStopped = machine.seen.power === "stopped" && isDown(machine) && isDue;
    return parkableInstead(facts, removal) ?? (isStillStopped ? undefined : "it has not stayed stopped.");
  },
};
