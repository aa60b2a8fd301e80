// The resources of Azure Service Operator that Cluster API's AzureASOManaged kinds embed.
import { isObject } from "../../model/collections.ts";
import { type ClusterId, parseResourceId } from "../../model/resource-id.ts";
import { isBlank } from "./carry.ts";
import type { LeftOut } from "./draft.ts";
import { embeddedResource, type ManifestPool } from "./manifests.ts";
import { at, type Source, textAt, without } from "./source.ts";

/** The operator's names for the properties that hold a resource id, with ARM's. */
const REFERENCES = {
  vnetSubnetReference: "vnetSubnetID",
  podSubnetReference: "podSubnetID",
  nodePublicIPPrefixReference: "nodePublicIPPrefixID",
  proximityPlacementGroupReference: "proximityPlacementGroupID",
  capacityReservationGroupReference: "capacityReservationGroupID",
  hostGroupReference: "hostGroupID",
  sourceResourceReference: "sourceResourceId",
  applicationSecurityGroupsReferences: "applicationSecurityGroups",
};
const OPERATORS_OWN = ["azureName", "owner", "operatorSpec", "originalVersion"];

export function operatorPoolOf(source: Source): ManifestPool {
  const pool = embeddedResource(source.value, "ManagedClustersAgentPool");
  if (!pool) throw source.refuse("This AzureASOManagedMachinePool has no ManagedClustersAgentPool in spec.resources.");
  const leftOut: LeftOut[] = [];
  const properties = withIds(without(at(pool, "spec"), OPERATORS_OWN), "", leftOut);
  const owner = parseResourceId(textAt(pool, "spec", "owner", "armId") ?? "");
  return { name: azureNameOf(pool), cluster: owner?.kind === "cluster" ? owner : undefined, properties, leftOut };
}

/** The cluster of an AzureASOManagedControlPlane. The subscription is in a secret unless the group is given by its id. */
export function operatorClusterOf(plane: unknown): { name?: string; id?: ClusterId } {
  const cluster = embeddedResource(plane, "ManagedCluster");
  const [name, group] = [azureNameOf(cluster), textAt(cluster, "spec", "owner", "armId")];
  const id = name && group && parseResourceId(`${group}/providers/Microsoft.ContainerService/managedClusters/${name}`);
  return { name, id: id && id.kind === "cluster" ? id : undefined };
}

function azureNameOf(resource: unknown): string | undefined {
  return textAt(resource, "spec", "azureName") ?? textAt(resource, "metadata", "name");
}

function withIds(group: Record<string, unknown>, prefix: string, leftOut: LeftOut[]): Record<string, unknown> {
  const properties = without(group, Object.keys(REFERENCES));
  for (const [reference, field] of Object.entries(REFERENCES)) {
    const written = at(group, reference);
    if (isBlank(written)) continue;
    const ids = [written].flat().map((each) => textAt(each, "armId"));
    const reason = `it names a Kubernetes object; state the id as properties.${prefix}${field} if you want it checked`;
    if (ids.includes(undefined)) leftOut.push({ field: `${prefix}${reference}`, reason });
    else properties[field] = Array.isArray(written) ? ids : ids[0];
  }
  for (const [name, inner] of Object.entries(properties)) {
    if (/^(creationData|networkProfile)$/i.test(name.trim()) && isObject(inner))
      properties[name] = withIds(inner, `${name}.`, leftOut);
  }
  return properties;
}
