import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, World, world } from "../support/world.ts";
import { blockedBy, blocker, refusal, writes } from "./probes.ts";

const tagsOf = (fields) =>
  Object.fromEntries(
    Object.entries({ enabled: "true", ...fields }).map(([name, value]) => [`poolkeeper-${name}`, value]),
  );
const namesIn = async ({ ok }) => (await ok("GET", "pools")).pools.map(({ name }) => name);

async function tagged(fields, set = {}) {
  const w = new World();
  const scaleSet = w.azure.addScaleSet({ name: "CI_Runners", running: 3, tags: tagsOf(fields), ...set });
  await w.advance(MINUTE);
  const retag = async (changed) => {
    w.azure.others.setTags(scaleSet, changed ? tagsOf(changed) : {});
    await w.advance(5 * MINUTE);
  };
  return Object.assign(w, { scaleSet, retag, pool: w.poolCalled("ci-runners", scaleSet.id) });
}

test("the sweep makes a pool of a tagged scale set, named after it, and no pool of any other", async () => {
  const w = await tagged({ max: "5", desired: "1", "scale-down-mode": "deallocate" });
  w.azure.addScaleSet({ name: "plain", running: 1, tags: { "poolkeeper-max": "0" } });
  w.azure.addScaleSet({ name: "off", running: 1, tags: tagsOf({ enabled: "False", max: "0" }) });
  await w.advance(5 * MINUTE);
  expect(await namesIn(w)).toEqual(["ci-runners"]);
  expect(w.azure.machines(w.pool)).toMatchObject({ running: 1, parked: 2 });
});

test("an event makes the pool without waiting for the sweep", async () => {
  const w = new World();
  w.sweeps = false;
  w.azure.others.setTags(w.azure.addScaleSet({ name: "runners" }), {
    "PoolKeeper-Enabled": "TRUE",
    "POOLKEEPER-MIN": " 2 ",
  });
  await w.advance(20 * SECOND);
  expect(w.azure.machines("runners")).toMatchObject({ total: 2 });
});

test("a scale set out of scope is never made a pool", async () => {
  const w = new World();
  w.settings.scopes = [{ ...w.settings.scopes[0], group: "ours" }];
  w.azure.addScaleSet({ name: "plain", group: "ours" });
  w.azure.others.setTags(w.azure.addScaleSet({ name: "foreign", running: 1 }), tagsOf({ max: "0" }));
  await w.advance(5 * MINUTE);
  expect(await namesIn(w)).toEqual([]);
});

test("the desired tag acts when it changes, and so undoes no scale", async () => {
  const { azure, pool, retag } = await tagged({ desired: "3" });
  await pool.scaleTo(4);
  await retag({ desired: "3", owner: "ci" });
  expect(azure.machines(pool)).toMatchObject({ running: 4 });
  await retag({ desired: "2" });
  expect(azure.machines(pool)).toMatchObject({ running: 2 });
});

test.each([
  [{ max: "many" }, "poolkeeper-max"],
  [{ maxx: "1" }, "Did you mean poolkeeper-max?"],
  [{ min: "4", max: "1" }, "poolkeeper-min"],
  [{ enabled: "ture", max: "1" }, "poolkeeper-enabled"],
  [{ name: "Not A Name", max: "1" }, "poolkeeper-name"],
])("the tags %j block that pool alone, by name, until they are mended", async (fields, text) => {
  const w = await tagged(fields);
  const other = w.azure.addScaleSet({ name: "other", tags: tagsOf({ min: "1" }) });
  await w.advance(5 * MINUTE);
  expect(await blocker(w.pool)).toEqual(blockedBy("InvalidTags", text));
  expect(writes(w.azure).map(({ resourceId }) => resourceId)).toEqual([other.id]);
  await w.retag({ max: "1" });
  expect(w.azure.machines(w.pool)).toMatchObject({ running: 1 });
});

test("an applied spec wins over tags, under its own name too, and keeps the desired count", async () => {
  const w = await tagged({ max: "9" });
  await w.pool.scaleTo(4);
  const applied = await w.manage(w.scaleSet, { name: "applied", capacity: { max: 5 } });
  await w.retag({ max: "1" });
  expect(await namesIn(w)).toEqual(["applied"]);
  expect(await applied.status()).toMatchObject({ desired: 4, counts: { running: 4 } });
});

test("taking the tag off stops management and changes nothing in Azure", async () => {
  const w = await tagged({ max: "9" });
  expect(await w.api("DELETE", "pools/ci-runners")).toMatchObject(refusal(409, "ManagedByTag"));
  w.deliversEvents = false;
  w.azure.others.setTags(w.scaleSet, {});
  await w.pool.scaleTo(0);
  await w.advance(HOUR);
  expect([await namesIn(w), writes(w.azure)]).toEqual([[], []]);
});

test("a read from before the tags were set does not make a new pool be forgotten", async () => {
  const w = new World();
  const scaleSet = w.azure.addScaleSet({ name: "CI_Runners", running: 3 });
  await w.advance(MINUTE);
  w.azure.others.setTags(scaleSet, tagsOf({ max: "9" }));
  while ((await namesIn(w)).length === 0) await w.advance(SECOND);
  const pool = w.poolCalled("ci-runners", scaleSet.id);
  await w.whileBusy(pool, () => pool.scaleTo(5));
  w.azure.faults.aim("laggingRead", { call: "scaleSet.get", forMs: 59 * SECOND });
  await w.advance(10 * MINUTE);
  expect([w.azure.faults.fired.laggingRead, w.azure.machines(pool).running]).toEqual([1, 5]);
});

test("the pass that finds the suspended tag plans nothing, and the one that finds it gone is followed by one that acts", async () => {
  const w = await tagged({ max: "9" });
  w.deliversEvents = false;
  w.azure.others.setTags(w.scaleSet, tagsOf({ max: "9", desired: "1", suspended: "true" }));
  await w.pool.reconcile();
  expect(await w.pool.removals()).toEqual([]);
  w.azure.others.setTags(w.scaleSet, tagsOf({ max: "9", desired: "1" }));
  await w.pool.reconcile();
  await w.advance(10 * SECOND);
  expect(writes(w.azure)).toHaveLength(1);
});

test("a pool that one change of tags bounds and suspends goes on following its size", async () => {
  const w = await tagged({});
  await w.retag({ max: "9", suspended: "true" });
  w.azure.others.resize(w.scaleSet, 6);
  await w.advance(HOUR);
  await w.retag({ max: "9" });
  await w.advance(HOUR);
  expect([writes(w.azure), w.azure.machines(w.pool).running]).toEqual([[], 6]);
});

test("a pool that one change of tags makes a replacement and suspends does not retire the old one", async () => {
  const w = await tagged({ max: "9" });
  const old = w.azure.addScaleSet({ name: "old", running: 2, tags: tagsOf({ max: "9" }) });
  await w.advance(10 * MINUTE);
  await w.retag({ max: "9", replaces: "old", suspended: "true" });
  await w.advance(HOUR);
  expect([writes(w.azure), w.azure.machines(old).running]).toEqual([[], 2]);
});

test("an applied pool cannot be forgotten while a tag would bring it back", async () => {
  const { api } = await world({ tags: tagsOf({}) });
  expect(await api("DELETE", "pools/runners")).toMatchObject(refusal(409, "ManagedByTag"));
});

test("the name tag renames the pool, which keeps its count", async () => {
  const w = await tagged({ max: "9" });
  await w.pool.scaleTo(4);
  await w.retag({ max: "9", name: "builders" });
  expect(await namesIn(w)).toEqual(["builders"]);
  expect((await w.ok("GET", "pools/builders")).status).toMatchObject({ desired: 4, counts: { running: 4 } });
});

test("scale sets of one name in two groups become two pools", async () => {
  const w = await tagged({ max: "9" });
  const twin = w.azure.addScaleSet({ name: "CI_Runners", group: "second", tags: tagsOf({ min: "1" }) });
  await w.advance(5 * MINUTE);
  expect(await namesIn(w)).toEqual(["ci-runners", expect.stringMatching(/^ci-runners-/)]);
  expect([w.azure.machines(w.pool).total, w.azure.machines(twin).total]).toEqual([3, 1]);
});

test("a tagged pool goes with its scale set", async () => {
  const w = await tagged({ max: "9" });
  w.azure.others.deleteScaleSet(w.scaleSet);
  await w.advance(15 * MINUTE);
  expect(await namesIn(w)).toEqual([]);
});
