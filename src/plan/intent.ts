import type { Goal } from "./demand/target.ts";
import type { Facts } from "./facts/facts.ts";
import type { Starts } from "./kinds/calls.ts";
import { type Chosen, chooseRemovals, withdrawLapsed } from "./removal/choose.ts";
import { unmetSpec } from "./status/unmet.ts";
import { hold, type Step, step } from "./step.ts";
import { type Creation, creationFor, supplyExisting } from "./supply.ts";

/** What the pool should do, whatever its kind. Its `facts` have the plan's entries, and its machines starting. */
export interface Intent extends Chosen {
  /** No removal is sent in this pass. */
  readonly paused?: boolean;
  readonly start?: Starts;
  readonly create?: Creation;
}

/** `paused`: the resource can take no change to its machines just now. */
export function intentOf(facts: Facts, goal: Goal, { paused }: { paused: boolean }): Step<Intent> {
  const { owned, target } = goal;
  const current = step(withdrawLapsed(facts, goal), unmetSpec(facts, goal));
  if (paused) return step({ facts: current.value, paused }, current);
  if (facts.policy.bounds && !target) {
    const message =
      "The scale set's capacity is above what it lists, so its size is not adopted yet. This mends itself.";
    return step({ facts: current.value, paused: true }, current, hold("CapacityMismatch", message));
  }

  // Machines that need a replacement are chosen first, so that the same pass can supply it.
  const replaced = chooseRemovals(current.value, goal, { replaced: true });
  const started = supplyExisting(replaced.value.facts, owned);
  const rest = chooseRemovals(started.value.facts, goal, { replaced: false });
  const create = creationFor(rest.value.facts, owned, started.value.missing);
  const intent = { ...rest.value, start: started.value.start, create: create.value };
  return step(intent, current, replaced, started, rest, create);
}
