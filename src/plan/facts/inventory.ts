import type { RawProperties } from "../../model/agent-pool/field.ts";
import { agentPoolFingerprint, setFingerprint } from "../../model/observation.ts";
import { isInScope, type Scope } from "../../model/resource-id.ts";
import { type GraphRows, NO_MACHINES, powerFingerprint, type SetRow } from "../../model/sweep.ts";
import { isEnabledByTag } from "../../model/tags.ts";
import { needsClusterList, type SweptPool } from "../kinds/swept-pool.ts";

/** What Resource Graph or ARM's lists showed in one sweep, and of which scopes. */
export interface Inventory {
  setScopes: readonly Scope[];
  clusterScopes: readonly Scope[];
  sets: ReadonlyMap<string, SetRow>;
  agentPools: ReadonlyMap<string, RawProperties>;
  power: GraphRows["power"];
}

export function inventoryOf(rows: GraphRows, setScopes: readonly Scope[], clusterScopes: readonly Scope[]): Inventory {
  const pools = rows.clusters.flatMap((cluster) => cluster.pools);
  const sets = new Map(rows.sets.map((set) => [set.resource.key, set]));
  const agentPools = new Map(pools.map(({ resource, properties }) => [resource.key, properties]));
  return { setScopes, clusterScopes, sets, agentPools, power: rows.power };
}

export interface RowComparison {
  /** All that the inventory shows of the pool. */
  row: string;
  /** Where that differs from the last direct read. */
  differs?: "machines" | "settings" | "existence";
}

const MISSING = "missing";

/** Nothing if the inventory did not look where the pool is. */
export function compareWithLastRead(inventory: Inventory, pool: SweptPool): RowComparison | undefined {
  const { resource, set, summary, visibility } = pool;
  const seesSet = set !== undefined && isInScope(set, inventory.setScopes);
  const seesPool = needsClusterList(pool, inventory.clusterScopes);
  if (!seesSet && !seesPool) return undefined;
  const setRow = set && inventory.sets.get(set.key);
  const properties = inventory.agentPools.get(resource.key);
  const { fingerprints } = summary;
  if (visibility === "absent" || !fingerprints) {
    const exists = resource.kind === "agentPool" ? properties : setRow;
    return exists ? { row: "exists", differs: "existence" } : { row: MISSING };
  }
  const powerRows =
    seesSet && fingerprints.power !== undefined ? inventory.power[fingerprints.orchestration] : undefined;
  const model = seesSet ? (setRow ? setFingerprint(setRow) : MISSING) : undefined;
  const power = set && powerRows && powerFingerprint(powerRows.get(set.key) ?? NO_MACHINES);
  const agentPool = seesPool ? (properties ? agentPoolFingerprint(properties) : MISSING) : undefined;
  const row = `${model?.slice(0, 12)} ${power} ${agentPool?.slice(0, 12)}`;
  if (
    (model && model !== fingerprints.set) ||
    (power && power !== fingerprints.power && power !== fingerprints.powerWithStandby)
  )
    return { row, differs: "machines" };
  if (setRow?.model && fingerprints.model && setRow.model !== fingerprints.model)
    return { row: `${row} ${setRow.model}`, differs: "settings" };
  return { row, differs: agentPool && agentPool !== fingerprints.agentPool ? "settings" : undefined };
}

/** The sets whose tags ask for a pool that they do not have. */
export function unmanagedSetsOf({ sets, setScopes }: Inventory, pools: readonly SweptPool[]): SetRow[] {
  const held = new Set(pools.map(({ set }) => set?.key));
  const others = [...sets.values()].filter(({ resource }) => !held.has(resource.key));
  return others.filter(({ resource, tags }) => isEnabledByTag(tags) && isInScope(resource, setScopes));
}
