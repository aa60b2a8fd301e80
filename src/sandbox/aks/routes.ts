import { operationResult, operationStatus } from "../../sandbox/arm/operations.ts";
import { routeMaker } from "../../sandbox/arm/protocol.ts";
import type { ThrottlePolicy } from "../../sandbox/arm/throttle.ts";
import { deleteCluster, listUserCredential, powerCluster, putCluster } from "./cluster-writes.ts";
import { deleteMachines, deletePool, putPool } from "./pool-writes.ts";
import {
  getCluster,
  getNode,
  getPool,
  identifyPoolOrCluster,
  listNodes,
  listPools,
  serveClusterList,
} from "./reads.ts";

function bucket(
  name: string,
  per: ThrottlePolicy["per"],
  size: number,
  refill: number,
  everyMs: number,
): ThrottlePolicy[] {
  return [{ provider: "aks", name, per, size, refill, everyMs }];
}

const limits = {
  putPool: bucket("PutAgentPool", "child", 20, 1, 60_000),
  putCluster: bucket("PutManagedCluster", "resource", 20, 1, 60_000),
  getCluster: bucket("GetManagedCluster", "resource", 60, 1, 1000),
  listInGroup: bucket("ListManagedClusters", "scope", 60, 1, 1000),
  listAll: bucket("ListManagedClusters", "subscription", 500, 1, 1000),
  operation: bucket("GetOperationStatus", "subscription", 200, 2, 1000),
  other: bucket("AllOtherAPIs", "subscription", 60, 1, 1000),
};
const route = routeMaker("Microsoft.ContainerService", limits, identifyPoolOrCluster);

const cluster = "managedClusters";
const pool = `${cluster}/agentPools`;

// biome-ignore format: one route to a line reads as a table
export const aksRoutes = [
  route("cluster.get", `GET ${cluster}`, `${cluster}/read`, "getCluster", getCluster),
  route("cluster.list", `GET ${cluster}/`, `${cluster}/read`, "listInGroup", serveClusterList),
  route("cluster.list", `GET ${cluster}/`, `${cluster}/read`, "listAll", serveClusterList, false),
  route("cluster.put", `PUT ${cluster}`, `${cluster}/write`, "putCluster", putCluster),
  route("cluster.delete", `DELETE ${cluster}`, `${cluster}/delete`, "other", deleteCluster),
  route("cluster.stop", `POST ${cluster}/stop/`, `${cluster}/stop/action`, "other", (call) => powerCluster(call, "Stopped")),
  route("cluster.start", `POST ${cluster}/start/`, `${cluster}/start/action`, "other", (call) => powerCluster(call, "Running")),
  route("cluster.credential", `POST ${cluster}/listClusterUserCredential/`, `${cluster}/listClusterUserCredential/action`, "other", listUserCredential),
  route("agentPool.get", `GET ${pool}`, `${pool}/read`, "other", getPool),
  route("agentPool.list", `GET ${pool}/`, `${pool}/read`, "other", listPools),
  route("agentPool.put", `PUT ${pool}`, `${pool}/write`, "putPool", putPool),
  route("agentPool.delete", `DELETE ${pool}`, `${pool}/delete`, "other", deletePool),
  route("agentPool.deleteMachines", `POST ${pool}/deleteMachines/`, `${pool}/deleteMachines/action`, "other", deleteMachines),
  route("machine.list", `GET ${pool}/machines/`, `${pool}/machines/read`, "other", listNodes),
  route("machine.get", `GET ${pool}/machines`, `${pool}/machines/read`, "other", getNode),
  route("aksOperation.get", "GET locations/operations", "locations/operations/read", "operation", (call) => operationStatus(call, "Z"), false),
  route("aksOperation.result", "GET locations/operationresults", "locations/operationresults/read", "operation", (call) => operationResult(call, 204), false),
];
