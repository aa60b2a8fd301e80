import type { Found } from "../model/observation.ts";
import type { ClusterReading } from "../model/plan.ts";
import type { ReadServices } from "../model/ports/services.ts";
import type { PoolSummary, SizeLookup } from "../model/record.ts";
import { clusterOf } from "../model/spec/policy.ts";
import { needsSize } from "../plan/facts/template.ts";

export async function readCluster(
  services: ReadServices,
  pool: PoolSummary,
  found: Found,
): Promise<ClusterReading | undefined> {
  // A cluster that the spec has dropped is still read while it holds marks of ours.
  const name = clusterOf(pool.spec) ?? (pool.nodes?.marked ? pool.nodes.cluster : undefined);
  if (!name) return undefined;
  const size = await sizeOf(services, pool, found);
  const snapshot = await services.clock.within(services.settings.leaseMs / 2, (signal) =>
    services.cluster(name).read(signal),
  );
  return { name, snapshot, size };
}

async function sizeOf(
  { azure, clock }: ReadServices,
  pool: PoolSummary,
  { set }: Found,
): Promise<SizeLookup | undefined> {
  const vmSize = set.sku.name ?? "";
  if (!needsSize(pool, vmSize, clock.now())) return pool.nodes?.size;
  const size = await azure.readVmSize(set.resource.subscription, set.location, vmSize);
  return { vmSize, at: clock.now(), found: size.ok ? size.value : undefined };
}
