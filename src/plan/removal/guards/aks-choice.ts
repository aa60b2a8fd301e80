import { heldByAksChoice } from "../../kinds/aks-eviction.ts";
import { step } from "../../step.ts";
import type { Guard } from "../removal.ts";

/** Where AKS picks the nodes that go, the count is lowered only once any of them could. */
export const aksChoice: Guard = (facts, removals) => {
  const [first] = removals;
  const held = first?.standsForAny && heldByAksChoice(facts, first.entry.reason);
  return step(held ? [] : removals, held);
};
