// A pool's own row, in every way in which it can be bad: it is shown, it stops nothing else, and it can be mended.
import { describe, expect, test } from "vitest";
import { VIEWS } from "../../src/model/views.ts";
import { handleEvent } from "../../src/reconcile/events.ts";
import { clusterWorld } from "../kubernetes/scenarios/kube-world.ts";
import { blockedBy, blocker, reached, refusal, writes } from "../scenarios/probes.ts";
import { DAY, MINUTE, World, world } from "../support/world.ts";
import { armEvent, enabled, spec } from "../sweep/fleet.ts";
import { alter, damagesTo, edited, keyOf, keysIn, laterFormat } from "./rows.ts";

const ofColumn = (column) => Object.entries(damagesTo(column)).map(([how, change]) => [`${column} ${how}`, change]);
const field = (column, change) => edited(column, (value) => ({ ...value, ...change(value) }));

const DAMAGES = [
  ...ofColumn("summary"),
  ...ofColumn("detail").slice(0, -1),
  ["summary is null", edited("summary", () => null)],
  ["count is text", field("summary", () => ({ desired: "1" }))],
  ["spec has no resource", field("summary", ({ spec }) => ({ spec: { ...spec, resourceId: "x" } }))],
  ["spec is another pool's", field("summary", ({ spec }) => ({ spec: { ...spec, name: "other" } }))],
  ["report has an impossible time", field("summary", ({ report }) => ({ report: { ...report, observedAt: 1e20 } }))],
  ["ledger holds a null", field("detail", () => ({ ledger: [null] }))],
  ["columns are all gone", () => ({})],
];
const HALVES = ["summary", "detail"].map((column) => [column, damagesTo(column)["does not parse"]]);

async function twoPools(set = {}) {
  const w = await world({ running: 3, ...set });
  const other = await w.manage(w.azure.addScaleSet({ name: "other", running: 3 }), spec);
  await w.advance(2 * MINUTE);
  const spoil = (change, key = "pool~runners") => alter(w.storage.state, "state", key, change);
  return Object.assign(w, { other, spoil });
}

const writesTo = ({ azure }, { resourceId }) => writes(azure).filter((call) => call.resourceId === resourceId);

describe.each([...DAMAGES, ["format is a later one", laterFormat]])("a pool whose %s", (_, change) => {
  test("is shown and left alone, and the others go on", async () => {
    const w = await twoPools();
    const { ok, api, azure, pool, other, advance } = w;
    const row = await w.spoil(change);
    await handleEvent(w.services, armEvent(pool.resourceId));
    await other.scaleTo(1);
    await advance(3 * MINUTE);

    const advice = change === laterFormat ? "Upgrade poolkeeper" : "applied again";
    const { pools } = await ok("GET", "pools");
    expect(pools.map(({ name }) => name)).toEqual(["other", "runners"]);
    expect(VIEWS.pool.parse(pools[1]).status).toMatchObject({ held: [blockedBy("RecordUnreadable", advice)] });
    expect(await blocker(pool)).toEqual(blockedBy("RecordUnreadable", advice));
    expect(await ok("GET", "health")).toMatchObject({
      status: "degraded",
      lastSweep: { pools: 2, problems: [expect.stringContaining("pool~runners")] },
    });
    expect(await api("PUT", "pools/runners/desired", { count: 0 })).toMatchObject(
      refusal(503, "StorageUnavailable", advice),
    );
    expect(await api("PUT", "pools/twin", { resourceId: pool.resourceId })).toMatchObject(
      refusal(409, "ResourceAlreadyManaged"),
    );
    expect(await api("POST", "validate", { name: "twin", resourceId: pool.resourceId })).toMatchObject({ status: 409 });
    expect((await pool.history()).length).toBeGreaterThan(0);

    await ok("POST", "suspend", {});
    expect(await ok("POST", "resume", {})).toMatchObject({ resumed: ["other"] });
    w.now += 40 * DAY;
    await advance(17 * MINUTE);
    expect((await ok("GET", "health")).alerts).toMatchObject([{ alert: "sweep-degraded" }]);
    expect([azure.machines(other).running, writesTo(w, pool), w.storage.queue.messages]).toEqual([1, [], []]);
    expect(await w.storage.state.get("state", row.key)).toEqual(row);
  });
});

describe.each(DAMAGES)("a pool whose %s", (_, change) => {
  test("is mended by apply, and loses no machine to a count that is out of date", async () => {
    const stated = { ...spec, capacity: { ...spec.capacity, desired: 1 } };
    const w = await twoPools({ running: 1, spec: stated });
    await w.pool.scaleTo(3);
    await w.advance(5 * MINUTE);
    await w.spoil(change);
    const body = { name: "runners", resourceId: w.pool.resourceId, ...stated };
    await w.ok("POST", "plan", body);
    const { token, previews } = await w.ok("PUT", "previews/pools/runners", body);
    expect(previews).toMatchObject([{ desired: { to: 3 }, park: 0, delete: 0 }]);
    expect(await w.api("PUT", `pools/runners?expect=${token}`, body)).toMatchObject({ status: 200 });
    await w.advance(8 * MINUTE);

    expect(await w.pool.status()).toMatchObject({ desired: 3, counts: { running: 3 }, held: [] });
    expect(await w.pool.removals()).toEqual([]);
    expect(await w.pool.history()).toContainEqual(expect.objectContaining({ action: "Mend", by: "an API caller" }));
    expect(await w.ok("GET", "health")).toMatchObject({ status: "ok" });
    await w.pool.scaleTo(2);
    await w.advance(2 * MINUTE);
    expect(w.azure.machines(w.pool).running).toBe(2);
  });

  test("is forgotten whole, and its resource is free", async () => {
    const w = await twoPools({ spec: { fallbackTo: "other" } });
    await w.spoil(change);
    await w.ok("DELETE", "previews/pools/runners");
    expect(await w.api("DELETE", "pools/runners")).toMatchObject({ status: 204 });
    expect(await w.api("GET", "pools/runners")).toMatchObject({ status: 404 });
    expect((await w.pool.history()).slice(0, 2)).toMatchObject([{ action: "Forget" }, { action: "Mend" }]);
    expect(keysIn(w.storage.state, "state").filter((key) => /^(claim|link)/.test(key))).toEqual([
      keyOf("claim", w.other),
    ]);
    expect(await w.api("PUT", "pools/twin", { resourceId: w.pool.resourceId })).toMatchObject({ status: 201 });
  });
});

test("neither apply nor forget touches a row of a later format", async () => {
  const w = await twoPools();
  const row = await w.spoil(laterFormat);
  const refused = refusal(503, "StorageUnavailable", "Upgrade poolkeeper");
  expect(await w.api("PUT", "pools/runners", { resourceId: w.pool.resourceId })).toMatchObject(refused);
  expect(await w.api("DELETE", "pools/runners")).toMatchObject(refused);
  expect(await w.storage.state.get("state", row.key)).toEqual(row);
});

test.each(Object.entries(damagesTo("writes")).slice(0, -1))(
  "a pool whose list of writes %s just goes on",
  async (_, change) => {
    const w = await twoPools();
    await w.spoil(change);
    await w.pool.scaleTo(1);
    await w.advance(2 * MINUTE);
    expect([w.azure.machines(w.pool).running, (await w.ok("GET", "health")).status]).toEqual([1, "ok"]);
  },
);

describe("a damaged detail that nothing has a reason to read", () => {
  test.each([
    ["the next sweep of a warm host", 0],
    ["the day's pruning of a cold one", DAY],
  ])("is found by %s", async (_, ms) => {
    const w = await twoPools();
    await w.advance(10 * MINUTE);
    await w.spoil(HALVES[1][1]);
    if (ms) w.restart();
    // Without a queue, no safety read can be what finds it.
    w.storage.queue.send = async () => {};
    w.now += ms;
    await w.advance(ms ? 6 * MINUTE : MINUTE);
    expect((await w.ok("GET", "health")).lastSweep.problems).toEqual([expect.stringContaining("its detail")]);
  });

  test("does not hold up the resuming of all pools that first meets it", async () => {
    const w = await twoPools();
    await w.ok("POST", "suspend", {});
    await w.spoil(HALVES[1][1]);
    w.restart();
    expect(await w.ok("POST", "resume", {})).toMatchObject({ resumed: ["other"] });
  });
});

describe.each(HALVES)("when a pool's %s is lost", (half, change) => {
  test("mending it takes no other machine in place of one that was named", async () => {
    const w = await twoPools();
    w.azure.faults.aim("serverError", { call: "scaleSet.deallocate", status: 403, times: 1 });
    await w.pool.remove(["0"]);
    await w.advance(0);
    await w.spoil(change);
    await w.pool.apply(spec);
    await w.advance(40 * MINUTE);
    // The entry is in the detail.
    expect(reached(w.azure, /deallocate/)).toEqual(half === "summary" ? ["0"] : []);
    expect(w.azure.machines(w.pool).running).toBe(half === "summary" ? 2 : 3);
  });

  test.each(["apply", "forget"])("%s lets no write start while a lost call can still land", async (how) => {
    const w = await twoPools();
    await w.spoil(change);
    if (how === "forget") await w.ok("DELETE", "pools/runners");
    await w.pool.apply({ ...spec, capacity: { desired: 5 } });
    await w.advance(2.5 * w.settings.leaseMs);
    expect(writes(w.azure)).toEqual([]);
    await w.advance(4 * MINUTE);
    expect(w.azure.machines(w.pool).running).toBe(5);
  });

  test("it stays suspended", async () => {
    const w = await twoPools();
    await w.ok("POST", "pools/runners/suspend", { reason: "incident" });
    await w.advance(MINUTE);
    await w.spoil(change);
    expect(await w.pool.apply(spec)).toMatchObject({ status: { suspended: { reason: "incident" } } });
  });

  test("its name keeps its resource", async () => {
    const w = await twoPools();
    await w.spoil(change);
    const { id } = w.azure.addScaleSet({ name: "third" });
    expect(await w.api("PUT", "pools/runners", { resourceId: id })).toMatchObject(refusal(409, "ResourceIdFixed"));
  });

  test("and its claim with it, the resource is still nobody else's, and apply mends both", async () => {
    const w = await twoPools();
    await w.spoil(change);
    await w.spoil(damagesTo("value")["does not parse"], keyOf("claim", w.pool));
    const twin = () => w.api("PUT", "pools/twin", { resourceId: w.pool.resourceId });
    expect((await twin()).body.error.message).toContain('"runners"');
    await w.pool.apply(spec);
    expect(await twin()).toMatchObject(refusal(409, "ResourceAlreadyManaged"));
  });

  test.each(["runners", "renamed"])(
    "a tag that names it %s does not take its set over, until it is forgotten",
    async (name) => {
      const w = new World();
      const set = w.azure.addScaleSet({ name: "runners", running: 3, tags: enabled });
      await w.advance(5 * MINUTE);
      const row = await alter(w.storage.state, "state", "pool~runners", change);
      w.azure.others.setTags(set, { ...enabled, "poolkeeper-name": name });
      await w.ok("POST", "reconcile");
      await w.advance(10 * MINUTE);
      expect(keysIn(w.storage.state, "state", "pool~")).toEqual([row.key]);
      expect(await w.storage.state.get("state", row.key)).toEqual(row);

      await w.ok("DELETE", "pools/runners");
      await w.advance(15 * MINUTE);
      expect((await w.ok("GET", "pools")).pools).toMatchObject([{ name, status: { desired: 3, held: [] } }]);
      expect(writes(w.azure)).toEqual([]);
    },
  );

  test("a tagged pool that is forgotten comes back without losing machines to the count in its tags", async () => {
    const w = new World();
    const set = w.azure.addScaleSet({ name: "runners", running: 1, tags: { ...enabled, "poolkeeper-desired": "1" } });
    await w.advance(5 * MINUTE);
    await w.poolCalled("runners", set.id).scaleTo(3);
    await w.advance(5 * MINUTE);
    await alter(w.storage.state, "state", "pool~runners", change);
    await w.ok("DELETE", "pools/runners");
    await w.advance(15 * MINUTE);
    expect((await w.ok("GET", "pools/runners")).status).toMatchObject({ desired: 3, counts: { running: 3 } });
    expect(w.azure.machines(set).everDeleted).toBe(0);
  });

  test("the other pools of its cluster still grow for their pods", async () => {
    const { world: w, addPool, cluster, advance } = clusterWorld();
    const kubernetes = { autoscale: true };
    await addPool({ name: "first", running: 1, spec: { kubernetes: { ...kubernetes, priority: 9 } } });
    const second = await addPool({ name: "second", running: 1, spec: { kubernetes } });
    await advance(2 * MINUTE);
    await alter(w.storage.state, "state", "pool~first", change);
    cluster.run({ name: "job", cores: 3, replicas: 3 });
    await advance(5 * MINUTE);
    expect(second.machines().running).toBe(2);
  });

  test("a Node that it had cordoned is given back once it is mended, or drained if the removal is not lost", async () => {
    const { world: w, addPool, cluster, advance, cordoned } = clusterWorld();
    const pool = await addPool({ running: 2, spec: { kubernetes: { drain: "WhenIdle" } } });
    cluster.run({ name: "job" }, pool.nodes[0]);
    await advance(MINUTE);
    await pool.remove(["0"]);
    await advance(MINUTE);
    expect(cordoned()).toEqual([pool.nodes[0]]);
    await alter(w.storage.state, "state", "pool~work", change);
    await pool.apply(pool.spec);
    await advance(6 * MINUTE);
    expect([cordoned(), pool.machines().running]).toEqual([half === "summary" ? [pool.nodes[0]] : [], 2]);
  });
});
