import { take } from "../../../model/collections.ts";
import { countsTowardTarget } from "../../../model/machine.ts";
import { plural } from "../../../model/wording.ts";
import { counted, isUnproven, mayNeverWork } from "../../facts/counts.ts";
import type { Facts } from "../../facts/facts.ts";
import { isUnready, mayBeRebooting } from "../../facts/trouble.ts";
import { hold, step } from "../../step.ts";
import { type Guard, holdBack, type Removal } from "../removal.ts";

/** No removal takes the pool below its minimum, unless the user asked for a replacement. */
export const minimum: Guard = (facts, removals, { when, target }) => {
  // A chosen machine must enter the ledger even at the minimum: only then is its replacement made.
  if (when === "chosen") return step(removals);
  const min = target?.min ?? Math.max(facts.policy.bounds?.min ?? 0, facts.abilities.fewestMachines);
  // A spent machine does no work, and may be what leaves no quota for its replacement.
  const unreplaced = removals.filter(({ entry }) => !entry.keepDesired && entry.cause !== "spent");
  const waits = `now would leave fewer than the minimum of ${min}. It goes on once a replacement works.`;
  if (when === "sending")
    return holdBack(removals, tooMany(facts, unreplaced, min), (names) =>
      hold("BelowMinimum", `Removing ${names} ${waits}`),
    );
  const working = unreplaced.filter(({ machine }) => countsTowardTarget(machine.state));
  const left = counted(facts).length - working.length;
  const message = `Removing ${plural(working.length, "machine")} would leave ${left}, below the minimum of ${min}. Lower the minimum, or pass keepDesired to have them replaced.`;
  return holdBack(removals, left < min ? working : [], () => hold("BelowMinimum", message));
};

/** Machines may have been lost since the entries were made, so only those that are sure to stay count. */
function tooMany<R extends Removal>(facts: Facts, removals: readonly R[], min: number): R[] {
  const isHealthy = ({ machine }: R): boolean => machine.stage === "running" && !isUnready(machine);
  const healthy = removals.filter(isHealthy);
  // The last in line are kept for the minimum, so machines that may never have worked go first.
  const isProven = ({ machine }: R): boolean => !isUnproven({ ...machine, state: machine.stage });
  const others = removals
    .filter((removal) => countsTowardTarget(removal.machine.stage) && !isHealthy(removal))
    .sort((a, b) => Number(isProven(a)) - Number(isProven(b)));
  const doubtful = new Set(mayNeverWork(facts));
  const staying = counted(facts).filter((machine) => !doubtful.has(machine));
  // A healthy machine waits until its replacement runs. An unhealthy one may go while its replacement is still starting.
  const spare = staying.filter(({ state }) => state !== "starting").length + healthy.length - min;
  const waiting = healthy.slice(take(healthy, spare).length);
  // A rebooting machine may be healthy, so it waits like one. It may also stay down, so it is not counted as staying.
  const rebooting = removals.filter(({ machine }) => spare < 0 && mayBeRebooting({ ...machine, state: machine.stage }));
  return [
    ...waiting,
    ...rebooting,
    ...others.slice(Math.max(0, staying.length + waiting.length + others.length - min)),
  ];
}
