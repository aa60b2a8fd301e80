import { take } from "../../../model/collections.ts";
import { countsTowardTarget } from "../../../model/machine.ts";
import { plural } from "../../../model/wording.ts";
import { counted, mayNeverWork } from "../../facts/counts.ts";
import type { Facts } from "../../facts/facts.ts";
import { isUnready, mayBeRebooting } from "../../facts/trouble.ts";
import { hold, type Step, step } from "../../step.ts";
import { type Guard, holdBack, type Removal } from "../removal.ts";

/** No removal takes the pool below its minimum, unless the user asked for a replacement. */
export const minimum: Guard = (facts, removals, { when, target }) => {
  const min = target?.min ?? Math.max(facts.policy.bounds?.min ?? 0, facts.abilities.fewestMachines);
  if (when === "sent") return aboveMinimum(facts, removals, min);
  // A chosen machine must enter the ledger even at the minimum: only then is its replacement made.
  if (when === "chosen") return step(removals);
  const isWorking = ({ machine, entry }: Removal): boolean => countsTowardTarget(machine.state) && !entry.keepDesired;
  const going = removals.filter(isWorking).length;
  const left = counted(facts).length - going;
  const message = `Removing ${plural(going, "machine")} would leave ${left}, below the minimum of ${min}. Lower the minimum, or pass keepDesired to have them replaced.`;
  return left < min ? holdBack(removals, isWorking, () => hold("BelowMinimum", message)) : step(removals);
};

/** Machines may have been lost since the entries were made, so only those that are sure to stay count. */
function aboveMinimum<R extends Removal>(facts: Facts, removals: readonly R[], min: number): Step<readonly R[]> {
  const reboots = ({ machine }: R): boolean => mayBeRebooting({ ...machine, state: machine.stage });
  const isHealthy = ({ machine }: R): boolean => machine.stage === "running" && !isUnready(machine);
  const bound = removals.filter(
    (removal) => !removal.entry.keepDesired && (countsTowardTarget(removal.machine.stage) || reboots(removal)),
  );
  const healthy = bound.filter(isHealthy);
  const others = bound.filter((removal) => !isHealthy(removal) && !reboots(removal));
  const doubtful = new Set(mayNeverWork(facts));
  const staying = counted(facts).filter((machine) => !doubtful.has(machine));
  // A healthy machine waits until its replacement works. Any other is no better than one that is on its way.
  const spare = staying.filter(({ state }) => state !== "starting").length + healthy.length - min;
  const going = take(healthy, spare).length;
  const held = new Set([
    ...healthy.slice(going),
    // A rebooting machine may be healthy, so it waits like one. It may also stay down, so no other goes on its account.
    ...(spare < 0 ? bound.filter(reboots) : []),
    ...others.slice(Math.max(0, staying.length + healthy.length + others.length - going - min)),
  ]);
  return holdBack(
    removals,
    (removal) => held.has(removal),
    (names) =>
      hold(
        "BelowMinimum",
        `Removing ${names} now would leave fewer than the minimum of ${min}. It goes on once a replacement works.`,
      ),
  );
}
