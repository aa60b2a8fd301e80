import type { ArmCall, Json } from "../../sandbox/arm/protocol.ts";
import { strikes } from "../../sandbox/arm/reads.ts";
import type { VmState } from "../../sandbox/compute/model.ts";
import { takeCensus } from "../truth.ts";
import { sandboxDefaults, type World } from "../world.ts";
import { type AksCluster, clusterType, type Pool, type PoolProperties, type PoolState } from "./model.ts";

/** AKS spells this one segment of its ids in lower case. */
const respelled = (id: string): string => id.replace("/resourceGroups/", "/resourcegroups/");

export function shownCount(world: World, pool: Pool, { count, enableAutoScaling, powerState }: PoolProperties): number {
  return enableAutoScaling && powerState.code === "Running" && world.switches.autoscalerCountsParked
    ? count + takeCensus(pool.set).parked
    : count;
}

export function inReplyOrder<T>(call: ArmCall, items: T[]): T[] {
  return items.length > 1 && strikes(call, "shuffledLists") ? call.world.random.shuffled(items) : items;
}

function renderProperties(call: ArmCall, pool: Pool, { properties, eTag }: PoolState): Json {
  const { poolsHaveEtag, poolsEchoDefaults } = call.world.switches;
  const { availabilityZones, nodeTaints, enableAutoScaling, scaleDownMode } = properties;
  return {
    ...properties,
    eTag: poolsHaveEtag ? eTag : undefined,
    count: shownCount(call.world, pool, properties),
    availabilityZones: availabilityZones && inReplyOrder(call, availabilityZones),
    nodeTaints: nodeTaints && inReplyOrder(call, nodeTaints),
    enableAutoScaling: poolsEchoDefaults || enableAutoScaling ? enableAutoScaling : undefined,
    scaleDownMode: poolsEchoDefaults || scaleDownMode !== "Delete" ? scaleDownMode : undefined,
  };
}

export function renderPool(call: ArmCall, pool: Pool, state: PoolState): Json {
  return {
    id: respelled(state.id),
    name: state.name,
    type: `${clusterType}/agentPools`,
    properties: renderProperties(call, pool, state),
  };
}

export function renderCluster(call: ArmCall, cluster: AksCluster, pools: { pool: Pool; state: PoolState }[]): Json {
  const { state } = cluster;
  const entraId = state.entraId ?? cluster.kubeconfig !== undefined;
  const profiles = pools.map(({ pool, state: poolState }) => ({
    name: pool.key,
    ...renderProperties(call, pool, poolState),
  }));
  return {
    id: respelled(state.id),
    location: state.location,
    name: state.name,
    type: "Microsoft.ContainerService/ManagedClusters",
    properties: {
      provisioningState: state.provisioning,
      powerState: { code: state.power },
      kubernetesVersion: state.version,
      currentKubernetesVersion: state.currentVersion,
      dnsPrefix: state.name,
      fqdn: `${state.name}.sandbox.invalid`,
      agentPoolProfiles: inReplyOrder(call, profiles),
      nodeResourceGroup: state.nodeResourceGroup,
      nodeResourceGroupProfile: state.lockedNodeGroup ? { restrictionLevel: "ReadOnly" } : undefined,
      aadProfile: entraId ? { managed: true, tenantID: sandboxDefaults.tenant } : undefined,
      enableRBAC: true,
      maxAgentPools: 100,
    },
    sku: { name: "Base", tier: "Standard" },
  };
}

/** Kubernetes wants lower case, and a computer name's base-36 digits are not. */
export const nodeNameOf = (machine: VmState): string => machine.computerName.toLowerCase();

export function renderAksMachine({ id }: PoolState, machine: VmState): Json {
  const number = Number(machine.instanceId) + 4;
  return {
    id: `${respelled(id)}/machines/${nodeNameOf(machine)}`,
    name: nodeNameOf(machine),
    type: `${clusterType}/agentPools/machines`,
    properties: {
      network: { ipAddresses: [{ ip: `10.224.${number >> 8}.${number & 255}`, family: "IPv4" }] },
      resourceId: machine.id,
      zones: machine.zone && [machine.zone],
    },
  };
}
