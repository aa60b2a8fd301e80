import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../support/world.ts";
import { blockedBy, blocker, idsIn, reached, refusal, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

const zonesAtWork = (azure, pool) =>
  azure
    .machines(pool)
    .all.filter(({ power }) => power === "running")
    .map(({ zone }) => zone)
    .sort();
const inZones = (power, zones) => [...zones].map((zone) => ({ power, zone }));

describe.each(["Uniform", "Flexible"])("choosing among a %s scale set's machines", (mode) => {
  test("evens out the zones on the way down", async () => {
    const { azure, pool, settle } = await world({
      mode,
      zones: ["1", "2", "3"],
      machines: inZones("running", "1111223"),
    });
    await pool.scaleTo(3);
    await settle();
    expect(zonesAtWork(azure, pool)).toEqual(["1", "2", "3"]);
  });

  test("evens out the zones on the way up", async () => {
    const machines = [...inZones("running", "12"), ...inZones("deallocated", "3121")];
    const { azure, pool, settle } = await world({ mode, zones: ["1", "2", "3"], machines });
    await pool.scaleTo(3);
    await settle();
    expect(zonesAtWork(azure, pool)).toEqual(["1", "2", "3"]);
  });

  test.each(["scaleIn", "scaleSetActions"])("skips those protected from %s, and says so", async (protection) => {
    const shielded = { power: "running", protection };
    const { azure, pool, advance } = await world({ mode, running: 2, machines: [shielded, shielded] });
    await pool.scaleTo(1);
    await advance(HOUR);
    const working = azure.machines(pool).all.filter(({ power }) => power === "running");
    expect(working.map((machine) => machine.protection)).toEqual([protection, protection]);
    expect(await blocker(pool)).toEqual(blockedBy("InstanceProtected", working[0].name));
  });
});

test("scale-in goes on by itself once protection is lifted, even if no event says so", async () => {
  const w = await world({ machines: [{ power: "running", protection: "scaleIn" }] });
  w.deliversEvents = false;
  await w.pool.scaleTo(0);
  await w.advance(HOUR);
  w.azure.others.protect(w.azure.machine(w.pool, "0"), undefined);
  await w.advance(15 * MINUTE);
  expect(w.azure.machines(w.pool)).toMatchObject({ running: 0, parked: 1 });
});

test("scale-in takes the unhealthy first, then the outdated", async () => {
  const machines = [{ latestModelApplied: false }, { provisioning: "Failed" }, {}, {}];
  const { azure, pool, settle } = await world({
    machines: machines.map((traits) => ({ power: "running", ...traits })),
  });
  for (const count of [3, 2]) {
    await pool.scaleTo(count);
    await settle();
  }
  expect(reached(azure, /deallocate/)).toEqual(["1", "0"]);
});

test("no working machine makes way for one that is still starting", async () => {
  const { azure, pool, advance, settle } = await world({ running: 2 });
  await pool.scaleTo(4);
  await advance(10 * SECOND);
  await pool.scaleTo(2);
  await advance(30 * SECOND);
  expect(azure.machines(pool)).toMatchObject({ running: 2, starting: 2 });
  await settle();
  expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 2 });
});

test("under scaleIn: OnRequest a surplus waits for requests, and those lower nothing", async () => {
  const { azure, pool, advance, settle } = await world({ running: 4, spec: { scaleIn: "OnRequest" } });
  await pool.scaleTo(2);
  await advance(HOUR);
  expect(writes(azure)).toEqual([]);
  expect(await blocker(pool)).toEqual(blockedBy("AwaitingRequests"));
  await pool.remove(["0", "2"]);
  await settle();
  expect(idsIn(azure, pool, "running")).toEqual(["1", "3"]);
  expect(await pool.status()).toMatchObject({ desired: 2 });
  expect(await blocker(pool)).toBeUndefined();
});

describe("maxRemovalsPerHour", () => {
  test("lets that many go in any hour, across restarts", async () => {
    const w = await world({ running: 7, spec: { maxRemovalsPerHour: 3 } });
    const { azure, pool, advance } = w;
    await pool.scaleTo(0);
    await advance(30 * MINUTE);
    w.restart();
    await pool.scaleTo(0);
    await advance(29 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 4 });
    expect(await blocker(pool)).toEqual(blockedBy("RemovalRateLimited", "4 machines"));
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 1 });
    await advance(HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 0, parked: 7 });
  });

  test("at zero stops repair and scale-in, and never a named removal", async () => {
    const machines = [{ power: "stopped", provisioning: "Failed" }];
    const { azure, pool, advance } = await world({ running: 4, machines, spec: { maxRemovalsPerHour: 0 } });
    await pool.scaleTo(1);
    await pool.remove(["0"]);
    await advance(3 * HOUR);
    expect(reached(azure)).toEqual(["0"]);
  });
});

describe("during a rolling upgrade", () => {
  test("nothing is removed or repaired, and both go on when it ends", async () => {
    const w = await world({
      running: 4,
      machines: [{ power: "stopped", provisioning: "Failed" }],
      spec: { suspended: true },
    });
    const { azure, pool, advance } = w;
    azure.others.startRollingUpgrade(pool, 30 * MINUTE);
    await pool.apply({ capacity: { desired: 2 }, scaleDownMode: "Deallocate" });
    await advance(29 * MINUTE);
    expect(await pool.remove(["0"])).toMatchObject(refusal(409, "UpgradeInProgress"));
    expect(await blocker(pool)).toEqual(blockedBy("UpgradeInProgress"));
    expect(writes(azure)).toEqual([]);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 2, total: 4 });
  });

  test("a removal that was admitted just before waits", async () => {
    const { azure, pool, advance, whileBusy } = await world({ running: 2 });
    await whileBusy(pool, () => pool.remove(["0"]));
    azure.others.startRollingUpgrade(pool, 10 * MINUTE);
    await advance(9 * MINUTE);
    expect(writes(azure)).toEqual([]);
    await advance(5 * MINUTE);
    expect(idsIn(azure, pool, "deallocated")).toEqual(["0"]);
  });
});

describe("repair", () => {
  const broken = (count) => Array(count).fill({ power: "stopped", provisioning: "Failed" });

  test("takes a fifth of the pool at a time", async () => {
    const { azure, pool, advance } = await world({
      running: 6,
      machines: broken(4),
      spec: { capacity: { desired: 10 } },
    });
    await advance(HOUR, () => azure.machines(pool).deleting > 0);
    expect(azure.machines(pool)).toMatchObject({ deleting: 2 });
    await advance(HOUR);
    expect(writes(azure, /delete/).every(({ hit }) => hit.length <= 2)).toBe(true);
    expect(azure.machines(pool)).toMatchObject({ running: 10, total: 10, everDeleted: 4 });
    expect(await pool.removals()).toMatchObject(Array(4).fill({ cause: "repair", state: "done", loweredDesiredBy: 0 }));
  });

  test("takes one machine of a pool too small to have a fifth", async () => {
    const { azure, pool, advance } = await world({ machines: broken(1), spec: { capacity: { desired: 1 } } });
    await advance(HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 1, total: 1, everDeleted: 1 });
  });

  test("stops when most of the pool looks broken, and named removals still work", async () => {
    const { azure, pool, advance } = await world({ running: 2, machines: broken(4) });
    await advance(2 * HOUR);
    expect(writes(azure)).toEqual([]);
    expect(await blocker(pool)).toEqual(blockedBy("RepairHalted", "4 of 6"));
    await pool.remove(["2"], { action: "Delete" });
    await advance(5 * MINUTE);
    expect(reached(azure, /delete/)).toEqual(["2"]);
  });

  test.each([
    ["created", 0],
    ["started", 4],
  ])("does not take the replacements that it %s for proof that the broken majority is broken", async (_, parked) => {
    const { azure, pool, advance } = await world({
      running: 2,
      parked,
      machines: broken(4),
      spec: { capacity: { desired: 6, max: 6 } },
    });
    expect(await blocker(pool)).toEqual(blockedBy("RepairHalted", "4 of 6"));
    await advance(2 * HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 6, everDeleted: 0 });
    expect(await blocker(pool)).toEqual(blockedBy("RepairHalted", "4 of 6"));
  });

  test("goes on once the broken ones that are left are no majority of those that were there before", async () => {
    const { azure, pool, advance } = await world({
      running: 2,
      machines: broken(4),
      spec: { capacity: { desired: 6 } },
    });
    await advance(HOUR);
    await pool.remove(["2", "3"], { action: "Delete" });
    await advance(HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 6, total: 6, everDeleted: 4 });
  });

  test("has no limit for machines whose creation was seen to fail", async () => {
    const { azure, pool, advance } = await world({ running: 1 });
    azure.faults.aim("createAllocationFails", { times: 9 });
    await pool.scaleTo(10);
    await advance(3 * MINUTE);
    expect(reached(azure, /delete/)).toHaveLength(9);
  });

  test("leaves a protected machine", async () => {
    const machines = [{ ...broken(1)[0], protection: "scaleIn" }];
    const { azure, pool, advance } = await world({ running: 3, machines });
    await advance(HOUR);
    expect(writes(azure)).toEqual([]);
    expect(await blocker(pool)).toEqual(blockedBy("InstanceProtected"));
  });

  test("never takes running machines for whose Failed state a read has lost the power state", async () => {
    const { azure, pool, advance } = await world({
      running: 4,
      machines: [{ power: "running", provisioning: "Failed" }],
    });
    azure.faults.aim("missingPowerState", { target: azure.machine(pool, "4").vmId, times: 3 });
    await pool.reconcile();
    await advance(HOUR);
    expect(reached(azure, /delete/)).toEqual([]);
  });
});

test("a pool of 1,000 machines shrinks within its throttle buckets", async () => {
  const { azure, pool, advance } = await world({ running: 1000, spec: { capacity: {} } });
  await advance(5 * MINUTE);
  await pool.scaleTo(990);
  await advance(10 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 990, parked: 10 });
});

test("a fault after a long wait for requests is dated from its own start", async () => {
  const { azure, pool, advance } = await world({ running: 4, spec: { scaleIn: "OnRequest" } });
  await pool.scaleTo(2);
  await advance(HOUR);
  const waiting = await pool.condition("Blocked");
  azure.faults.aim("serverError", { call: "member.list", times: Infinity });
  await pool.scaleTo(3);
  await advance(MINUTE);
  const failing = await pool.condition("Blocked");
  expect([waiting.reason, failing.reason]).toEqual(["AwaitingRequests", "AzureUnreadable"]);
  expect(Date.parse(failing.since) - Date.parse(waiting.since)).toBeGreaterThan(HOUR - MINUTE);
});

test("a chosen machine that is needed again does not go for a parked one whose power state a reply leaves out", async () => {
  const { azure, pool, advance, whileBusy } = await world({ running: 2, parked: 1 });
  azure.faults.aim("conflict", { call: "scaleSet.deallocate" });
  await pool.scaleTo(1);
  await whileBusy(pool, () => pool.scaleTo(2));
  azure.faults.aim("missingPowerState", { target: azure.machine(pool, "2").vmId });
  expect(await pool.reconcile()).toMatchObject({ actions: [], status: { counts: { unknown: 1, draining: 1 } } });
  await advance(10 * MINUTE);
  expect(await pool.removals()).toMatchObject([{ state: "cancelled" }]);
});
