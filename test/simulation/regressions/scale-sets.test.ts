import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../../support/world.ts";
import { getsThere } from "../checkers/gets-there.ts";
import { pipelinesStory } from "../ci-story.ts";
import { story } from "../story.ts";

const failed = { provisioning: "Failed", error: { code: "VMExtensionProvisioningError", message: "It failed." } };

/** The next write that is sent to ARM never arrives. */
function loseNextWrite(sim) {
  sim.rates.armRequestLost = (_, { writes }) => writes && !sim.fired.armRequestLost;
}

/** The same for the next start, where one pass sends a growth beside it. */
function loseNextStart(sim) {
  sim.rates.armRequestLost = (_, { what, writes }) => writes && what === "POST" && !sim.fired.armRequestLost;
}

test("a stopped machine whose start failed is not left on the bill", async () => {
  const { sim, pool } = await story({
    set: { running: 1, stopped: 1 },
    spec: { capacity: { desired: 2 } },
    prepare: ({ azure }) => azure.faults.aim("startFails"),
  });
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, stopped: 0, parked: 1 });
});

test("a lost delete is not sent again once parked.max has left the spec", async () => {
  const { sim, pool, apply } = await story({
    set: { parked: 2 },
    spec: { parked: { max: 1 } },
    prepare: loseNextWrite,
  });
  await apply({});
  await sim.run(10 * MINUTE);
  expect(sim.fired.armRequestLost).toBe(1);
  expect(pool.truth()).toMatchObject({ parked: 2, everDeleted: 0 });
});

test("a lost scale-in is neither sent again nor made up for once demand has returned", async () => {
  const { sim, pool, scaleTo } = await story({
    set: { running: 2 },
    spec: { capacity: { desired: 1 }, scaleDownMode: "Delete" },
    prepare: loseNextWrite,
  });
  await scaleTo(2);
  await sim.run(10 * MINUTE);
  expect(sim.fired.armRequestLost).toBe(1);
  expect(pool.truth()).toMatchObject({ running: 2, everCreated: 0, everDeleted: 0 });
  expect(pool.stored.ledger).toEqual([]);
});

test("a running machine that is first seen Failed and without its power state is not repaired", async () => {
  const { sim, pool } = await story({
    set: { running: 1, machines: [failed] },
    prepare: ({ azure }) => azure.faults.aim("missingPowerState", { target: "red_1", times: 2 }),
  });
  await sim.run(10 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, everDeleted: 0 });
});

test("an overprovisioned spare does not push a warming machine over the maximum", async () => {
  const { sim, pool } = await story({
    set: { running: 2, overprovision: true },
    spec: { capacity: { max: 3 }, parked: { min: 1 }, scaleDownMode: "Delete" },
  });
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, parked: 1, everCreated: 1 });
});

test("a named warming machine waits while the pool is below its minimum", async () => {
  const warm = { parked: { min: 1 }, warmUp: "30m" };
  const { sim, azure, pool, api, apply } = await story({ set: { running: 1 }, spec: warm });
  await sim.run(3 * MINUTE);
  azure.faults.aim("conflict", { times: Infinity });
  await api("POST", "pools/red/removals", { instances: ["1"] });
  await sim.run(3 * SECOND);
  azure.faults.clear();
  azure.faults.aim("createAllocationFails", { times: Infinity });
  await apply({ ...warm, capacity: { min: 2 } });
  await sim.run(5 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, parked: 0 });
});

test("a listing from before a machine was created does not end its removal", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({ set: { running: 1 } });
  await scaleTo(2);
  await sim.run(5 * SECOND);
  azure.faults.aim("operationFails");
  await api("POST", "pools/red/removals", { instances: ["1"], action: "Delete" });
  await sim.run(5 * SECOND);
  azure.faults.aim("laggingRead", { call: "member.list", forMs: 40 * SECOND });
  while ((await api("POST", "pools/red/reconcile")).status === 409) await sim.run(SECOND);
  expect(azure.faults.fired.laggingRead).toBe(1);
  expect(pool.stored.ledger).toMatchObject([{ state: "sent" }]);
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ total: 1, running: 1 });
});

test("no working machine makes way for a parked one whose instance view is missing", async () => {
  const { sim, pool, writes } = await story({
    set: { running: 2, parked: 1 },
    spec: { capacity: { desired: 2 } },
    prepare: ({ azure }) => azure.faults.aim("missingInstanceView", { target: "red_2", times: 3 }),
  });
  await sim.run(10 * MINUTE);
  expect(sim.azure.faults.fired.missingInstanceView).toBe(3);
  expect(writes).toEqual([]);
  expect(pool.truth()).toMatchObject({ running: 2, parked: 1 });
});

test("a warmed machine that has not asked to be parked is named in the status", async () => {
  const { sim, api } = await story({ set: { running: 1 }, spec: { scaleIn: "OnRequest", parked: { min: 1 } } });
  await sim.run(15 * MINUTE);
  const { held } = (await api("GET", "pools/red")).body.status;
  expect(held).toMatchObject([{ reason: "AwaitingRequests", message: expect.stringContaining("red_1") }]);
});

/** Someone asks for more machines, and all that comes of it is a higher capacity. */
function growInVain({ azure }, pool, capacity) {
  azure.world.switches.failedCreateLeaves = "capacityOnly";
  azure.faults.aim("createAllocationFails", { times: capacity - pool.truth().total });
  azure.others.resize(pool.setId, capacity);
}

test("a capacity that someone's failed growth left is mended, and no more is created than is needed", async () => {
  const { sim, pool, scaleTo } = await story({ set: { running: 1 } });
  growInVain(sim, pool, 5);
  await sim.run(10 * MINUTE);
  expect(pool.truth()).toMatchObject({ capacity: 5, total: 1 });
  await scaleTo(3);
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ capacity: 3, running: 3, total: 3 });
});

test("a pool that is taken over with its capacity far above its listing grows to that capacity", async () => {
  const { sim, pool } = await story({
    set: { running: 1 },
    spec: { capacity: { max: 3, desired: 3 } },
    prepare: async (sim, pool) => {
      growInVain(sim, pool, 3);
      await sim.run(5 * MINUTE);
    },
  });
  expect(pool.truth()).toMatchObject({ capacity: 3, total: 1 });
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ capacity: 3, running: 3 });
});

test("a machine that came up in a growth that failed keeps its agent through one short listing", async () => {
  const { sim, azure, pool, api, scaleTo, broken } = await pipelinesStory({ set: { running: 1 } });
  azure.world.switches.failedCreateLeaves = "nothing";
  azure.faults.aim("createAllocationFails", { times: 2 });
  await scaleTo(4);
  await sim.run(5 * SECOND);
  await api("POST", "pools/red/reconcile");
  sim.rates.armRequestLost = 1;
  await sim.runWhile(() => pool.truth().running < 2, SECOND);
  await sim.run(MINUTE);
  azure.faults.aim("shortListing", { instanceIds: [pool.truth().all[1].instanceId], forMs: 30 * SECOND });
  sim.rates.armRequestLost = 0;
  await api("POST", "pools/red/reconcile");
  await sim.run(3 * MINUTE);
  expect(broken()).toEqual([]);
});

test("standby machines that the capacity counts are not adopted while their instance views are missing", async () => {
  const { sim, pool } = await story({
    set: { mode: "Flexible", running: 1, standbyPool: { size: 2, power: "running" } },
    switches: { standbyVms: "listedAndCounted" },
    prepare: ({ azure }) => azure.faults.aim("missingInstanceView", { times: Infinity }),
  });
  sim.azure.faults.clear();
  await sim.run(90 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, total: 1 });
});

test("a stale listing does not get a removal sent to the machine that has taken its id", async () => {
  const { sim, azure, pool, writes, api, scaleTo } = await story({
    set: { running: 1 },
    switches: { failedCreateLeaves: "nothing", reuseInstanceIds: true },
  });
  azure.faults.aim("createAllocationFails");
  await scaleTo(2);
  await sim.run(10 * SECOND);
  const doomed = azure.machine("red", "1");
  // No pass reaches the table, so that the removal is still unsent when the pool is suspended.
  sim.rates.storageRequestLost = ({ kind }) => kind !== "api";
  await api("POST", "pools/red/removals", { instances: ["1"] });
  sim.rates.storageRequestLost = 0;
  await api("POST", "pools/red/suspend", {});
  await sim.runWhile(() => pool.truth().total > 1, SECOND);
  azure.others.resize(pool.setId, 2);
  await api("POST", "pools/red/reconcile");
  expect(azure.machine("red", "1").vmId).not.toBe(doomed.vmId);
  azure.faults.aim("laggingRead", { call: "member.list", forMs: 12 * SECOND, times: 2 });
  await api("POST", "pools/red/resume", { confirm: true });
  await sim.run(MINUTE);
  expect([azure.faults.fired.laggingRead, writes]).toEqual([2, ["scaleSet.update"]]);
});

test("a capacity that was far above the listing from the start is mended after an hour", async () => {
  const { sim, pool, writes } = await story({
    set: { running: 1 },
    spec: { capacity: { max: 3, desired: 2 } },
    prepare: async (sim, pool) => {
      growInVain(sim, pool, 6);
      await sim.run(5 * MINUTE);
    },
  });
  await sim.run(55 * MINUTE);
  expect(writes).toEqual([]);
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ capacity: 2, running: 2 });
});

test("a few reads without a power state, however far apart, do not get a running machine repaired", async () => {
  const { sim, azure, pool, api } = await story({ set: { running: 1, machines: [failed] } });
  azure.faults.aim("missingPowerState", { target: "red_1", times: 3 });
  await api("POST", "pools/red/reconcile");
  azure.faults.aim("serverError", { call: "scaleSet.get", times: 5 });
  await sim.run(20 * MINUTE);
  expect(azure.faults.fired).toMatchObject({ missingPowerState: 3, serverError: 5 });
  expect(pool.truth()).toMatchObject({ running: 2, everDeleted: 0 });
});

test("nothing is created for the warm pool while a start that got no answer may have left it full", async () => {
  const warm = { parked: { min: 1 }, scaleDownMode: "Delete" };
  const { sim, pool, apply } = await story({
    set: { running: 1, parked: 1 },
    spec: { ...warm, capacity: { max: 2, desired: 2 } },
    prepare: loseNextWrite,
  });
  await apply({ ...warm, capacity: { max: 3, desired: 1 } });
  await sim.run(20 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, parked: 1, everCreated: 0 });
});

test("a machine that is started by the pass that saw it parked counts as running as soon as it runs", async () => {
  const { sim, pool, api, scaleTo } = await story({
    set: { running: 2 },
    timings: { startMs: 20 * SECOND },
  });
  await scaleTo(1);
  await sim.runWhile(() => pool.truth().parking === 0, SECOND);
  await scaleTo(2);
  await sim.runWhile(() => pool.truth().running < 2, SECOND);
  for (let pass = 0; pass < 3; pass++) {
    await sim.run(3 * SECOND);
    await api("POST", "pools/red/reconcile");
  }
  expect((await api("GET", "pools/red")).body.status.counts).toMatchObject({ running: 2, parking: 0 });
});

test("a start that got no answer does not count toward the minimum", async () => {
  const { sim, pool, writes, api } = await story({
    set: { running: 1, parked: 1 },
    spec: { capacity: { min: 2, desired: 3 } },
    prepare: loseNextStart,
  });
  expect(pool.truth()).toMatchObject({ running: 1, parked: 1, starting: 1 });
  await api("POST", "pools/red/removals", { instances: ["2"], action: "Delete" });
  await sim.run(20 * SECOND);
  expect(writes).toEqual(["scaleSet.update"]);
});

test("a warmed machine is not parked on account of a start that got no answer", async () => {
  const { sim, pool, writes, broken } = await story({
    set: { running: 1, parked: 1 },
    spec: { capacity: { max: 3, desired: 2 }, parked: { min: 1 }, warmUp: "0m" },
    timings: { createMs: 30 * SECOND },
    prepare: loseNextStart,
  });
  await sim.run(2 * MINUTE);
  expect([writes, pool.truth().running]).toEqual([["scaleSet.update"], 2]);
  await sim.run(15 * MINUTE);
  expect([broken(), pool.truth()]).toMatchObject([[], { running: 2, parked: 1 }]);
});

test.each([1, 2])(
  "a parked machine that is locked keeps no other from starting, for a target of %i",
  async (desired) => {
    const { sim, pool } = await story({
      set: { machines: [{ power: "deallocated" }, { power: "deallocated", protection: "scaleSetActions" }] },
      spec: { capacity: { desired } },
      switches: { protectionRefusesBatch: true },
    });
    await sim.run(5 * MINUTE);
    expect(pool.truth().all.map(({ power }) => power)).toEqual(["running", "deallocated"]);
  },
);

test("a stopped machine whose start failed is parked in the last place under parked.max", async () => {
  const { sim, pool } = await story({
    set: { running: 1, stopped: 1 },
    spec: { capacity: { desired: 2 }, parked: { max: 1 } },
    prepare: ({ azure }) => azure.faults.aim("startFails"),
  });
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 2, stopped: 0, parked: 1, everDeleted: 0 });
});

test("a growth that was lost and sent again does not claim someone else's machine for the warm pool", async () => {
  const { sim, azure, pool, api, writes } = await story({
    set: { running: 1 },
    spec: { parked: { min: 1 } },
    prepare: loseNextWrite,
  });
  await sim.runWhile(() => writes.length === 0, SECOND);
  await sim.run(15 * SECOND);
  azure.others.resize(pool.setId, 3);
  await api("POST", "pools/red/reconcile");
  expect((await api("GET", "pools/red")).body.status.counts).toMatchObject({ warming: 1, starting: 1 });
});

test("no count is adopted from a short listing that someone's deletes make agree with the capacity", async () => {
  const { sim, azure, pool, api } = await story({
    set: { running: 5 },
    switches: { capacityDrops: "whenAccepted" },
    prepare: ({ azure }) => azure.faults.aim("shortListing", { instanceIds: ["0", "1"], forMs: 50 * SECOND }),
  });
  for (const machine of pool.truth().all.slice(3)) azure.others.delete(machine);
  await api("POST", "pools/red/reconcile");
  await sim.run(10 * MINUTE);
  expect([pool.stored?.desired, pool.truth().running]).toEqual([3, 3]);
});

test("a capacity is seen to leave out the standby pool also while a machine is being parked", async () => {
  const { sim, azure, pool, api, scaleTo, broken } = await story({
    set: { mode: "Flexible", running: 2, standbyPool: { size: 1, power: "deallocated" } },
    spec: { capacity: { desired: 3, max: 5 } },
    prepare: (sim, pool) => sim.azure.others.resize(pool.name, 3),
    switches: { standbyVms: "listed", failedCreateLeaves: "capacityOnly" },
    timings: { deallocateMs: 8 * MINUTE },
  });
  await api("POST", "pools/red/removals", { instances: [pool.truth().all[0]?.vmId] });
  await sim.run(5 * MINUTE);
  azure.faults.aim("createAllocationFails", { times: 1 });
  await scaleTo(4);
  await sim.run(30 * MINUTE);
  await scaleTo(5);
  await sim.run(30 * MINUTE);
  expect([pool.truth().total, broken()]).toEqual([5, []]);
});

describe.each([2, 3])("a gap of a standby pool's size, and a need for %i more machines", (more) => {
  test.each([
    { standbyVms: "listed", extraCapacity: 2, growths: 1 },
    { standbyVms: "listedAndCounted", extraCapacity: 0, growths: 2 },
  ] as const)(
    "lead to no machine too many or too few ($standbyVms)",
    async ({ standbyVms, extraCapacity, growths }) => {
      const { sim, pool, writes, broken, scaleTo } = await story({
        set: { mode: "Flexible", running: 20, extraCapacity, standbyPool: { size: 2, power: "deallocated" } },
        spec: { capacity: { desired: 20, max: 20 + more } },
        switches: { standbyVms },
      });
      await sim.run(70 * MINUTE);
      await scaleTo(20 + more);
      await sim.run(10 * MINUTE);
      expect(pool.truth()).toMatchObject({ running: 20 + more, total: 20 + more, everDeleted: 0 });
      expect([writes, broken()]).toEqual([Array(growths).fill("scaleSet.update"), []]);
    },
  );
});

test("a growth from the first read on learns within minutes that the capacity counts the standby pool", async () => {
  const { sim, pool, writes, broken } = await story({
    set: { mode: "Flexible", running: 4, standbyPool: { size: 2, power: "deallocated" } },
    spec: { capacity: { desired: 7, max: 7 } },
    switches: { standbyVms: "listedAndCounted" },
  });
  await sim.run(15 * MINUTE);
  expect([pool.truth().running, writes.length, broken()]).toEqual([7, 2, []]);
});

test("the wait for a full quota ends when a delete of ours has made room", async () => {
  const { sim, azure, pool, api, scaleTo } = await story({ set: { running: 1 }, spec: { scaleDownMode: "Delete" } });
  azure.setQuota(pool.setId, 4);
  await scaleTo(2);
  await sim.run(35 * MINUTE);
  await api("POST", "pools/red/removals", { instances: ["0"], keepDesired: true });
  await sim.run(5 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, everDeleted: 1 });
});

test("the history does not blame someone else for a spare that ran before Azure took it", async () => {
  const { sim, pool, api, scaleTo } = await story({ set: { running: 1, overprovision: true } });
  await scaleTo(10);
  for (let pass = 0; pass < 36; pass++) {
    await api("POST", "pools/red/reconcile");
    await sim.run(3 * SECOND);
  }
  const { body } = await api("GET", "pools/red/history");
  expect([pool.truth().total, JSON.stringify(body)]).toEqual([10, expect.not.stringContaining("Someone else")]);
});

test("a replacement whose machines are all silent retires nothing", async () => {
  const { sim, azure, pool, api, broken } = await story({ set: { running: 1 } });
  const next = azure.addScaleSet({ name: "blue", running: 1 });
  sim.monitor.watch("blue", next);
  const spec = { name: "blue", resourceId: next.id, capacity: { max: 1 }, checkIn: { timeout: "2m" } };
  await api("PUT", "pools/blue", spec);
  await sim.run(30 * MINUTE);
  await api("PUT", "pools/blue", { ...spec, replaces: "red" });
  await getsThere(sim);
  expect([broken(), pool.truth().running]).toEqual([[], 1]);
});
