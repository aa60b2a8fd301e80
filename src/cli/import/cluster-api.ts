import { groupBy } from "../../model/collections.ts";
import { type ClusterId, parseResourceId } from "../../model/resource-id.ts";
import { listed } from "../../model/wording.ts";
import { draftAgentPool } from "./agent-pool.ts";
import { isBlank } from "./carry.ts";
import type { ImportedSpec } from "./draft.ts";
import { at, poolIn, type Source, textAt, without } from "./source.ts";

const CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name";
const SCALER_ANNOTATIONS = [
  "cluster.x-k8s.io/replicas-managed-by",
  "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size",
];

const NOT_CARRIED = {
  subnetName: "ARM wants the subnet's whole id; state it as properties.vnetSubnetID if you want it checked",
  asoManagedClustersAgentPoolPatches: "patches are not read; state what they set under properties",
};

// The rest of the spec has ARM's names, but for letter case.
const TRANSLATED = ["name", "sku", "additionalTags", "taints", "scaling", "spotMaxPrice", "providerIDList"];

export function isManifest({ value }: Source): boolean {
  return textAt(value, "kind") !== undefined && textAt(value, "apiVersion") !== undefined;
}

/** Each AzureManagedMachinePool, with the size and version of its MachinePool and the id of its control plane. */
export function draftsFromClusterApi(manifests: readonly Source[], given: ClusterId | undefined): ImportedSpec[] {
  const byKind = groupBy(manifests, ({ value }) => textAt(value, "kind")?.toLowerCase());
  const ofKind = (kind: string): unknown[] => (byKind.get(kind) ?? []).map(({ value }) => value);
  const machinePools = new Map(
    ofKind("machinepool").map((pool) => [
      within(pool, textAt(pool, "spec", "template", "spec", "infrastructureRef", "name")),
      pool,
    ]),
  );
  const controlPlanes = new Map(
    ofKind("azuremanagedcontrolplane").map((plane) => [capiClusterOf(plane), clusterIdOf(plane)]),
  );

  const unplaced = new Set<string>();
  return (byKind.get("azuremanagedmachinepool") ?? []).map((source) => {
    const machinePool = machinePools.get(within(source.value, textAt(source.value, "metadata", "name")));
    const cluster = capiClusterOf(source.value, machinePool);
    const known = cluster === undefined ? undefined : controlPlanes.get(cluster);
    if (cluster && !known) unplaced.add(cluster);
    if (given && unplaced.size > 1) {
      throw source.refuse(
        `These pools are in several clusters (${listed([...unplaced])}), and --cluster names one. Import one cluster at a time.`,
      );
    }
    return draftOf(source, machinePool, known ?? given);
  });
}

function within(manifest: unknown, name: string | undefined): string {
  return `${textAt(manifest, "metadata", "namespace") ?? "default"}/${name}`;
}

/** The Cluster API cluster that a manifest belongs to. A control plane usually has its cluster's name. */
function capiClusterOf(manifest: unknown, machinePool?: unknown): string | undefined {
  const isControlPlane = textAt(manifest, "kind")?.toLowerCase() === "azuremanagedcontrolplane";
  const name =
    textAt(manifest, "metadata", "labels", CLUSTER_LABEL) ??
    (isControlPlane ? textAt(manifest, "metadata", "name") : textAt(machinePool, "spec", "clusterName"));
  return name && within(manifest, name);
}

function clusterIdOf(plane: unknown): ClusterId | undefined {
  const [subscription, group] = ["subscriptionID", "resourceGroupName"].map(
    (field) => textAt(plane, "spec", field) ?? "",
  );
  const name = textAt(plane, "metadata", "name") ?? "";
  const id = parseResourceId(
    `/subscriptions/${subscription}/resourceGroups/${group}/providers/Microsoft.ContainerService/managedClusters/${name}`,
  );
  return id?.kind === "cluster" ? id : undefined;
}

function draftOf(source: Source, machinePool: unknown, cluster: ClusterId | undefined): ImportedSpec {
  const spec = at(source.value, "spec");
  const name = textAt(spec, "name") ?? textAt(source.value, "metadata", "name");
  const [scaling, taints] = [at(spec, "scaling"), at(spec, "taints")];
  const scaler = SCALER_ANNOTATIONS.find(
    (key) => ![undefined, "false"].includes(textAt(machinePool, "metadata", "annotations", key)),
  );
  const draft = draftAgentPool(
    poolIn(cluster, name, source),
    {
      ...without(spec, [...TRANSLATED, ...Object.keys(NOT_CARRIED)]),
      vmSize: at(spec, "sku"),
      tags: at(spec, "additionalTags"),
      nodeTaints: Array.isArray(taints) ? taints.map(taintOf) : taints,
      spotMaxPrice: priceOf(textAt(spec, "spotMaxPrice")),
      enableAutoScaling: scaling === undefined ? undefined : true,
      minCount: at(scaling, "minSize"),
      maxCount: at(scaling, "maxSize"),
      count: at(machinePool, "spec", "replicas"),
      orchestratorVersion: at(machinePool, "spec", "template", "spec", "version"),
    },
    scaler && `an autoscaler owns the size (annotation ${scaler})`,
  );
  const leftOut = Object.entries(NOT_CARRIED)
    .filter(([field]) => !isBlank(at(spec, field)))
    .map(([field, reason]) => ({ field, reason }));
  if (!machinePool) leftOut.push({ field: "replicas and version", reason: "its MachinePool is not in the input" });
  return { ...draft, leftOut: [...leftOut, ...draft.leftOut] };
}

function taintOf(taint: unknown): string {
  const [key, value, effect] = ["key", "value", "effect"].map((part) => textAt(taint, part) ?? "");
  return `${key}=${value}:${effect}`;
}

const EXPONENTS: Record<string, string> = { n: "e-9", u: "e-6", m: "e-3", k: "e3" };

/** The price is a Kubernetes quantity, so kubectl prints 0.5 as 500m. */
function priceOf(quantity: string | undefined): string | undefined {
  return quantity?.replace(/(?<=\d)[numk]$/, (suffix) => EXPONENTS[suffix] ?? suffix);
}
