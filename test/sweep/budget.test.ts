import { expect, test, vi } from "vitest";
import { StorageError } from "../../src/model/errors.ts";
import { handleEvent } from "../../src/reconcile/events.ts";
import { sweep } from "../../src/reconcile/sweep.ts";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { HOUR, MINUTE, SECOND, World, world } from "../support/world.ts";
import { armEvent, enabled, fleet, refuseGraph, spec, total, watchCalls, watchTable } from "./fleet.ts";

test("a cold start, a rediscovery and the same spec again read no pool", async () => {
  const made = await fleet(2);
  made.azure.addScaleSet({ name: "tagged", running: 2, tags: enabled });
  await made.advance(2 * MINUTE);
  const calls = watchCalls(made);
  for (let round = 0; round < 5; round++) {
    made.restart();
    await made.ok("POST", "reconcile");
    for (const pool of made.pools) await pool.apply(spec);
    await made.advance(2 * MINUTE);
  }
  expect(calls).toEqual({ "graph.query": 30, "scaleSet.list": 5 });
});

test("an idle sweep makes the same few table calls for any number of pools", async () => {
  const costs = [];
  for (const size of [2, 40]) {
    const made = await fleet(size);
    await made.advance(2 * MINUTE);
    for (let step = 0; step < 50; step++) await made.services.store.pruning.step(10);
    const table = watchTable(made.storage.state);
    await made.advance(MINUTE);
    costs.push(table);
  }
  expect(costs[1]).toEqual(costs[0]);
  expect(costs[0].writes).toBe(1);
  expect(costs[0].reads).toBeLessThanOrEqual(10);
});

test("each pool's machines are listed once in six hours, spread out, and one list of the scope has the sets", async () => {
  const made = await fleet(60, { settings: { sweepMs: 10 * MINUTE } });
  await made.advance(HOUR);
  const since = made.now;
  await made.advance(6 * HOUR);
  const reads = made.azure.audit.calls.filter(({ name, at }) => name === "member.list" && at > since);
  const others = made.azure.audit.calls.filter(({ name, at }) => name.startsWith("scaleSet.") && at > since);
  expect(others.map(({ name }) => name)).toEqual(["scaleSet.list", "scaleSet.list"]);
  expect(reads.map(({ resourceId }) => resourceId).sort()).toEqual(made.pools.map((pool) => pool.resourceId).sort());
  for (let hour = 0; hour < 6; hour++)
    expect(reads.filter(({ at }) => Math.floor((at - since) / HOUR) === hour).length).toBeLessThan(20);
});

test("without Resource Graph each pool's machines alone are listed every five to ten minutes", async () => {
  const made = await fleet(8);
  refuseGraph(made);
  await made.advance(HOUR);
  for (const { resourceId } of made.pools) {
    const calls = made.azure.audit.calls.filter((call) => call.resourceId === resourceId);
    const times = calls.filter(({ name }) => name === "member.list").map(({ at }) => at);
    const gaps = [...times.slice(1), made.now].map((at, index) => at - times[index]);
    expect(Math.max(...gaps)).toBeLessThanOrEqual(10 * MINUTE);
    expect(times.length).toBeLessThanOrEqual(11);
    expect(calls.filter(({ name }) => name === "scaleSet.get").length).toBeLessThanOrEqual(2);
  }
});

test("the echo of a write whose effect was seen, and its late row, cost no read", async () => {
  const made = await fleet(1);
  const { azure, pools, advance, settle } = made;
  await advance(2 * MINUTE);
  await pools[0].scaleTo(1);
  await settle();
  const [write, ...others] = azure.audit.writes();
  expect([write.body.instanceIds.length, others]).toEqual([2, []]);
  const calls = watchCalls(made);
  await handleEvent(made.services, armEvent(write.resourceId, "deallocate/action", write.correlationId));
  await advance(10 * MINUTE);
  expect(Object.keys(calls)).toEqual(["graph.query"]);

  await handleEvent(made.services, armEvent(write.resourceId, "deallocate/action"));
  await advance(0);
  expect(calls["member.list"]).toBe(1);
});

test.each([
  ["a start", { parked: 1 }],
  ["a growth", {}],
])("the echo of %s that is still awaited brings the look forward", async (_, set) => {
  const { azure, pool, advance, ...made } = await world({ running: 1, ...set });
  let echoedAt = Number.NaN;
  azure.onEvent(() => {
    echoedAt = azure.world.now;
  });
  await pool.scaleTo(2);
  await advance(5 * MINUTE, async () => (await pool.status()).counts.running === 2);
  await advance(10 * SECOND);
  const { since } = await pool.condition("Ready");
  expect(Date.parse(since)).toBeLessThanOrEqual(echoedAt + 5 * SECOND);
  expect(made.logs.filter(({ event }) => event === "warning")).toEqual([]);
});

test("an operation is polled no faster than Azure asks, however many events come", async () => {
  const made = await world({ running: 1, options: { sandbox: { timings: { pollAfterMs: 30 * SECOND } } } });
  await made.pool.scaleTo(2);
  for (let second = 0; second < 120; second++) {
    await handleEvent(made.services, armEvent(made.scaleSet.id));
    await made.advance(SECOND);
  }
  const times = made.azure.audit.calls.filter(({ name }) => /^operation|update$/.test(name)).map(({ at }) => at);
  expect(times.length).toBeGreaterThan(2);
  expect(Math.min(...times.slice(1).map((at, index) => at - times[index]))).toBeGreaterThanOrEqual(30 * SECOND);
});

test("10,000 events for one pool in a minute cost under 60 calls, and hold up no other pool", async () => {
  const made = await fleet(2);
  const [noisy, quiet] = made.pools;
  await made.advance(2 * MINUTE);
  const calls = watchCalls(made);
  for (let step = 0; step < 100; step++) {
    for (let event = 0; event < 100; event++) await handleEvent(made.services, armEvent(noisy.resourceId));
    await made.advance(600);
    if (step !== 50) continue;
    await quiet.scaleTo(4);
    await made.advance(0);
    expect(made.azure.scaleSet(quiet).capacity).toBe(4);
  }
  expect(total(calls)).toBeLessThanOrEqual(60);
});

test("an event about a cluster leads to a look at each of its pools", async () => {
  const made = new World();
  const clusters = ["prod", "test"].map((name) => made.azure.addCluster({ name }));
  const pools = [clusters[0], clusters[0], clusters[1]].map((cluster, index) =>
    made.azure.addAgentPool({ cluster, name: `p${index}`, running: 1 }),
  );
  for (const pool of pools) await made.manage(pool);
  await made.advance(2 * MINUTE);
  made.logs.length = 0;
  await handleEvent(made.services, armEvent(clusters[0].id.toUpperCase()));
  await made.advance(0);
  expect(made.logs.filter(({ event }) => event === "pass").map(({ pool }) => pool)).toEqual(["p0", "p1"]);
});

test("the sweep makes up for a lost message", async () => {
  const made = await fleet(1);
  await made.advance(2 * MINUTE);
  await made.whileBusy(made.pools[0], () => made.pools[0].scaleTo(4));
  made.storage.queue.messages.length = 0;
  await made.advance(3 * MINUTE);
  expect(made.azure.scaleSet(made.pools[0]).capacity).toBe(4);
});

test("a hint that could not be queued is queued by the next sweep", async () => {
  const made = await fleet(1);
  const { azure, pools, storage } = made;
  await made.advance(2 * MINUTE);
  azure.others.deallocate(azure.machines(pools[0]).all[0]);
  vi.spyOn(storage.queue, "send").mockRejectedValueOnce(new StorageError("The queue is down."));
  await made.advance(MINUTE);
  expect((await made.ok("GET", "health")).lastSweep.problems).toEqual(["The queue is down."]);
  await made.advance(MINUTE);
  expect(azure.audit.writes()).toHaveLength(1);
});

test.each([
  "look~pass~pool-0",
  "fleet~sweep",
  "fleet~memory",
  "fleet~pruning",
  `gauge~${sandboxDefaults.subscription}`,
])("a damaged row %s costs nothing but its contents", async (key) => {
  const made = await fleet(1);
  const { azure, pools, storage } = made;
  await made.advance(2 * MINUTE);
  await storage.state.transact("state", [{ op: "upsert", key, fields: { format: 1, value: "{" } }]);
  azure.others.deallocate(azure.machines(pools[0]).all[0]);
  await made.advance(2 * MINUTE);
  expect(azure.audit.writes()).toHaveLength(1);
  expect((await made.ok("GET", "health")).status).toBe("ok");
});

test("a pool whose scope was taken away is no longer read", async () => {
  const made = await fleet(1);
  await made.advance(2 * MINUTE);
  made.settings.scopes = [{ subscription: "another" }];
  const calls = watchCalls(made);
  await made.advance(10 * MINUTE);
  expect(calls["member.list"]).toBeUndefined();
  expect(await made.pools[0].condition("Blocked")).toMatchObject({ reason: "OutOfScope" });
});

test("a pool that was never told of an offer gets its pass from the sweep", async () => {
  const made = await fleet(2);
  const [primary, fallback] = made.pools;
  await primary.apply({ ...spec, fallbackTo: fallback.name });
  await made.advance(2 * MINUTE);
  const shortfall = { count: 2, expiresAt: made.now + HOUR };
  await made.services.store.pools.change(primary.name, (record) => ({ record: { ...record, shortfall }, result: 0 }));
  await made.advance(MINUTE);
  expect(made.azure.scaleSet(fallback).capacity).toBe(5);
});

test("each sweep logs the fleet's counts, and every pool that is blocked", async () => {
  const made = await fleet(2);
  made.azure.setQuota(made.pools[0], 24);
  await made.pools[0].scaleTo(5);
  await made.advance(90 * SECOND);
  made.logs.length = 0;
  await sweep(made.services);
  expect(made.logs).toMatchObject([
    { event: "sweep", pools: 2, problems: 0, counts: { running: 6 } },
    { event: "blocked", pool: "pool-0", reason: "QuotaExceeded", blockedMinutes: 1 },
  ]);
});

test.each([
  ["an idle pool", 40, []],
  ["a pool that parks 30 machines", 10, ["scaleSet.latestUpgrade", "scaleSet.deallocate"]],
  ["a pool that starts 5 machines and creates 20", 65, ["scaleSet.start", "scaleSet.update"]],
])("one pass on %s makes no call twice, and none that it does not need", async (_, count, needed) => {
  const made = await world({ running: 40, parked: 5 });
  await made.whileBusy(made.pool, () => made.pool.scaleTo(count));
  const calls = watchCalls(made);
  await made.pool.reconcile();
  expect(calls).toEqual(Object.fromEntries(["scaleSet.get", "member.list", ...needed].map((name) => [name, 1])));
});
