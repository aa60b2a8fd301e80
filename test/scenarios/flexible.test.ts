// Flexible scale sets, with the replies that real ones give.
import { describe, expect, test } from "vitest";
import { switchTable } from "../../src/sandbox/switches.ts";
import { autoscaled, kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { HOUR, MINUTE, World } from "../support/world.ts";
import { blockedBy, blocker, refusal, victims, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

const DELETES = { scaleDownMode: "Delete", capacity: { min: 0, max: 200 } };
const flexible = (setup) => world({ mode: "Flexible", spec: DELETES, ...setup });
const memberReads = (azure) => azure.audit.calls.filter(({ name }) => name === "member.get");
const protect = (azure, machines) => machines.map((machine) => azure.others.protect(machine, "scaleIn"));

describe("protection", () => {
  test.each([2, 70])("keeps %i machines when the others go, and the pool says so", async (count) => {
    const { azure, pool, advance } = await flexible({ running: count + 60 });
    const kept = azure.machines(pool).all.filter((_, index) => index < count / 2 || index >= 60 + count / 2);
    protect(azure, kept);
    await pool.scaleTo(0);
    await advance(HOUR);
    expect(azure.machines(pool).all.map(({ vmId }) => vmId)).toEqual(kept.map(({ vmId }) => vmId));
    expect(await blocker(pool)).toEqual(blockedBy("InstanceProtected"));
    expect(azure.audit.calls.filter(({ status }) => status === 429)).toEqual([]);
  });

  test("leaves no ledger entry for a machine that was passed over, and a preview knows of it", async () => {
    const { azure, pool, advance, ok } = await flexible({ running: 4 });
    protect(azure, azure.machines(pool).all.slice(1));
    const { previews } = await ok("PUT", "previews/pools/runners/desired", { count: 2 });
    expect(previews).toMatchObject([{ delete: 1, held: [{ reason: "InstanceProtected" }] }]);
    await pool.scaleTo(2);
    await advance(10 * MINUTE);
    expect((await ok("GET", "pools/runners/removals")).removals).toMatchObject([{ state: "done" }]);
  });

  test("that is lifted is noticed without an event", async () => {
    const made = await flexible({ running: 1 });
    const { azure, pool, advance } = made;
    protect(azure, azure.machines(pool).all);
    await pool.scaleTo(0);
    await advance(HOUR);
    made.deliversEvents = false;
    azure.others.protect(azure.machines(pool).all[0], undefined);
    await advance(15 * MINUTE);
    expect(azure.machines(pool).everDeleted).toBe(1);
  });

  test("refuses a named removal, until it is lifted", async () => {
    const { azure, pool, api } = await flexible({ running: 2 });
    const [machine] = azure.machines(pool).all;
    const remove = () => api("POST", "pools/runners/removals", { instances: [machine.name] });
    protect(azure, [machine]);
    expect(await remove()).toMatchObject(refusal(409, "InstanceProtected"));
    azure.others.protect(machine, undefined);
    expect((await remove()).status).toBe(202);
  });

  test("that cannot be read is reported as unknown, and holds the stop until it can", async () => {
    const { azure, pool, advance, ok } = await flexible({ running: 3 });
    azure.faults.aim("serverError", { call: "member.get", times: Infinity });
    const { previews } = await ok("PUT", "previews/pools/runners/desired", { count: 1 });
    expect(previews).toMatchObject([{ delete: 2, held: [{ reason: "ProtectionUnknown" }] }]);
    await pool.scaleTo(1);
    await advance(HOUR);
    expect(writes(azure)).toEqual([]);
    expect(await blocker(pool)).toEqual(blockedBy("ProtectionUnknown", "could not be read"));
    expect(memberReads(azure).length).toBeLessThan(2 * 70);
    azure.faults.clear();
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 1, everDeleted: 2 });
  });

  test("that cannot be read in a large set is asked for no more often", async () => {
    const { azure, pool, advance } = await flexible({ running: 120 });
    azure.faults.aim("serverError", { call: "member.get", times: Infinity });
    await pool.scaleTo(0);
    await advance(30 * MINUTE);
    expect(writes(azure)).toEqual([]);
    expect(memberReads(azure).length).toBeLessThan(10 * 45);
  });

  test("that was lifted during a suspension is not counted on by a preview or the status", async () => {
    const { azure, pool, advance, ok } = await flexible({ running: 4 });
    protect(azure, azure.machines(pool).all);
    await pool.scaleTo(0);
    await advance(10 * MINUTE);
    await ok("POST", "suspend", { reason: "a freeze" });
    for (const machine of azure.machines(pool).all) azure.others.protect(machine, undefined);
    await advance(HOUR);
    expect((await ok("POST", "previews/resume", {})).previews).toMatchObject([{ delete: 4 }]);
    expect((await pool.status()).ifResumed).toMatchObject({ delete: 4 });
  });

  test("is not read while a pool is suspended, and the status says so", async () => {
    const { azure, pool, advance } = await flexible({ running: 2 });
    await pool.apply({ capacity: { min: 0, max: 9, desired: 0 }, suspended: true });
    await advance(HOUR);
    expect((await pool.status()).held.map(({ reason }) => reason).sort()).toEqual(["NotReadAfresh", "Suspended"]);
    expect(memberReads(azure)).toEqual([]);
  });

  test("costs one read for each machine that goes, and none at rest or for growth", async () => {
    const { azure, pool, advance } = await flexible({ running: 5 });
    await pool.scaleTo(8);
    await advance(7 * HOUR);
    expect(memberReads(azure)).toEqual([]);
    await pool.scaleTo(6);
    await advance(HOUR);
    // The pass plans again once it has asked about upgrades, and from the same reads.
    expect(memberReads(azure)).toHaveLength(2);
  });

  test("is read before a Node is cordoned, and again after its drain", async () => {
    const { azure, cluster, pool, advance, cordoned } = await kubeWorld({
      mode: "Flexible",
      running: 1,
      spec: { kubernetes: { drain: "WhenIdle" } },
    });
    cluster.run({ name: "job", cores: 1, runMs: HOUR });
    await advance(MINUTE);
    protect(azure, pool.machines().all);
    await pool.scaleTo(0);
    await advance(5 * MINUTE);
    expect(cordoned()).toEqual([]);
    azure.others.protect(pool.machines().all[0], undefined);
    await advance(15 * MINUTE);
    expect(cordoned()).toHaveLength(1);
    protect(azure, pool.machines().all);
    await advance(HOUR);
    expect([writes(azure), cordoned()]).toEqual([[], []]);
  });
});

describe.each(switchTable.standbyVms)("a standby pool whose machines are %s", (standbyVms) => {
  const withStandby = (power) =>
    flexible({ running: 2, standbyPool: { size: 3, power }, options: { sandbox: { switches: { standbyVms } } } });

  test.each(["running", "deallocated"])("and %s is neither counted nor touched, and causes no reads", async (power) => {
    const { azure, pool, advance, ok } = await withStandby(power);
    await advance(90 * MINUTE);
    const calls = azure.audit.calls.length;
    await advance(HOUR);
    expect(await pool.status()).toMatchObject({ desired: 2, instances: [{}, {}], held: [] });
    expect(writes(azure)).toEqual([]);
    // The safety read may fall in this hour.
    expect(azure.audit.calls.slice(calls).filter(({ name }) => name === "member.list").length).toBeLessThan(2);
    expect((await ok("GET", "health")).status).toBe("ok");
  });

  test.each(["running", "deallocated"])("and %s serves growth, and Azure picks no victim", async (power) => {
    const { azure, pool, advance } = await withStandby(power);
    await advance(70 * MINUTE);
    for (const count of [3, 8, 1, 2]) {
      await pool.scaleTo(count);
      await advance(20 * MINUTE);
      expect(azure.machines(pool)).toMatchObject({ running: count, total: count });
    }
    expect(azure.machines(pool).everDeleted).toBe(7);
    expect([victims(azure), writes(azure).flatMap(({ standbyNamed = [] }) => standbyNamed)]).toEqual([[], []]);
  });
});

test.each([2, 5])(
  "%i standby machines do not explain away as many members that the first listings lack",
  async (size) => {
    const made = new World();
    const { azure } = made;
    const set = azure.addScaleSet({
      name: "ci",
      mode: "Flexible",
      running: 10,
      standbyPool: { size, power: "running" },
    });
    const instanceIds = azure
      .machines(set)
      .all.slice(0, size)
      .map(({ instanceId }) => instanceId);
    azure.faults.aim("shortListing", { forMs: (size === 2 ? 2 : 20) * MINUTE, instanceIds });
    const pool = await made.manage(set, DELETES);
    await made.advance(HOUR);
    await pool.scaleTo(12);
    await made.advance(20 * MINUTE);
    expect(azure.machines(set)).toMatchObject({ running: 12, everDeleted: 0 });
  },
);

test("a standby machine that is first listed without its instance view is not adopted", async () => {
  const made = new World();
  const { azure } = made;
  const set = azure.addScaleSet({
    name: "ci",
    mode: "Flexible",
    running: 2,
    standbyPool: { size: 1, power: "running" },
  });
  azure.faults.aim("missingInstanceView", { target: azure.machines(set).standby[0].vmId });
  const pool = await made.manage(set, DELETES);
  await made.advance(HOUR);
  expect([azure.faults.fired.missingInstanceView, (await pool.status()).desired, writes(azure)]).toEqual([1, 2, []]);
});

test("nor is it by a resume that keeps what runs", async () => {
  const { azure, pool, ok } = await flexible({ running: 2, standbyPool: { size: 1, power: "running" } });
  await ok("POST", "pools/runners/suspend", {});
  azure.faults.aim("missingInstanceView", { target: azure.machines(pool).standby[0].vmId });
  await ok("POST", "pools/runners/resume", { adopt: true });
  expect([azure.faults.fired.missingInstanceView, (await pool.status()).desired]).toEqual([1, 2]);
});

test("a capacity that counts the standby pool is still known to while someone else shrinks the set", async () => {
  const options = { sandbox: { switches: { standbyVms: "listedAndCounted", capacityDrops: "whenAccepted" } } };
  const { azure, pool, advance } = await flexible({ running: 3, standbyPool: { size: 1, power: "running" }, options });
  await advance(70 * MINUTE);
  azure.others.resize(pool, 3);
  await pool.reconcile();
  await pool.reconcile();
  await advance(20 * MINUTE);
  await pool.scaleTo(6);
  await advance(20 * MINUTE);
  // The first write repeats the capacity, to test the guess.
  expect(writes(azure).map(({ body }) => body.sku.capacity)).toEqual([3, 4, 7]);
});

test.each(switchTable.lockedVmInSetDelete)("a locked machine whose delete is %s keeps no other", async (answer) => {
  const options = { sandbox: { switches: { lockedVmInSetDelete: answer } } };
  const { azure, pool, advance } = await flexible({ running: 3, machines: [{ locked: true }], options });
  await pool.scaleTo(0);
  await advance(2 * HOUR);
  expect(azure.machines(pool).all.filter(({ locked }) => !locked)).toEqual([]);
});

test("the repair of a locked machine backs off, and the pool says so", async () => {
  const options = { sandbox: { switches: { lockedVmInSetDelete: "fails" } } };
  const machines = [{ locked: true, power: "stopped", provisioning: "Failed" }];
  const { azure, pool, advance } = await flexible({ running: 4, machines, options });
  await advance(3 * HOUR);
  expect(writes(azure, /delete/).length).toBeLessThan(15);
  expect(await blocker(pool)).toMatchObject({ message: expect.stringContaining("ScopeLocked") });
});

describe("an instance mix", () => {
  const vmSizes = ["Standard_D8s_v5", "Standard_D4s_v5"];

  test.each([0, 2])("of %i machines grows for a pod that fits every size", async (running) => {
    const { cluster, advance, phases } = await kubeWorld({ mode: "Flexible", vmSizes, running, spec: autoscaled() });
    cluster.run({ name: "job", cores: 3, replicas: 5 });
    await advance(20 * MINUTE);
    expect(phases("job")).toEqual(Array(5).fill("Running"));
  });

  test("does not grow for a pod that only a lucky size would fit", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({ mode: "Flexible", vmSizes, spec: autoscaled() });
    cluster.run({ name: "job", cores: 6 });
    await advance(20 * MINUTE);
    expect(writes(azure)).toEqual([]);
    expect((await pool.status()).unplaceable).toHaveLength(1);
  });
});

test("in a priority mix, only the loss of a Spot machine is an eviction", async () => {
  const priorityMix = { baseRegularPriorityCount: 2, regularPriorityPercentageAboveBase: 0 };
  const { azure, pool, advance } = await flexible({ running: 4, spot: "Delete", priorityMix });
  const first = (isSpot) => azure.machines(pool).all.find(({ priority }) => (priority === "Spot") === isSpot);
  const evictions = async () => (await pool.history()).filter(({ action }) => /evict/i.test(action)).length;
  azure.others.delete(first(false));
  await advance(20 * MINUTE);
  expect(await evictions()).toBe(0);
  azure.others.evict(first(true));
  await advance(20 * MINUTE);
  expect([await evictions(), azure.machines(pool).running]).toEqual([1, 4]);
});

test("machines from an older profile go first, and not one that was attached by hand", async () => {
  const { azure, pool, advance } = await flexible({ machines: [{ attached: true }, {}, { attached: true }] });
  const old = azure.machines(pool).all.find(({ profileCreatedAt }) => profileCreatedAt !== undefined);
  await advance(MINUTE);
  azure.others.updateModel(pool);
  await pool.scaleTo(2);
  await advance(20 * MINUTE);
  expect(azure.machines(pool).all.map(({ vmId }) => vmId)).not.toContain(old.vmId);
});

test.each([
  [{ automaticRepairs: true }, "AutomaticRepairs"],
  [{ zoneRebalancing: true, zones: ["1", "2"] }, "ZoneRebalancing"],
])("%o draws a warning beside parking only, and holds nothing back", async (setup, reason) => {
  const { pool, advance, ok } = await flexible({ running: 2, ...setup });
  expect((await pool.status()).warnings).toBeUndefined();
  const parks = { ...DELETES, scaleDownMode: "Deallocate" };
  const { plans } = await ok("POST", "plan", { name: pool.name, resourceId: pool.resourceId, ...parks });
  expect(plans).toMatchObject([{ warnings: [{ reason }] }]);
  await pool.apply(parks);
  await advance(MINUTE);
  expect(await pool.status()).toMatchObject({ warnings: [{ reason }], held: [] });
});
