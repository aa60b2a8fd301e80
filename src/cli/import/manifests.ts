// How the manifests of Cluster API refer to each other.
import { groupBy } from "../../model/collections.ts";
import type { ClusterId } from "../../model/resource-id.ts";
import type { LeftOut } from "./draft.ts";
import { at, type Source, textAt } from "./source.ts";

const CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name";

/** An agent pool as its own manifest declares it, under ARM's names. */
export interface ManifestPool {
  name?: string;
  /** Where the manifest itself has the cluster's id. */
  cluster?: ClusterId;
  properties: Record<string, unknown>;
  leftOut: LeftOut[];
}

export function isManifest({ value }: Source): boolean {
  return textAt(value, "kind") !== undefined && textAt(value, "apiVersion") !== undefined;
}

export function isKind(manifest: unknown, kind: string): boolean {
  return textAt(manifest, "kind")?.toLowerCase() === kind.toLowerCase();
}

/** The resource of Azure Service Operator that a manifest embeds. */
export function embeddedResource(manifest: unknown, kind: string): unknown {
  const resources = at(manifest, "spec", "resources");
  return Array.isArray(resources) ? resources.find((resource) => isKind(resource, kind)) : undefined;
}

function within(manifest: unknown, name: string | undefined): string | undefined {
  return name && `${textAt(manifest, "metadata", "namespace") ?? "default"}/${name}`;
}

function keyOf(manifest: unknown): string | undefined {
  return within(manifest, textAt(manifest, "metadata", "name"));
}

function labelledCluster(manifest: unknown): string | undefined {
  return within(manifest, textAt(manifest, "metadata", "labels", CLUSTER_LABEL));
}

/** The one of `candidates` whose kind a reference names. A reference without a kind fits any. */
function fitting(candidates: unknown[] | undefined, reference: unknown): unknown {
  const kind = textAt(reference, "kind");
  return candidates?.find((candidate) => kind === undefined || isKind(candidate, kind));
}

function infrastructureOf(machinePool: unknown): unknown {
  return at(machinePool, "spec", "template", "spec", "infrastructureRef");
}

export interface PoolOwners {
  machinePool?: unknown;
  /** The Cluster API cluster, as `namespace/name`. */
  cluster?: string;
  controlPlane?: unknown;
}

/** Finds, for a pool's manifest, those above it in the same input. */
export function ownerFinder(manifests: readonly Source[]): (pool: unknown) => PoolOwners {
  const ofKinds = (...kinds: string[]): unknown[] =>
    manifests.map(({ value }) => value).filter((value) => kinds.some((kind) => isKind(value, kind)));
  const machinePools = groupBy(ofKinds("MachinePool"), (pool) => within(pool, textAt(infrastructureOf(pool), "name")));
  const references = new Map(ofKinds("Cluster").map((each) => [keyOf(each), at(each, "spec", "controlPlaneRef")]));
  const planes = ofKinds("AzureManagedControlPlane", "AzureASOManagedControlPlane");
  const planesByName = groupBy(planes, keyOf);
  const planesByCluster = groupBy(planes, (plane) => labelledCluster(plane) ?? keyOf(plane));

  return (pool) => {
    const machinePool = machinePools.get(keyOf(pool))?.find((each) => fitting([pool], infrastructureOf(each)));
    const cluster = labelledCluster(pool) ?? within(pool, textAt(machinePool, "spec", "clusterName"));
    if (!cluster) return { machinePool };
    const reference = references.get(cluster);
    // Without its Cluster, a control plane is known by its label, or else by having the cluster's name.
    const controlPlane = reference
      ? fitting(planesByName.get(within(pool, textAt(reference, "name"))), reference)
      : planesByCluster.get(cluster)?.[0];
    return { machinePool, cluster, controlPlane };
  };
}
