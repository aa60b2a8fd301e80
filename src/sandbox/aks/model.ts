import type { AsyncOperation } from "../../sandbox/arm/operations.ts";
import type { Json } from "../../sandbox/arm/protocol.ts";
import { type SimulatedScaleSet, scaleSetStateOf } from "../../sandbox/compute/model.ts";
import type { Cause } from "../audit.ts";
import type { History } from "../history.ts";
import type { World } from "../world.ts";

export const clusterType = "Microsoft.ContainerService/managedClusters";

/** A pool's `properties` under their wire names. Only those that the sandbox acts on are typed. */
export type PoolProperties = Json & {
  count: number;
  vmSize: string;
  mode: string;
  osType: string;
  osDiskType: string;
  scaleDownMode: string;
  enableAutoScaling: boolean;
  minCount?: number;
  maxCount?: number;
  provisioningState: string;
  powerState: { code: string };
  orchestratorVersion: string;
  currentOrchestratorVersion: string;
  nodeImageVersion: string;
  upgradeSettings: Json;
  availabilityZones?: string[];
  scaleSetPriority?: string;
  scaleSetEvictionPolicy?: string;
  nodeLabels?: Record<string, string>;
  nodeTaints?: string[];
  tags?: Record<string, string>;
};

export type PoolState = Readonly<{
  id: string;
  name: string;
  clusterId: string;
  scaleSetId: string;
  exists: boolean;
  eTag: string;
  properties: Readonly<PoolProperties>;
}>;

export type ClusterState = Readonly<{
  id: string;
  name: string;
  location: string;
  nodeResourceGroup: string;
  /** As it was asked for, such as 1.33. */
  version: string;
  currentVersion: string;
  power: "Running" | "Stopped";
  provisioning: string;
  defaultMaxPods: number;
  lockedNodeGroup: boolean;
  entraId: boolean | undefined;
}>;

export type Pool = {
  /** Its name. */
  readonly key: string;
  readonly cluster: AksCluster;
  readonly set: SimulatedScaleSet;
  readonly history: History<PoolState>;
  /** The paths of fields that no SDK knows. */
  novelFields: string[][];
  /** An upgrade or rollback was begun and has not finished. */
  upgradeOpen: boolean;
  /** The last operation that replaced its nodes, with surge. Not each of them shows as Upgrading. */
  lastUpgrade?: AsyncOperation;
  /** A stopped pool shows a count of 0, and AKS keeps the old one out of sight. */
  countBeforeStop?: number;
  operation: AsyncOperation | undefined;
};

/** An Azure Policy that runs at every pool write: `add` fills in missing tags, `overwrite` forces them. */
export type TagPolicy = { add?: Record<string, string>; overwrite?: Record<string, string> };

export type AksCluster = {
  /** Its lower-case id. */
  readonly key: string;
  state: ClusterState;
  readonly pools: Map<string, Pool>;
  operation: AsyncOperation | undefined;
  tagPolicy: TagPolicy;
  kubeconfig: string | undefined;
};

export const propertiesOf = (pool: Pool): Readonly<PoolProperties> => scaleSetStateOf(pool).properties;

/** Every change gives the pool a new eTag. */
export function updateAgentPool(
  world: World,
  pool: Pool,
  patch: Partial<PoolProperties>,
  cause: Cause,
  exists = true,
): void {
  const before = scaleSetStateOf(pool);
  if (!before.exists) return;
  const after = { ...before, exists, eTag: world.random.guid(), properties: { ...before.properties, ...patch } };
  pool.history.record(after, world.now, world.timings.maxReadLagMs);
  world.audit.recordChange({ kind: "agentPool", cause, before, after }, world.now);
}

/** The count that goes with a new power state. */
export function countUnderPower(pool: Pool, power: string): number {
  const { count, powerState } = propertiesOf(pool);
  if (power === powerState.code) return count;
  if (power === "Running") return pool.countBeforeStop ?? count;
  pool.countBeforeStop = count;
  return 0;
}
