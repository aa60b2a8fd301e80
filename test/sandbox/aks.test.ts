import { ContainerServiceClient } from "@azure/arm-containerservice";
import { expect, test } from "vitest";
import { collect, group, minutes, rig, subscription } from "./rig.ts";

function aksRig(setup = {}, switches = {}) {
  const world = rig({ switches });
  const { azure, call } = world;
  const cluster = azure.addCluster({ name: "prod" });
  const pool = azure.addAgentPool({ cluster, name: "batch", ...setup });
  const read = () => call("GET", pool.id).body.properties;
  const put = (changes, headers?) => {
    const {
      eTag: _e,
      provisioningState: _p,
      currentOrchestratorVersion: _c,
      nodeImageVersion: _n,
      status: _s,
      ...kept
    } = read();
    return call("PUT", pool.id, { properties: { ...kept, ...changes } }, headers);
  };
  return { ...world, cluster, pool, read, put, findings: () => azure.audit.writes().at(-1).findings };
}
const parking = { count: 3, scaleDownMode: "Deallocate" };
const nodeName = (machine) => machine.computerName.toLowerCase();

test("a Spot pool made through the real SDK gains a label, a taint, a price and a tagged scale set", async () => {
  const { azure, sdk, settle, call, cluster } = aksRig();
  const { agentPools, machines } = sdk(ContainerServiceClient);

  await agentPools
    .createOrUpdate(group, "prod", "spot", { count: 2, vmSize: "Standard_D8ds_v5", scaleSetPriority: "spot" })
    .submitted();
  settle();

  expect(await agentPools.get(group, "prod", "spot")).toMatchObject({
    provisioningState: "Succeeded",
    scaleSetPriority: "Spot",
    spotMaxPrice: -1,
    osDiskType: "Ephemeral",
    nodeLabels: { "kubernetes.azure.com/scalesetpriority": "spot" },
    nodeTaints: ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"],
  });
  expect(await collect(machines.list(group, "prod", "spot"))).toHaveLength(2);
  const sets = call("GET", azure.scaleSet("spot").id.replace(/\/[^/]+$/, "")).body.value;
  expect(sets[0].id).toContain(cluster.nodeResourceGroup);
  expect(sets.map((set) => set.tags["aks-managed-poolName"])).toEqual(["batch", "spot", "system"]);
});

test("in Deallocate mode count leaves out parked nodes, AKS picks who parks, and wakes them first", () => {
  const { azure, pool, put, settle } = aksRig({ properties: parking });

  expect(put({ count: 1 }).body.properties).toMatchObject({ count: 1, provisioningState: "Scaling" });
  expect(azure.machines(pool).running).toBe(3);
  settle();
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 2 });
  expect(azure.audit.writes()[0].victims.map((machine) => machine.instanceId)).toEqual(["2", "1"]);

  put({ count: 4 });
  settle();
  expect(azure.machines(pool)).toMatchObject({ running: 4, parked: 0, everCreated: 1, capacity: 4 });
});

test("in Delete mode AKS deletes a machine that someone else parked", () => {
  const { azure, pool, wait } = aksRig({ running: 2 });
  azure.others.deallocate(azure.machine(pool, "0"));
  wait(minutes(10));
  expect(azure.machines(pool).all.map((machine) => machine.instanceId)).toEqual(["1"]);
});

test("deleteMachines takes the named node, keeps the pool busy, and lowers count at its end", () => {
  const { azure, pool, call, put, read, settle } = aksRig({ running: 3 });
  call("POST", `${pool.id}/deleteMachines`, { machineNames: [nodeName(azure.machine(pool, "0"))] });

  expect(read().count).toBe(3);
  expect(put({})).toMatchObject({ status: 409, body: { error: { code: "OperationNotAllowed" } } });
  azure.world.switches.busyPoolCode = "EtagMismatch";
  expect(put({})).toMatchObject({ status: 409, body: { code: "EtagMismatch" } });
  settle();
  expect(read().count).toBe(2);
  expect(azure.machine(pool, "0")).toBeUndefined();
});

test.each([
  [{}, "3", { running: 3, parked: 0 }, 3],
  [{ deleteMachinesOnParked: "refused" }, "3", { running: 3, parked: 1 }, 3],
  [{ deleteMachinesOnParked: "deletesAndLowersCount" }, "3", { running: 3, parked: 0 }, 2],
  [{}, "0", { running: 2, parked: 1 }, 2],
  [{ deleteMachinesInDeallocateMode: "parks" }, "0", { running: 2, parked: 2 }, 2],
])("deleteMachines in Deallocate mode with %o on node %s", (switches, id, census, count) => {
  const { azure, pool, call, read, settle } = aksRig({ properties: parking, parked: 1 }, switches);
  call("POST", `${pool.id}/deleteMachines`, { machineNames: [nodeName(azure.machine(pool, id))] });
  settle();
  expect(azure.machines(pool)).toMatchObject(census);
  expect(read().count).toBe(count);
});

test("omitted collections stay, empty ones clear, and omitted scalars reset", () => {
  const { call, pool, read, settle, findings } = aksRig({
    properties: { ...parking, nodeLabels: { a: "b" }, nodeTaints: ["x=y:NoSchedule"] },
  });
  call("PUT", pool.id, { properties: { nodeTaints: [] } });
  settle();
  expect(read()).toMatchObject({ nodeLabels: { a: "b" }, count: 1, scaleDownMode: "Delete" });
  expect(read()).not.toHaveProperty("nodeTaints");
  expect(findings().map((finding) => finding.field)).toEqual(["count", "scaleDownMode"]);
});

test("a fixed field is refused only when it really changes", () => {
  const { put } = aksRig({ properties: { availabilityZones: ["1", "2"] } });
  expect(put({ maxPods: 50 }).body.error).toMatchObject({
    code: "PropertyChangeNotAllowed",
    target: "properties.maxPods",
  });
  const reply = put({
    availabilityZones: ["2", "1"],
    vmSize: "standard_ds2_v2",
    scaleSetPriority: "Regular",
    spotMaxPrice: -1,
  });
  expect(reply.status).toBe(200);
  expect(reply.body.properties).not.toHaveProperty("spotMaxPrice");
});

test("preconditions follow the eTag, which a cluster update changes too", () => {
  const { azure, cluster, put, read, settle } = aksRig();
  const { eTag } = read();
  azure.aks.updateCluster(cluster);
  settle();
  expect(put({}, { "If-Match": eTag }).status).toBe(412);
  expect(put({}, { "If-None-Match": "*" }).status).toBe(412);
  expect(put({}, { "If-Match": read().eTag, "If-None-Match": "*" }).status).toBe(400);
  expect(put({}, { "If-Match": read().eTag }).status).toBe(200);
});

test("a GET-then-PUT through the SDK starts a rollback and loses the fields that it does not know", async () => {
  const { azure, pool, sdk, read, findings } = aksRig();
  azure.aks.addNovelField(pool, "futureProfile.level", 3);
  azure.aks.addNovelField(pool, "upgradeSettings.pace", "slow");
  const { agentPools } = sdk(ContainerServiceClient);

  await agentPools.createOrUpdate(group, "prod", "batch", await agentPools.get(group, "prod", "batch")).submitted();

  expect(findings()).toEqual([
    { kind: "rollback", field: "nodeImageVersion" },
    { kind: "droppedField", field: "futureProfile" },
    { kind: "droppedField", field: "upgradeSettings.pace" },
  ]);
  expect(read()).toMatchObject({ provisioningState: "Upgrading" });
  expect(JSON.stringify(read())).not.toMatch(/futureProfile|pace/);
});

test("a PUT from the raw JSON keeps novel fields, also inside a fixed one", () => {
  const { azure, pool, put, findings } = aksRig({ properties: { kubeletConfig: { podMaxPids: 100 } } });
  azure.aks.addNovelField(pool, "kubeletConfig.future.depth", 2);
  expect(put({}).body.properties.kubeletConfig).toEqual({ podMaxPids: 100, future: { depth: 2 } });
  expect(findings()).toBeUndefined();
});

test("an alias does not upgrade; a newer version surges; a failed upgrade leaves the surge until it is run again", () => {
  const properties = { count: 5, orchestratorVersion: "1.32.1", upgradeSettings: { maxSurge: "2" } };
  const { azure, pool, put, read, settle } = aksRig({ properties });
  expect(put({ orchestratorVersion: "1.34" }).status).toBe(400);
  expect(put({ orchestratorVersion: "1.31" }).status).toBe(400);
  expect(put({ orchestratorVersion: "1.32" }).body.properties.provisioningState).toBe("Updating");
  settle();

  azure.faults.aim("operationFails", { code: "PodDrainFailure" });
  put({ orchestratorVersion: "1.33" });
  settle();
  expect(read()).toMatchObject({
    provisioningState: "Failed",
    orchestratorVersion: "1.33",
    currentOrchestratorVersion: "1.32.1",
  });
  expect(read().status.provisioningError.code).toBe("PodDrainFailure");
  expect(azure.machines(pool).running).toBe(7);

  put({});
  settle();
  expect(read()).toMatchObject({ provisioningState: "Succeeded", currentOrchestratorVersion: "1.33.9" });
  expect(azure.machines(pool).running).toBe(5);
});

test("a cluster update undoes direct scaling of the pool's scale set", () => {
  const { azure, cluster, pool, read, settle } = aksRig({ running: 3 });
  azure.others.resize(pool, 10);
  settle();
  expect([read().count, azure.machines(pool).running]).toEqual([3, 10]);
  azure.aks.updateCluster(cluster);
  settle();
  expect(azure.machines(pool)).toMatchObject({ running: 3, capacity: 3 });
});

test("AKS's autoscaler moves count, and a stale count is refused", () => {
  const { azure, pool, put, settle } = aksRig({ properties: { enableAutoScaling: true, minCount: 1, maxCount: 5 } });
  azure.aks.autoscale(pool, 9);
  settle();
  expect(azure.machines(pool).running).toBe(5);
  expect(put({ count: 1 }).status).toBe(400);
  expect(put({ nodeLabels: { a: "b" } }).status).toBe(200);
});

test("an eviction lowers count and nothing refills it", () => {
  const { azure, pool, read, settle } = aksRig({ properties: { count: 2, scaleSetPriority: "Spot" } });
  azure.others.evict(azure.machine(pool, "0"));
  settle();
  expect([read().count, azure.machines(pool).total]).toEqual([1, 1]);
});

test("stopping deletes even parked machines, and a stopped cluster takes no pool write", () => {
  const { azure, cluster, pool, put, settle } = aksRig({ properties: parking, parked: 2 });
  azure.aks.stopCluster(cluster);
  settle();
  expect(azure.machines(pool).total).toBe(0);
  expect(put({ count: 1 }).status).toBe(400);
  azure.aks.startCluster(cluster);
  settle();
  expect(azure.machines(pool).running).toBe(3);
});

test("a policy adds and overwrites tags at every write", () => {
  const { azure, cluster, put } = aksRig();
  azure.aks.setTagPolicy(cluster, { add: { cost: "1", own: "policy" }, overwrite: { team: "policy" } });
  expect(put({ tags: { team: "data", own: "mine" } }).body.properties.tags).toEqual({
    cost: "1",
    own: "mine",
    team: "policy",
  });
});

test("after twenty PUTs a pool takes one a minute", () => {
  const { put, wait } = aksRig();
  for (let sent = 0; sent < 20; sent++) put({});
  expect(put({})).toMatchObject({
    status: 429,
    headers: { "retry-after": "60" },
    body: { error: { code: "Throttled" } },
  });
  wait(minutes(1));
  expect([put({}).status, put({}).status]).toEqual([200, 429]);
});

test("a locked node group refuses writes to the pool's scale set", () => {
  const { azure, call } = rig();
  azure.addCluster({ name: "automatic", lockedNodeGroup: true });
  const reply = call("POST", `${azure.scaleSet("system").id}/deallocate`, { instanceIds: ["0"] });
  expect(reply).toMatchObject({ status: 403, body: { error: { code: "DenyAssignmentAuthorizationFailed" } } });
});

const linked = (type) => `/subscriptions/${subscription}/resourceGroups/shared/providers/Microsoft.${type}/one`;

test.each([
  ["vnetSubnetID", "Network/virtualNetworks/net/subnets", "subnets/join/action", true],
  ["podSubnetID", "Network/virtualNetworks/net/subnets", "subnets/join/action", true],
  ["proximityPlacementGroupID", "Compute/proximityPlacementGroups", "proximityPlacementGroups/write", true],
  ["capacityReservationGroupID", "Compute/capacityReservationGroups", "capacityReservationGroups/write", false],
  ["hostGroupID", "Compute/hostGroups", "hostGroups/write", false],
  ["nodePublicIPPrefixID", "Network/publicIPPrefixes", "publicIPPrefixes/join/action", false],
  ["creationData", "ContainerService/snapshots", "snapshots/read", false],
  ["networkProfile", "Network/applicationSecurityGroups", "joinIpConfiguration/action", false],
])("a PUT that names an id in %s needs a right on that id", (field, type, action, documented) => {
  const id = linked(type);
  const nested = { creationData: { sourceResourceId: id }, networkProfile: { applicationSecurityGroups: [id] } };
  const rigWith = (poolWriteChecksEveryLink) => {
    const made = aksRig({ properties: { [field]: nested[field] ?? id } }, { poolWriteChecksEveryLink });
    made.azure.setAllowedActions(["Microsoft.ContainerService/managedClusters/*"]);
    return made;
  };
  expect(rigWith(false).put({ count: 2 }).status).toBe(documented ? 403 : 200);

  const { azure, put } = rigWith(true);
  azure.grantOn(`${id}-other`, ["*"]);
  expect(put({ count: 2 }).body.error).toMatchObject({
    code: "LinkedAuthorizationFailed",
    message: expect.stringContaining(`${action}' on the linked scope(s) '${id}'`),
  });
  azure.grantOn(id, [`*/${action}`]);
  expect(put({ count: 2 }).status).toBe(200);
});
