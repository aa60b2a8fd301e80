import { type AgentPoolId, type ClusterId, parseResourceId } from "../../model/resource-id.ts";
import { listed, quoted } from "../../model/wording.ts";
import { draftAgentPool } from "./agent-pool.ts";
import { isBlank } from "./carry.ts";
import type { ImportedSpec } from "./draft.ts";
import { isKind, type ManifestPool, ownerFinder } from "./manifests.ts";
import { operatorClusterOf, operatorPoolOf } from "./service-operator.ts";
import { at, poolIn, type Source, textAt, without } from "./source.ts";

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

/** Each managed pool, with the size and version of its MachinePool and the id of its control plane. */
export function draftsFromClusterApi(manifests: readonly Source[], given: ClusterId | undefined): ImportedSpec[] {
  const ownersOf = ownerFinder(manifests);
  const unplaced = new Set<string>();
  return manifests.flatMap((source) => {
    const pool = declaredPoolOf(source);
    if (!pool) return [];
    const { machinePool, cluster, controlPlane } = ownersOf(source.value);
    const ofOperator = operatorClusterOf(controlPlane);
    const known = pool.cluster ?? ofOperator.id ?? clusterIdOf(controlPlane);
    if (cluster && !known) unplaced.add(cluster);
    if (given && unplaced.size > 1) {
      throw source.refuse(
        `These pools are in several clusters (${listed([...unplaced])}), and --cluster names one. Import one cluster at a time.`,
      );
    }
    if (given && !known && ofOperator.name && ofOperator.name.toLowerCase() !== given.name.toLowerCase()) {
      throw source.refuse(
        `This pool is in the AKS cluster ${quoted(ofOperator.name)}, and --cluster names ${quoted(given.name)}.`,
      );
    }
    return draftOf(poolIn(known ?? given, pool.name, source), pool, machinePool);
  });
}

function declaredPoolOf(source: Source): ManifestPool | undefined {
  if (isKind(source.value, "AzureManagedMachinePool")) return managedPoolOf(source.value);
  return isKind(source.value, "AzureASOManagedMachinePool") ? operatorPoolOf(source) : undefined;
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

function managedPoolOf(manifest: unknown): ManifestPool {
  const spec = at(manifest, "spec");
  const [scaling, taints] = [at(spec, "scaling"), at(spec, "taints")];
  return {
    name: textAt(spec, "name") ?? textAt(manifest, "metadata", "name"),
    properties: {
      ...without(spec, [...TRANSLATED, ...Object.keys(NOT_CARRIED)]),
      vmSize: at(spec, "sku"),
      tags: at(spec, "additionalTags"),
      nodeTaints: Array.isArray(taints) ? taints.map(taintOf) : taints,
      spotMaxPrice: priceOf(textAt(spec, "spotMaxPrice")),
      enableAutoScaling: scaling === undefined ? undefined : true,
      minCount: at(scaling, "minSize"),
      maxCount: at(scaling, "maxSize"),
    },
    leftOut: Object.entries(NOT_CARRIED)
      .filter(([field]) => !isBlank(at(spec, field)))
      .map(([field, reason]) => ({ field, reason })),
  };
}

function draftOf(resource: AgentPoolId, { properties, leftOut }: ManifestPool, machinePool: unknown): ImportedSpec {
  const scaler = SCALER_ANNOTATIONS.find(
    (key) => ![undefined, "false"].includes(textAt(machinePool, "metadata", "annotations", key)),
  );
  // Cluster API writes the MachinePool's size and version over those of an embedded resource.
  const draft = draftAgentPool(
    resource,
    {
      ...without(properties, ["count", "orchestratorVersion"]),
      count: at(machinePool, "spec", "replicas") ?? at(properties, "count"),
      orchestratorVersion:
        at(machinePool, "spec", "template", "spec", "version") ?? at(properties, "orchestratorVersion"),
    },
    scaler && `an autoscaler owns the size (annotation ${scaler})`,
  );
  const unsized = machinePool ? [] : [{ field: "replicas and version", reason: "its MachinePool is not in the input" }];
  return { ...draft, leftOut: [...leftOut, ...unsized, ...draft.leftOut] };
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
