import type { Json } from "../../sandbox/arm/protocol.ts";
import { type SimulatedScaleSet, scaleSetStateOf } from "../../sandbox/compute/model.ts";
import { addScaleSet, type ScaleSetSetup } from "../../sandbox/compute/setup.ts";
import type { Cause } from "../audit.ts";
import { History } from "../history.ts";
import { idOf, type SetRef } from "../truth.ts";
import { sandboxDefaults, type World } from "../world.ts";
import { completed, newPoolProperties, statedIn } from "./defaults.ts";
import { type AksCluster, clusterType, type Pool, type PoolProperties, type PoolState } from "./model.ts";
import { followMachine, isParked, removeParkedLater, scaleSetTags } from "./nodes.ts";
import { validatePool } from "./validation.ts";
import { resolveVersion } from "./versions.ts";

export type ClusterSetup = {
  name: string;
  subscription?: string;
  group?: string;
  location?: string;
  version?: string;
  /** 250 on Overlay, which is the default; 110 on kubenet; 30 on legacy CNI. */
  defaultMaxPods?: number;
  /** Denies writes in the node resource group, as AKS Automatic does. */
  lockedNodeGroup?: boolean;
  /** Whether its API server takes Entra ID tokens. Default: once it has a kubeconfig. */
  entraId?: boolean;
  /** What `listClusterUserCredential` hands out. */
  kubeconfig?: string;
  /** False leaves out the pool `system` of one node. */
  systemPool?: boolean;
};

export type AgentPoolSetup = Pick<ScaleSetSetup, "parked" | "machines" | "subnetSize"> & {
  cluster: SetRef;
  name: string;
  /** As in a PUT. A stopped pool has no machines, and gets its `count` when it starts. */
  properties?: Json;
  /** Default: `count`, less `machines`. Any other number sets the pool and its scale set at odds. */
  running?: number;
};

export function newCluster(world: World, setup: ClusterSetup): AksCluster {
  const {
    name,
    subscription = sandboxDefaults.subscription,
    group = sandboxDefaults.group,
    location = sandboxDefaults.location,
  } = setup;
  const { version = "1.33", defaultMaxPods = 250, lockedNodeGroup = false } = setup;
  const id = `${world.ensureGroup(subscription, group)}/providers/${clusterType}/${name}`;
  const nodeResourceGroup = `MC_${group}_${name}_${location}`;
  world.groups.set(world.ensureGroup(subscription, nodeResourceGroup).toLowerCase(), { locked: lockedNodeGroup });
  const currentVersion = resolveVersion(version);
  return {
    key: id.toLowerCase(),
    state: {
      id,
      name,
      location,
      nodeResourceGroup,
      version,
      currentVersion,
      power: "Running",
      provisioning: "Succeeded",
      defaultMaxPods,
      lockedNodeGroup,
      entraId: setup.entraId,
    },
    pools: new Map(),
    operation: undefined,
    tagPolicy: {},
    kubeconfig: setup.kubeconfig,
  };
}

export function addCluster(world: World, setup: ClusterSetup): AksCluster {
  const cluster = newCluster(world, setup);
  if (world.clusters.get(cluster.key)) throw new Error(`The cluster ${cluster.state.id} already exists.`);
  world.clusters.add(cluster);
  if (setup.systemPool !== false)
    addAgentPool(world, { cluster: cluster.key, name: "system", properties: { mode: "System" } });
  return cluster;
}

/** The properties of a new pool, or a refusal. */
export function admitPool(cluster: AksCluster, name: string, requested: unknown): PoolProperties {
  const stated = statedIn(requested);
  if (stated.enableAutoScaling) stated.count ??= stated.minCount;
  const properties = completed(cluster, newPoolProperties(cluster, stated));
  validatePool(cluster, name, properties);
  return properties;
}

export function scaleSetSetupFor(
  world: World,
  { state }: AksCluster,
  name: string,
  properties: PoolProperties,
): ScaleSetSetup {
  const windows = properties.osType === "Windows";
  const eviction = properties.scaleSetEvictionPolicy === "Deallocate" ? "Deallocate" : "Delete";
  return {
    name: windows ? `aks${name}` : `aks-${name}-${world.random.between(10_000_000, 99_999_999)}-vmss`,
    subscription: state.id.split("/")[2],
    group: state.nodeResourceGroup,
    location: state.location,
    vmSize: properties.vmSize,
    zones: properties.availabilityZones,
    tags: scaleSetTags(name, properties),
    osType: windows ? "Windows" : "Linux",
    ephemeral: properties.osDiskType === "Ephemeral",
    spot: properties.scaleSetPriority === "Spot" ? eviction : undefined,
  };
}

export const poolAliases = ({ state }: AksCluster, name: string): string[] => [name, `${state.id}/agentPools/${name}`];

export function attachPool(
  world: World,
  cluster: AksCluster,
  name: string,
  properties: PoolProperties,
  set: SimulatedScaleSet,
  cause: Cause,
): Pool {
  const clusterId = cluster.state.id;
  const state: PoolState = {
    id: `${clusterId}/agentPools/${name}`,
    name,
    clusterId,
    scaleSetId: scaleSetStateOf(set).id,
    exists: true,
    eTag: world.random.guid(),
    properties,
  };
  const history = new History(state, cause.by === "setup" ? Number.NEGATIVE_INFINITY : world.now);
  const pool: Pool = { key: name, cluster, set, history, novelFields: [], upgradeOpen: false, operation: undefined };
  cluster.pools.set(name, pool);
  set.onMachineChange = (machine, why) => followMachine(world, pool, machine, why);
  world.audit.recordChange({ kind: "agentPool", cause, after: state }, world.now);
  return pool;
}

export function addAgentPool(
  world: World,
  { cluster: ref, name, properties: requested, running, ...rest }: AgentPoolSetup,
): Pool {
  const cluster = resolveCluster(world, ref);
  if (cluster.pools.has(name)) throw new Error(`The cluster "${cluster.state.name}" already has a pool "${name}".`);
  const others = rest.machines?.length ?? 0;
  const properties = admitPool(cluster, name, {
    count: running === undefined ? undefined : running + others,
    ...requested,
  });
  const stopped = properties.powerState.code === "Stopped";
  const setup = {
    ...scaleSetSetupFor(world, cluster, name, properties),
    ...rest,
    running: stopped ? 0 : (running ?? Math.max(0, properties.count - others)),
  };
  const pool = attachPool(
    world,
    cluster,
    name,
    stopped ? { ...properties, count: 0 } : properties,
    addScaleSet(world, setup, poolAliases(cluster, name)),
    {
      by: "setup",
    },
  );
  if (stopped) pool.countBeforeStop = properties.count;
  if (properties.scaleDownMode === "Delete") {
    for (const machine of [...pool.set.machines.values()].filter(isParked)) removeParkedLater(world, pool, machine);
  }
  return pool;
}

export function resolveCluster(world: World, ref: SetRef): AksCluster {
  world.timeline.catchUp();
  const id = idOf(ref);
  const cluster = world.clusters.get(id) ?? world.clusters.under("").find(({ state }) => state.name === id);
  if (!cluster) throw new Error(`The sandbox has no cluster "${id}".`);
  return cluster;
}

export function resolvePool(world: World, ref: SetRef): Pool {
  world.timeline.catchUp();
  const [name = "", id = ""] = world.setAliases.get(idOf(ref).toLowerCase())?.aliases ?? [];
  const pool = world.clusters.get(id.split("/agentPools/")[0] ?? "")?.pools.get(name);
  if (!pool) throw new Error(`The sandbox has no agent pool "${idOf(ref)}".`);
  return pool;
}
