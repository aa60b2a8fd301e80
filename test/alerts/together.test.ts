// Several pools, or several troubles at once.
import { expect, test } from "vitest";
import { sweep } from "../../src/reconcile/sweep.ts";
import { HOUR, MINUTE, World, world } from "../support/world.ts";
import * as outage from "./outages.ts";
import { Pager } from "./pager.ts";

const healthOf = (made) => made.ok("GET", "health");
const namesIn = (alerts) => alerts.map(({ alert }) => alert);

async function refusedFleet(owners) {
  const made = new World();
  for (const [index, owner] of owners.entries()) {
    const set = made.azure.addScaleSet({ name: `pool-${index}`, running: 0 });
    made.azure.setQuota(set, 0);
    await made.manage(set, { owner, capacity: { desired: 1 } });
  }
  return made;
}

test("each pool has its own alert, with its owner as written", async () => {
  const odd = 'Ops "Süd" | take 0';
  const made = await refusedFleet(["team-ci", odd, undefined]);
  const pager = new Pager(made);
  await pager.listen(40 * MINUTE);
  const ownersIn = (alerts) => Object.fromEntries(alerts.map(({ pool, owner }) => [pool, owner]));
  expect(ownersIn(pager.firing)).toEqual({ "pool-0": "team-ci", "pool-1": odd, "pool-2": "(none)" });
  expect(ownersIn((await healthOf(made)).alerts)).toEqual({ "pool-0": "team-ci", "pool-1": odd, "pool-2": undefined });

  await made.ok("DELETE", "pools/pool-1");
  await pager.listen(35 * MINUTE);
  expect(Object.keys(ownersIn(pager.firing)).sort()).toEqual(["pool-0", "pool-2"]);
});

test("of very many alerts, all page, and health counts those that it leaves out", async () => {
  const made = await refusedFleet(Array(53).fill("team-ci"));
  const pager = new Pager(made);
  await pager.listen(40 * MINUTE);
  const { alerts, moreAlerts } = await healthOf(made);
  expect([pager.firing.length, alerts.length, moreAlerts]).toEqual([53, 50, 3]);
});

test("the minutes of a refusal count through its tries, through retry and through new counts", async () => {
  const { made, pool, begin } = await outage.noRoom();
  await begin();
  for (let hour = 0; hour < 6; hour++) {
    await made.advance(HOUR);
    await (hour % 2 ? pool.scaleTo(7 + hour) : made.ok("POST", "pools/runners/retry"));
  }
  const most = (event, field) =>
    Math.max(...made.logs.filter((record) => record.event === event).map((record) => record[field]));
  expect(most("alert", "minutes")).toBeGreaterThan(355);
  expect(most("blocked", "blockedMinutes")).toBeGreaterThan(350);
});

test("a pool whose reason keeps changing always has an alert up", async () => {
  const made = await world({ running: 8 });
  const pager = new Pager(made);
  made.azure.faults.aim("operationHangs", { times: Infinity });
  await made.pool.scaleTo(9);
  await pager.listen(HOUR);
  await pager.listen(3 * HOUR, () => expect(namesIn(pager.firing)).toContain("pool-blocked"));
  expect(new Set(pager.pages.map(({ series }) => series)).size).toBeGreaterThan(1);
});

test("a pool that the first release left blocked pages before its next pass", async () => {
  const { made, begin } = await outage.noQuota();
  await begin();
  await made.advance(HOUR);
  await made.services.store.pools.change("runners", (record) => ({
    record: { ...record, report: { ...record.report, setback: undefined } },
    result: undefined,
  }));
  await sweep(made.services);
  expect((await healthOf(made)).alerts).toMatchObject([{ alert: "pool-blocked", reason: "QuotaExceeded" }]);
});

test("a creation that ends while the worker is stopped is not blamed on the pool", async () => {
  const { made, pool, begin } = await outage.stoppedWorker();
  await pool.scaleTo(4);
  await made.advance(MINUTE / 2);
  expect((await made.services.store.pools.summary("runners")).report.creating).toBeDefined();
  await begin();
  const pager = new Pager(made);
  await pager.listen(2 * HOUR);
  expect(pager.firing).toEqual([{ alert: "worker-stalled" }]);
});

test("while the sweep is stopped, its alert takes the place of the others, and health keeps them", async () => {
  const { made, begin } = await outage.noQuota();
  const pager = new Pager(made);
  await begin();
  await pager.listen(HOUR);
  made.sweeps = false;
  await pager.listen(HOUR, () => expect(pager.firing).not.toEqual([]));
  expect(namesIn(pager.firing)).toEqual(["sweep-stopped"]);
  expect(namesIn((await healthOf(made)).alerts)).toEqual(["sweep-stopped", "pool-blocked"]);
  made.sweeps = true;
  await pager.listen(5 * MINUTE);
  expect(namesIn(pager.firing)).toContain("pool-blocked");
});

test("a problem before the sweep stopped, and one after, are not problems all along", async () => {
  const { made, begin, end } = await outage.failingLists();
  const pager = new Pager(made);
  begin();
  await pager.listen(3 * MINUTE);
  made.sweeps = false;
  await pager.listen(HOUR);
  made.sweeps = true;
  await pager.listen(3 * MINUTE);
  expect((await healthOf(made)).status).toBe("degraded");
  end();
  await pager.listen(HOUR);
  expect(pager.pages.map(({ rule }) => rule)).toEqual(["sweep-stopped"]);
});

test.each([10, 300])("a stopped worker pages with a sweep every %i seconds", async (seconds) => {
  const { made, begin } = await outage.stoppedWorker({ options: { settings: { sweepMs: seconds * 1000 } } });
  const pager = new Pager(made);
  await begin();
  await pager.listen(20 * MINUTE);
  await pager.listen(HOUR, () => expect(pager.firing).toEqual([{ alert: "worker-stalled" }]));
  expect(pager.pages).toMatchObject([{ lapses: 0 }]);
});

test("a stopped worker pages when only a change by someone else waits for it", async () => {
  const { made, pool, stop } = await outage.stoppedWorker();
  const pager = new Pager(made);
  stop();
  made.azure.others.resize(pool, 5);
  await pager.listen(20 * MINUTE);
  expect(pager.firing).toEqual([{ alert: "worker-stalled" }]);
});

test("passes that never finish page, though the pool is scaled every minute", async () => {
  const { made, pool, begin } = await outage.failingPasses();
  const pager = new Pager(made);
  let count = 3;
  await begin();
  await pager.listen(20 * MINUTE, () => pool.scaleTo(++count));
  expect(pager.firing).toEqual([{ alert: "worker-stalled" }]);
});
