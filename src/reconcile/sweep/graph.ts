import { sameJson, take } from "../../model/collections.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Services } from "../../model/ports/services.ts";
import type { Scope } from "../../model/resource-id.ts";
import type { ClusterRow, Mismatch, SweepMemory } from "../../model/sweep.ts";
import { inventoryOf, unmanagedSetsOf } from "../../plan/facts/inventory.ts";
import type { SweptPool } from "../../plan/kinds/swept-pool.ts";
import { autoscaleSettingsAfter, mayHaveAutoscaled, passesForAutoscale } from "../../plan/sweep/autoscale.ts";
import { nodeGroupsOf } from "../../plan/sweep/lists.ts";
import { findMismatches, graphTolerance } from "../../plan/sweep/mismatches.ts";
import type { Wanted } from "../../plan/sweep/queueing.ts";
import { distrustAfter, orchestrationsOf, pauseAfter, scopesAnswered, scopesToAsk } from "../../plan/sweep/trust.ts";

export interface GraphFindings {
  wanted: Wanted[];
  /** The scopes that need no list from ARM. */
  hinted: Scope[];
  clusters: ClusterRow[];
  mismatches: Record<string, Mismatch>;
  trust: Pick<SweepMemory, "refusal" | "distrusted">;
  hasAutoscaled?: boolean;
}

export async function consultGraph(
  { azure, store, settings, clock, uuid }: Services,
  pools: readonly SweptPool[],
  memory: SweepMemory,
): Promise<GraphFindings> {
  const { scopes, sweepMs } = settings;
  const earlier = memory.mismatches.graph;
  const asked = scopesToAsk([...scopes, ...nodeGroupsOf(memory.nodeGroups, scopes)], memory, clock.now());
  const rows = asked.length > 0 ? await azure.readGraph(asked, orchestrationsOf(pools)) : undefined;
  const now = clock.now();
  if (!rows?.ok) {
    const refusal = rows ? pauseAfter(rows.failure, memory.refusal, { now, nonce: uuid() }) : memory.refusal;
    const trust = { refusal, distrusted: memory.distrusted };
    return { wanted: [], hinted: [], clusters: [], mismatches: earlier, trust, hasAutoscaled: memory.hasAutoscaled };
  }
  const answered = scopesAnswered(asked, rows.value);
  const inventory = inventoryOf(rows.value, answered, answered);
  const unmanaged = take(unmanagedSetsOf(inventory, pools), LIMITS.pools - pools.length);
  const tolerance = graphTolerance(sweepMs);
  const { wanted, mismatches, missed } = findMismatches(inventory, {
    pools,
    unmanaged,
    earlier,
    tolerance,
    now,
    sweepMs,
  });
  const trust = { refusal: undefined, distrusted: distrustAfter(missed, memory, now) };
  const known = mayHaveAutoscaled(memory, rows.value, pools) ? await store.fleet.autoscaleSettings() : {};
  const autoscaled = autoscaleSettingsAfter(known, rows.value, answered, now);
  // Before any pass is queued, and before a tagged set becomes a pool.
  if (!sameJson(known, autoscaled)) await store.fleet.rememberAutoscaleSettings(autoscaled);
  return {
    wanted: [...wanted, ...passesForAutoscale(pools, known, autoscaled)],
    hinted: scopesToAsk(answered, trust, now),
    clusters: rows.value.clusters,
    mismatches,
    trust,
    hasAutoscaled: Object.keys(autoscaled).length > 0 || undefined,
  };
}
