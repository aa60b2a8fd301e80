import { take } from "../../../model/collections.ts";
import { READ_LAG } from "../../../model/time.ts";
import { deficit, notYetSentOff, worstDeficit } from "../../facts/counts.ts";
import { unresolvedStarts } from "../../facts/entries.ts";
import type { Facts } from "../../facts/facts.ts";
import { mayHaveSpares } from "../../facts/listing.ts";
import { hold, type Step, step } from "../../step.ts";
import { type Checkpoint, type Guard, holdBack, type Removal } from "../removal.ts";

/** No machine goes on the strength of something that may not be so. A user's request is stored, and then waits. */
export const doubt: Guard = (facts, removals, at) => {
  if (at.when === "asked") return step(removals);
  if (at.when === "sent") return beyondDoubt(facts, removals, at);
  const surplusIsInDoubt = mayHaveSpares(facts);
  return holdBack(
    removals,
    ({ entry }) => entry.cause === "scaleIn" && surplusIsInDoubt,
    (names) =>
      hold("OperationInProgress", `Waiting to remove ${names} until the scale set's capacity and its listing settle.`),
  );
};

function beyondDoubt<R extends Removal>(
  facts: Facts,
  removals: readonly R[],
  { target }: Checkpoint,
): Step<readonly R[]> {
  const missed = new Map(facts.pacing.missed?.map(({ vmId, at }) => [vmId, at + READ_LAG]));
  const listed = holdBack(
    removals,
    ({ machine }) => missed.has(machine.vmId),
    (names, stopped) => [
      hold("OperationInProgress", `The listings disagree on whether ${names} is still there.`),
      stopped.map(({ machine }) => missed.get(machine.vmId)),
    ],
  );
  const returnable = notYetSentOff(facts, "scaleIn", "warmedUp").map(({ machine }) => machine);
  const needed = new Set(take(returnable, target ? deficit(facts, target) : 0));
  const unneeded = holdBack(
    listed.value,
    ({ machine }) => needed.has(machine),
    (names) => hold("OutcomeUnknown", `${names} will stay, once it is sure that an earlier call had no effect.`),
  );
  const perhapsNeeded = new Set(take(returnable, target ? worstDeficit(facts, target) : 0));
  const spare = holdBack(
    unneeded.value,
    ({ machine }) => perhapsNeeded.has(machine),
    (names) => hold("OperationInProgress", `${names} will stay, unless machines that dropped out are back.`),
  );
  const starting = unresolvedStarts(facts);
  const atRest = holdBack(
    spare.value,
    ({ machine, entry }) => entry.action === "Deallocate" && starting.has(machine.vmId),
    (names) => hold("OperationInProgress", `An earlier start of ${names} must end before it can be parked.`),
  );
  return step(atRest.value, listed, unneeded, spare, atRest);
}
