import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../support/world.ts";
import { blockedBy, blocker, idsIn, reached, statesOf, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

describe.each(["Uniform", "Flexible"])("machines of a %s scale set", (mode) => {
  test("one that is being created counts, also while it shows stopped", async () => {
    const { azure, pool, advance } = await world({ running: 1, parked: 1, mode });
    azure.faults.aim("stoppedFlash", { times: Infinity });
    await pool.scaleTo(3);
    const seen = new Set();
    for (let i = 0; i < 60; i++) {
      for (const { state } of (await pool.reconcile()).status.instances) seen.add(state);
      await advance(3 * SECOND);
    }
    expect(azure.faults.fired.stoppedFlash).toBe(2);
    expect(seen).toEqual(new Set(["running", "starting"]));
    expect(writes(azure)).toHaveLength(2);
    expect(azure.machines(pool)).toMatchObject({ running: 3, everCreated: 1, everDeleted: 0 });
  });

  test("one that someone else deletes stops counting, and is replaced", async () => {
    const { azure, pool, settle } = await world({ running: 3, mode });
    azure.others.delete(azure.machines(pool).all[0]);
    expect((await pool.reconcile()).status.counts).toMatchObject({ deleting: 1, running: 2 });
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 3, total: 3, everCreated: 1, everDeleted: 1 });
  });

  test("one that someone else deallocates stops counting, and is started again", async () => {
    const { azure, pool, settle } = await world({ running: 3, mode });
    azure.others.deallocate(azure.machines(pool).all[0]);
    expect((await pool.reconcile()).status.counts).toMatchObject({ parking: 1, running: 2 });
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 3, everCreated: 0 });
  });

  test("one whose guest shuts down stops counting, and is left as it is for two minutes", async () => {
    const { azure, pool, advance, settle } = await world({ running: 2, parked: 1, mode });
    const machine = azure.machines(pool).all.find(({ power }) => power === "running");
    azure.others.shutDownGuest(machine);
    await advance(110 * SECOND);
    expect((await pool.status()).counts).toMatchObject({ stopped: 1 });
    expect(reached(azure)).not.toContain(machine.instanceId);
    await settle();
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 1, stopped: 0, everCreated: 0 });
  });

  test("one that is stopped and needed is started, and none is created in its place", async () => {
    const { azure, pool, advance } = await world({ running: 1, stopped: 1, mode, spec: { capacity: { desired: 2 } } });
    await advance(115 * SECOND);
    expect(writes(azure)).toEqual([]);
    await advance(5 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2, total: 2, everCreated: 0 });
  });

  test.each([
    ["Deallocate", { parked: 1, total: 3 }],
    ["Delete", { total: 2 }],
  ])("one that is stopped and not needed is scaled down by %s", async (scaleDownMode, end) => {
    const { azure, pool, advance } = await world({ running: 2, stopped: 1, mode, spec: { scaleDownMode } });
    await advance(115 * SECOND);
    expect(writes(azure)).toEqual([]);
    await advance(5 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2, stopped: 0, ...end });
  });

  test("one that runs with provisioning Failed stays, while a failed new one is deleted and growth backs off", async () => {
    const machines = [{ power: "running", provisioning: "Failed" }];
    const { azure, pool, advance } = await world({ running: 1, machines, mode });
    const before = azure.machines(pool).all.map(({ vmId }) => vmId);
    expect(await pool.condition("Ready")).toMatchObject({ status: "True", message: expect.stringContaining("failed") });
    azure.faults.aim("createAllocationFails");
    await pool.scaleTo(3);
    await advance(10 * MINUTE, () => azure.machines(pool).everDeleted === 1);
    expect(await blocker(pool)).toEqual(blockedBy("AllocationFailed", "Next try at"));
    await advance(HOUR);

    const [grow, remove, growAgain, ...rest] = writes(azure);
    expect(remove.hit.map(({ vmId }) => vmId)).toEqual(grow.created);
    expect(growAgain.at - remove.at).toBeGreaterThanOrEqual(2 * MINUTE - 5 * SECOND);
    expect(rest).toEqual([]);
    expect(azure.machines(pool)).toMatchObject({ running: 3, total: 3 });
    expect(azure.machines(pool).all.map(({ vmId }) => vmId)).toEqual(expect.arrayContaining(before));
  });

  test.each(["missingInstanceView", "missingPowerState"])(
    "those with %s are unknown: counted, never acted on, and reported if it lasts",
    async (fault) => {
      const { azure, pool, advance, settle } = await world({ running: 3, mode });
      azure.faults.aim(fault, { times: Infinity });
      await pool.scaleTo(1);
      await advance(20 * MINUTE);
      expect((await pool.status()).counts).toMatchObject({ unknown: 3 });
      expect(await blocker(pool)).toEqual(blockedBy("MachineUnknown"));
      await pool.scaleTo(3);
      await advance(20 * MINUTE);
      expect(writes(azure)).toEqual([]);
      azure.faults.clear();
      await settle();
      expect(await pool.condition("Ready")).toMatchObject({ status: "True" });
    },
  );
});

test("the status has every state, zeros included, and each machine in its own", async () => {
  const machines = [
    { power: "running", provisioning: "Failed" },
    { power: "deallocated", provisioning: "Failed" },
    { power: "stopped", provisioning: "Failed" },
  ];
  const { pool } = await world({ running: 1, parked: 1, stopped: 1, machines, spec: { suspended: true } });
  expect(await statesOf(pool)).toEqual({
    0: "running",
    1: "parked",
    2: "stopped",
    3: "running",
    4: "parked",
    5: "failed",
  });
  expect(await pool.status()).toMatchObject({
    desired: 2,
    counts: {
      running: 2,
      starting: 0,
      warming: 0,
      unknown: 0,
      draining: 0,
      parking: 0,
      parked: 2,
      stopped: 1,
      failed: 1,
      deleting: 0,
    },
  });
});

test("a machine is draining while its entry is open, and parking or deleting once Azure has accepted the call", async () => {
  const { pool, whileBusy } = await world({ running: 3 });
  await whileBusy(pool, () => pool.remove(["0"]));
  await whileBusy(pool, () => pool.remove(["1"], { action: "Delete" }));
  expect(await statesOf(pool)).toEqual({ 0: "draining", 1: "draining", 2: "running" });
  await pool.reconcile();
  expect(await statesOf(pool)).toEqual({ 0: "parking", 1: "deleting", 2: "running" });
});

test("a new machine whose extension fails, but which runs, is kept with all the others", async () => {
  const { azure, pool, advance } = await world({ running: 10 });
  azure.faults.aim("extensionFails");
  await pool.scaleTo(11);
  await advance(HOUR);
  expect(azure.machine(pool, "10")).toMatchObject({ provisioning: "Failed", power: "running" });
  expect(writes(azure)).toHaveLength(1);
  expect(await pool.condition("Ready")).toMatchObject({ status: "True" });
});

test("a machine that misses startTimeout is deleted alone, and growth backs off", async () => {
  const options = { sandbox: { timings: { createMs: 2 * HOUR } } };
  const { azure, pool, advance } = await world({ running: 10, options, spec: { startTimeout: "10m" } });
  await pool.scaleTo(11);
  await advance(9 * MINUTE);
  expect(await statesOf(pool)).toMatchObject({ 10: "starting" });
  await advance(2.5 * MINUTE);
  expect(reached(azure, /delete/)).toEqual(["10"]);
  expect(writes(azure, /update/)).toHaveLength(1);
  expect(await blocker(pool)).toEqual(blockedBy("MachineFailed", "10m"));
});

test("parked machines are healthy, however many: demand starts them and capacity stays", async () => {
  const { azure, pool, settle } = await world({ running: 1, parked: 9 });
  expect(await pool.condition("Ready")).toMatchObject({ status: "True" });
  await pool.scaleTo(5);
  await settle();
  expect(azure.machines(pool)).toMatchObject({ running: 5, parked: 5, capacity: 10 });
  expect(writes(azure).map(({ name }) => name)).toEqual(["scaleSet.start"]);
});

test("after a failed start the machine rests, the next parked one is tried, then a new one, then the pool waits", async () => {
  const { azure, pool, advance } = await world({ parked: 3 });
  for (const id of ["0", "1"])
    azure.faults.aim("startAllocationFails", { target: azure.machine(pool, id).vmId, times: Infinity });
  azure.faults.aim("createAllocationFails", { times: Infinity });
  await pool.scaleTo(2);
  await advance(10 * MINUTE, () => writes(azure, /update/).length > 0);
  expect(writes(azure).map(({ name }) => name)).toEqual(["scaleSet.start", "scaleSet.start", "scaleSet.update"]);
  expect(reached(azure, /start/)).toEqual(["1", "2", "0"]);

  await advance(2 * HOUR);
  expect(idsIn(azure, pool, "running")).toEqual(["2"]);
  expect(await statesOf(pool)).toMatchObject({
    0: expect.stringMatching(/parked|starting/),
    1: expect.stringMatching(/parked|starting/),
  });
  expect(reached(azure, /delete/).filter((id) => Number(id) < 3)).toEqual([]);
  expect(writes(azure, /start/).length).toBeLessThan(20);
  expect(writes(azure, /update/).length).toBeLessThan(10);
});

test("a parked machine that fails to start three times by its own fault is deleted", async () => {
  const { azure, pool, advance } = await world({ running: 2, parked: 1 });
  const { vmId } = azure.machine(pool, "2");
  azure.faults.aim("startFails", { target: vmId, times: Infinity });
  azure.setQuota(pool, 12);
  await pool.scaleTo(3);
  await advance(2 * HOUR);
  const own = writes(azure).filter(({ hit = [] }) => hit.some((machine) => machine.vmId === vmId));
  expect(own.map(({ name }) => name)).toEqual([...Array(3).fill("scaleSet.start"), "scaleSet.deleteInstances"]);
  expect(azure.machines(pool)).toMatchObject({ running: 3, total: 3 });
});

test("a start that hangs past startTimeout leaves the demand to another machine", async () => {
  const { azure, pool, advance } = await world({ parked: 2, spec: { startTimeout: "5m" } });
  azure.faults.aim("operationHangs", { call: "scaleSet.start" });
  await pool.scaleTo(1);
  await advance(4 * MINUTE);
  expect(writes(azure)).toHaveLength(1);
  await advance(6 * MINUTE);
  expect(idsIn(azure, pool, "running")).toEqual(["0"]);
});
