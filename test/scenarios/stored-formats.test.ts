// The fixtures are what the first release stored, in format 1. Deployments hold such rows, so a fixture is never made
// again: a release that changes a format adds one, and goes on passing with these.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { digest } from "../../src/model/digest.ts";
import { handleLook } from "../../src/reconcile/worker.ts";
import { decodePool } from "../../src/store/pool-rows.ts";
import { MINUTE, World } from "../support/world.ts";
import { network, reached, writes } from "./probes.ts";

const stored = JSON.parse(readFileSync(new URL("fixtures/format-1.json", import.meta.url), "utf8"));

async function restored() {
  const w = new World({ start: stored.at });
  for (const table of ["state", "archive"]) {
    for (const { partition, key, fields } of stored[table]) {
      const columns = Object.entries(fields).map(([name, value]) => [
        name,
        value.base64 ? Buffer.from(value.base64, "base64") : value,
      ]);
      await w.storage[table].transact(partition, [{ op: "insert", key, fields: Object.fromEntries(columns) }]);
    }
  }
  return w;
}

test.each(Object.keys(stored.answers))("GET %s answers from format-1 rows as it did then", async (path) => {
  const { ok, logs } = await restored();
  expect(await ok("GET", path)).toMatchObject(stored.answers[path]);
  expect(logs).toEqual([]);
});

test("a record that was compressed opens whole", async () => {
  const { ok } = await restored();
  expect(stored.state.find(({ key }) => key === "pool~large").fields).toHaveProperty("detail0");
  const { instances } = (await ok("GET", "pools/large")).status;
  expect(instances).toMatchObject(Array.from({ length: 200 }, (_, i) => ({ id: String(i), state: "parked" })));
});

test("a stored queue message carries out a stored removal, and stored keys and claims still hold", async () => {
  const w = await restored();
  const { azure, api } = w;
  const pool = w.poolCalled("runners", azure.addScaleSet({ name: "runners", running: 3, parked: 1 }).id);
  // The sandbox draws its own vmIds, and the rows know the machines by those of that day.
  const { instances } = stored.answers["pools/runners"].status;
  const vmIds = instances.map(({ id, vmId }) => [azure.machine(pool, id).vmId, vmId]);
  w.restart(
    network(azure, (_, answer) => {
      const reply = answer();
      return {
        ...reply,
        bodyAsText: vmIds.reduce((text, [now, then]) => text?.replaceAll(now, then), reply.bodyAsText),
      };
    }),
  );

  await handleLook(w.services, JSON.parse(stored.message));
  expect(reached(azure, /delete/)).toEqual(["0"]);
  await w.advance(5 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 1, everCreated: 0 });

  const [open, finished] = stored.answers["pools/runners/removals"].removals;
  const repeat = async (key) => (await pool.remove(["1"], {}, { "Idempotency-Key": key })).body.removals;
  expect([await repeat("open"), await repeat("finished")]).toMatchObject([
    [{ id: open.id, state: "done" }],
    [finished],
  ]);
  expect(await api("PUT", "pools/twin", { resourceId: pool.resourceId })).toMatchObject({ status: 409 });
});

const underWay = JSON.parse(readFileSync(new URL("fixtures/format-1-under-way.json", import.meta.url), "utf8"));

/** Makes the first release's calls again, and stores its rows with the ids that the sandbox draws for them today. */
async function resumed({ at, calls, vmIds, rows, messages }) {
  const w = new World();
  const { azure } = w;
  const set = azure.addScaleSet({ name: "runners", running: 4 });
  const renamed = [];
  for (const { at: sentAt, method, path, body, operation } of calls) {
    w.now = sentAt;
    const { headers } = azure.handle({
      method,
      url: azure.origin + path,
      headers: { authorization: "Bearer x" },
      body,
    });
    if (operation) renamed.push([operation, /operations\/([^?]+)/.exec(JSON.stringify(headers))[1]]);
  }
  [w.now, w.nextSweepAt] = [at, at + MINUTE];
  renamed.push(...vmIds.map((vmId, i) => [vmId, azure.machines(set).all[i].vmId]));
  const today = renamed.reduce((text, [then, now]) => text.replaceAll(then, now), JSON.stringify(rows));
  for (const row of JSON.parse(today)) await w.storage.state.transact("state", [{ op: "insert", ...row }]);
  w.storage.queue.messages.push(...messages);
  return { w, pool: w.poolCalled("runners", set.id) };
}

test.each(Object.keys(underWay))(
  "a removal and a growth that format 1 left %s each finish exactly once",
  async (phase) => {
    const { w, pool } = await resumed(underWay[phase]);
    const { operations } = await w.services.store.pools.read("runners");
    expect(operations).toMatchObject([
      { kind: "grow", phase },
      { kind: "delete", phase },
    ]);
    const before = writes(w.azure).length;
    await w.advance(30 * MINUTE);

    expect(writes(w.azure).slice(before)).toEqual([]);
    expect(w.azure.machines(pool)).toMatchObject({ running: 4, parked: 0, everCreated: 2, everDeleted: 2 });
    expect(await pool.status()).toMatchObject({ desired: 4, held: [] });
    const repeated = await pool.remove(["0"], { action: "Delete" }, { "Idempotency-Key": "under-way" });
    expect(repeated.body.removals).toMatchObject([{ instance: "0", state: "done", loweredDesiredBy: 1 }]);
    const { fields } = await w.storage.state.get("state", "pool~runners");
    expect(fields.format).toBe(2);
    expect(fields.summary + fields.detail).not.toMatch(/"(sighting|departed|missed|mismatch)"/);
  },
);

test("format 1's memories of machines and of a short listing are kept", async () => {
  const { rows } = underWay.accepted;
  const { key, fields } = rows.find((row) => row.key === "pool~runners");
  const detail = JSON.parse(fields.detail);
  const { at } = underWay.accepted;
  const gap = { size: 3, unexplained: 2, believedAt: at + MINUTE };
  const pacing = { ...detail.pacing, gap, missed: [{ vmId: "flickered", at }] };
  const { record } = decodePool({ key, fields: { ...fields, detail: JSON.stringify({ ...detail, pacing }) } });

  expect(record.fingerprints).toEqual(JSON.parse(fields.summary).sighting);
  expect(record.pacing.gap).toEqual({ size: 3, unexplained: 2 });
  expect(record.pacing.absences).toMatchObject([
    { vmId: "flickered" },
    { vmId: detail.departed[0].vmId, deleted: true },
  ]);
});

test("format 1's notes of the sweep and of a cluster's pods open", async () => {
  const { storage, services } = new World();
  const mismatches = { graph: { runners: { row: "a", since: 1 } }, lists: {} };
  const store = (key, value) =>
    storage.state.transact("state", [{ op: "insert", key, fields: { format: 1, value: JSON.stringify(value) } }]);
  await store("fleet~memory", { disputes: mismatches, distrusted: {}, listedAt: {}, nodeGroups: {} });
  await store(`watch~${digest("prod")}`, { pending: "p", readAt: 1, outlooks: { runners: "d" } });

  expect(await services.store.fleet.sweepMemory()).toEqual({
    mismatches,
    distrusted: {},
    listedAt: {},
    nodeGroups: {},
  });
  expect(await services.store.clusters.watch("prod")).toEqual({ pending: "p", readAt: 1, digests: { runners: "d" } });
});
