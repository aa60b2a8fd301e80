// Azure Monitor's autoscale settings are resources of their own, so no read of a scale set shows them.
import { isInScope, parsePoolId, type Scope } from "../../model/resource-id.ts";
import type { AutoscaledSets, GraphRows } from "../../model/sweep.ts";
import type { SweptPool } from "../kinds/swept-pool.ts";
import { passOf, type Wanted } from "./queueing.ts";

/** Those of sets that are no pool yet too, so that a pool's very first pass knows. A scope that gave no answer keeps its last. */
export function autoscaleSettingsAfter(
  earlier: AutoscaledSets,
  { autoscaleSettings }: GraphRows,
  answered: readonly Scope[],
): AutoscaledSets {
  const kept = Object.entries(earlier).filter(([key]) => {
    const set = parsePoolId(key);
    return set && !isInScope(set, answered);
  });
  const shown = autoscaleSettings.flatMap(({ id, target, enabled }) => (enabled ? [[target, id]] : []));
  return Object.fromEntries([...kept, ...shown]);
}

export function passesForAutoscale(
  pools: readonly SweptPool[],
  earlier: AutoscaledSets,
  settings: AutoscaledSets,
): Wanted[] {
  return pools.filter(({ set }) => set && earlier[set.key] !== settings[set.key]).map((pool) => passOf(pool));
}
