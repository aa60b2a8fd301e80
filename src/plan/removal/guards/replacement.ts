import { take } from "../../../model/collections.ts";
import { awaitsReplacement } from "../../../model/ledger.ts";
import type { Target } from "../../demand/demand.ts";
import { inState } from "../../facts/counts.ts";
import type { Facts, Machine } from "../../facts/facts.ts";
import { awaitingReplacement, cameUpWell, replacementsMade, warmsReplacements } from "../../facts/refresh.ts";
import { isUnready } from "../../facts/trouble.ts";
import { hold, step } from "../../step.ts";
import { type Guard, holdBack, type Removal } from "../removal.ts";

/** New before old: an outdated machine is neither drained nor deleted until the pool can do without it. */
export const replacement: Guard = (facts, removals, { when, target }) => {
  const waiting = when === "sending" ? removals.filter(({ entry }) => awaitsReplacement(entry)) : [];
  if (waiting.length === 0) return step(removals);
  const parked = waiting.filter(({ machine }) => machine.stage === "parked");
  const others = waiting.filter(({ machine }) => machine.stage !== "parked");
  const free = target ? [...(areWarmed(facts, target) ? parked : []), ...spareAmong(facts, others, target)] : [];
  const stopped = waiting.filter((removal) => !free.includes(removal));
  return holdBack(removals, stopped, (names) =>
    hold("AwaitingReplacement", `The refresh keeps ${names} until new machines are ready.`),
  );
};

/** A batch of parked machines goes together. */
function areWarmed(facts: Facts, target: Target): boolean {
  // A parked machine has come up before, even if a start has failed since.
  const isSetUp = (machine: Machine): boolean => machine.stage === "parked" || cameUpWell(machine);
  const ready = replacementsMade(facts).filter((machine) => isSetUp(machine) && !machine.warm && !machine.entry);
  return !warmsReplacements(facts, target) || ready.length >= awaitingReplacement(facts).length;
}

function isAtWork(machine: Machine): boolean {
  const { stage, seen, node, work, agent } = machine;
  // The row says `work` before GitHub has answered the registration, which may yet fail.
  if (work?.isRegistered && work.state === "drained") return false;
  const takesWork = (work ? work.wasToldWork : !node?.unschedulable) && (!agent || (agent.isOnline && agent.isEnabled));
  return stage === "running" && seen.provisioning !== "Creating" && !isUnready(machine) && takesWork === true;
}

function spareAmong<R extends Removal>(facts: Facts, waiting: readonly R[], target: Target): R[] {
  const staying = [...inState(facts, "running"), ...awaitingReplacement(facts).map(({ machine }) => machine)];
  const spare = staying.filter(isAtWork).length - target.count;
  const atWork = waiting.filter(({ machine }) => isAtWork(machine));
  return spare < 0 ? [] : [...waiting.filter((removal) => !atWork.includes(removal)), ...take(atWork, spare)];
}
