import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../support/world.ts";
import { getsThere } from "../checkers/gets-there.ts";
import { story } from "../story.ts";
import { joinCluster } from "../workload/kubernetes.ts";

test("AKS is not asked again and again for a count below its protected nodes", async () => {
  const { sim, pool, writes, api } = await story({
    agentPool: { running: 3 },
    spec: { capacity: { desired: 0 }, scaleDownMode: "Delete" },
    prepare: async (sim, pool) => {
      sim.azure.others.protect(pool.truth().all[1], "scaleIn");
      await sim.run(MINUTE);
    },
  });
  await sim.run(30 * MINUTE);
  expect([pool.truth().running, writes]).toEqual([1, ["agentPool.put"]]);
  expect((await api("GET", "pools/red")).body.status.held).toMatchObject([{ reason: "InstanceProtected" }]);
});

test("a machine that AKS creates late has its whole startTimeout", async () => {
  const { sim, pool, api } = await story({
    agentPool: { running: 1 },
    spec: { capacity: { desired: 2 }, startTimeout: "6m" },
    prepare: ({ azure }) => azure.faults.aim("operationHangs", { forMs: 15 * MINUTE }),
  });
  await sim.run(10 * MINUTE);
  expect(pool.truth().total).toBe(1);
  while (pool.truth().total === 1) await sim.run(10 * SECOND);
  await api("POST", "pools/red/reconcile");
  expect((await api("GET", "pools/red")).body.status.counts).toMatchObject({ starting: 1, failed: 0 });
});

test("a failed upgrade is not resumed with a count above a maximum that has been lowered since", async () => {
  const properties = { orchestratorVersion: "1.33" };
  const { sim, azure, pool, apply, broken } = await story({
    agentPool: { running: 2, properties: { orchestratorVersion: "1.32" } },
    spec: { capacity: { max: 5, desired: 4 }, properties },
    switches: { failedCreateLeaves: "nothing" },
    prepare: ({ azure }) => azure.faults.aim("createAllocationFails", { times: Infinity }),
  });
  await sim.run(90 * SECOND);
  expect(pool.live()).toMatchObject({ count: 4, provisioningState: "Failed" });
  azure.faults.clear();
  await apply({ capacity: { max: 2 }, properties });
  await sim.run(30 * MINUTE);
  expect([broken(), pool.live()]).toMatchObject([[], { count: 2, provisioningState: "Succeeded" }]);
});

test("a failed upgrade is not resumed with a count that leaves out a Cluster Autoscaler's node", async () => {
  const { sim, azure, pool, writes } = await story({
    agentPool: { running: 2, properties: { orchestratorVersion: "1.32" } },
    spec: { properties: { orchestratorVersion: "1.33" }, kubernetes: {} },
    switches: { failedCreateLeaves: "nothing" },
    prepare: async (sim, pool) => {
      await joinCluster(sim, [pool]);
      sim.azure.faults.aim("createAllocationFails", { times: Infinity });
    },
  });
  pool.autoscaler = { until: Infinity, shown: false };
  sim.kubernetes.setAutoscaler([pool.groupName()]);
  await sim.runWhile(() => pool.live()?.provisioningState !== "Failed", SECOND);
  azure.faults.clear();
  azure.others.resize(pool.setId, 3);
  await sim.run(30 * MINUTE);
  expect([writes, pool.truth().running]).toEqual([["agentPool.put"], 3]);
});

test.each([{}, { osDiskSizeGB: 77 }])(
  "a removal that AKS keeps failing is reported during its next try, with %j",
  async (properties) => {
    const { sim, azure, api } = await story({ agentPool: { running: 2 }, spec: { properties } });
    azure.faults.aim("operationFails", { times: 3 });
    await api("POST", "pools/red/removals", { instances: ["1"], action: "Delete", skipDrain: true });
    while (azure.faults.fired.operationFails !== 3) await sim.run(5 * SECOND);
    azure.faults.aim("operationHangs");
    while (!azure.faults.fired.operationHangs) await sim.run(5 * SECOND);
    await sim.run(MINUTE);
    expect((await api("GET", "pools/red")).body.status.held.map(({ reason }) => reason)).toContain("WriteFailed");
  },
);

test("a node whose start failed is not deallocated, so it stays in AKS's count", async () => {
  const spec = { capacity: { min: 3, max: 5 }, allowAksManaged: true };
  const { sim, azure, pool, writes } = await story({
    agentPool: { running: 3, properties: { scaleDownMode: "Deallocate" } },
    spec,
  });
  azure.faults.aim("startFails");
  azure.others.shutDownGuest(pool.truth().all[0]);
  while (!writes.includes("agentPool.put")) await sim.run(SECOND);
  expect([writes, pool.live()?.count]).toEqual([["scaleSet.start", "agentPool.put"], 4]);
});

test("a node that AKS parks instead of deleting is deleted next, however often the removal has failed", async () => {
  const { sim, azure, pool, api } = await story({
    agentPool: { running: 2, properties: { scaleDownMode: "Deallocate" } },
    switches: { deleteMachinesInDeallocateMode: "parks", deleteMachinesOnParked: "deletes" },
  });
  azure.faults.aim("operationFails", { times: 7 });
  await api("POST", "pools/red/removals", { instances: ["1"], action: "Delete", skipDrain: true });
  while (pool.truth().parked === 0) await sim.run(10 * SECOND);
  await sim.run(6 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, total: 1 });
});

test("failed nodes that others added past the maximum keep a short pool from growing, until the maximum is raised", async () => {
  const { sim, azure, pool, api, apply, broken } = await story({
    agentPool: { running: 1 },
    spec: { capacity: { min: 1, max: 2 }, scaleDownMode: "Delete" },
    switches: { failedCreateLeaves: "failedMachine" },
  });
  azure.faults.aim("createAllocationFails", { times: 2 });
  azure.others.resize(pool.setId, 3);
  await sim.run(10 * MINUTE);
  const instances = pool.truth().all.flatMap(({ provisioning, vmId }) => (provisioning === "Failed" ? vmId : []));
  await api("POST", "pools/red/removals", { instances, action: "Delete", keepDesired: true, skipDrain: true });
  await apply({ capacity: { min: 2, max: 2 }, scaleDownMode: "Delete" });
  await getsThere(sim);
  const { body } = await api("GET", "pools/red");
  expect(pool.truth().running).toBe(1);
  expect(body?.status?.conditions).toContainEqual(
    expect.objectContaining({ type: "Blocked", reason: "CountMismatch" }),
  );
  await apply({ capacity: { min: 2, max: 3 }, scaleDownMode: "Delete" });
  await getsThere(sim);
  expect([broken(), pool.truth()]).toMatchObject([[], { running: 2, total: 2 }]);
});

test("a preview does not take its own new machine in a failed pool for an upgrade's surge", async () => {
  const { sim, azure, pool, api } = await story({
    agentPool: { running: 2, properties: { scaleDownMode: "Deallocate" } },
    spec: { allowAksManaged: true },
    switches: { countFollowsScaleSet: true },
  });
  azure.faults.aim("operationFails", { target: "red" });
  azure.handle({
    caller: "operator",
    method: "PUT",
    url: `${azure.origin}${pool.resourceId}?api-version=2026-06-01`,
    headers: { authorization: "Bearer operator" },
    body: JSON.stringify({ properties: { count: 2, scaleDownMode: "Deallocate", tags: { a: "b" } } }),
  });
  await sim.run(10 * MINUTE);
  expect(pool.live()).toMatchObject({ provisioningState: "Failed" });
  const spec = { ...pool.stored?.spec, parked: { min: 1 }, warmUp: "2m" };
  const { body } = await api("PUT", "previews/pools/red", spec);
  expect(body).toMatchObject({ previews: [{ create: 1, park: 1 }] });
});

test("no preview guesses whether the growth under way or the next one deletes a node that someone parked", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    agentPool: { running: 2 },
    spec: { scaleDownMode: "Delete" },
  });
  await scaleTo(4);
  await sim.run(MINUTE);
  azure.others.deallocate(pool.truth().all[0]);
  await sim.run(5 * SECOND);
  const { status, body } = await api("PUT", "previews/pools/red/desired", { count: 4 });
  expect([status, body?.error?.message]).toEqual([503, expect.stringContaining("AKS is at work")]);
});

test("no node is parked while the spec's scaleDownMode: Delete has yet to be written", async () => {
  const { sim, pool, api } = await story({
    agentPool: { running: 2, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: { desired: 2 }, scaleDownMode: "Delete", allowAksManaged: true },
    prepare: ({ azure }) => azure.faults.aim("serverError", { call: "agentPool.put", times: Infinity }),
  });
  const { body } = await api("POST", "pools/red/removals", { instances: ["1"], action: "Deallocate", skipDrain: true });
  await sim.run(10 * MINUTE);
  expect([body.error?.code, pool.truth().running]).toEqual(["AksManaged", 2]);
});

test("a warming node does not run on for ever once the pool no longer parks", async () => {
  const spec = { capacity: { max: 3, desired: 1 }, allowAksManaged: true };
  const { sim, pool, apply } = await story({
    agentPool: { running: 1, properties: { scaleDownMode: "Deallocate" } },
    spec: { ...spec, parked: { min: 1 }, warmUp: "10m" },
  });
  await sim.run(4 * MINUTE);
  expect(pool.truth().running).toBe(2);
  await apply({ ...spec, scaleDownMode: "Delete" });
  await sim.run(30 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, total: 1 });
});

test("a parked node that is to go is not counted as active when a read leaves out its power state", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    agentPool: { running: 2, parked: 1, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: { desired: 2 } },
    switches: { deleteMachinesOnParked: "refused" },
  });
  await api("POST", "pools/red/removals", { instances: ["2"], action: "Delete" });
  await sim.run(10 * MINUTE);
  const counts = [];
  azure.audit.callListeners.add(({ name }) => name === "agentPool.put" && counts.push(pool.live().count));
  azure.faults.aim("missingPowerState", { target: pool.truth().all[2].name });
  await scaleTo(4);
  await sim.run(MINUTE);
  expect(counts).toEqual([4]);
});

test("a stopped node that AKS parked in place of deleting it counts once a growth has woken it", async () => {
  const { sim, azure, pool, writes, broken, scaleTo } = await story({
    agentPool: { running: 3, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: { desired: 3 } },
    switches: { deleteMachinesInDeallocateMode: "parks" },
  });
  for (const machine of pool.truth().all.slice(0, 1)) azure.others.shutDownGuest(machine);
  await sim.runWhile(() => !writes.includes("agentPool.deleteMachines"), SECOND);
  await scaleTo(4);
  await sim.run(30 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 4, total: 4 });
  expect([writes, broken()]).toEqual([["agentPool.put", "agentPool.deleteMachines", "agentPool.put"], []]);
});

test("a failed pool's count is mended while its growth waits for the quota that a removal would free", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    agentPool: { running: 2 },
    spec: { scaleDownMode: "Delete" },
    switches: { quotaFails: "atOnce" },
  });
  azure.faults.aim("operationFails", { call: "agentPool.put" });
  await scaleTo(3);
  await sim.runWhile(() => pool.live()?.provisioningState !== "Failed", SECOND);
  await api("POST", "pools/red/suspend", {});
  azure.setQuota(pool.setId, 8);
  azure.others.resize(pool.setId, 4);
  await scaleTo(8);
  await sim.run(5 * MINUTE);
  await api("POST", "pools/red/resume", { confirm: true });
  const { vmId } = pool.truth().all[0];
  await api("POST", "pools/red/removals", { instances: [vmId], action: "Delete", skipDrain: true });
  await sim.run(30 * MINUTE);
  expect(pool.truth().all.map((machine) => machine.vmId)).not.toContain(vmId);
});

test("a new node that has failed and is deallocated is not one that AKS's count lacks", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    agentPool: { running: 1, properties: { scaleDownMode: "Deallocate" } },
    switches: { failedCreateLeaves: "failedMachine", deleteMachinesInDeallocateMode: "parks" },
  });
  azure.faults.aim("createAllocationFails");
  await scaleTo(2);
  await sim.runWhile(() => pool.truth().parking === 0, SECOND);
  // No read shows that it was parked well, before someone's start fails.
  azure.faults.aim("serverError", { call: "scaleSet.get", times: Infinity });
  await sim.runWhile(() => pool.truth().parked === 0, SECOND);
  azure.faults.aim("startAllocationFails");
  azure.others.start(pool.truth().all[1]);
  await sim.run(MINUTE);
  azure.faults.clear();
  azure.faults.aim("conflict", { call: "agentPool.deleteMachines", times: Infinity });
  await scaleTo(1);
  await sim.run(30 * MINUTE);
  expect(JSON.stringify((await api("GET", "pools/red/history")).body)).not.toContain("the scale set has 2 nodes");
  expect([pool.live()?.count, pool.truth().running]).toEqual([1, 1]);
});
