import type { Goal } from "./demand/target.ts";
import type { Facts } from "./facts/facts.ts";
import type { Starts } from "./kinds/calls.ts";
import { chooseRemovals, type Lowering, withdrawLapsed } from "./removal/choose.ts";
import { REASONS } from "./removal/reasons/index.ts";
import { unmetSpec } from "./status/unmet.ts";
import { hold, type Step, step } from "./step.ts";
import { type Creation, creationFor, startParked, takeBack } from "./supply.ts";

/** What the pool should do, whatever its kind. The machines that should go are the open entries in `facts`. */
export interface Intent {
  /** The facts with this plan's entries opened or cancelled, and its machines starting. */
  readonly facts: Facts;
  /** No removal is sent in this pass. */
  readonly paused?: boolean;
  readonly start?: Starts;
  readonly create?: Creation;
  readonly lower?: Lowering;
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
  if (!owned) {
    const chosen = chooseRemovals(
      current.value,
      goal,
      REASONS.filter(({ needsCount }) => !needsCount),
    );
    return step(chosen.value, current, chosen);
  }
  // Machines that need a replacement are chosen first, so that the same pass can supply it.
  const replaced = chooseRemovals(
    current.value,
    goal,
    REASONS.filter(({ isReplaced }) => isReplaced),
  );
  const started = startParked(takeBack(replaced.value.facts, owned), owned);
  const rest = chooseRemovals(
    started.value.facts,
    goal,
    REASONS.filter(({ isReplaced }) => !isReplaced),
  );
  const create = creationFor(rest.value.facts, owned, started.value.missing);
  const intent = { ...rest.value, start: started.value.start, create: create.value };
  return step(intent, current, replaced, started, rest, create);
}
