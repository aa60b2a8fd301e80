import { awaitsReplacement } from "../model/ledger.ts";
import { type Found, sizesOf } from "../model/observation.ts";
import type { Write } from "../model/operation.ts";
import type { ClusterReading, Plan } from "../model/plan.ts";
import type { ReadServices } from "../model/ports/services.ts";
import type { PoolRecord, PoolSummary, SizeLookup } from "../model/record.ts";
import { clusterOf } from "../model/spec/policy.ts";
import { needsSize } from "../plan/facts/template.ts";
import { unlessNotAdmitted } from "./tagged-clusters.ts";

export async function readCluster(
  services: ReadServices,
  pool: PoolSummary,
  found: Found,
  mayBeUnconfirmed = false,
): Promise<ClusterReading | undefined> {
  // A cluster that the spec has dropped is still read while it holds marks of ours.
  const name = clusterOf(pool.spec) ?? (pool.nodes?.marked ? pool.nodes.cluster : undefined);
  if (!name) return undefined;
  const size = await sizeOf(services, pool, found);
  const snapshot = await snapshotOf(services, name, mayBeUnconfirmed ? "readRecent" : "read");
  return { name, snapshot: unlessNotAdmitted(services, pool, found, { name, snapshot }), size };
}

function snapshotOf(
  { clock, settings, cluster }: ReadServices,
  name: string,
  how: "read" | "readRecent",
): Promise<ClusterReading["snapshot"]> {
  return clock.within(settings.leaseMs / 2, (signal) => cluster(name)[how](signal));
}

/** The copy of a cluster is only a cache. A plan that chooses or stops a machine, or evicts, is made again from proof. */
export function needsConfirming(
  { record, actions, nodeActions = [] }: Plan,
  before: PoolRecord,
  { snapshot }: ClusterReading,
): boolean {
  if (snapshot.kind === "failed" || !snapshot.value.unconfirmed) return false;
  const known = new Set(before.ledger.map(({ id }) => id));
  // An outdated machine is drained on the word that other Nodes are Ready and not cordoned.
  const awaiting = new Set(before.ledger.filter(awaitsReplacement).map(({ id }) => id));
  // Only a pod that waits is in a hurry. A spare node may be wanted for pods that have long ended.
  const mayBeForSpares =
    Boolean(record.spec.kubernetes?.spareNodes) && !snapshot.value.pods.some(({ unschedulable }) => unschedulable);
  return (
    (mayBeForSpares && actions.length > 0) ||
    record.ledger.some(({ id, state }) => !known.has(id) || (state === "draining" && awaiting.has(id))) ||
    nodeActions.some(({ kind }) => kind === "evict") ||
    !actions.every(({ write }) => onlyAdds(write))
  );
}

function onlyAdds(write: Write): boolean {
  if (write.kind === "putPool") return !write.from || (write.count > write.from.count && write.fields.length === 0);
  return write.kind === "start" || write.kind === "grow";
}

export async function confirmCluster(services: ReadServices, reading: ClusterReading): Promise<ClusterReading> {
  return { ...reading, snapshot: await snapshotOf(services, reading.name, "read") };
}

async function sizeOf(
  { azure, clock }: ReadServices,
  pool: PoolSummary,
  { set }: Found,
): Promise<SizeLookup | undefined> {
  const vmSize = sizesOf(set).join();
  if (!needsSize(pool, vmSize, clock.now())) return pool.nodes?.size;
  const size = await azure.readVmSize(set.resource.subscription, set.location, sizesOf(set));
  return { vmSize, at: clock.now(), found: size.ok ? size.value : undefined };
}
