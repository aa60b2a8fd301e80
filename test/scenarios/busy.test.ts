// Requests, polls and passes draw on the same few calls, and none may starve the others.
import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, World, world } from "../support/world.ts";
import { fleet, watchCalls } from "../sweep/fleet.ts";

const throttled = ({ audit }) => audit.calls.filter(({ status }) => status === 429);
const failAll = ({ faults }, aim = {}) => faults.aim("serverError", { status: 503, times: Infinity, ...aim });

describe("removal requests", () => {
  test.each([50, 300])("one every 10 s from a pool of %i is admitted and sent, with no 429", async (size) => {
    const made = await world({ running: size, spec: { capacity: { min: 0, max: size } } });
    const { azure, pool } = made;
    await made.advance(6 * MINUTE);
    const [askedAt, waits] = [new Map(), []];
    azure.onCall(({ name, hit }) => {
      for (const { vmId } of name === "scaleSet.deallocate" ? hit : []) waits.push(made.now - askedAt.get(vmId));
    });
    for (const { vmId, name } of azure.machines(pool).all.slice(0, 40)) {
      askedAt.set(vmId, made.now);
      expect((await pool.remove([name], { keepDesired: true })).status).toBe(202);
      await made.advance(10 * SECOND);
    }
    await made.advance(2 * MINUTE);
    expect(waits).toHaveLength(40);
    expect(Math.max(...waits)).toBeLessThanOrEqual(size > 50 ? 2 * MINUTE : 40 * SECOND);
    expect(throttled(azure)).toEqual([]);
  });

  test("a stream of previews and tokens is admitted as promptly", async () => {
    const made = await world({ running: 50 });
    for (let id = 0; id < 40; id++) {
      const body = { instances: [`${id}`] };
      const { token } = await made.ok("POST", "previews/pools/runners/removals", body);
      await made.ok("POST", `pools/runners/removals?expect=${token}`, body);
      await made.advance(10 * SECOND);
      expect(made.azure.machines(made.pool).running).toBeLessThanOrEqual(50 - id + 3);
    }
    expect(throttled(made.azure)).toEqual([]);
  });

  test("a caller that keeps being refused does not delay a scale-in", async () => {
    const made = await world({ running: 50 });
    const { azure, pool } = made;
    azure.others.protect(azure.machine(pool, "1"), "scaleIn");
    for (let second = 0; second < 340; second += 2) {
      if (second === 300) await pool.scaleTo(49);
      expect((await pool.remove(["1"])).status).toBe(409);
      await made.advance(2 * SECOND);
    }
    expect([azure.machines(pool).running, throttled(azure)]).toEqual([49, []]);
  });

  test("one that the record resolved to a machine whose id has been reused takes none, and gives the count back", async () => {
    const options = { sandbox: { switches: { reuseInstanceIds: true } } };
    const made = await world({ running: 4, spec: { scaleDownMode: "Delete" }, options });
    const { azure, pool } = made;
    made.deliversEvents = made.sweeps = false;
    azure.others.delete(azure.machine(pool, "1"));
    await made.advance(50 * SECOND);
    azure.others.resize(pool, 4);
    await made.advance(100 * SECOND);
    expect((await made.whileBusy(pool, () => pool.remove(["1"]))).status).toBe(202);
    await made.advance(HOUR);
    expect([azure.audit.writes(), (await pool.status()).desired]).toEqual([[], 4]);
    expect(await pool.removals()).toMatchObject([{ state: "cancelled", evidence: expect.stringContaining("another") }]);
  });

  test("the read that the record keeps has nobody else's tags", async () => {
    const made = await world({ running: 1, tags: { dbPassword: "hunter2", "poolkeeper-owner": "ci" } });
    const { lastRead } = await made.services.store.pools.read("runners");
    expect(lastRead.found.set.tags).toEqual({ "poolkeeper-owner": "ci" });
  });

  test("one read serves the request and its pass", async () => {
    const made = await world({ running: 3 });
    await made.advance(10 * MINUTE);
    const calls = watchCalls(made);
    await made.pool.remove(["1"]);
    expect(calls).toEqual({
      "scaleSet.get": 1,
      "member.list": 1,
      "scaleSet.latestUpgrade": 1,
      "scaleSet.deallocate": 1,
    });
  });

  test("a large pool is listed once for the requests of all hosts, and each lowers the count", async () => {
    const made = await world({ running: 1000, spec: { capacity: { min: 0, max: 1000 } } });
    await made.advance(10 * MINUTE);
    const calls = watchCalls(made);
    for (const id of ["1", "2", "3", "4"]) {
      made.restart();
      expect((await made.pool.remove([id])).status).toBe(202);
    }
    expect(calls["member.list"]).toBe(20);
    await made.advance(6 * MINUTE);
    expect(made.azure.machines(made.pool)).toMatchObject({ running: 996, parked: 4, starting: 0 });
    expect(throttled(made.azure)).toEqual([]);
  });

  test("while Azure is down, a recent read admits a known machine, and rules out no other", async () => {
    const made = await world({ running: 3 });
    const { azure, pool } = made;
    failAll(azure);
    expect((await pool.remove(["1"])).status).toBe(202);
    expect((await pool.remove(["7"])).body.error.code).toBe("AzureUnavailable");
    await made.advance(4 * MINUTE);
    expect((await pool.remove(["2"])).body.error.code).toBe("AzureUnavailable");
    azure.faults.clear();
    await made.advance(10 * MINUTE);
    expect(azure.machines(pool).all.map(({ power }) => power)).toEqual(["running", "deallocated", "running"]);
  });

  test("what the record would refuse is checked on a new read", async () => {
    const made = await world({ running: 3 });
    const { azure, pool } = made;
    made.deliversEvents = false;
    azure.others.protect(azure.machine(pool, "1"), "scaleIn");
    await pool.reconcile();
    azure.others.protect(azure.machine(pool, "1"), undefined);
    expect((await made.whileBusy(pool, () => pool.remove(["1"]))).status).toBe(202);
  });

  test("what was admitted from the record is checked again before its call", async () => {
    const made = await world({ running: 3 });
    const { azure, pool } = made;
    azure.others.protect(azure.machine(pool, "1"), "scaleIn");
    failAll(azure);
    expect((await pool.remove(["1"])).status).toBe(202);
    azure.faults.clear();
    await made.advance(10 * MINUTE);
    expect(azure.machines(pool).running).toBe(3);
    expect(await pool.condition("Blocked")).toMatchObject({ reason: "InstanceProtected" });
  });
});

describe("a pass that is put off", () => {
  test("shows as held, blocks the pool if that lasts, and leaves no trace once it has run", async () => {
    const made = await world({ running: 3 });
    const { pool, services } = made;
    const until = made.now + 10 * MINUTE;
    made.services = {
      ...services,
      azure: { ...services.azure, roomAt: async () => Math.min(until, made.now + MINUTE) },
    };
    await pool.scaleTo(4);
    await made.advance(MINUTE);
    expect((await pool.status()).held).toMatchObject([{ reason: "PassPutOff" }]);
    expect(await pool.condition("Blocked")).toMatchObject({ status: "False" });
    await made.advance(6 * MINUTE);
    expect(await pool.condition("Blocked")).toMatchObject({ status: "True", reason: "Throttled" });
    await made.advance(10 * MINUTE);
    expect([made.azure.machines(pool).running, (await pool.status()).held]).toEqual([4, []]);
  });
});

describe("an operation that is under way", () => {
  test("is polled without a read of the pool, and its end is noticed with no event", async () => {
    const made = await world({ running: 1, parked: 1 });
    made.deliversEvents = made.sweeps = false;
    const calls = watchCalls(made);
    await made.pool.scaleTo(2);
    await made.advance(90 * SECOND);
    expect(calls).toEqual({ "scaleSet.get": 2, "member.list": 2, "scaleSet.start": 1, "operation.get": 3 });
    expect(await made.pool.condition("Ready")).toMatchObject({ status: "True" });
  });

  test("waits behind the pools whose schedule has just opened", async () => {
    const made = new World({ start: "2027-01-04T07:50:00Z" });
    const schedules = [{ name: "office", timeZone: "UTC", from: "08:00", to: "18:00", min: 2 }];
    const cluster = made.azure.addCluster({ name: "prod" });
    for (let index = 0; index < 90; index++) {
      const agentPool = made.azure.addAgentPool({ cluster, name: `p${index}`, properties: { count: 1 } });
      await made.manage(agentPool, { capacity: { min: 1, max: 5 }, schedules });
    }
    await made.advance(11.5 * MINUTE);
    expect(made.azure.audit.writes()).toHaveLength(90);
    expect(throttled(made.azure)).toEqual([]);
  });
});

describe("after an outage", () => {
  test.each([
    ["all of ARM", [undefined]],
    ["Compute alone", ["scaleSet.get", "member.list", "scaleSet.list"]],
  ])("of %s, the first good sweep ends the read backoffs", async (_, failing) => {
    const made = await fleet(3);
    await made.advance(5 * MINUTE);
    for (const call of failing) failAll(made.azure, { call });
    for (const pool of made.pools) await pool.scaleTo(4);
    await made.advance(HOUR);
    made.azure.faults.clear();
    await made.advance(70 * SECOND);
    expect(made.pools.map((pool) => made.azure.machines(pool).total)).toEqual([4, 4, 4]);
  });

  test("a pool that fails by itself keeps its backoff", async () => {
    const made = await fleet(1);
    await made.advance(5 * MINUTE);
    failAll(made.azure, { call: "member.list" });
    await made.pools[0].scaleTo(4);
    await made.advance(HOUR);
    const calls = watchCalls(made);
    await made.advance(HOUR);
    expect(calls["member.list"]).toBeLessThanOrEqual(3);
  });
});
