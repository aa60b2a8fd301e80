// Every kind of row but a pool's own, in every way in which it can be bad.
import { describe, expect, test } from "vitest";
import { resourceOf } from "../../src/model/resource-id.ts";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { clusterWorld } from "../kubernetes/scenarios/kube-world.ts";
import { refusal, writes } from "../scenarios/probes.ts";
import { DAY, HOUR, MINUTE, SECOND, world } from "../support/world.ts";
import { alter, aYearAhead, damagesTo, edited, keysIn, laterFormat } from "./rows.ts";

const { subscription } = sandboxDefaults;
const DAMAGES = Object.entries(damagesTo("value"));

/** A pool at rest, with a row of each kind. */
async function fullTable() {
  const w = await world({ running: 3, spec: { fallbackTo: "spare" } });
  const { throttles, fleet } = w.services.store;
  await w.advance(2 * MINUTE);
  await throttles.extend(subscription, "reads", w.now - SECOND);
  await throttles.gauges.record(subscription, () => [{ bucket: "reads", spentMs: 1 }]);
  await fleet.recordPoisoned({ alert: "message-poisoned", since: w.now - HOUR, message: "Long ago." });
  await fleet.setPoolsAtMost(() => 1);
  const key = (prefix) => keysIn(w.storage.state, "state", prefix)[0];
  return Object.assign(w, { spoil: (prefix, change) => alter(w.storage.state, "state", key(prefix), change) });
}

/** Someone stops a machine, and the pool's owner asks for one more. */
async function isKept({ azure, pool, advance }) {
  azure.others.deallocate(azure.machine(pool, "0"));
  await pool.scaleTo(4);
  await advance(6 * MINUTE);
  return azure.machines(pool).running === 4;
}

const TIMED = [
  "lease~",
  "look~pass",
  "throttle~",
  "gauge~",
  "fleet~sweep",
  "fleet~memory",
  "fleet~pruning",
  "fleet~poisoned",
];
const HEALING = [...TIMED, "claim~", "link~", "fleet~backfill", "fleet~count"];

describe.each(HEALING)("the row %s", (prefix) => {
  const ways = [...DAMAGES, ...(TIMED.includes(prefix) ? [["lies a year ahead"]] : [])];

  test.each(ways)("heals by itself when it %s", async (_, change) => {
    const w = await fullTable();
    const { key, etag } = await w.spoil(prefix, change ?? aYearAhead(w.now));
    w.restart();
    expect(await isKept(w)).toBe(true);
    const health = await w.ok("GET", "health");
    expect(health).toMatchObject({ status: "ok", alerts: [], throttles: [] });
    expect(Math.abs(Date.parse(health.lastSweep.at) - w.now)).toBeLessThanOrEqual(MINUTE);
    // A link is read by the pool that it names, and the count by a new pool of a large fleet.
    await w.services.store.pools.namesLinkedTo("pool:spare");
    await w.services.store.fleet.poolsAtMost();
    expect((await w.storage.state.get("state", key))?.etag).not.toBe(etag);
  });

  test("is left alone and reported when it has a later format", async () => {
    const w = await fullTable();
    const row = await w.spoil(prefix, laterFormat);
    w.restart();
    expect(await isKept(w)).toBe(prefix !== "lease~" && prefix !== "throttle~");
    await w.services.store.pools.namesLinkedTo("pool:spare");
    await w.services.store.fleet.setPoolsAtMost(() => 2);
    w.now += 40 * DAY;
    await w.advance(8 * MINUTE);
    expect(await w.storage.state.get("state", row.key)).toEqual(row);
    expect(await w.ok("GET", "health")).toMatchObject({
      status: "degraded",
      unreadable: [expect.stringMatching(`${row.key} has format 3.*Upgrade poolkeeper`)],
    });

    await w.spoil(prefix, (fields) => ({ ...fields, format: 2 }));
    await w.advance(2 * MINUTE);
    expect(await w.ok("GET", "health")).toMatchObject({ status: "ok" });
    expect(keysIn(w.storage.state, "state", "fault~")).toEqual([]);
  });
});

describe("a damaged lease", () => {
  test.each([...DAMAGES, ["lies a year ahead"]])(
    "that %s lets its holder commit nothing, and nobody in at once",
    async (_, change) => {
      const w = await fullTable();
      const [first, second] = [w.services.store, w.newHost().store];
      const { key } = resourceOf(w.pool);
      const { lease } = await first.leases.acquire(key);
      await w.spoil("lease~", change ?? aYearAhead(w.now));
      expect(await second.leases.acquire(key)).toEqual({ busyUntil: w.now + w.settings.leaseMs });
      const commit = first.pools.change("runners", (record) => ({ record: { ...record, desired: 9 } }), { lease });
      await expect(commit).rejects.toThrow("took over");
      w.now += w.settings.leaseMs;
      expect(await second.leases.acquire(key)).toHaveProperty("lease");
    },
  );

  test("is not one of a host whose leases last an hour", async () => {
    const w = await fullTable();
    const { key } = resourceOf(w.pool);
    await w.newHost({ settings: { ...w.settings, leaseMs: HOUR } }).store.leases.acquire(key);
    expect(await w.services.store.leases.acquire(key)).toEqual({ busyUntil: w.now + HOUR });
  });
});

test("a deadline a year ahead goes, and the longest that Azure can ask for stays", async () => {
  const w = await fullTable();
  const longest = w.now + DAY + 10 * SECOND;
  await w.spoil(
    "throttle~",
    edited("value", () => ({ reads: w.now + 365 * DAY, writes: longest })),
  );
  expect(await w.services.store.throttles.deadlines(subscription)).toEqual({ writes: longest });
  w.now += 364.5 * DAY;
  expect(await w.services.store.throttles.deadlines(subscription)).not.toHaveProperty("reads");
});

test("a paced look that lies a year ahead does not keep the sweep from queueing the pool", async () => {
  const w = await fullTable();
  w.deliversEvents = false;
  await w.spoil(
    "look~pass",
    edited("value", (mark) => ({ ...mark, taken: false, paced: true, dueAt: w.now + 365 * DAY })),
  );
  w.azure.others.deallocate(w.azure.machine(w.pool, "0"));
  await w.advance(6 * MINUTE);
  expect(w.azure.machines(w.pool).running).toBe(3);
});

test.each(DAMAGES)("a claim that %s still keeps others from the resource", async (_, change) => {
  const w = await fullTable();
  await w.spoil("claim~", change);
  expect(await w.api("PUT", "pools/twin", { resourceId: w.pool.resourceId })).toMatchObject(
    refusal(409, "ResourceAlreadyManaged", '"runners"'),
  );
});

test.each(["claim~", "link~"])(
  "a pool is forgotten though its %s row is gone, and not past a later one",
  async (prefix) => {
    const w = await fullTable();
    const row = await w.spoil(prefix, laterFormat);
    expect(await w.api("DELETE", "pools/runners")).toMatchObject(refusal(503, "StorageUnavailable", "Upgrade"));
    expect(await w.storage.state.get("state", row.key)).toEqual(row);
    await w.storage.state.remove("state", row.key, row.etag);
    expect(await w.api("DELETE", "pools/runners")).toMatchObject({ status: 204 });
  },
);

describe("the suspension of all pools", () => {
  async function spoiled(change) {
    const w = await fullTable();
    await w.ok("POST", "suspend", {});
    const row = await w.spoil("fleet~suspension", change);
    expect(await isKept(w)).toBe(false);
    expect(writes(w.azure)).toEqual([]);
    expect(await w.pool.status()).toMatchObject({ suspended: { by: "poolkeeper" } });
    expect(await w.ok("GET", "health")).toMatchObject({ status: "degraded", suspended: { by: "poolkeeper" } });
    return Object.assign(w, { row });
  }

  test.each(DAMAGES)("holds when its row %s, until all are resumed", async (_, change) => {
    const w = await spoiled(change);
    await w.ok("POST", "resume", {});
    await w.advance(5 * MINUTE);
    expect(w.azure.machines(w.pool).running).toBe(4);
    expect(await w.ok("GET", "health")).toMatchObject({ status: "ok" });
  });

  test("pages while its row is damaged, and is mended by suspending again", async () => {
    const w = await spoiled(DAMAGES[0][1]);
    await w.advance(15 * MINUTE);
    expect((await w.ok("GET", "health")).alerts).toMatchObject([{ alert: "sweep-degraded" }]);
    await w.ok("POST", "suspend", { reason: "still the incident" });
    await w.advance(MINUTE);
    expect(await w.ok("GET", "health")).toMatchObject({ status: "ok", suspended: { reason: "still the incident" } });
  });

  test("holds when its row has a later format, and nothing overwrites or gets round that", async () => {
    const w = await spoiled(laterFormat);
    for (const route of ["resume", "pools/runners/resume", "suspend"])
      expect((await w.api("POST", route, {})).body.error.message).toContain("Upgrade poolkeeper");
    expect(await w.storage.state.get("state", w.row.key)).toEqual(w.row);
  });
});

test.each([...DAMAGES, ["has a later format", laterFormat]])(
  "an Idempotency-Key whose row %s removes nothing again",
  async (_, change) => {
    const w = await fullTable();
    const remove = (id, key) => w.pool.remove([id], {}, { "Idempotency-Key": key });
    await remove("0", "once");
    await w.settle();
    const row = await w.spoil("request~", change);
    expect(await remove("1", "once")).toMatchObject(refusal(503, "StorageUnavailable", "was used before"));
    expect(await remove("2", "another")).toMatchObject({ status: 202 });
    w.now += 40 * DAY;
    await w.advance(8 * MINUTE);
    expect(w.azure.machine(w.pool, "1").power).toBe("running");
    expect(await w.storage.state.get("state", row.key)).toEqual(row);
  },
);

describe.each(["address", "watch"])("a cluster's %s row", (kind) => {
  test.each([...DAMAGES, ["lies a year ahead"], ["has a later format", laterFormat]])(
    "that %s keeps no pod waiting",
    async (_, change) => {
      const { world: w, addPool, cluster, restart, advance } = clusterWorld({ aks: true });
      const pool = await addPool({ running: 1, spec: { kubernetes: { autoscale: true } } });
      await advance(2 * MINUTE);
      const [key] = keysIn(w.storage.state, "state", `${kind}~`);
      const row = await alter(w.storage.state, "state", key, change ?? aYearAhead(w.now));
      restart();
      cluster.run({ name: "web", replicas: 2, cores: 3 });
      await advance(5 * MINUTE);
      expect(pool.machines().running).toBe(2);
      expect((await w.storage.state.get("state", key)).etag === row.etag).toBe(change === laterFormat);
    },
  );
});

describe.each([
  ["entry~", "removals", "removals"],
  ["history~", "history", "entries"],
])("an archived row %s", (prefix, route, field) => {
  test.each([...DAMAGES, ["has a later format", laterFormat]])(
    "that %s is left out, and the answer says so",
    async (_, change) => {
      const w = await fullTable();
      await w.pool.remove(["0", "1"]);
      await w.settle();
      const all = (await w.ok("GET", `pools/runners/${route}`))[field];
      const { archive } = w.storage;
      const row = await alter(archive, "runners", keysIn(archive, "runners", prefix)[0], change);
      const unreadable = [expect.stringContaining(row.key)];
      expect(await w.ok("GET", `pools/runners/${route}`)).toEqual({ [field]: all.slice(1), unreadable });
      expect(await w.ok("GET", `pools/runners/${route}?limit=1`)).toMatchObject({ [field]: [all[1]] });
      if (route === "removals")
        expect(await w.ok("GET", `removals?instance=${all[0].vmId}`)).toEqual({ removals: [], unreadable });

      w.now += 40 * DAY;
      await w.advance(8 * MINUTE);
      expect(keysIn(archive, "runners")).toEqual(change === laterFormat ? [row.key] : []);
      expect((await w.ok("GET", "health")).status).toBe(change === laterFormat ? "degraded" : "ok");
    },
  );

  test("of a later format is not overwritten when the same thing is archived again", async () => {
    const w = await fullTable();
    await w.pool.remove(["0", "1"]);
    await w.settle();
    const { archive } = w.services.store;
    const held = [await archive.entries("runners", { limit: 99 }), await archive.history("runners", { limit: 99 })];
    const row = await alter(w.storage.archive, "runners", keysIn(w.storage.archive, "runners", prefix)[0], laterFormat);
    await archive.add("runners", ...held);
    expect(await w.storage.archive.get("runners", row.key)).toEqual(row);
  });
});
