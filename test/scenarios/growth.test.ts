import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../support/world.ts";
import { blockedBy, blocker, minutesBetween, network, reached, victims, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

describe.each(["Uniform", "Flexible"])("growing a %s scale set", (mode) => {
  test.each([
    ["end soon", 17 * SECOND, { running: 7, parked: 3, everCreated: 0 }],
    ["take long", 20 * MINUTE, { running: 7, parked: 5, everCreated: 2 }],
  ])("while five deallocations %s makes Azure remove nothing", async (_, deallocateMs, end) => {
    const { azure, pool, settle } = await world({
      running: 10,
      mode,
      options: { sandbox: { timings: { deallocateMs } } },
    });
    await pool.scaleTo(5);
    await pool.reconcile();
    expect(azure.machines(pool)).toMatchObject({ running: 5, parking: 5 });
    await pool.scaleTo(7);
    await settle();
    expect(azure.machines(pool)).toMatchObject({ ...end, everDeleted: 0 });
    expect(victims(azure)).toEqual([]);
  });

  test("is one conditional write of the sku alone", async () => {
    const { azure, pool, settle } = await world({ running: 2, parked: 1, mode });
    await pool.scaleTo(5);
    await settle();
    const [grow, ...others] = writes(azure, /update/);
    expect(others).toEqual([]);
    expect(grow).toMatchObject({ method: "PATCH", ifMatch: expect.any(String) });
    expect(grow.body).toEqual({ sku: expect.objectContaining({ capacity: 5 }) });
  });
});

test("a delete that does not end holds growth for two minutes, and no longer", async () => {
  const { azure, pool, advance } = await world({ running: 3, spec: { scaleDownMode: "Delete" } });
  azure.faults.aim("stuckDelete");
  await pool.scaleTo(2);
  await advance(10 * SECOND);
  await pool.scaleTo(4);
  await advance(5 * MINUTE);
  expect(minutesBetween(writes(azure))).toEqual([expect.closeTo(2, 0)]);
  expect(azure.machines(pool)).toMatchObject({ running: 4, deleting: 1 });
});

test("a stuck delete does not hold later growth, is sent once, and is reported", async () => {
  const w = await world({ running: 3, spec: { scaleDownMode: "Delete" } });
  const { azure, pool, advance } = w;
  azure.faults.aim("stuckDelete", { forMs: 90 * MINUTE });
  await pool.scaleTo(2);
  await advance(5 * MINUTE);
  await pool.scaleTo(12);
  await advance(MINUTE);
  w.restart();
  await advance(4 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 12, deleting: 1 });
  await advance(40 * MINUTE);
  expect(await blocker(pool)).toEqual(blockedBy("OperationStuck"));
  await advance(HOUR);
  expect(writes(azure).map(({ name }) => name)).toEqual(["scaleSet.deleteInstances", "scaleSet.update"]);
  expect(await pool.removals()).toMatchObject([{ state: "done" }]);
  expect(await blocker(pool)).toBeUndefined();
});

describe.each([
  ["a quota that refuses the call", { quotaFails: "atOnce" }, (azure, pool) => azure.setQuota(pool, 8 + 14)],
  ["a quota that fails the operation", { quotaFails: "late" }, (azure, pool) => azure.setQuota(pool, 8 + 14)],
  ["a full subnet", { fullSubnetFails: "atOnce" }, (azure, pool) => azure.setSubnetSize(pool, 2)],
])("under %s", (_, switches, limit) => {
  test("the pool gains what fits, reports the rest and backs off", async () => {
    const options = { sandbox: { switches } };
    const { azure, pool, advance } = await world({ running: 1, vmSize: "Standard_D8s_v5", options });
    limit(azure, pool);
    await pool.scaleTo(9);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2, total: 2 });
    await advance(3 * HOUR);
    expect(await advance(5 * MINUTE, () => blocker(pool))).toBe(true);
    expect(await blocker(pool)).toEqual(blockedBy("QuotaExceeded", "7 machines"));
    expect(writes(azure).length).toBeLessThan(40);
    expect(azure.audit.calls.filter(({ status }) => status === 429)).toEqual([]);
  });
});

describe("backoff", () => {
  test("after a conflict starts at five seconds and doubles, and the conflict is not taken for a quota", async () => {
    const { azure, pool, advance } = await world({ running: 1 });
    azure.faults.aim("conflict", { times: 4 });
    await pool.scaleTo(3);
    await advance(SECOND);
    expect(await blocker(pool)).toEqual(blockedBy("WriteFailed"));
    await advance(10 * MINUTE);
    const waits = minutesBetween(writes(azure)).map((minutes) => minutes * 60);
    expect(waits).toHaveLength(4);
    for (const [i, seconds] of waits.entries()) {
      expect(seconds).toBeGreaterThanOrEqual(5 * 2 ** i);
      expect(seconds).toBeLessThan(10 * 2 ** i);
    }
    expect(azure.machines(pool)).toMatchObject({ running: 3 });
  });

  test("after a quota refusal starts at two minutes, doubles up to thirty, and outlives the host", async () => {
    const w = await world({ running: 1 });
    const { azure, pool, advance } = w;
    azure.setQuota(pool, 4);
    await pool.scaleTo(2);
    for (let minute = 0; minute < 130; minute += 5) {
      w.restart();
      await pool.reconcile();
      await advance(5 * MINUTE);
    }
    const waits = minutesBetween(writes(azure));
    for (const [i, least] of [2, 4, 8, 16, 30, 30].entries()) {
      expect(waits[i]).toBeGreaterThanOrEqual(least);
      expect(waits[i]).toBeLessThan(Math.min(least * 1.5, 30.5));
    }
  });

  test.each([
    ["a new desired count", (pool) => pool.scaleTo(2)],
    ["a changed spec", (pool) => pool.apply({ capacity: { max: 50 } })],
  ])("is cleared by %s", async (_, stepIn) => {
    const { azure, pool, advance } = await world({ running: 1 });
    azure.setQuota(pool, 4);
    await pool.scaleTo(2);
    await advance(40 * MINUTE);
    azure.setQuota(pool, 100);
    await stepIn(pool);
    await advance(2 * SECOND);
    expect(azure.machines(pool)).toMatchObject({ total: 2 });
  });

  test("after a forbidden write names the rights", async () => {
    const { azure, pool, advance } = await world({ running: 2 });
    azure.setAllowedActions(["*/read"]);
    await pool.scaleTo(1);
    await advance(HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("Forbidden", "AuthorizationFailed"));
    expect(writes(azure).length).toBeLessThan(12);
  });
});

test("a growth that loses the race for the ETag is planned again, and removes none of the other writer's machines", async () => {
  const w = await world({ running: 2 });
  const { azure, pool, settle } = w;
  w.restart(
    network(azure, (request, answer) => {
      if (request.method === "PATCH" && azure.machines(pool).capacity === 2) azure.others.resize(pool, 6);
      return answer();
    }),
  );
  await pool.scaleTo(3);
  await settle();
  expect(writes(azure, /update/)).toMatchObject([{ status: 412 }]);
  expect(azure.machines(pool)).toMatchObject({ running: 3, parked: 3, everDeleted: 0 });
});

test("growth waits while capacity lags behind a delete, and then lands on the target", async () => {
  const { azure, pool, advance, settle } = await world({ running: 5, spec: { scaleDownMode: "Delete" } });
  azure.faults.aim("laggingCapacity", { times: 3, forMs: 100 * SECOND });
  await pool.scaleTo(2);
  await advance(MINUTE);
  expect(azure.machines(pool)).toMatchObject({ total: 2, capacity: 5 });
  await pool.scaleTo(3);
  await settle();
  expect(azure.machines(pool)).toMatchObject({ running: 3, total: 3, everCreated: 1 });
});

test("the spare machines of an overprovisioned growth are left to Azure", async () => {
  const { azure, pool, settle } = await world({ running: 2, overprovision: true });
  await pool.scaleTo(12);
  await settle();
  expect(azure.machines(pool)).toMatchObject({ running: 12, total: 12 });
  expect(writes(azure)).toHaveLength(1);
});

test("nothing grows for two leases after a delete that got no answer, since it could hit a reused id", async () => {
  const w = await world({ running: 3, spec: { scaleDownMode: "Delete" } });
  const { azure, pool, advance, settle } = w;
  azure.faults.aim("errorAfterWrite", { call: "scaleSet.deleteInstances" });
  await pool.remove(["0"]);
  await advance(10 * SECOND);
  await pool.scaleTo(3);
  await settle();
  expect(writes(azure).map(({ name }) => name)).toEqual(["scaleSet.deleteInstances", "scaleSet.update"]);
  expect(reached(azure, /delete/)).toEqual(["0"]);
  expect(minutesBetween(writes(azure))[0]).toBeGreaterThanOrEqual(2);
  expect(azure.machines(pool)).toMatchObject({ running: 3, total: 3, everDeleted: 1 });
});

test("nothing grows beside the stop of a machine that is still being created, since Azure may free its id", async () => {
  const { azure, pool, advance, settle } = await world({ running: 1 });
  await pool.scaleTo(2);
  await advance(30 * SECOND);
  azure.faults.aim("errorAfterWrite", { call: "scaleSet.deallocate" });
  await pool.remove(["1"], { keepDesired: true });
  await settle();
  const [, stop, next] = writes(azure);
  expect(stop.name).toBe("scaleSet.deallocate");
  expect(minutesBetween([stop, next])[0]).toBeGreaterThanOrEqual(2);
  expect(azure.machines(pool).running).toBe(2);
});

test("a machine is not started for two leases after a deallocate that got no answer", async () => {
  const { azure, pool, advance, settle } = await world({ running: 2 });
  azure.faults.aim("errorAfterWrite", { call: "scaleSet.deallocate" });
  await pool.scaleTo(1);
  await advance(30 * SECOND);
  await pool.scaleTo(2);
  await settle();
  expect(writes(azure).map(({ name }) => name)).toEqual(["scaleSet.deallocate", "scaleSet.start"]);
  expect(minutesBetween(writes(azure))[0]).toBeGreaterThanOrEqual(2);
});

test.each(["operationVanishes", "operationPreempted", "errorOnSuccess", "errorAfterWrite", "serverError"])(
  "a growth that meets %s ends on the target",
  async (fault) => {
    const { azure, pool, advance } = await world({ running: 1 });
    azure.faults.aim(fault, fault === "errorOnSuccess" ? {} : { call: "scaleSet.update" });
    await pool.scaleTo(4);
    await advance(HOUR);
    expect(azure.faults.fired[fault]).toBe(1);
    expect(azure.machines(pool)).toMatchObject({ running: 4, total: 4 });
    expect(victims(azure)).toEqual([]);
  },
);

test.each(["failedMachine", "capacityOnly", "nothing"])(
  "a growth that is accepted and then fails, leaving %s, backs off with Azure's code and then recovers",
  async (failedCreateLeaves) => {
    const { azure, pool, advance } = await world({
      running: 2,
      options: { sandbox: { switches: { failedCreateLeaves } } },
    });
    azure.faults.aim("createAllocationFails", { times: 3, code: "ZonalAllocationFailed" });
    await pool.scaleTo(5);
    expect(await advance(3 * MINUTE, () => blocker(pool))).toBe(true);
    expect(await blocker(pool)).toEqual(blockedBy("AllocationFailed", "ZonalAllocationFailed"));
    await advance(HOUR);
    expect(minutesBetween(writes(azure, /update/))[0]).toBeGreaterThanOrEqual(2);
    expect(azure.machines(pool)).toMatchObject({ running: 5, total: 5, capacity: 5 });
    expect(victims(azure)).toEqual([]);
  },
);

test("an unanswered growth is waited out if the next one could leave the capacity, and so the ETag, as it is", async () => {
  const { azure, pool, advance, restart } = await world({
    running: 2,
    extraCapacity: 2,
    spec: { capacity: { desired: 2 } },
  });
  const late = [];
  restart(
    network(azure, ({ method }, answer) => {
      if (method !== "PATCH") return answer();
      late.push(answer);
      return Promise.reject(new Error("lost"));
    }),
  );
  await pool.scaleTo(3);
  for (let step = 0; step < 1000 && late.length === 0; step++) await advance(10 * SECOND);
  restart();
  await pool.scaleTo(4);
  await advance(MINUTE);
  await late[0]();
  await advance(30 * MINUTE);
  expect([victims(azure), azure.machines(pool).running]).toEqual([[], 4]);
});
