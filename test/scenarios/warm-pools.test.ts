import { describe, expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../support/world.ts";
import { idsIn, reached, statesOf, watchRange, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

const slowSweeps = { settings: { sweepMs: HOUR } };
const vmIdsOf = (azure, pool) => azure.machines(pool).all.map(({ vmId }) => vmId);

describe.each(["Uniform", "Flexible"])("a warm pool on a %s scale set", (mode) => {
  test("is created, left to set itself up, parked, and then silent", async () => {
    const { azure, pool, advance } = await world({ running: 1, mode, spec: { parked: { min: 2 }, warmUp: "10m" } });
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 3 });
    expect(await pool.status()).toMatchObject({ desired: 1, counts: { running: 1, warming: 2 } });
    await advance(4 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 2, everCreated: 2 });
    const before = writes(azure).length;
    await advance(2 * HOUR);
    expect(writes(azure)).toHaveLength(before);
  });

  test("5 to 100 to 5 with parked.max 10 ends with 10 parked, and parks no machine only to delete it", async () => {
    const { azure, pool, settle } = await world({ running: 5, mode, spec: { parked: { max: 10 } } });
    for (const count of [100, 5]) {
      await pool.scaleTo(count);
      await settle();
    }
    expect(azure.machines(pool)).toMatchObject({ running: 5, parked: 10, total: 15, everDeleted: 85 });
    expect(reached(azure, /deallocate/)).toHaveLength(10);
  });
});

describe("demand", () => {
  test("takes a warming machine at once, with no call for it, and the warm pool refills", async () => {
    const { azure, pool, advance, settle } = await world({ running: 1, spec: { parked: { min: 2 } } });
    await advance(3 * MINUTE);
    await pool.scaleTo(3);
    await advance(0);
    expect(await statesOf(pool)).toMatchObject({ 0: "running", 1: "running", 2: "running" });
    await advance(HOUR);
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 3, parked: 2, everCreated: 4 });
    expect([reached(azure, /start/), idsIn(azure, pool, "deallocated")]).toEqual([[], ["3", "4"]]);
  });

  test("starts the parked, and the warm pool refills after", async () => {
    const { azure, pool, advance } = await world({ parked: 2, spec: { parked: { min: 2 } } });
    await pool.scaleTo(3);
    await advance(HOUR);
    expect(writes(azure)[0]).toMatchObject({ name: "scaleSet.start" });
    expect(azure.machines(pool)).toMatchObject({ running: 3, parked: 2, everCreated: 3 });
  });

  test("comes first when the quota has room for only some", async () => {
    const { azure, pool, advance } = await world();
    azure.setQuota(pool, 12);
    await pool.apply({ capacity: { desired: 3 }, parked: { min: 3 } });
    await advance(HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 3, total: 3 });
    expect(reached(azure, /deallocate/)).toEqual([]);
  });

  test("starts the freshest parked machine on the latest model first", async () => {
    const machines = [{}, {}, { latestModelApplied: false }].map((traits) => ({ power: "running", ...traits }));
    const { azure, pool, advance } = await world({ machines });
    for (const id of ["1", "0", "2"]) {
      await pool.remove([id]);
      await advance(HOUR);
    }
    for (const count of [1, 2, 3]) {
      await pool.scaleTo(count);
      await advance(5 * MINUTE);
    }
    expect(reached(azure, /start/)).toEqual(["0", "1", "2"]);
  });
});

test("warming stays under the maximum, a few machines at a time", async () => {
  const { azure, pool, advance } = await world({ running: 3, spec: { capacity: { max: 5 }, parked: { min: 5 } } });
  const powered = watchRange(azure, () => azure.machines(pool).running + azure.machines(pool).starting);
  await advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 3, parked: 5 });
  expect(powered.most).toBe(5);
});

test("a machine that someone adds while the warm pool grows is not taken for a warming one", async () => {
  const { azure, pool, advance } = await world({ running: 1, spec: { parked: { min: 1 } } });
  await advance(30 * SECOND);
  azure.others.resize(pool, 3);
  await advance(10 * SECOND);
  await pool.reconcile();
  expect(await statesOf(pool)).toEqual({ 0: "running", 1: "warming", 2: "starting" });
});

test("machines that someone adds to a set that overprovisions are not taken for its spares", async () => {
  const { azure, pool, advance } = await world({ running: 1, overprovision: true, spec: { parked: { min: 1 } } });
  await advance(30 * SECOND);
  const ours = Object.keys(await statesOf(pool));
  azure.others.resize(pool, 4);
  await advance(10 * SECOND);
  await pool.reconcile();
  const theirs = Object.entries(await statesOf(pool)).filter(([id]) => !ours.includes(id));
  expect(new Set(theirs.map(([, state]) => state))).toEqual(new Set(["starting"]));
});

test("a surplus fills the warm pool, and none is created for it", async () => {
  const { azure, pool, advance } = await world({ running: 5, spec: { capacity: { desired: 2 }, parked: { min: 3 } } });
  await advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 3, everCreated: 0 });
});

test("under scaleIn: OnRequest a warming machine is parked only when it asks, which lowers nothing", async () => {
  const { azure, pool, advance, settle } = await world({
    running: 1,
    spec: { scaleIn: "OnRequest", parked: { min: 1 } },
  });
  await advance(2 * HOUR);
  expect(await statesOf(pool)).toEqual({ 0: "running", 1: "warming" });
  await pool.remove(["1"]);
  await settle();
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 1, everCreated: 1 });
  expect(await pool.status()).toMatchObject({ desired: 1 });
});

test("machines that ask to be parked past parked.max displace the oldest", async () => {
  const { azure, pool, advance } = await world({ running: 3, spec: { scaleIn: "OnRequest", parked: { max: 2 } } });
  for (const id of ["1", "0", "2"]) {
    await pool.remove([id]);
    await advance(10 * MINUTE);
  }
  expect(idsIn(azure, pool, "deallocated")).toEqual(["0", "2"]);
});

describe("parked.maxAge", () => {
  test.each([
    ["with room above parked.min", { min: 5 }, 5],
    ["when parked.max equals parked.min", { min: 5, max: 5 }, 5],
  ])("replaces aged machines a few at a time, %s, and the warm pool never runs low", async (_, parked, least) => {
    const { azure, pool, advance } = await world({
      running: 1,
      parked: 5,
      options: slowSweeps,
      spec: { parked: { ...parked, maxAge: "1d" } },
    });
    const [worker, ...aged] = vmIdsOf(azure, pool);
    const reserve = watchRange(azure, () => azure.machines(pool).parked);
    await advance(DAY - MINUTE);
    expect(writes(azure)).toEqual([]);
    await advance(7 * HOUR);
    expect(vmIdsOf(azure, pool).filter((vmId) => [worker, ...aged].includes(vmId))).toEqual([worker]);
    expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 5, everCreated: 5, everDeleted: 5 });
    expect(reserve).toEqual({ least, most: 6 });
  });

  test("deletes aged machines that the warm pool does not need, and creates none", async () => {
    const { azure, pool, advance } = await world({ running: 1, parked: 4, spec: { parked: { maxAge: "2h" } } });
    await advance(3 * HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 1, total: 1, everCreated: 0 });
  });

  test("counts from the latest parking, and across restarts", async () => {
    const w = await world({ parked: 1, spec: { parked: { maxAge: "2h" } } });
    for (const count of [1, 0]) {
      await w.advance(50 * MINUTE);
      await w.pool.scaleTo(count);
    }
    await w.advance(115 * MINUTE);
    w.restart();
    expect(w.azure.machines(w.pool)).toMatchObject({ parked: 1 });
    await w.advance(10 * MINUTE);
    expect(w.azure.machines(w.pool)).toMatchObject({ total: 0 });
  });

  test("says so when the maximum leaves no room to replace an aged machine", async () => {
    const { azure, pool, advance } = await world({
      running: 2,
      parked: 1,
      spec: { capacity: { max: 2 }, parked: { min: 1, maxAge: "1h" } },
    });
    await advance(3 * HOUR);
    expect((await pool.status()).held).toMatchObject([{ reason: "NoRoomToWarm" }]);
    expect(azure.machines(pool)).toMatchObject({ running: 2, everCreated: 0 });
  });
});

test("cap and age also work on a pool whose count someone else owns", async () => {
  const { azure, pool, advance } = await world({
    running: 2,
    parked: 4,
    spec: { capacity: undefined, parked: { max: 2, maxAge: "2h" } },
  });
  await advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 2 });
  await advance(2 * HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 2, total: 2, everCreated: 0 });
});

test("the status shows what parking buys", async () => {
  const { pool, advance } = await world({
    parked: 2,
    options: { sandbox: { timings: { startMs: 40 * SECOND, createMs: 5 * MINUTE, jitter: 0 } } },
  });
  expect(await pool.status()).toMatchObject({ parkedMachineHours: 0, timeToReady: { started: null, created: null } });
  await advance(3 * HOUR);
  await pool.scaleTo(3);
  await advance(HOUR);
  const {
    parkedMachineHours,
    timeToReady: { started, created },
  } = await pool.status();
  expect([parkedMachineHours, started.machines, created.machines]).toEqual([6, 2, 1]);
  // Each is late by the time until the next look.
  expect(started.meanSeconds).toSatisfy((seconds) => seconds >= 40 && seconds <= 55);
  expect(created.meanSeconds).toSatisfy((seconds) => seconds >= 300 && seconds <= 360);
});

test.each([
  ["poolkeeper honours", "scaleIn", false],
  ["Azure enforces", "scaleSetActions", true],
])(
  "a machine that cannot be parked, for protection that %s, fills no place in the warm pool",
  async (_, kind, ignoreProtection) => {
    const { azure, pool, advance } = await world({
      running: 2,
      options: { sandbox: { switches: { protectionRefusesBatch: true } } },
    });
    azure.faults.aim("conflict");
    await pool.remove(["1"], { action: "Deallocate", ignoreProtection });
    await advance(0);
    azure.others.protect(azure.machine(pool, "1"), kind);
    await pool.apply({ capacity: { max: 10 }, parked: { min: 1, max: 1 } });
    await advance(3 * HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 1, everCreated: 1, everDeleted: 0 });
  },
);

test("raising parked.max cancels only the deletes that it makes needless, and the others keep their entries", async () => {
  const { azure, pool, advance } = await world({ running: 1, parked: 5 });
  azure.faults.aim("conflict", { method: "POST", forMs: 5 * MINUTE });
  await pool.apply({ capacity: {}, parked: { max: 2 } });
  await advance(0);
  await pool.apply({ capacity: {}, parked: { max: 3 } });
  await advance(30 * MINUTE);
  expect((await pool.removals()).map(({ state }) => state).sort()).toEqual(["cancelled", "done", "done"]);
  expect(azure.machines(pool)).toMatchObject({ parked: 3 });
});

test("no working machine goes for a warming one whose power state a reply leaves out", async () => {
  const { azure, pool, advance } = await world({ running: 2, spec: { scaleDownMode: "Delete", parked: { min: 1 } } });
  await advance(4 * MINUTE);
  expect((await pool.status()).counts).toMatchObject({ running: 2, warming: 1 });
  const warming = azure.machine(pool, "2");
  azure.faults.aim("missingPowerState", { target: warming.vmId });
  expect(await pool.reconcile()).toMatchObject({ actions: [], status: { counts: { running: 2, unknown: 1 } } });
});

test("a spare that Azure overprovisions is not parked for the warm pool", async () => {
  const spec = { parked: { min: 5 }, warmUp: "0s" };
  const { azure, pool, advance } = await world({ running: 1, overprovision: true, spec });
  await advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 5 });
  expect(await pool.removals()).toHaveLength(5);
});

test("nothing is created for a parked machine whose power state a reply leaves out", async () => {
  const { azure, pool } = await world({ running: 1, parked: 1, spec: { parked: { min: 1 } } });
  azure.faults.aim("missingPowerState", { target: azure.machine(pool, "1").vmId });
  expect(await pool.reconcile()).toMatchObject({ actions: [], status: { counts: { parked: 0, unknown: 1 } } });
});

test("no machine is started in place of a warming one that a listing lacks", async () => {
  const spec = { capacity: { min: 0, max: 9, desired: 1 }, parked: { min: 2 }, warmUp: "20m" };
  const { azure, pool, advance } = await world({ running: 1, parked: 1, spec });
  await advance(5 * MINUTE);
  azure.faults.aim("shortListing", { instanceIds: ["2"], forMs: 20_000 });
  await pool.scaleTo(2);
  await advance(5 * MINUTE);
  expect(azure.audit.writes().filter(({ name }) => name === "scaleSet.start")).toEqual([]);
  expect((await pool.status()).counts).toMatchObject({ running: 2 });
});

test("a machine that ran between two reads is as young as its last parking", async () => {
  const { azure, pool, advance, whileBusy } = await world({ parked: 1, spec: { parked: { maxAge: "1h" } } });
  await advance(40 * MINUTE);
  await whileBusy(pool, async () => {
    azure.others.start(azure.machine(pool, "0"));
    await advance(MINUTE, () => azure.machines(pool).running === 1);
    azure.others.powerOff(azure.machine(pool, "0"));
  });
  await advance(55 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ parked: 1, everDeleted: 0 });
  await advance(30 * MINUTE);
  expect(azure.machines(pool).everDeleted).toBe(1);
});
