import { namesOf } from "../../../model/wording.ts";
import type { Machine } from "../../facts/facts.ts";
import { canBeAsked, isKeptForJob } from "../../facts/work.ts";
import { hold, step, type Wait } from "../../step.ts";
import { RECHECK } from "../../timing.ts";
import { type Guard, holdBack } from "../removal.ts";

/** No machine is stopped between being told `work` and saying that it has drained. Its open entry tells it to finish. */
export const checkIn: Guard = (facts, removals, { when }) => {
  if (!facts.policy.checkIn || when !== "sending") return step(removals);
  const unfinished = removals.filter(({ machine, entry }) => !entry.skipDrain && isKeptForJob(facts, machine));
  const waits = (): Wait => [whyWaiting(unfinished.map(({ machine }) => machine)), facts.now + RECHECK.later];
  return { ...holdBack(removals, unfinished, waits), drains: unfinished.map((removal) => ({ removal, actions: [] })) };
};

function whyWaiting(machines: readonly Machine[]): Wait {
  const unheard = machines.filter((machine) => !canBeAsked(machine) && !machine.work?.hasWrongKey);
  const busy = machines.filter((machine) => machine.work?.state === "busy" && !unheard.includes(machine));
  const others = machines.filter((machine) => !unheard.includes(machine) && !busy.includes(machine));
  const silent = `No check-in comes from ${namesOf(unheard)}, which may hold a job. Start the agent, name the machine with skipDrain, or cancel the removal.`;
  return [
    unheard.length > 0 && hold("MachineSilent", silent),
    busy.length > 0 && hold("AwaitingIdle", `Waiting for ${namesOf(busy)} to finish the work in hand.`),
    others.length > 0 && hold("Draining", `Waiting for ${namesOf(others)} to check in as drained.`),
  ];
}
