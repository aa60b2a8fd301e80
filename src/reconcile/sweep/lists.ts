import { take } from "../../model/collections.ts";
import type { CloudFailure, Read } from "../../model/failure.ts";
import { LIMITS } from "../../model/limits.ts";
import { modelFingerprint } from "../../model/observation.ts";
import type { Azure } from "../../model/ports/azure.ts";
import type { Services } from "../../model/ports/services.ts";
import type { Scope } from "../../model/resource-id.ts";
import type { Mismatch, SetRow, SweepMemory } from "../../model/sweep.ts";
import { inventoryOf, unmanagedSetsOf } from "../../plan/facts/inventory.ts";
import type { SweptPool } from "../../plan/kinds/swept-pool.ts";
import {
  clusterListings,
  type ListingNeeds,
  listedAtAfter,
  nodeGroupsAfter,
  nodeGroupsOf,
  problemOf,
  type ScopeListing,
  setListings,
} from "../../plan/sweep/lists.ts";
import { findMismatches, LISTS_TOLERANCE } from "../../plan/sweep/mismatches.ts";
import { type Outages, outagesAfter, passesAfterOutage } from "../../plan/sweep/outages.ts";
import type { Wanted } from "../../plan/sweep/queueing.ts";
import type { GraphFindings } from "./graph.ts";

export interface ListFindings extends Pick<SweepMemory, "listedAt" | "nodeGroups"> {
  wanted: Wanted[];
  tagged: SetRow[];
  mismatches: Record<string, Mismatch>;
  problems: string[];
  outages: Outages;
}

/** ARM's own lists: wherever Resource Graph gave no hints, when a person asks, and now and then for safety. */
export async function consultLists(
  { azure, settings, clock }: Services,
  pools: readonly SweptPool[],
  memory: SweepMemory,
  { graph, manual }: { graph: GraphFindings; manual: boolean },
): Promise<ListFindings> {
  const { scopes: configured, sweepMs } = settings;
  const need: ListingNeeds = {
    pools,
    configured,
    hinted: graph.hinted,
    listedAt: memory.listedAt,
    manual,
    now: clock.now(),
  };

  const clusters = await listEach(clusterListings(need), ({ scope }) => azure.listClusters(scope));
  const hinted = nodeGroupsAfter(memory.nodeGroups, configured, graph.clusters, []);
  const nodeGroups = nodeGroupsAfter(hinted, configured, clusters.rows, clusters.scopes);
  const scopes = [...configured, ...nodeGroupsOf(nodeGroups, configured)];
  const sets = await listEach(setListings(scopes, need), (listing) => listSets(azure, listing));

  const inventory = inventoryOf(
    { sets: sets.rows, clusters: clusters.rows, autoscaleSettings: [], power: {} },
    sets.scopes,
    clusters.scopes,
  );
  const [earlier, now] = [memory.mismatches.lists, clock.now()];
  const { wanted, mismatches } = findMismatches(inventory, {
    pools,
    unmanaged: [],
    earlier,
    tolerance: LISTS_TOLERANCE,
    now,
    sweepMs,
  });
  const made = [...clusters.made, ...sets.made];
  const outages = outagesAfter(memory.outages, made);
  return {
    wanted: [...wanted, ...passesAfterOutage(outages, pools)],
    outages,
    tagged: take(unmanagedSetsOf(inventory, pools), LIMITS.pools - pools.length),
    mismatches,
    problems: [...new Set(made.flatMap(({ listing, failure }) => (failure && problemOf(listing, failure)) ?? []))],
    listedAt: listedAtAfter(need, made),
    nodeGroups,
  };
}

/** The list whose turn has come stands in for a read of each set, so it is compared with all of the set's model. */
async function listSets(azure: Azure, { scope, turn }: ScopeListing): Promise<Read<SetRow[]>> {
  const read = await azure.listScaleSets(scope);
  if (!read.ok || !turn) return read;
  return { ...read, value: read.value.map((set) => ({ ...set, model: modelFingerprint(set) })) };
}

interface Listed<Row> {
  rows: Row[];
  /** Those that were listed whole. */
  scopes: Scope[];
  made: { listing: ScopeListing; failure?: CloudFailure }[];
}

/** All at once, so that a scope that is slow or refused holds up no other. */
async function listEach<Row>(
  listings: ScopeListing[],
  list: (listing: ScopeListing) => Promise<Read<Row[]>>,
): Promise<Listed<Row>> {
  const reads = await Promise.all(listings.map(async (listing) => ({ listing, read: await list(listing) })));
  return {
    rows: reads.flatMap(({ read }) => (read.ok ? read.value : [])),
    scopes: reads.flatMap(({ listing, read }) => (read.ok ? listing.scope : [])),
    made: reads.map(({ listing, read }) => ({ listing, failure: read.ok ? undefined : read.failure })),
  };
}
