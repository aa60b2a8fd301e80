import { describe, expect, test } from "vitest";
import { StorageError } from "../../src/model/errors.ts";
import { runPass } from "../../src/reconcile/pass.ts";
import { HOUR, MINUTE, SECOND, World, world } from "../support/world.ts";
import { blockedBy, blocker, network, reached, refusal, storageWith, touchesPool, writes } from "./probes.ts";

test("a host that starts while every ARM read is throttled serves its API, waits, and recovers by itself", async () => {
  const w = new World();
  const { azure, ok, advance } = w;
  const sets = ["a", "b", "c"].map((name) => azure.addScaleSet({ name, running: 3 }));
  azure.faults.aim("throttle", { method: "GET", bucket: "arm", forMs: 15 * MINUTE });
  const pools = await Promise.all(sets.map((set) => w.manage(set, { capacity: { desired: 1 } })));
  for (let i = 0; i < 2; i++) {
    await advance(7 * MINUTE);
    w.restart();
  }
  expect(await blocker(pools[2])).toEqual(blockedBy("Throttled", "Next try at 09:1"));
  expect(await pools[0].reconcile()).toMatchObject({ actions: [], held: [{ reason: "Throttled" }] });
  expect(await pools[0].remove(["0"])).toMatchObject(refusal(503, "AzureUnavailable"));
  expect(await ok("GET", "health")).toMatchObject({
    status: "degraded",
    throttles: [{ until: expect.stringContaining("09:15") }],
  });
  expect(azure.audit.calls.filter(({ path }) => !/ResourceGraph/i.test(path)).map(({ status }) => status)).toEqual([
    429,
  ]);

  await advance(10 * MINUTE);
  expect(pools.map((pool) => azure.machines(pool).total)).toEqual([1, 1, 1]);
});

test("a throttled write ends the pass, is not retried behind our back, and waits out its deadline", async () => {
  const { azure, pool, advance } = await world({ running: 2 });
  azure.faults.aim("throttle", { method: "POST", call: "scaleSet.deallocate", forMs: 15 * MINUTE });
  await pool.scaleTo(1);
  await pool.reconcile();
  await pool.scaleTo(1);
  await advance(20 * MINUTE);
  const [refused, accepted, ...rest] = writes(azure);
  expect([refused.status, accepted.status, rest]).toEqual([429, 202, []]);
  expect(accepted.at - refused.at).toBeGreaterThanOrEqual(15 * MINUTE);
});

test("a pass does not wait for an operation of 20 minutes, and another host sees it through", async () => {
  const w = await world({
    parked: 1,
    spec: { startTimeout: "30m" },
    options: { sandbox: { timings: { startMs: 20 * MINUTE } } },
  });
  await w.whileBusy(w.pool, () => w.pool.scaleTo(1));
  await w.pool.reconcile();
  expect(w.azure.audit.calls.at(-1).name).toBe("scaleSet.start");
  w.restart();
  await w.settle();
  expect(w.azure.audit.calls.some(({ name, caller }) => name === "operation.get" && caller === "host-2")).toBe(true);
  expect(writes(w.azure)).toHaveLength(1);
  expect(await w.pool.condition("Ready")).toMatchObject({ status: "True" });
});

test("a listing with a failed page is no listing", async () => {
  const { azure, pool, advance } = await world({ running: 60 });
  azure.faults.aim("failedPage", { times: Infinity });
  await pool.scaleTo(55);
  await advance(20 * MINUTE);
  expect(writes(azure)).toEqual([]);
  expect(await pool.status()).toMatchObject({ counts: { running: 60 } });
  expect(await blocker(pool)).toEqual(blockedBy("AzureUnreadable"));
  azure.faults.clear();
  await advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 55, total: 60 });
});

describe("a host that stalls past its lease", () => {
  test.each(["before", "after"])("%s its commit sends nothing, and one machine goes", async (when) => {
    const w = await world({ running: 3, spec: { scaleDownMode: "Delete" } });
    const { azure, pool } = w;
    await w.whileBusy(pool, () => pool.scaleTo(2));
    let stalled = false;
    const takeOver = async () => {
      stalled = true;
      azure.others.protect(azure.machine(pool, "2"), "scaleIn");
      await w.advance(10 * MINUTE);
    };
    const slow = w.newHost(
      storageWith(w.storage, async (tableWrites, commit) => {
        if (stalled || !touchesPool(tableWrites)) return commit();
        if (when === "before") await takeOver();
        const result = await commit();
        if (when === "after") await takeOver();
        return result;
      }),
    );
    expect(await runPass(slow, pool.name)).toMatchObject({ kind: "busy" });
    await w.settle();
    expect(writes(azure).map(({ caller }) => caller)).toEqual(["host-1"]);
    expect(azure.machines(pool)).toMatchObject({ running: 2, everDeleted: 1, everCreated: 0 });
  });

  test("while it reads plans nothing from what it read", async () => {
    const w = await world({ running: 3 });
    await w.whileBusy(w.pool, () => w.pool.scaleTo(1));
    w.restart(
      network(w.azure, (_, answer) => {
        const reply = answer();
        w.now += 45 * SECOND;
        return reply;
      }),
    );
    expect(await w.pool.reconcile()).toMatchObject({ actions: [] });
    expect(writes(w.azure)).toEqual([]);
  });
});

test.each([
  ["a conflict", async () => "conflict"],
  ["an error", () => Promise.reject(new StorageError("socket hang up"))],
])("when every table write lands and is answered with %s, each change is still made once", async (_, answer) => {
  const w = await world({ running: 4, spec: { scaleDownMode: "Delete" } });
  const { azure, pool } = w;
  w.restart(
    storageWith(w.storage, async (tableWrites, commit) => {
      const result = await commit();
      return tableWrites.some(({ key }) => /^(pool|lease)~/.test(key)) ? answer() : result;
    }),
  );
  const { body } = await w.whileBusy(pool, () => pool.remove(["1"]));
  await w.ok("DELETE", `pools/runners/removals/${body.removals[0].id}`);
  await pool.remove(["2"]);
  await w.settle();
  expect(reached(azure)).toEqual(["2"]);
  expect(await pool.status()).toMatchObject({ desired: 3 });
  expect((await pool.history()).filter(({ action }) => action === "Remove")).toHaveLength(2);
});

test("a stopped machine whose start never reached Azure is started after an outage, however long", async () => {
  const w = await world({ running: 3 });
  const { azure, pool } = w;
  azure.others.powerOff(azure.machine(pool, "0"));
  azure.faults.aim("serverError", { call: "scaleSet.start", status: 503 });
  while (writes(azure).length === 0) await w.advance(SECOND);
  await pool.reconcile();
  azure.faults.aim("serverError", { call: "member.list", times: Infinity });
  await w.advance(HOUR);
  azure.faults.clear();
  await w.advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 3, everDeleted: 0, everCreated: 0 });
});
