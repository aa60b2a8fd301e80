import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../support/world.ts";
import { story } from "../story.ts";
import { aksCluster } from "../workload/agent-pools.ts";
import { joinCluster } from "../workload/kubernetes.ts";

function clusterStory({ kubernetes, spec = {}, fault = undefined, ...rest }) {
  return story({
    ...rest,
    prepare: (sim, pool) => {
      joinCluster(sim, [pool]);
      if (fault) sim.azure.faults.aim(...fault);
    },
    spec: (sim) => ({ ...spec, kubernetes: { cluster: aksCluster(sim).id, ...kubernetes } }),
  });
}

test("pods are not chased from node to spare node", async () => {
  const { sim } = await clusterStory({
    set: { running: 3 },
    kubernetes: { autoscale: true, spareNodes: 1, unneededTime: "1m" },
  });
  sim.kubernetes.run({ name: "web", kind: "Deployment", cores: 1 }, "red000000");
  sim.kubernetes.run({ name: "api", kind: "Deployment", cores: 1 }, "red000001");
  await sim.run(10 * MINUTE);
  expect(sim.kubernetes.audit.evictions).toEqual([]);
});

test("pods that wait at an empty pool get a machine after the lookup of its VM size has failed", async () => {
  const { sim, pool } = await clusterStory({
    kubernetes: { autoscale: true },
    fault: ["serverError", { call: "sku.list" }],
  });
  sim.kubernetes.run({ name: "web", kind: "Deployment", replicas: 1, cores: 1 });
  await sim.run(5 * MINUTE);
  expect(pool.truth().total).toBe(0);
  await sim.run(15 * MINUTE);
  expect(pool.truth().running).toBe(1);
});

test("resuming with adopt keeps the floor of a pool that autoscales", async () => {
  const { sim, pool, api } = await clusterStory({
    set: { running: 2 },
    spec: { capacity: { max: 5, desired: 2 } },
    kubernetes: { autoscale: true, unneededTime: "1m" },
  });
  await api("POST", "pools/red/suspend", {});
  await api("POST", "pools/red/resume", { adopt: true });
  await sim.run(10 * MINUTE);
  expect([pool.stored.desired, pool.truth().running]).toEqual([2, 2]);
});

test("a running node whose last operation failed keeps its job when a read leaves out its power state", async () => {
  const failed = { provisioning: "Failed", error: { code: "VMExtensionProvisioningError", message: "It failed." } };
  const { sim, azure, pool, api } = await clusterStory({
    set: { running: 1, machines: [failed] },
    kubernetes: { drain: "WhenIdle" },
  });
  sim.kubernetes.run({ name: "job", kind: "Job", cores: 1 }, "red000001");
  await api("POST", "pools/red/removals", { instances: ["1"], action: "Delete" });
  await sim.run(MINUTE);
  azure.faults.aim("missingPowerState", { target: "red_1" });
  await api("POST", "pools/red/reconcile");
  await sim.run(5 * MINUTE);
  expect(azure.faults.fired.missingPowerState).toBe(1);
  expect(pool.truth()).toMatchObject({ running: 2, everDeleted: 0 });
});

test("a node without a power state is not repaired while nobody can say whether it is Ready", async () => {
  const failed = { provisioning: "Failed", error: { code: "VMExtensionProvisioningError", message: "It failed." } };
  const { sim, azure, pool, api } = await clusterStory({ set: { running: 2, machines: [failed] }, kubernetes: {} });
  sim.downUntil.cluster = Infinity;
  azure.faults.aim("missingPowerState", { target: "red_2", times: Infinity });
  await api("POST", "pools/red/reconcile");
  await sim.run(20 * MINUTE);
  expect(pool.stored.ledger).toEqual([]);
  expect(pool.truth().everDeleted).toBe(0);
});

test("a named machine that is still starting goes only once its Node has been cordoned", async () => {
  const { sim, pool, writes, api, scaleTo } = await clusterStory({ set: { running: 1 }, kubernetes: {} });
  await scaleTo(2);
  await sim.run(20 * SECOND);
  await api("POST", "pools/red/removals", { instances: ["1"], action: "Delete" });
  await sim.run(20 * SECOND);
  expect([pool.truth().starting, writes]).toEqual([1, ["scaleSet.update"]]);
  await sim.run(10 * MINUTE);
  expect(pool.truth()).toMatchObject({ total: 1, everDeleted: 1 });
});

test("no idle node is kept for a pod that is left to end where it is", async () => {
  const { sim, pool, api } = await clusterStory({
    set: { running: 2 },
    kubernetes: { autoscale: true, drain: "WhenIdle", unneededTime: "2m" },
  });
  sim.kubernetes.run({ name: "job", kind: "Job", cores: 1 }, "red000000");
  await api("POST", "pools/red/removals", { instances: ["0"] });
  await sim.run(10 * MINUTE);
  expect(pool.truth().all.map(({ power }) => power)).toEqual(["running", "deallocated"]);
});

test.each([1, 2, 3, 4, 5, 6])(
  "a late delete of an overdue machine that then joins harms no pod (seed %i)",
  async (seed) => {
    const { sim, scaleTo, api, broken } = await clusterStory({ seed, spec: { startTimeout: "6m" }, kubernetes: {} });
    Object.assign(sim.azure.world.timings, { createMs: 6 * MINUTE + 20 * SECOND, jitter: 0 });
    sim.kubernetes.run({ name: "job", kind: "Job", cores: 1, protected: true });
    await scaleTo(1);
    await sim.run(MINUTE);
    await api("POST", "pools/red/removals", { instances: ["0"], action: "Delete" });
    sim.rates = { armLandsLate: 1 };
    await sim.run(9 * MINUTE);
    expect([broken(), sim.kubernetes.audit.stops.flatMap(({ pods }) => pods)]).toEqual([[], []]);
  },
);

test("the wait after a cordon runs from when it is known to have landed", async () => {
  const { sim, pool, api, broken } = await clusterStory({ set: { running: 2 }, kubernetes: {} });
  sim.rates = { podBindsLate: 1, clusterLandsLate: () => !sim.fired.clusterLandsLate };
  sim.monitor.listeners.push({ wroteToCluster: () => void sim.platform.api("POST", "pools/red/reconcile") });
  await api("POST", "pools/red/removals", { instances: ["1"] });
  await sim.run(10 * MINUTE);
  expect([broken(), sim.fired.podBindsLate, pool.truth().parked]).toEqual([[], 1, 1]);
});

test("no machine is stopped while an uncordon of its Node may still land", async () => {
  const { sim, pool, api, writes } = await clusterStory({ set: { running: 2 }, kubernetes: {} });
  sim.kubernetes.run({ name: "job", kind: "Pod", protected: true, runMs: HOUR }, "red000001");
  const { body } = await api("POST", "pools/red/removals", { instances: ["1"] });
  await sim.run(MINUTE);
  sim.rates = { clusterRequestLost: (_, { writes }) => writes };
  await api("DELETE", `pools/red/removals/${body.removals[0].id}`);
  await sim.run(SECOND);
  sim.kubernetes.delete("job");
  await api("POST", "pools/red/removals", { instances: ["1"] });
  await sim.run(2 * MINUTE);
  expect([sim.fired.clusterRequestLost > 0, writes]).toEqual([true, []]);
  await sim.run(3 * MINUTE);
  expect(pool.truth().parked).toBe(1);
});

test("a Node stays cordoned while a deallocate may still land, though its machine was parked and started since", async () => {
  const { sim, azure, pool, api } = await clusterStory({
    set: { running: 2 },
    kubernetes: {},
    timings: { startMs: SECOND },
  });
  sim.rates.armRequestLost = (_, { writes }) => writes && !sim.fired.armRequestLost;
  await api("POST", "pools/red/removals", { instances: ["1"], action: "Deallocate" });
  while (!sim.fired.armRequestLost) await sim.run(SECOND);
  const machine = () => azure.machine("red", "1");
  azure.others.deallocate(machine());
  while (pool.entryOf(machine())) await sim.run(SECOND);
  await api("PUT", "pools/red/desired", { count: 2 });
  azure.others.start(machine());
  await sim.run(75 * SECOND);
  await api("POST", "pools/red/reconcile");
  expect([machine().power, pool.nodeOf(machine()).cordoned]).toEqual(["running", true]);
  await sim.run(5 * MINUTE);
  expect(pool.nodeOf(machine()).cordoned).toBe(false);
});

test("a warm pool fills once, beside a spare, while a budget holds a drain", async () => {
  const { sim, pool, api } = await clusterStory({
    set: { running: 2 },
    spec: { parked: { min: 2 }, scaleDownMode: "Delete" },
    kubernetes: { autoscale: true, spareNodes: 1, unneededTime: "3m" },
  });
  sim.kubernetes.run({ name: "web", kind: "Deployment", cores: 1 }, "red000000");
  sim.kubernetes.setBudget("web", 1);
  await api("POST", "pools/red/removals", { instances: ["0"], action: "Delete" });
  await sim.run(40 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 3, parked: 2, everDeleted: 0 });
});

test("no idle node is kept for the pods of a machine whose removal protection holds", async () => {
  const { sim, azure, pool, api } = await clusterStory({
    set: { running: 2 },
    spec: { capacity: { desired: 0 } },
    kubernetes: { autoscale: true, unneededTime: "3m" },
  });
  sim.kubernetes.run({ name: "web", kind: "Deployment", cores: 1 }, "red000000");
  sim.kubernetes.setBudget("web", 1);
  await api("POST", "pools/red/removals", { instances: ["0"] });
  azure.others.protect(pool.truth().all[0], "scaleIn");
  await sim.run(30 * MINUTE);
  expect(pool.truth().all.map(({ power }) => power)).toEqual(["running", "deallocated"]);
});

test("an idle node goes once its protection is lifted, though no event says so", async () => {
  const { sim, azure, pool } = await clusterStory({
    set: { running: 1, machines: [{ protection: "scaleIn" }] },
    spec: { capacity: { desired: 0 } },
    kubernetes: { autoscale: true, unneededTime: "3m" },
  });
  await sim.run(30 * MINUTE);
  expect(pool.truth().running).toBe(1);
  azure.faults.aim("eventLost", { times: Infinity });
  azure.others.protect(pool.truth().all[1], undefined);
  await sim.run(20 * MINUTE);
  expect(pool.truth().running).toBe(0);
});

test("no spare is added for the pods of another pool's Ready Node, whose machine's state a read hides", async () => {
  const { sim, azure, pool, api } = await story({
    set: { running: 1 },
    prepare: (sim, pool) => {
      const blue = sim.monitor.watch("blue", sim.azure.addScaleSet({ name: "blue", running: 1 }));
      joinCluster(sim, [pool, blue]);
      sim.kubernetes.run({ name: "web", kind: "Deployment", cores: 1 }, "blue000000");
    },
    spec: (sim) => ({ kubernetes: { cluster: aksCluster(sim).id, autoscale: true, spareNodes: 1 } }),
  });
  const kubernetes = { cluster: aksCluster(sim).id };
  await api("PUT", "pools/blue", { name: "blue", resourceId: sim.monitor.pools[1].setId, kubernetes });
  await sim.run(MINUTE);
  azure.faults.aim("missingInstanceView", { target: azure.machine("blue", "0").vmId, times: Infinity });
  await api("POST", "pools/blue/reconcile");
  await api("POST", "pools/red/reconcile");
  await sim.run(5 * MINUTE);
  expect((await api("GET", "pools/blue")).body.status.counts).toMatchObject({ unknown: 1 });
  expect(pool.truth().total).toBe(1);
});

test("an outdated machine that waits for its replacement loses the cordon of an earlier removal", async () => {
  const { sim, azure, pool, api } = await clusterStory({ set: { running: 1 }, kubernetes: {} });
  sim.kubernetes.run({ name: "web", kind: "Deployment", cores: 1 }, "red000000");
  sim.kubernetes.setBudget("web", 1);
  const { body } = await api("POST", "pools/red/removals", { instances: ["0"] });
  await sim.run(MINUTE);
  const isCordoned = () => pool.nodeOf(azure.machine("red", "0")).cordoned;
  expect(isCordoned()).toBe(true);
  await api("POST", "suspend", {});
  await api("DELETE", `pools/red/removals/${body.removals[0].id}`);
  await api("PUT", "pools/red/desired", { count: 1 });
  await api("POST", "pools/red/roll");
  azure.faults.aim("serverError", { call: "scaleSet.update", times: Infinity });
  await api("POST", "resume", { confirm: true });
  await sim.run(10 * MINUTE);
  expect([pool.entryOf(azure.machine("red", "0"))?.cause, isCordoned()]).toEqual(["outdated", false]);
});
