import { expect, test } from "vitest";
import { decodePool, POOL_PREFIX } from "../../../src/store/pool-rows.ts";
import { STATE_PARTITION } from "../../../src/store/table.ts";
import { MINUTE, SECOND } from "../../support/world.ts";
import { getsThere } from "../checkers/gets-there.ts";
import { gitHubStory } from "../ci-story.ts";
import { story } from "../story.ts";
import { aksCluster } from "../workload/agent-pools.ts";
import { installAgent } from "../workload/agents.ts";
import { joinCluster } from "../workload/kubernetes.ts";
import { DEVOPS_TAG } from "../workload/rivals.ts";

test("a resume adopts a machine that a listing lacks, once the capacity has followed our deletes", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({ set: { running: 2 }, spec: { scaleDownMode: "Delete" } });
  await scaleTo(0);
  await sim.runWhile(() => pool.truth().total > 0 || pool.stored?.ledger.length, 5 * SECOND);
  await api("POST", "suspend", {});
  azure.others.resize(pool.setId, 1);
  await sim.run(30 * SECOND);
  azure.faults.aim("shortListing", { instanceIds: [pool.truth().all[0].instanceId], forMs: 30 * SECOND });
  await api("POST", "pools/red/reconcile");
  await api("POST", "resume", { adopt: true });
  await sim.run(10 * MINUTE);
  expect([pool.stored?.desired, pool.truth()]).toMatchObject([1, { running: 1, everDeleted: 2 }]);
});

test("a failed removal whose machine has gone after all uses up none of a later preview", async () => {
  const { sim, azure, pool, api } = await story({
    set: { running: 3 },
    spec: { scaleDownMode: "Delete" },
    deliversEvents: false,
  });
  azure.faults.aim("operationFails", { times: 4 });
  await api("POST", "pools/red/removals", { instances: ["2"], action: "Delete" });
  const machine = azure.machine("red", "2");
  await sim.runWhile(() => azure.faults.fired.operationFails !== 4 || pool.entryOf(machine)?.state === "sent", SECOND);
  azure.others.delete(machine);
  await sim.runWhile(() => pool.truth().total === 3, SECOND);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 1 });
  expect([body?.previews, pool.entryOf(machine)]).toMatchObject([[{ delete: 1 }], { state: "pending" }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 1 });
  await sim.run(15 * MINUTE);
  expect(pool.truth().total).toBe(1);
});

test("a machine that someone adds beside our growth and our later deletes ends a preview's limit", async () => {
  const { sim, azure, pool, api } = await story({ set: { running: 2 }, spec: { scaleDownMode: "Delete" } });
  await api("PUT", "pools/red/desired", { count: 3 });
  await sim.run(20 * SECOND);
  const removal = { instances: ["0"], action: "Delete" };
  const { body } = await api("POST", "previews/pools/red/removals", removal);
  await api("POST", `pools/red/removals?expect=${body?.token}`, removal);
  azure.others.resize(pool.setId, 4);
  await sim.run(30 * MINUTE);
  expect(pool.truth().total).toBe(2);
});

test("a resume adopts a gap in the capacity only once, while our growth is meant to fill it", async () => {
  const { sim, pool, api, writes } = await story({
    set: { mode: "Flexible", running: 1, standbyPool: { size: 3, power: "deallocated" } },
    spec: { capacity: { min: 0, max: 10, desired: 4 } },
    switches: { standbyVms: "listedAndCounted" },
  });
  await sim.runWhile(() => writes.length === 0, 5 * SECOND);
  await api("POST", "pools/red/suspend", {});
  await api("POST", "pools/red/resume", { adopt: true });
  expect(pool.stored?.desired).toBe(4);
});

test("Nodes that are Ready again after they were given up end a preview's limit", async () => {
  const { sim, pool, api } = await story({
    set: { running: 4 },
    spec: (sim) => ({ kubernetes: { cluster: aksCluster(sim).id } }),
    prepare: (sim, pool) => {
      joinCluster(sim, [pool]);
      for (const name of ["red000001", "red000002", "red000003"]) sim.kubernetes.flap(name, 50 * MINUTE);
    },
  });
  await sim.run(40 * MINUTE);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 1 });
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 1 });
  await sim.run(30 * MINUTE);
  expect(pool.truth().running).toBe(1);
});

test("with reuse: false, a preview counts the deletion of a machine that stopped under its runner", async () => {
  const { sim, azure, pool, api } = await gitHubStory({ spec: { checkIn: { reuse: false } } });
  azure.others.powerOff(pool.truth().all[1]);
  await sim.run(30 * SECOND);
  const { body } = await api("POST", "previews/pools/red/removals", { instances: ["0"] });
  expect(body?.previews).toMatchObject([{ park: 1, delete: 1 }]);
});

test("with reuse: false, a preview counts the deletion of a machine that skipDrain parks under its runner", async () => {
  const { sim, pool, api, agents } = await gitHubStory({ spec: { checkIn: { reuse: false } } });
  const removal = { instances: ["0"], action: "Deallocate", skipDrain: true };
  const { body } = await api("POST", "previews/pools/red/removals", removal);
  await api("POST", `pools/red/removals?expect=${body?.token}`, removal);
  agents[0].halt();
  await sim.run(15 * MINUTE);
  expect([body?.previews, pool.truth().everDeleted]).toMatchObject([[{ park: 1, delete: 1 }], 1]);
});

test("a preview counts the repair of a failed machine whose power state was missing before an outage too", async () => {
  const { sim, azure, api } = await story({
    set: { running: 1, machines: [{ provisioning: "Failed", power: undefined }] },
    spec: { scaleDownMode: "Delete" },
  });
  azure.faults.aim("serverError", { times: Infinity });
  await sim.run(10 * MINUTE);
  azure.faults.clear();
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 2 });
  expect(body?.previews).toMatchObject([{ delete: 1 }]);
});

test("a delete that was sent before a preview, and that AKS turned into parking, is sent again", async () => {
  const { sim, pool, api, scaleTo, writes } = await story({
    agentPool: { running: 2, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: { desired: 2 }, parked: { max: 0 }, kubernetes: {} },
    prepare: (sim, pool) => joinCluster(sim, [pool]),
    switches: { deleteMachinesInDeallocateMode: "parks" },
  });
  await scaleTo(1);
  await sim.runWhile(() => !writes.includes("agentPool.deleteMachines"), SECOND);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 1 });
  expect(body?.previews).toMatchObject([{ park: 0, delete: 0 }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 1 });
  await sim.run(30 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, total: 1 });
});

test("a Node that is Ready again ends a preview's limit, which a refresh that waited for it would pass", async () => {
  const { sim, pool, api } = await story({
    set: { running: 1, machines: [{ protection: "scaleIn" }] },
    spec: (sim) => ({ capacity: { max: 2 }, kubernetes: { cluster: aksCluster(sim).id } }),
    prepare: (sim, pool) => joinCluster(sim, [pool]),
  });
  sim.kubernetes.flap("red000001", 10 * MINUTE);
  await sim.run(MINUTE);
  const { body } = await api("POST", "previews/pools/red/roll");
  expect(body?.previews).toMatchObject([{ delete: 0 }]);
  await api("POST", `pools/red/roll?expect=${body?.token}`);
  await sim.run(40 * MINUTE);
  expect(pool.truth().everDeleted).toBe(1);
});

test("scaleDownMode: Delete waits for the parked nodes that a preview had started, since AKS would delete them", async () => {
  const { sim, azure, pool, api } = await story({
    agentPool: { running: 1, parked: 2, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: { desired: 1 }, allowAksManaged: true },
  });
  const spec = { ...pool.stored?.spec, capacity: { max: 10, desired: 3 }, scaleDownMode: "Delete" };
  const { body } = await api("PUT", "previews/pools/red", spec);
  expect(body?.previews).toMatchObject([{ delete: 0 }]);
  azure.faults.aim("conflict", { call: "scaleSet.start", times: 3 });
  await api("PUT", `pools/red?expect=${body?.token}`, spec);
  await sim.run(20 * MINUTE);
  expect([pool.truth(), pool.live()]).toMatchObject([{ running: 3, everDeleted: 0 }, { scaleDownMode: "Delete" }]);
});

test("someone's count ends a preview's limit, although the nodes that it starts pass for those of our failed write", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    agentPool: { running: 0, parked: 4, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: { desired: 0 } },
  });
  azure.faults.aim("operationFails", { call: "agentPool.put" });
  await scaleTo(4);
  await sim.runWhile(() => pool.live()?.provisioningState !== "Failed", SECOND);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 0 });
  expect(body?.previews).toMatchObject([{ park: 0, delete: 0 }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 0 });
  await sim.run(20 * SECOND);
  azure.aks.updatePool(pool.resourceId, { count: 2 });
  await sim.run(30 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 0, parked: 4 });
});

test("a machine that was unready at a preview ends its limit when it is started and breaks again", async () => {
  const { sim, pool, api } = await story({
    set: { running: 2 },
    spec: (sim) => ({ capacity: { max: 2 }, kubernetes: { cluster: aksCluster(sim).id } }),
    prepare: (sim, pool) => joinCluster(sim, [pool]),
  });
  sim.azure.setSubnetSize(pool.setId, 2);
  sim.kubernetes.flap("red000001", 120 * MINUTE);
  await sim.run(2 * MINUTE);
  const removal = { instances: ["1"], keepDesired: true, skipDrain: true };
  const { body } = await api("POST", "previews/pools/red/removals", removal);
  expect(body?.previews).toMatchObject([{ park: 1, delete: 0 }]);
  await api("POST", `pools/red/removals?expect=${body?.token}`, removal);
  await sim.runWhile(() => pool.truth().parked === 0, SECOND);
  await sim.runWhile(() => pool.truth().running < 2, SECOND);
  await sim.run(MINUTE);
  expect(sim.kubernetes.flap("red000001", 120 * MINUTE)).toBe(true);
  await sim.run(60 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, everDeleted: 1 });
});

test("a machine that a listing lacked at the request does not end a preview's limit when it shows", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    set: { running: 2 },
    spec: { capacity: { max: 2 }, scaleDownMode: "Delete" },
    deliversEvents: false,
  });
  // The gap passes for that of our delete, so the preview is made.
  azure.faults.aim("laggingCapacity", { forMs: 10 * MINUTE });
  await scaleTo(1);
  await sim.run(90 * SECOND);
  await api("POST", "suspend", {});
  azure.others.resize(pool.setId, 3);
  azure.faults.aim("shortListing", { instanceIds: [pool.truth().all[2].instanceId], forMs: 40 * SECOND });
  await sim.run(15 * SECOND);
  const { body } = await api("POST", "previews/resume", { adopt: true });
  expect(body).toMatchObject({ previews: [{ park: 0, delete: 0 }] });
  await api("POST", `resume?expect=${body?.token}`, { adopt: true });
  await sim.run(10 * MINUTE);
  expect(pool.truth().running).toBe(3);
  expect((await api("GET", "pools/red")).body).toMatchObject({ status: { held: [{ reason: "MoreThanPreviewed" }] } });
});

test("a refused delete of a parked node that a request cancels uses up none of its preview", async () => {
  const { sim, pool, api, writes } = await story({
    agentPool: { running: 2, parked: 1, properties: { scaleDownMode: "Deallocate" } },
    spec: { parked: { max: 0 }, allowAksManaged: true },
    switches: { deleteMachinesOnParked: "refused" },
  });
  await sim.runWhile(() => !writes.includes("agentPool.deleteMachines"), SECOND);
  await sim.run(2 * SECOND);
  const spec = { ...pool.stored?.spec, parked: undefined, capacity: { min: 0, max: 10, desired: 0 } };
  const { body } = await api("PUT", "previews/pools/red", spec);
  expect(body?.previews).toMatchObject([{ park: 2, delete: 0 }]);
  await api("PUT", `pools/red?expect=${body?.token}`, spec);
  await sim.run(10 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 0, parked: 3 });
});

test("a node that AKS parks when it is told to delete it uses up one delete of a preview, not two", async () => {
  const { sim, azure, pool, api } = await story({
    agentPool: { running: 3, parked: 1, properties: { scaleDownMode: "Deallocate" } },
    switches: { deleteMachinesInDeallocateMode: "parks" },
  });
  await api("POST", "pools/red/suspend", {});
  azure.others.powerOff(pool.truth().all[2]);
  await sim.run(10 * MINUTE);
  await api("PUT", "pools/red", { ...pool.stored?.spec, scaleDownMode: "Delete", capacity: { max: 2, desired: 2 } });
  const { body } = await api("POST", "previews/pools/red/resume", { confirm: true });
  expect(body?.previews).toMatchObject([{ park: 0, delete: 2 }]);
  await api("POST", `pools/red/resume?expect=${body?.token}`, { confirm: true });
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, total: 2 });
});

test("a preview counts the parked nodes that AKS deletes when its count is mended", async () => {
  const { sim, azure, pool, api } = await story({
    agentPool: { running: 1, parked: 2, properties: { scaleDownMode: "Delete" } },
    spec: { scaleDownMode: "Delete", scaleIn: "OnRequest", allowAksManaged: true },
  });
  azure.others.start(pool.truth().all[1]);
  await sim.run(MINUTE);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 2 });
  expect(body?.previews).toMatchObject([{ park: 0, delete: 1 }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 2 });
  await sim.run(10 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, total: 2 });
});

test("a delete that AKS turned into parking before a request uses up none of its preview", async () => {
  const { sim, azure, pool, api, writes } = await story({
    agentPool: { running: 4, properties: { scaleDownMode: "Deallocate" } },
    switches: { deleteMachinesInDeallocateMode: "parks" },
  });
  azure.others.powerOff(pool.truth().all[0]);
  await sim.runWhile(() => !writes.includes("agentPool.deleteMachines"), SECOND);
  await api("POST", "pools/red/suspend", {});
  azure.others.powerOff(pool.truth().all[1]);
  await sim.run(10 * MINUTE);
  const { body } = await api("POST", "previews/pools/red/resume", { confirm: true });
  expect(body?.previews).toMatchObject([{ delete: 1 }]);
  await api("POST", `pools/red/resume?expect=${body?.token}`, { confirm: true });
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 4, stopped: 0 });
});

test("a stale read without the tag of the scaler that a preview showed stops no machine", async () => {
  const { sim, azure, pool, api } = await story({
    set: { running: 2 },
    spec: { capacity: undefined },
    deliversEvents: false,
  });
  await sim.run(MINUTE);
  azure.others.setTags(pool.setId, { [DEVOPS_TAG]: "agents" });
  const spec = { ...pool.stored?.spec, capacity: { min: 0, max: 1 } };
  const { body } = await api("PUT", "previews/pools/red", spec);
  expect(body?.previews).toMatchObject([{ park: 0, held: [{ reason: "OtherScaler" }] }]);
  const lagsNext = ({ name }) =>
    name === "scaleSet.get" &&
    !azure.faults.fired.laggingRead &&
    azure.faults.aim("laggingRead", { call: name, forMs: 30 * SECOND });
  azure.audit.callListeners.add(lagsNext);
  await api("PUT", `pools/red?expect=${body?.token}`, spec);
  await sim.run(10 * MINUTE);
  expect([azure.faults.fired.laggingRead, pool.truth().running]).toEqual([1, 2]);
  expect((await api("GET", "pools/red")).body).toMatchObject({ status: { held: [{ reason: "OtherScaler" }] } });
});

test("a machine whose absence our delete hid at the request does not end a preview's limit when it shows", async () => {
  const { sim, pool, api } = await story({
    set: { running: 4 },
    spec: { capacity: { max: 3, desired: 3 } },
    switches: { capacityDrops: "whenAccepted" },
    prepare: async (sim) => {
      await sim.run(MINUTE);
      sim.azure.faults.aim("shortListing", { instanceIds: ["3"], forMs: 35 * SECOND });
    },
  });
  await api("POST", "pools/red/removals", { instances: ["0"], action: "Delete" });
  await sim.run(5 * SECOND);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 2 });
  expect(body?.previews).toMatchObject([{ park: 0, delete: 0 }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 2 });
  await sim.run(10 * MINUTE);
  expect(pool.truth().running).toBe(3);
});

test("a removal that protection holds uses up none of a preview", async () => {
  const { sim, azure, pool, api } = await story({ set: { running: 4 }, spec: { scaleDownMode: "Delete" } });
  azure.faults.aim("conflict", { call: "scaleSet.deleteInstances" });
  await api("POST", "pools/red/removals", { instances: ["0"] });
  azure.others.protect(azure.machine("red", "0"), "scaleIn");
  await sim.run(3 * MINUTE);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 2 });
  expect(body?.previews).toMatchObject([{ delete: 1, held: [{ reason: "InstanceProtected" }] }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 2 });
  await sim.run(10 * MINUTE);
  expect(pool.truth().everDeleted).toBe(1);
});

test("a stale read of our own parking, after the machine's start, does not end a preview's limit", async () => {
  const { sim, azure, pool, api, writes } = await story({
    set: { running: 1 },
    spec: { capacity: { max: 1, desired: 1 } },
  });
  const removal = { instances: ["0"], action: "Deallocate", keepDesired: true };
  azure.setSubnetSize(pool.setId, 1);
  const { body } = await api("POST", "previews/pools/red/removals", removal);
  await api("POST", `pools/red/removals?expect=${body?.token}`, removal);
  await sim.runWhile(() => pool.truth().parked === 0, SECOND);
  const parkedAt = sim.now;
  await sim.runWhile(() => !writes.includes("scaleSet.start"), SECOND);
  await sim.run(5 * SECOND);
  await api("POST", "pools/red/reconcile");
  azure.faults.aim("laggingRead", { call: "member.list", forMs: sim.now - parkedAt + 6 * SECOND });
  await api("POST", "pools/red/reconcile");
  const row = await sim.storage.state.get(STATE_PARTITION, `${POOL_PREFIX}red`);
  expect([azure.faults.fired.laggingRead, decodePool(row).record?.pacing.previewLimit]).toMatchObject([
    1,
    { left: { park: 0 } },
  ]);
});

test("removals that can no longer park use up none of a preview", async () => {
  const { sim, azure, pool, api } = await story({
    agentPool: { running: 3, parked: 1, properties: { scaleDownMode: "Deallocate" } },
    spec: { allowAksManaged: true },
  });
  azure.faults.aim("conflict", { call: "scaleSet.deallocate", times: Infinity });
  await api("POST", "pools/red/removals", { instances: ["0"], action: "Deallocate", skipDrain: true });
  await sim.run(5 * MINUTE);
  const spec = { ...pool.stored?.spec, scaleDownMode: "Delete" };
  const { body } = await api("PUT", "previews/pools/red", spec);
  expect(body?.previews).toMatchObject([{ park: 0, delete: 1 }]);
  await api("PUT", `pools/red?expect=${body?.token}`, spec);
  await sim.run(10 * MINUTE);
  expect(pool.live()).toMatchObject({ scaleDownMode: "Delete" });
});

test("an upgrade that fails and leaves a surge node ends a preview's limit", async () => {
  const { sim, azure, pool, api } = await story({
    agentPool: { running: 2, properties: { upgradeSettings: { maxSurge: "2" } } },
    spec: { capacity: { desired: 2 }, scaleDownMode: "Delete", kubernetes: {} },
    prepare: (sim, pool) => joinCluster(sim, [pool]),
    switches: { failedCreateLeaves: "nothing" },
  });
  const properties = { upgradeSettings: { maxSurge: "2" }, osSKU: "AzureLinux" };
  const spec = { ...pool.stored?.spec, properties };
  const { body } = await api("PUT", "previews/pools/red", spec);
  expect(body?.previews).toMatchObject([{ delete: 0 }]);
  azure.faults.aim("createAllocationFails");
  await api("PUT", `pools/red?expect=${body?.token}`, spec);
  await sim.run(60 * MINUTE);
  expect((await api("GET", "pools/red")).body).toMatchObject({ status: { held: [] } });
  expect(pool.truth().running).toBe(2);
});

test("a preview counts the nodes that someone's count will wake, while a delete of ours has not been seen to end", async () => {
  const { sim, azure, pool, api, writes } = await story({
    agentPool: { running: 2, parked: 2, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: { desired: 2 } },
  });
  await api("POST", "pools/red/removals", { instances: ["1"], action: "Delete", skipDrain: true });
  await sim.runWhile(() => !writes.includes("agentPool.deleteMachines"), SECOND);
  azure.faults.aim("serverError", { call: "operation.get", times: Infinity });
  await sim.runWhile(() => pool.live()?.provisioningState !== "Succeeded", SECOND);
  azure.aks.updatePool(pool.resourceId, { count: 3 });
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 0 });
  expect(body?.previews).toMatchObject([{ park: 3 }]);
});

test("a retry that frees a spent machine is no consent to stop more than a preview showed", async () => {
  const { sim, azure, pool, api, broken } = await story({
    set: { running: 3 },
    spec: { checkIn: {}, scaleDownMode: "Delete" },
    deliversEvents: false,
  });
  const agents = pool.truth().all.map((machine) => installAgent(pool, machine));
  for (const agent of agents) agent.boot(0);
  await sim.run(MINUTE);
  await api("POST", "pools/red/suspend", {});
  agents[1].takeJob(SECOND, { isItsLast: true });
  await sim.run(MINUTE);
  agents[1].loseKey();
  await sim.run(MINUTE);
  await api("POST", "pools/red/resume", { confirm: true });
  azure.faults.aim("operationFails", { call: "scaleSet.deleteInstances" });
  await api("POST", "pools/red/removals", { instances: ["0"], skipDrain: true });
  // No pass learns that the delete has failed, and the preview does.
  azure.faults.aim("serverError", { call: "scaleSet.get", times: Infinity });
  await sim.run(3 * MINUTE);
  azure.faults.clear();
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 1 });
  expect([body?.previews, pool.entryOf(azure.machine("red", "0"))]).toMatchObject([[{ delete: 2 }], { state: "sent" }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 1 });
  await sim.run(10 * MINUTE);
  await api("POST", "pools/red/retry");
  await getsThere(sim);
  expect((await api("GET", "pools/red")).body).toMatchObject({ status: { held: [{ reason: "MoreThanPreviewed" }] } });
  expect([broken(), pool.truth().everDeleted]).toEqual([[], 2]);
});

test("our own write that turns AKS's autoscaler on does not end a preview's limit", async () => {
  const { sim, pool, api } = await story({
    agentPool: { running: 2, parked: 2, properties: { scaleDownMode: "Deallocate" } },
    spec: { capacity: undefined, parked: { max: 2 } },
  });
  const properties = { osSKU: "AzureLinux", enableAutoScaling: true, minCount: 1, maxCount: 6 };
  const spec = { ...pool.stored?.spec, properties };
  const { body } = await api("PUT", "previews/pools/red", spec);
  expect(body?.previews).toMatchObject([{ delete: 0 }]);
  await api("PUT", `pools/red?expect=${body?.token}`, spec);
  await sim.run(30 * MINUTE);
  expect(pool.truth()).toMatchObject({ parked: 3, everDeleted: 0 });
});

test("a spare that Azure takes while our delete of another machine is under way is not someone else's doing", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    set: { running: 1, overprovision: true },
    spec: { scaleDownMode: "Delete" },
  });
  await scaleTo(2);
  await sim.runWhile(() => pool.truth().running < 2, SECOND);
  const [, first, spare] = pool
    .truth()
    .all.toSorted((a, b) => Number(b.power === "running") - Number(a.power === "running"));
  await api("POST", "pools/red/removals", { instances: [spare.vmId], action: "Deallocate", keepDesired: true });
  await api("POST", "pools/red/removals", { instances: [first.vmId], action: "Delete" });
  await sim.run(10 * MINUTE);
  const { body } = await api("GET", "pools/red/history");
  expect(azure.machines("red").all.map(({ vmId }) => vmId)).not.toContain(spare.vmId);
  expect(JSON.stringify(body)).not.toContain("Someone else deleted");
});

test("a preview is unknown while AKS works on another count than our write, whose end we have not seen", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({ agentPool: { running: 4 }, spec: { scaleIn: "OnRequest" } });
  azure.faults.aim("serverError", { call: "operation.get", times: Infinity });
  await scaleTo(5);
  await sim.runWhile(() => pool.live()?.count !== 5 || pool.live()?.provisioningState !== "Succeeded", SECOND);
  azure.aks.updatePool(pool.resourceId, { count: 2 });
  const preview = () => api("PUT", "previews/pools/red/desired", { count: 2 });
  expect((await preview()).body?.error?.message).toContain("a count of 2, and was last sent 5");
  azure.faults.clear();
  await sim.run(20 * MINUTE);
  expect((await preview()).status).toBe(200);
});

test("nodes that someone deletes while AKS picks some to park use up none of a later preview", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({
    agentPool: { running: 4, properties: { scaleDownMode: "Deallocate" } },
  });
  await scaleTo(3);
  await sim.runWhile(() => pool.truth().parking === 0, SECOND);
  azure.others.shutDownGuest(pool.truth().all[0]);
  azure.others.resize(pool.setId, 2);
  const { body } = await api("PUT", "previews/pools/red/desired", { count: 1 });
  expect(body?.previews).toMatchObject([{ delete: 1 }]);
  await api("PUT", `pools/red/desired?expect=${body?.token}`, { count: 1 });
  await sim.run(30 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, stopped: 0 });
});
