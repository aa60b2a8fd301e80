import { raiseCallEvent } from "../../sandbox/arm/events.ts";
import type { AsyncOperation } from "../../sandbox/arm/operations.ts";
import { type ArmCall, type ArmReply, dig, isJson, refuse } from "../../sandbox/arm/protocol.ts";
import { scaleSetStateOf } from "../../sandbox/compute/model.ts";
import {
  type AksCluster,
  type ClusterState,
  clusterType,
  countUnderPower,
  type PoolProperties,
  propertiesOf,
} from "./model.ts";
import { afterAksDelay, enforceCount, keepPoolBusy } from "./nodes.ts";
import { accept, checkIdle, preparePool, tearDownPool } from "./pool-writes.ts";
import { findCluster, poolsAsOf } from "./reads.ts";
import { renderCluster } from "./render.ts";
import { newCluster } from "./setup.ts";
import { resolveVersion } from "./versions.ts";

function occupyCluster(cluster: AksCluster, operation: AsyncOperation, patch: Partial<ClusterState>): void {
  cluster.operation = operation;
  cluster.state = { ...cluster.state, ...patch };
  operation.onEnd(({ status }) => {
    if (cluster.operation !== operation) return;
    cluster.operation = undefined;
    cluster.state = { ...cluster.state, provisioning: status };
  });
}

/** Any cluster operation makes every pool busy, changes its eTag, and forces its scale set back to `count`. */
function occupyPools(
  { world, cause }: ArmCall,
  cluster: AksCluster,
  operation: AsyncOperation,
  patch: Partial<PoolProperties>,
): void {
  for (const pool of cluster.pools.values()) {
    const { code } = patch.powerState ?? propertiesOf(pool).powerState;
    keepPoolBusy(world, pool, operation, { ...patch, count: countUnderPower(pool, code) }, cause);
    afterAksDelay(world, operation, () => enforceCount(world, pool, operation, cause));
  }
}

const busyPoolOf = (cluster: AksCluster): ReturnType<AksCluster["pools"]["get"]> =>
  [...cluster.pools.values()].find((pool) => pool.operation);

function clusterReply(call: ArmCall, cluster: AksCluster, status: number, headers: ArmReply["headers"]): ArmReply {
  return { status, headers, body: renderCluster(call, cluster, poolsAsOf(cluster.pools.values(), call.world.now)) };
}

export function putCluster(call: ArmCall): ArmReply {
  const { world, record, cause } = call;
  if (!world.clusters.get(call.resourcePath)) return createAksCluster(call);
  const cluster = findCluster(call);
  checkIdle(call, cluster, busyPoolOf(cluster));
  const version = String(dig(call.body, "properties", "kubernetesVersion") ?? cluster.state.version);
  const currentVersion = resolveVersion(version, cluster.state.currentVersion);
  const { operation, statusHeaders } = accept(call, cluster);
  occupyCluster(cluster, operation, {
    version,
    currentVersion,
    provisioning: currentVersion === cluster.state.currentVersion ? "Updating" : "Upgrading",
  });
  occupyPools(call, cluster, operation, { provisioningState: "Updating" });
  operation.onEnd(({ status }) => {
    for (const pool of world.switches.clusterWriteRaisesPoolEvents ? cluster.pools.values() : []) {
      raiseCallEvent(
        world,
        { ...record, path: scaleSetStateOf(pool).id, rbacAction: `${clusterType}/agentPools/write` },
        status,
        cause.by === "other",
      );
    }
  });
  return clusterReply(call, cluster, 200, statusHeaders);
}

function createAksCluster(call: ArmCall): ArmReply {
  const { world, body, subscription, names, scope } = call;
  const profiles = dig(body, "properties", "agentPoolProfiles");
  if (!Array.isArray(profiles) || profiles.length === 0 || !profiles.every(isJson)) {
    refuse(400, "InvalidParameter", "Required parameter agentPoolProfiles is missing.", "agentPoolProfiles");
  }
  const version = dig(body, "properties", "kubernetesVersion") as string | undefined;
  const cluster = newCluster(world, {
    name: names[0] ?? "",
    subscription,
    group: scope.split("/")[4],
    location: String(body.location),
    version,
  });
  const builds = profiles.map(({ name, ...properties }) => preparePool(call, cluster, String(name), properties));
  const { operation, statusHeaders } = accept(call, cluster);
  world.clusters.add(cluster);
  occupyCluster(cluster, operation, { provisioning: "Creating" });
  for (const build of builds) build(operation);
  return clusterReply(call, cluster, 201, statusHeaders);
}

export function powerCluster(call: ArmCall, power: ClusterState["power"]): ArmReply {
  const cluster = findCluster(call);
  if (cluster.state.power === power) refuse(400, "OperationNotAllowed", `The managed cluster is already ${power}.`);
  if (cluster.operation || busyPoolOf(cluster))
    refuse(409, "OperationNotAllowed", "Another operation is in progress on the managed cluster.");
  const provisioning = power === "Stopped" ? "Stopping" : "Starting";
  const { operation, headers } = accept(call, cluster);
  occupyCluster(cluster, operation, { power, provisioning });
  occupyPools(call, cluster, operation, { provisioningState: provisioning, powerState: { code: power } });
  return { status: 202, headers };
}

export function deleteCluster(call: ArmCall): ArmReply {
  const { world, cause } = call;
  if (!world.clusters.get(call.resourcePath)) return { status: 204 };
  const cluster = findCluster(call);
  const { operation, headers } = accept(call, cluster);
  occupyCluster(cluster, operation, { provisioning: "Deleting" });
  for (const pool of cluster.pools.values()) tearDownPool(world, pool, operation, cause);
  operation.onEnd(({ status }) => status === "Succeeded" && world.clusters.remove(cluster));
  return { status: 202, headers };
}

/** It changes nothing, but as a POST it raises an event like any write. */
export function listUserCredential(call: ArmCall): ArmReply {
  const { kubeconfig } = findCluster(call);
  if (kubeconfig === undefined) refuse(400, "NotSimulated", "This sandbox cluster was set up without a kubeconfig.");
  raiseCallEvent(call.world, call.record, "Succeeded", call.cause.by === "other");
  return {
    status: 200,
    body: { kubeconfigs: [{ name: "clusterUser", value: Buffer.from(kubeconfig).toString("base64") }] },
  };
}
