import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { expect, test } from "vitest";
import { bucketsOf } from "../../src/azure/buckets.ts";
import { gaugesOf } from "../../src/azure/pacing.ts";
import { handleLook } from "../../src/reconcile/worker.ts";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { MINUTE, SECOND, World } from "../support/world.ts";
import { fleet, refuseGraph, spec } from "./fleet.ts";

const { subscription } = sandboxDefaults;
const refusals = ({ azure }) => azure.audit.calls.filter(({ status }) => status === 429);
const observed = async (made) => (await made.ok("GET", "pools")).pools.filter(({ status }) => status.observedAt).length;

/** Someone else with our identity, or our own API's dry runs. */
function spendReads({ azure }, count) {
  const url = `/subscriptions/${subscription}/providers/Microsoft.Compute/virtualMachineScaleSets?api-version=1`;
  for (let call = 0; call < count; call++) azure.handle({ method: "GET", url, caller: "neighbour" });
}

test("after a 429, no host asks again before the deadline, across restarts", async () => {
  const made = await fleet(30);
  const { azure, pools, advance } = made;
  refuseGraph(made);
  await advance(2 * MINUTE);
  azure.faults.aim("throttle", { method: "GET", bucket: "arm", forMs: 900 * SECOND });
  for (const pool of pools) await pool.scaleTo(4);
  const hosts = [made.newHost(), made.newHost(), made.newHost()];
  for (let step = 0; step < 89; step++) {
    if (step === 30 || step === 60) hosts.splice(0, 3, made.newHost(), made.newHost(), made.newHost());
    made.services = hosts[step % 3];
    await advance(10 * SECOND);
    expect((await made.api("POST", `pools/pool-${step % 30}/reconcile`)).body.held).toMatchObject([
      { reason: "Throttled" },
    ]);
  }
  const [refusal] = refusals(made);
  const armCalls = () => azure.audit.calls.filter((call) => call.sequence > refusal.sequence && call.method === "GET");
  expect(armCalls()).toEqual([]);
  expect((await made.ok("GET", "health")).throttles).toMatchObject([{ bucket: `${subscription}/reads` }]);

  await advance(5 * MINUTE);
  expect(refusals(made)).toHaveLength(1);
  expect(pools.map((pool) => azure.machines(pool).running)).toEqual(pools.map(() => 4));
  expect(armCalls()[0].at).toBeGreaterThanOrEqual(refusal.refusedBy.until);
});

test("a host that froze while it read the deadlines honours one that was stored meanwhile", async () => {
  const made = await fleet(2);
  const { azure, storage } = made;
  await made.advance(2 * MINUTE);
  let isFrozen = false;
  const get = async (partition, key) => {
    const row = await storage.state.get(partition, key);
    if (!key.startsWith("throttle~") || isFrozen) return row;
    isFrozen = true;
    made.restart();
    azure.faults.aim("throttle", { method: "GET", bucket: "arm", forMs: 900 * SECOND });
    await made.pools[1].reconcile();
    made.now += 30 * SECOND;
    return row;
  };
  const state = new Proxy(storage.state, { get: (table, name) => (name === "get" ? get : table[name].bind(table)) });
  made.restart({ storage: { ...storage, state } });
  await made.pools[0].reconcile();
  expect(refusals(made)).toHaveLength(1);
});

test("pools that waited out one throttle come back at different times", async () => {
  const made = await fleet(20);
  await made.advance(2 * MINUTE);
  made.azure.faults.aim("throttle", { method: "GET", bucket: "arm", forMs: 900 * SECOND });
  for (const pool of made.pools) await pool.scaleTo(4);
  await made.advance(18 * MINUTE);
  expect(made.azure.audit.writes()).toHaveLength(20);
  expect(new Set(made.azure.audit.writes().map(({ at }) => at)).size).toBeGreaterThan(10);
});

test("a 429 on the sweep's list holds back the machine lists that share its bucket", async () => {
  const made = await fleet(10);
  refuseGraph(made);
  await made.advance(2 * MINUTE);
  made.azure.faults.aim("throttle", { call: "scaleSet.list", bucket: "subscription", forMs: 600 * SECOND });
  await made.advance(15 * MINUTE);
  expect(refusals(made)).toHaveLength(1);
});

test.each([
  ["pool", { target: "pool-0", bucket: "resource" }, {}],
  ["subscription", { target: "pool-0", bucket: "arm" }, { subscription: "other" }],
])("a throttled %s holds up no other", async (_, aim, place) => {
  const settings = { scopes: [{ subscription }, { subscription: "other" }] };
  const made = await fleet(2, { settings, set: (index) => (index === 1 ? place : {}) });
  await made.advance(2 * MINUTE);
  made.azure.faults.aim("throttle", { ...aim, forMs: 900 * SECOND });
  for (const pool of made.pools) await pool.scaleTo(4);
  await made.advance(0);
  expect(made.pools.map((pool) => made.azure.scaleSet(pool).capacity)).toEqual([3, 4]);
});

/** Three hosts work off the queue, each with as many messages in hand as `host.json` allows. */
async function workSideBySide(made, ms) {
  const hosts = [made.newHost(), made.newHost(), made.newHost()];
  for (const end = made.now + ms; made.now < end; made.now += SECOND) {
    const messages = made.storage.queue.takeVisible();
    const work = async (host) => {
      while (messages.length > 0) await handleLook(host, JSON.parse(messages.shift().text));
    };
    await Promise.all(hosts.flatMap((host) => Array.from({ length: 24 }, () => work(host))));
  }
}

test("a first start on three hosts, with more pools than a bucket holds, meets no 429", async () => {
  const made = await fleet(250, { set: () => ({ running: 1 }) });
  await workSideBySide(made, 3 * MINUTE);
  expect(await observed(made)).toBe(250);
  expect(refusals(made).map(({ refusedBy }) => refusedBy)).toEqual([]);
});

test("nor does one with more agent pools than AKS's bucket holds, which no header reports", async () => {
  const made = new World();
  for (const name of ["a", "b"]) {
    const cluster = made.azure.addCluster({ name });
    for (let index = 0; index < 40; index++)
      await made.manage(made.azure.addAgentPool({ cluster, name: `${name}${index}` }));
  }
  await workSideBySide(made, 3 * MINUTE);
  expect(await observed(made)).toBe(80);
  expect(refusals(made).map(({ refusedBy }) => refusedBy)).toEqual([]);
});

test.each([
  [10, ["growing", "shrinking", "idle"]],
  [120, ["growing", "shrinking"]],
  [175, ["growing"]],
  [230, []],
])("with %i of 250 reads spent, these go at once: %j", async (spent, expected) => {
  const made = new World();
  const add = (name) => made.manage(made.azure.addScaleSet({ name, running: 2 }), spec);
  const [growing, shrinking, idle] = [await add("growing"), await add("shrinking"), await add("idle")];
  await made.advance(3 * MINUTE + SECOND);
  spendReads(made, spent);
  await made.ok("POST", "reconcile");
  const since = made.azure.audit.calls.length;
  const read = () => [
    ...new Set(made.azure.audit.calls.slice(since).flatMap(({ path }) => /Sets\/(\w+)/.exec(path)?.[1] ?? [])),
  ];
  await growing.scaleTo(3);
  await shrinking.scaleTo(1);
  await made.services.store.looks.request({ kind: "check", pool: idle.name });
  await made.advance(0);
  expect(read()).toEqual(expected);
  await made.advance(6 * MINUTE);
  expect(read().sort()).toEqual(["growing", "idle", "shrinking"]);
});

test.each([
  ["growth", 1, 1, "FewCallsLeft"],
  ["deallocation", 14, -1, "will go in one call"],
])("a run of %s calls is held back before its bucket is empty, and sent later", async (_, running, step, why) => {
  const timings = { createMs: 100, deallocateMs: 100, updateMs: 100 };
  const made = await fleet(1, { set: () => ({ running }), sandbox: { timings } });
  const { azure, pools, advance } = made;
  await advance(0);
  for (let change = 1; change <= 13; change++) {
    await pools[0].scaleTo(running + change * step);
    await pools[0].reconcile();
    made.storage.queue.messages.length = 0;
    made.now += SECOND;
  }
  expect((await pools[0].status()).held).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining(why) }),
  );
  await advance(10 * MINUTE);
  expect(azure.machines(pools[0]).running).toBe(running + 13 * step);
  expect(refusals(made)).toEqual([]);
});

test("a count that only looks like an empty bucket is ignored", () => {
  const buckets = bucketsOf("POST", "/subscriptions/s/providers/Microsoft.Compute/virtualMachineScaleSets/a/start");
  const gauges = (left) => {
    const header = `Microsoft.Compute/VMScaleSetActionsSubscriptionMaximum;${left},Microsoft.Compute/VmssQueuedVMOperations;0`;
    return gaugesOf(buckets, createHttpHeaders({ "x-ms-ratelimit-remaining-resource": header }), 0);
  };
  expect(gauges(1499)).toEqual([]);
  expect(gauges(500)).toMatchObject([{ bucket: "compute/setUpdates", fullAt: 2 * MINUTE }]);
});
