// Other scalers of a scale set.
import { describe, expect, test } from "vitest";
import { ALL_RIGHTS, HOUR, MINUTE, World } from "../support/world.ts";
import { blockedBy, blocker, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

const WANTS_TWO = { capacity: { min: 0, max: 9, desired: 2 } };

describe("a scaler that undoes our size", () => {
  async function fought({ size = 5, everyMs = 5 * MINUTE, capacity = { desired: 3 } } = {}) {
    const made = await world({ running: 3, spec: { capacity, scaleDownMode: "Delete" } });
    for (let round = 0; round < 12; round++) {
      made.azure.others.resize(made.pool, size);
      await made.advance(everyMs);
    }
    return made;
  }

  test.each([
    [5, 5],
    [1, 5],
    [5, 35],
    [1, 35],
    [5, 60],
  ])("by setting %i every %i minutes is given way to after three rounds", async (size, minutes) => {
    const { azure, pool, advance } = await fought({ size, everyMs: minutes * MINUTE });
    await advance(24 * HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", "undone"));
    expect(azure.machines(pool)).toMatchObject({ running: size });
    expect(writes(azure)).toHaveLength(3);
  });

  test("with standby machines that are outdated as they come is given way to as well", async () => {
    const spec = { capacity: { desired: 0 }, scaleDownMode: "Delete", refresh: { maxLifetime: "2h" } };
    const standbyPool = { size: 9, power: "running" };
    const { azure, pool, advance } = await world({ mode: "Flexible", standbyPool, spec });
    await advance(3 * HOUR);
    for (let round = 0; round < 6; round++) {
      azure.others.resize(pool, 1);
      await advance(35 * MINUTE);
    }
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", "undone"));
    expect(azure.machines(pool)).toMatchObject({ running: 1, everDeleted: 3 });
  });

  test.each([
    ["retry", ({ ok }) => ok("POST", "pools/runners/retry"), 3],
    ["scale", ({ pool }) => pool.scaleTo(4), 4],
    ["a new count in the spec", ({ pool }) => pool.apply({ capacity: { desired: 2 }, scaleDownMode: "Delete" }), 2],
    [
      "another change of the spec",
      ({ pool }) => pool.apply({ owner: "ci", capacity: { desired: 3 }, scaleDownMode: "Delete" }),
      5,
    ],
  ])("after %s the pool has %3$i machines", async (_, act, running) => {
    const made = await fought();
    await act(made);
    await made.advance(10 * MINUTE);
    expect(made.azure.machines(made.pool)).toMatchObject({ running });
  });

  test("leaves no stale count behind where none was stated", async () => {
    const { azure, pool, ok, advance } = await fought({ capacity: { min: 0, max: 9 } });
    await ok("POST", "pools/runners/retry");
    await advance(HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 5 });
  });

  test("is noticed beside a warm pool that renews itself", async () => {
    const spec = { scaleDownMode: "Delete", parked: { min: 1, maxAge: "12m" } };
    const { azure, pool, advance } = await world({ running: 3, parked: 1, spec });
    for (let round = 0; round < 6; round++) {
      azure.others.resize(pool, azure.machines(pool).capacity + 2);
      await advance(35 * MINUTE);
    }
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", "undone"));
  });

  test("is not suspected for a change now and then, or for our own", async () => {
    const { azure, pool, advance } = await world({ running: 3 });
    for (const count of [1, 5, 1, 5, 1, 5, 1, 3]) {
      await pool.scaleTo(count);
      await advance(4 * MINUTE);
    }
    for (let round = 0; round < 4; round++) {
      azure.others.deallocate(azure.machines(pool).all.find(({ power }) => power === "running"));
      await advance(2 * HOUR);
    }
    expect((await pool.history()).filter(({ action }) => action === "Blocked")).toEqual([]);
    expect(azure.machines(pool)).toMatchObject({ running: 3 });
  });
});

describe("a tag of another scaler", () => {
  test.each([
    ["__AzureDevOpsElasticPool", "linux", "Azure DevOps"],
    ["cluster-autoscaler-enabled", "true", "Cluster Autoscaler"],
    ["K8S.IO_cluster-autoscaler_enabled", "True", "Cluster Autoscaler"],
  ])("%s stops every write, also after a retry", async (tag, value, scaler) => {
    const made = new World();
    const pool = await made.manage(
      made.azure.addScaleSet({ name: "ci", running: 6, tags: { [tag]: value } }),
      WANTS_TWO,
    );
    await made.advance(20 * MINUTE);
    await made.ok("POST", "pools/ci/retry");
    await made.advance(HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", scaler));
    expect(writes(made.azure)).toEqual([]);
  });

  test("that is set to false outweighs the one with the cluster's name", async () => {
    const tags = { "cluster-autoscaler-name": "prod", "cluster-autoscaler-enabled": "false" };
    const { azure, pool, advance } = await world({ running: 4, tags, spec: WANTS_TWO });
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });

  test("is noticed without an event when it comes, and the count is ours again once it has gone and a person says so", async () => {
    const made = await world({ running: 3 });
    const { azure, pool, advance } = made;
    made.deliversEvents = false;
    azure.others.setTags(pool, { __AzureDevOpsElasticPool: "linux" });
    await advance(20 * MINUTE);
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", "Azure DevOps"));
    azure.others.resize(pool, 5);
    azure.others.setTags(pool, { __AzureDevOpsElasticPool: "false" });
    await advance(2 * HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", "no longer shows"));
    expect(writes(azure)).toEqual([]);
    await pool.scaleTo(2);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });
});

describe("an Azure Monitor autoscale setting", () => {
  async function autoscaled({ mayRead = true, spec = WANTS_TWO, enabled = true } = {}) {
    const allowedActions = ALL_RIGHTS.filter((right) => mayRead || !/autoscalesettings/i.test(right));
    const made = new World({ sandbox: { allowedActions } });
    const set = made.azure.addScaleSet({ name: "web", running: 5 });
    const setting = made.azure.autoscale.add({
      target: set,
      min: 5,
      max: 9,
      group: "monitoring",
      enabled,
      isOld: true,
    });
    await made.advance(10 * MINUTE);
    const pool = await made.manage(set, spec);
    await made.advance(MINUTE);
    return Object.assign(made, { setting, pool });
  }

  test("is known to the pool's very first pass, from another resource group too", async () => {
    const { azure, pool, advance, setting } = await autoscaled();
    await advance(24 * HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", setting.name));
    expect(writes(azure)).toEqual([]);
  });

  test("that is off is no rival, until someone turns it on", async () => {
    const { azure, pool, advance, setting } = await autoscaled({ enabled: false });
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
    azure.autoscale.enable(setting);
    await advance(HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler"));
    expect(azure.machines(pool)).toMatchObject({ running: 5 });
  });

  test("that we may not read is known by its deeds", async () => {
    const { azure, pool, advance } = await autoscaled({ mayRead: false });
    await advance(24 * HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("OtherScaler", "undone"));
    expect(azure.machines(pool).everDeleted).toBeLessThanOrEqual(9);
  });

  test("that vanishes keeps the count until a retry", async () => {
    const { azure, pool, advance, setting, ok } = await autoscaled();
    azure.autoscale.remove(setting);
    await advance(2 * HOUR);
    expect(writes(azure)).toEqual([]);
    await ok("POST", "pools/web/retry");
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });

  test.each([35, 50, 90])("that vanishes %i minutes after a retry keeps the count", async (minutes) => {
    const { azure, advance, setting, ok } = await autoscaled();
    await ok("POST", "pools/web/retry");
    await advance(minutes * MINUTE);
    azure.autoscale.remove(setting);
    await advance(HOUR);
    expect(writes(azure)).toEqual([]);
  });

  test("that two sweeps leave out keeps the count, also just after a retry", async () => {
    const { azure, advance, ok, services } = await autoscaled();
    await ok("POST", "pools/web/retry");
    azure.graph.skippedShare = 1;
    await advance(2 * services.settings.sweepMs);
    azure.graph.skippedShare = 0;
    await advance(HOUR);
    expect(writes(azure)).toEqual([]);
  });

  test("that was deleted before its set became a pool is no rival", async () => {
    const made = new World();
    const set = made.azure.addScaleSet({ name: "web", running: 5 });
    const setting = made.azure.autoscale.add({ target: set, min: 5, max: 9, isOld: true });
    await made.advance(10 * MINUTE);
    made.azure.autoscale.remove(setting);
    await made.advance(10 * MINUTE);
    await made.manage(set, WANTS_TWO);
    await made.advance(10 * MINUTE);
    expect(made.azure.machines(set)).toMatchObject({ running: 2 });
  });

  test("that Resource Graph can no longer show gives way to a retry, and only to that", async () => {
    const { azure, pool, advance, setting, ok } = await autoscaled();
    azure.faults.aim("serverError", { call: "graph.query", times: Infinity });
    azure.autoscale.remove(setting);
    await advance(2 * HOUR);
    expect(writes(azure)).toEqual([]);
    await ok("POST", "pools/web/retry");
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });

  test("gives way to a retry that was made before the pool had a capacity", async () => {
    const { azure, pool, advance, setting, ok } = await autoscaled({ spec: { capacity: undefined } });
    azure.autoscale.disable(setting);
    await ok("POST", "pools/web/retry");
    await advance(10_000);
    await pool.apply({ capacity: { min: 0, max: 2 } });
    await advance(30 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });

  test("needs one retry only, though Resource Graph still shows it then", async () => {
    const { azure, pool, advance, setting, ok } = await autoscaled();
    azure.autoscale.disable(setting);
    await ok("POST", "pools/web/retry");
    await advance(30 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });

  test("leaves no stale count behind where none was stated", async () => {
    const { azure, pool, advance, setting, ok } = await autoscaled({ spec: { capacity: { min: 0, max: 9 } } });
    azure.others.resize(pool, 8);
    await advance(HOUR);
    azure.autoscale.disable(setting);
    await ok("POST", "pools/web/retry");
    await advance(HOUR);
    expect((await pool.status()).desired).toBe(8);
    expect(writes(azure)).toEqual([]);
  });
});
