import { namesOf } from "../../../model/wording.ts";
import { faultOf, looksBroken, mayWorkUnheard, neverWorked, suspectsOf } from "../../facts/faults.ts";
import { isDown } from "../../facts/trouble.ts";
import { hold, step } from "../../step.ts";
import type { Proposal, Reason } from "../removal.ts";

/** Repair deletes a machine that has been beyond use for its whole grace period. */
export const broken: Reason = {
  cause: "repair",
  needsCount: true,
  isReplaced: true,
  propose(facts) {
    const { machines, joinDoubt, majority } = suspectsOf(facts);
    const mayHaveWorked = majority ? [] : machines.filter((machine) => !neverWorked(machine));
    const due = [...machines.filter(neverWorked), ...mayHaveWorked].flatMap((machine): Proposal[] => {
      const reason = faultOf(facts, machine);
      return reason ? [{ machine, entry: { action: "Delete", cause: "repair", reason } }] : [];
    });
    const watched = mayHaveWorked.filter(
      (machine) => !faultOf(facts, machine) && !machine.seen.protected && !mayWorkUnheard(facts, machine),
    );
    const inGrace = `Repair will delete ${namesOf(watched)}, if the fault lasts for its grace period.`;
    const share = majority && `${majority.broken} of ${majority.broken + majority.healthy}`;
    const halted = `${share} machines look broken, so the fault may be in our view of them and none is deleted. Check them, and remove by name those that are.`;
    return step(
      due,
      joinDoubt !== undefined && hold("NodeUnmatched", `Machines without a Node are not repaired. ${joinDoubt}`),
      majority && hold("RepairHalted", halted),
      watched.length > 0 && hold("OperationInProgress", inGrace),
    );
  },
  lapse(facts, { machine, entry }) {
    // A delete that failed starts the grace period again. The entry outlasts that, or its backoff would never grow.
    // A machine without a power state is unknown until then.
    const staysSuspect = looksBroken(machine) || (machine.stage === "unknown" && isDown(machine));
    const isBroken = faultOf(facts, machine) || (entry.retry && staysSuspect);
    return isBroken ? undefined : "it no longer looks broken.";
  },
};
