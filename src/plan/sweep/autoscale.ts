// Azure Monitor's autoscale settings are resources of their own, so no read of a scale set shows them.
import { isInScope, parsePoolId, type Scope } from "../../model/resource-id.ts";
import type { AutoscaledSets, GraphRows, SweepMemory } from "../../model/sweep.ts";
import type { Instant } from "../../model/time.ts";
import type { SweptPool } from "../kinds/swept-pool.ts";
import { RIVAL_LINGERS } from "../timing.ts";
import { passOf, type Wanted } from "./queueing.ts";

/** Resource Graph can leave a row out without a word. A setting that shows as turned off is believed at once. */
const MISSES_TO_FORGET = 3;

/** Most fleets have none, and their sweeps need not read the row. A pool that yields covers a memory that was lost. */
export function mayHaveAutoscaled(memory: SweepMemory, rows: GraphRows, pools: readonly SweptPool[]): boolean {
  const yields = ({ summary }: SweptPool): boolean =>
    summary.report.held.some(({ reason }) => reason === "OtherScaler");
  return memory.hasAutoscaled === true || rows.autoscaleSettings.length > 0 || pools.some(yields);
}

/** Those of sets that are no pool yet too, so that a pool's very first pass knows. A scope that gave no answer keeps its last. */
export function autoscaleSettingsAfter(
  earlier: AutoscaledSets,
  { autoscaleSettings }: GraphRows,
  answered: readonly Scope[],
  now: Instant,
): AutoscaledSets {
  const listed = new Set(autoscaleSettings.map(({ id }) => id));
  const kept = Object.entries(earlier).flatMap(([key, setting]) => {
    const set = parsePoolId(key);
    if (!set || !isInScope(set, answered)) return set ? [[key, setting]] : [];
    const missed = (setting.missed ?? 0) + 1;
    return listed.has(setting.id) || missed >= MISSES_TO_FORGET ? [] : [[key, { ...setting, missed }]];
  });
  // Rounded, so that most sweeps store nothing.
  const seenAt = now - (now % (RIVAL_LINGERS / 3));
  const shown = autoscaleSettings.flatMap(({ id, target, enabled }) => (enabled ? [[target, { id, seenAt }]] : []));
  return Object.fromEntries([...kept, ...shown]);
}

export function passesForAutoscale(
  pools: readonly SweptPool[],
  earlier: AutoscaledSets,
  settings: AutoscaledSets,
): Wanted[] {
  return pools.filter(({ set }) => set && earlier[set.key]?.id !== settings[set.key]?.id).map((pool) => passOf(pool));
}
