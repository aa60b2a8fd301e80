// What a request costs in table calls and rows, which must not grow with the fleet or the archive.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { digest } from "../../src/model/digest.ts";
import { orderedId } from "../../src/model/history.ts";
import { LIMITS } from "../../src/model/limits.ts";
import { declare } from "../../src/plan/requests/declare.ts";
import { INDEX_PARTITION, newestFirst } from "../../src/store/archive-index.ts";
import { refusal } from "../scenarios/probes.ts";
import { DAY, HOUR, MINUTE, World, world } from "../support/world.ts";
import { fleet } from "../sweep/fleet.ts";
import { alter, damagesTo, keysIn, laterFormat, meter } from "./rows.ts";

const machine = (n) => ({ id: `${n}`, vmId: `vm-${n}`, name: `name_${n}`, computerName: `HOST${n}` });
const finished = (at, n) => ({
  id: orderedId(at + n, "00000000", 0),
  machine: machine(n),
  action: "Delete",
  state: "done",
  requestedAt: at + n,
  finishedAt: at + n,
});
const happened = (at, n, action, machines) => ({ id: orderedId(at + n, "00000000", 0), at: at + n, action, machines });
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

describe("finding a machine", () => {
  test.each([
    ["removals?instance=host7", "removals"],
    ["machines?instance=VM-7", "removals"],
    ["pools/runners/removals?instance=name_7", "removals"],
    ["pools/runners/history?instance=vm-7", "entries"],
  ])("by GET %s reads a few of 3,000 archived rows", async (path, field) => {
    const w = await world({ running: 1 });
    await w.advance(MINUTE);
    const history = times(1500, (n) => happened(w.now, n, "Delete", [machine(n)]));
    await w.services.store.archive.add(
      "runners",
      times(1500, (n) => finished(w.now, n)),
      history,
    );
    w.restart();
    const { result, calls, rows, scans } = await meter(w.storage.archive)(() => w.ok("GET", path));
    expect(result[field]).toMatchObject([{ id: history[7].id }]);
    expect(scans).toBe(0);
    expect(Math.max(calls, rows)).toBeLessThanOrEqual(3);
  });

  test("pages through its history, with what it shares with a crowd and nothing of another crowd", async () => {
    const w = await world({ running: 1 });
    await w.advance(MINUTE);
    const named = [[machine(7)], times(50, machine), times(50, (n) => machine(n + 100)), [machine(8)]];
    const history = times(12, (n) => happened(w.now, n, "Evicted", named[n % 4]));
    await w.services.store.archive.add("runners", [], history);
    const ids = [];
    for (let next = ""; next !== undefined; ) {
      const page = await w.ok("GET", `pools/runners/history?instance=vm-7&limit=2${next && `&next=${next}`}`);
      ids.push(...page.entries.map(({ id }) => id));
      next = page.next;
    }
    const expected = [9, 8, 5, 4, 1, 0].map((n) => history[n].id);
    expect(ids).toEqual(expected);
    const found = await w.ok("GET", "machines?instance=vm-7");
    expect(found.history).toMatchObject(expected.map((id) => ({ id, instances: [{ vmId: "vm-7" }] })));
  });

  test("reads one record whole, and a few bytes of each other pool", async () => {
    const w = await fleet(30);
    await w.advance(MINUTE);
    const { vmId } = w.azure.machine(w.pools[7], "1");
    const measure = meter(w.storage.state);
    const one = await measure(() => w.ok("GET", "pools/pool-7"));
    const { result, calls, bytes } = await measure(() => w.ok("GET", `machines?instance=${vmId}`));
    expect(result.present).toMatchObject([{ pool: "pool-7", vmId }]);
    expect(calls).toBeLessThanOrEqual(3);
    expect(bytes).toBeLessThan(one.bytes + 30 * 100);
  });

  test.each([{}, { machineHashes: "?" }, { machineHashes: 7 }])(
    "reads a record whose hashes are %j",
    async (hashes) => {
      const w = await world({ running: 1 });
      await alter(w.storage.state, "state", "pool~runners", ({ machineHashes: _, ...fields }) => ({
        ...fields,
        ...hashes,
      }));
      expect((await w.ok("GET", "machines?instance=0")).present).toHaveLength(1);
    },
  );

  test("says when the record that may have it cannot be read", async () => {
    const w = await world({ running: 1 });
    await alter(w.storage.state, "state", "pool~runners", damagesTo("detail")["does not parse"]);
    expect(await w.ok("GET", "machines?instance=0")).toMatchObject({
      present: [],
      unreadable: [expect.stringContaining("pool~runners")],
    });
  });
});

describe("the archive's index", () => {
  test("takes 1,000 removals in under 70 calls, and again in under 100", async () => {
    const w = new World();
    const history = times(3, (n) => happened(w.now, n, "Delete", times(1000, machine)));
    const add = () =>
      w.services.store.archive.add(
        "runners",
        times(1000, (n) => finished(w.now, n)),
        history,
      );
    const measure = meter(w.storage.archive);
    expect((await measure(add)).calls).toBeLessThan(70);
    expect((await measure(add)).calls).toBeLessThan(100);
  });

  test("is pruned with its entries, a damaged row too, and none of a later format", async () => {
    const w = await world({ running: 1 });
    const { archive } = w.storage;
    const late = { ...finished(w.now, 1), finishedAt: w.now + 10 * DAY };
    await w.services.store.archive.add("runners", [finished(w.now, 0), late], []);
    const rowOf = (alias) => keysIn(archive, INDEX_PARTITION, digest(alias))[0];
    const later = await alter(archive, INDEX_PARTITION, rowOf("vm-0"), laterFormat);
    await alter(archive, INDEX_PARTITION, rowOf("name_0"), () => ({}));
    expect((await w.ok("GET", "removals?instance=name_0")).removals).toHaveLength(1);
    w.now += 35 * DAY;
    await w.advance(8 * MINUTE);
    expect(keysIn(archive, INDEX_PARTITION)).toHaveLength(5);
    expect((await w.ok("GET", "removals?instance=vm-1")).removals).toHaveLength(1);
    w.now += 6 * DAY;
    await w.advance(8 * MINUTE);
    expect(keysIn(archive, INDEX_PARTITION)).toEqual([later.key]);
  });
});

describe("what format 1 archived", () => {
  const stored = JSON.parse(readFileSync(new URL("../scenarios/fixtures/format-1.json", import.meta.url), "utf8"));

  test("is found by a scan at first, and by the index after one sweep", async () => {
    const w = new World({ start: stored.at });
    for (const table of ["state", "archive"]) {
      for (const { partition, key, fields } of stored[table].filter(({ key }) => key !== "pool~large"))
        await w.storage[table].transact(partition, [{ op: "insert", key, fields }]);
    }
    const done = stored.answers["pools/runners/removals"].removals.find(({ state }) => state === "done");
    const measure = meter(w.storage.archive);
    const paths = ["removals", "machines", "pools/runners/removals", "pools/runners/history"];
    const find = () => Promise.all(paths.map((path) => w.ok("GET", `${path}?instance=${done.vmId}`)));
    const before = await measure(find);
    expect(before).toMatchObject({ scans: 2, result: [...times(3, () => ({ removals: [done] })), {}] });
    expect(before.result[3].entries.length).toBeGreaterThan(0);
    await w.services.store.pruning.step(1);
    w.restart();
    expect(await measure(find)).toMatchObject({ scans: 0, result: before.result });
  });

  test("is entered a little at each sweep, by any host, also for forgotten pools", async () => {
    const w = new World();
    const insert = (table, partition, key, fields) =>
      w.storage[table].transact(partition, [{ op: "insert", key, fields: { format: 1, ...fields } }]);
    // The first pool has more rows than one step takes, and there are more pools than that.
    const poolOf = (n) => `gone-${n < 2500 ? 0 : n - 2499}`;
    for (let n = 0; n < 2560; n++) {
      const entry = finished(w.now, n);
      if (n >= 2499) await insert("state", "state", `pool~${poolOf(n)}`, { summary: "null", writes: "[]" });
      const fields = { value: JSON.stringify(entry), alias0: digest(entry.machine.vmId) };
      await insert("archive", poolOf(n), `entry~${newestFirst(entry.id)}`, fields);
    }
    const measure = meter(w.storage.archive);
    const scans = [];
    for (let step = 0; step < 3; step++) {
      w.restart();
      expect((await measure(() => w.services.store.pruning.step(1))).calls).toBeLessThan(200);
      const found = await measure(() =>
        Promise.all([0, 2499, 2508].map((n) => w.ok("GET", `removals?instance=vm-${n}`))),
      );
      expect(found.result.map(({ removals }) => removals.length)).toEqual([1, 1, 1]);
      scans.push(found.scans);
    }
    expect(scans).toEqual([3, 3, 0]);
    expect(keysIn(w.storage.archive, INDEX_PARTITION)).toHaveLength(4 * 2560);
  });
});

describe("a PUT", () => {
  /** Pools `p0` and up, stored directly, and counted by a sweep. */
  async function stocked(count, specOf = (_n) => ({})) {
    const w = new World();
    const base = w.azure.addScaleSet({ name: "set" }).id;
    const { pools, fleet } = w.services.store;
    for (let n = 0; n < count; n++) {
      const declaration = {
        spec: { name: `p${n}`, resourceId: `${base}p${n}`, ...specOf(n) },
        source: "applied",
        by: "x",
      };
      await pools.change(`p${n}`, () => ({
        record: declare(undefined, declaration, { now: w.now, nonce: "0".repeat(36) }),
      }));
    }
    await fleet.recordSweep({ at: w.now, pools: count, queued: 0, problems: [], nodeGroups: [] });
    const measure = meter(w.storage.state);
    const put = (name, spec) =>
      measure(() => w.api("PUT", `pools/${name}`, { resourceId: base + name, capacity: {}, ...spec }));
    return Object.assign(w, { put });
  }
  const chainOf = (length) => (n) => (n + 1 < length ? { fallbackTo: `p${n + 1}` } : {});

  test("that names a pool at the head of a long chain follows none of it", async () => {
    const { put } = await stocked(300, chainOf(300));
    const { result, rows } = await put("new", { fallbackTo: "p0" });
    expect([result.status, rows < 40]).toEqual([201, true]);
  });

  test.each([
    [5, 40],
    [250, 450],
  ])("finds the cycle that it would close through %i of 300 pools, in under %i rows", async (length, most) => {
    const { put } = await stocked(300, chainOf(length));
    const { result, rows } = await put(`p${length - 1}`, { fallbackTo: "p0" });
    expect(result).toMatchObject(refusal(400, "InvalidInput", "p0"));
    expect(rows).toBeLessThan(most);
  });

  test("counts the pools without listing them, until there is no room", async () => {
    const { put, api } = await stocked(LIMITS.pools - 2);
    for (const name of ["a", "b"]) {
      const { result, rows } = await put(name);
      expect([result.status, rows < 40]).toEqual([201, true]);
    }
    expect((await put("c")).result).toMatchObject(refusal(400, "LimitExceeded", "5001"));
    expect((await put("a", { owner: "me" })).result.status).toBe(200);
    expect(await api("DELETE", "pools/a")).toMatchObject({ status: 204 });
    expect((await put("c")).result.status).toBe(201);
  });
});

describe("GET pools with the ETag of the last", () => {
  async function polled(set) {
    const w = await world({ running: 2, ...set });
    await w.advance(2 * MINUTE);
    const first = await w.api("GET", "pools");
    const again = (etag = first.headers.etag) => w.api("GET", "pools", undefined, { "If-None-Match": etag });
    return Object.assign(w, { first, again });
  }

  test("answers 304 from a cold host while nothing changes, and reads no summary", async () => {
    const w = await polled();
    await w.advance(10 * MINUTE);
    w.now += HOUR;
    w.restart();
    const { result, calls, bytes } = await meter(w.storage.state)(() => w.again(`"other", ${w.first.headers.etag}`));
    expect(result).toEqual({ status: 304, headers: w.first.headers });
    expect([calls, bytes < 50]).toEqual([3, true]);
    expect(await w.api("GET", "pools")).toEqual(w.first);
  });

  const spoil = (column) => (w) => alter(w.storage.state, "state", "pool~runners", damagesTo(column)["does not parse"]);

  test.each([
    ["a new count", (w) => w.pool.scaleTo(3)],
    ["a pass", (w) => w.pool.reconcile()],
    ["a new pool", (w) => w.manage(w.azure.addScaleSet({ name: "new" }))],
    ["a forgotten pool", (w) => w.ok("DELETE", "pools/runners")],
    ["the suspension of all", (w) => w.services.store.fleet.setSuspension({ by: "x", reason: "y", since: w.now })],
    ["a restart that only observes", (w) => w.restart({ settings: { ...w.settings, observeOnly: true } })],
    ["damage to a summary", spoil("summary")],
    ["damage to a detail", spoil("detail")],
  ])("answers 200 after %s", async (_, happen) => {
    const w = await polled();
    await happen(w);
    const second = await w.again();
    expect(second.status).toBe(200);
    expect(second.body).not.toEqual(w.first.body);
    expect(await w.again(second.headers.etag)).toMatchObject({ status: 304 });
  });

  test("lets the hours of parked machines fall behind by an hour at most", async () => {
    const w = await polled({ parked: 2 });
    w.now += 30 * MINUTE;
    expect(await w.again()).toMatchObject({ status: 304 });
    w.now += 30 * MINUTE;
    expect((await w.again()).body.pools[0].status.parkedMachineHours).toBeGreaterThan(2);
  });
});
