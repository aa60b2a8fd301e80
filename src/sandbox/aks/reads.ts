import { byKey } from "../../sandbox/arm/catalog.ts";
import { type ArmCall, type ArmReply, refuse, refuseMissing } from "../../sandbox/arm/protocol.ts";
import { pageOf, readTime } from "../../sandbox/arm/reads.ts";
import { scaleSetStateOf } from "../../sandbox/compute/model.ts";
import { type AksCluster, clusterType, type Pool, type PoolState } from "./model.ts";
import { inReplyOrder, nodeNameOf, renderAksMachine, renderCluster, renderPool } from "./render.ts";

export function identifyPoolOrCluster({ world, resourcePath, names }: ArmCall): string[] | undefined {
  const id = world.clusters.get(resourcePath)?.state.id;
  if (id === undefined) return undefined;
  return [names[1] ? `${id}/agentPools/${names[1].toLowerCase()}` : id];
}

export function findCluster(call: ArmCall): AksCluster {
  return call.world.clusters.get(call.resourcePath) ?? refuseMissing(call, clusterType);
}

export function findPool(call: ArmCall): Pool {
  return findCluster(call).pools.get(call.names[1]?.toLowerCase() ?? "") ?? refuseMissingPool(call);
}

function refuseMissingPool(call: ArmCall): never {
  refuse(404, "NotFound", `Could not find the agent pool ${call.names[1]} in the cluster ${call.names[0]}.`);
}

export function poolsAsOf(pools: Iterable<Pool>, asOf: number): { pool: Pool; state: PoolState }[] {
  return [...pools].flatMap((pool) => {
    const state = pool.history.asOf(asOf);
    return state ? { pool, state } : [];
  });
}

export function getCluster(call: ArmCall): ArmReply {
  const cluster = findCluster(call);
  const pools = poolsAsOf(cluster.pools.values(), call.world.now);
  call.record.served = { asOf: call.world.now, pools: pools.map(({ state }) => state) };
  return { status: 200, body: renderCluster(call, cluster, pools) };
}

export function serveClusterList(call: ArmCall): ArmReply {
  const { now, clusters } = call.world;
  const { items, nextLink, position } = pageOf(call, clusters.under(call.scope));
  call.record.served = {
    asOf: now,
    pools: items.flatMap(({ pools }) => [...pools.values()].map(scaleSetStateOf)),
    page: position,
  };
  const value = items.map((cluster) => renderCluster(call, cluster, poolsAsOf(cluster.pools.values(), now)));
  return { status: 200, body: { value, nextLink } };
}

export function getPool(call: ArmCall): ArmReply {
  const pool = findPool(call);
  const asOf = readTime(call);
  const state = pool.history.asOf(asOf) ?? refuseMissingPool(call);
  call.record.served = { asOf, pools: [state] };
  return { status: 200, body: renderPool(call, pool, state) };
}

export function listPools(call: ArmCall): ArmReply {
  const { items, nextLink, position } = pageOf(call, [...findCluster(call).pools.values()].sort(byKey));
  const asOf = readTime(call);
  const pools = inReplyOrder(call, poolsAsOf(items, asOf));
  call.record.served = { asOf, pools: pools.map(({ state }) => state), page: position };
  return { status: 200, body: { value: pools.map(({ pool, state }) => renderPool(call, pool, state)), nextLink } };
}

export function listNodes(call: ArmCall): ArmReply {
  const pool = findPool(call);
  const { items, nextLink, position } = pageOf(call, [...pool.set.machines.values()].sort(byKey));
  const machines = items.map(scaleSetStateOf);
  call.record.served = { asOf: call.world.now, machines, page: position };
  return {
    status: 200,
    body: { value: machines.map((machine) => renderAksMachine(scaleSetStateOf(pool), machine)), nextLink },
  };
}

export function getNode(call: ArmCall): ArmReply {
  const pool = findPool(call);
  const machine = [...pool.set.machines.values()]
    .map(scaleSetStateOf)
    .find((each) => nodeNameOf(each) === call.names[2]);
  if (!machine) refuse(404, "NotFound", `Could not find the machine ${call.names[2]}.`);
  return { status: 200, body: renderAksMachine(scaleSetStateOf(pool), machine) };
}
