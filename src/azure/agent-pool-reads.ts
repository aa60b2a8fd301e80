import { listClusterUserCredentials } from "@azure/arm-containerservice/api/managedClusters";
import type { RawProperties } from "../model/agent-pool/field.ts";
import { isObject } from "../model/collections.ts";
import type { AgentPool, ManagedCluster, Observation, ScaleSet } from "../model/observation.ts";
import type { ReadOptions } from "../model/ports/azure.ts";
import { type AgentPoolId, agentPoolId, type ClusterId, parseResourceId, type Scope } from "../model/resource-id.ts";
import { agentPoolNameOf } from "../model/tags.ts";
import { AKS_API_VERSION, aksClient } from "./aks-client.ts";
import { type ArmConnection, allPages, unlessMissing } from "./connection.ts";
import { ArmError, unreadable } from "./failures.ts";
import { getScaleSet, listScaleSets, observeScaleSet } from "./scale-set-reads.ts";

// The SDK's models drop every field that they do not know, so AKS is read as raw JSON through the SDK's client.

type ArmJson = Record<string, unknown>;

async function getJson(arm: ArmConnection, subscription: string, path: string): Promise<ArmJson> {
  const isLink = path.includes("?");
  const options = isLink ? { skipUrlEncoding: true } : { queryParameters: { "api-version": AKS_API_VERSION } };
  const { body } = await aksClient(arm, subscription).pathUnchecked(path).get(options);
  if (!isObject(body)) throw unreadable("UnreadableReply", "AKS's reply is not a JSON object");
  return body;
}

function listJson<T>(
  arm: ArmConnection,
  subscription: string,
  path: string,
  convert: (item: ArmJson) => T,
): Promise<T[]> {
  async function* byPage(): AsyncIterable<ArmJson[]> {
    for (let link: unknown = path; typeof link === "string" && link !== ""; ) {
      const page = await getJson(arm, subscription, link);
      if (!Array.isArray(page.value)) throw unreadable("UnreadableReply", "AKS's list has no value");
      yield page.value.filter(isObject);
      link = page.nextLink;
    }
  }
  return allPages({ byPage }, convert);
}

function rawPropertiesOf({ properties, name }: ArmJson): RawProperties {
  if (!isObject(properties)) throw unreadable("UnreadableReply", `AKS's reply for ${name} has no properties`);
  return properties;
}

function provisioningStateOf({ provisioningState, powerState }: RawProperties): {
  provisioningState: string;
  stopped: boolean;
} {
  return {
    provisioningState: String(provisioningState ?? "Unknown"),
    stopped: isObject(powerState) && powerState.code === "Stopped",
  };
}

function managedClusterOf(resource: ClusterId, reply: ArmJson): ManagedCluster {
  const properties = rawPropertiesOf(reply);
  const { nodeResourceGroup, currentKubernetesVersion, kubernetesVersion, agentPoolProfiles } = properties;
  const { aadProfile, nodeResourceGroupProfile: groupProfile } = properties;
  const version = currentKubernetesVersion ?? kubernetesVersion;
  const profiles = Array.isArray(agentPoolProfiles) ? agentPoolProfiles.filter(isObject) : [];
  return {
    resource,
    ...provisioningStateOf(properties),
    nodeGroup: String(nodeResourceGroup ?? ""),
    version: typeof version === "string" ? version : undefined,
    hasEntraId: isObject(aadProfile),
    nodeGroupLocked: isObject(groupProfile) && String(groupProfile.restrictionLevel).toLowerCase() === "readonly",
    pools: profiles.map((profile) => ({ resource: agentPoolId(resource, String(profile.name)), properties: profile })),
  };
}

export async function listClusters(arm: ArmConnection, { subscription, group }: Scope): Promise<ManagedCluster[]> {
  const path = `/subscriptions/${subscription}${group ? `/resourceGroups/${group}` : ""}/providers/Microsoft.ContainerService/managedClusters`;
  const clusters = await listJson(arm, subscription, path, (reply) => {
    const resource = parseResourceId(String(reply.id));
    return resource?.kind === "cluster" ? [managedClusterOf(resource, reply)] : [];
  });
  return clusters.flat();
}

export function listAgentPools(arm: ArmConnection, cluster: ClusterId): Promise<ManagedCluster["pools"]> {
  return listJson(arm, cluster.subscription, `${cluster.id}/agentPools`, (reply) => ({
    resource: agentPoolId(cluster, String(reply.name)),
    properties: rawPropertiesOf(reply),
  }));
}

/** The pool is read before its machines: a change that begins in between then fails our If-Match. */
export async function observeAgentPool(
  arm: ArmConnection,
  resource: AgentPoolId,
  options: ReadOptions,
): Promise<Observation> {
  const clusterReply = await unlessMissing(getJson(arm, resource.subscription, resource.cluster.id));
  if (!clusterReply) return { kind: "absent" };
  const cluster = managedClusterOf(resource.cluster, clusterReply);
  const reply = await unlessMissing(getJson(arm, resource.subscription, resource.id));
  if (!reply) return { kind: "absent", cluster };
  const properties = rawPropertiesOf(reply);
  const etag = properties.eTag ?? reply.eTag ?? reply.etag;
  const agentPool: AgentPool = {
    resource,
    cluster,
    properties,
    ...provisioningStateOf(properties),
    etag: typeof etag === "string" ? etag : undefined,
    count: Number(properties.count ?? Number.NaN),
  };
  const set = await scaleSetBehind(arm, agentPool, options.scaleSetId);
  if (!set) return { kind: "bare", agentPool };
  if (!Number.isInteger(agentPool.count))
    throw unreadable("UnreadableReply", `AKS's reply for ${resource.name} has no count`);
  // AKS upgrades a pool its own way, which the pool's state shows and the scale set's does not.
  return { ...(await observeScaleSet(arm, { ...set, upgradesItself: false }, { checkUpgrade: false })), agentPool };
}

async function scaleSetBehind(
  arm: ArmConnection,
  { resource, cluster }: AgentPool,
  knownId: string | undefined,
): Promise<ScaleSet | undefined> {
  const belongs = (set: ScaleSet): boolean => agentPoolNameOf(set.tags) === resource.name.toLowerCase();
  const known = parseResourceId(knownId ?? "");
  const set = known?.kind === "scaleSet" ? await unlessMissing(getScaleSet(arm, known)) : undefined;
  if (set && belongs(set)) return set;
  // Without a group, the list would be the whole subscription's, and other clusters have pools of the same name.
  if (!cluster.nodeGroup)
    throw unreadable("UnreadableReply", `AKS's reply for ${cluster.resource.name} has no nodeResourceGroup`);
  const sets = (await listScaleSets(arm, { subscription: resource.subscription, group: cluster.nodeGroup })).filter(
    belongs,
  );
  if (sets.length > 1)
    throw unreadable("AmbiguousScaleSet", `${sets.length} scale sets carry the tag of the pool ${resource.name}`);
  return sets[0];
}

export async function readKubeconfig(arm: ArmConnection, { subscription, group, name }: ClusterId): Promise<string> {
  const { kubeconfigs } = await listClusterUserCredentials(aksClient(arm, subscription), group, name).catch(
    (error: unknown) => {
      // A parser's complaint can quote the reply.
      throw error instanceof ArmError
        ? error
        : unreadable("UnreadableReply", "AKS's reply has no kubeconfig that can be read");
    },
  );
  return Buffer.from(kubeconfigs?.[0]?.value ?? []).toString();
}
