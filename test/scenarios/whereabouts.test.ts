import { describe, expect, test } from "vitest";
import { clusterWorld } from "../kubernetes/scenarios/kube-world.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { blockedBy, blocker, refusal, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

const byOthers = async (pool) => (await pool.history()).filter(({ by }) => by === "someone else");

describe("a machine is found", () => {
  test.each([
    ["still there", () => {}, { present: [{ pool: "runners", state: "running" }], removals: [], history: [] }],
    ["removed by name", (w) => w.pool.remove(["1"]), { present: [], removals: [{ state: "done" }], history: [] }],
    ["evicted", (w, machine) => w.azure.others.evict(machine), { present: [], history: [{ action: "Evicted" }] }],
  ])("when it is %s", async (_, happen, answer) => {
    const w = await world({ running: 3, spot: "Delete", spec: { scaleDownMode: "Delete" } });
    const machine = w.azure.machine(w.pool, "1");
    await happen(w, machine);
    await w.advance(HOUR);
    expect(await w.ok("GET", `machines?instance=${machine.vmId.toUpperCase()}`)).toMatchObject(answer);
  });

  test("when someone else deleted it, also after its pool is forgotten", async () => {
    const { azure, ok, pool, advance } = await world({ running: 3 });
    const machine = azure.machine(pool, "1");
    azure.others.delete(machine);
    await advance(HOUR);
    await ok("DELETE", "pools/runners");
    const { history } = await ok("GET", `machines?instance=${machine.name}`);
    expect(history).toMatchObject([{ pool: "runners", action: "Deleted", by: "someone else" }]);
  });
});

describe("the history", () => {
  test("has a run of Terraform that resets the capacity", async () => {
    const { azure, pool, advance } = await world({ running: 5 });
    azure.others.resize(pool, 2);
    await advance(HOUR);
    const entries = await byOthers(pool);
    expect(entries.map(({ action }) => action).sort()).toEqual(["Deleted", "Resized"]);
    expect(entries.map(({ reason }) => reason).join()).toContain("capacity from 5 to 2");
  });

  test.each([false, true])("blames nobody else for what poolkeeper does (agent pool: %s)", async (aks) => {
    const { addPool, advance } = clusterWorld({ aks });
    const pool = await addPool({ running: 3, spec: { scaleDownMode: "Deallocate", parked: { max: 1 } } });
    for (const count of [5, 1, 4, 0]) {
      await pool.scaleTo(count);
      await advance(20 * MINUTE);
      expect(pool.machines().running).toBe(count);
    }
    expect(await byOthers(pool)).toEqual([]);
  });

  test("blames nobody for the capacity that an eviction takes", async () => {
    const { azure, pool, advance } = await world({ running: 4, spot: "Delete", spec: { scaleDownMode: "Delete" } });
    azure.others.evict(azure.machine(pool, "0"));
    await advance(HOUR);
    expect(await byOthers(pool)).toEqual([]);
  });

  test("blames nobody else for the surge of an upgrade", async () => {
    const { addPool, advance, azure } = clusterWorld({ aks: true });
    const pool = await addPool({ running: 2, properties: { orchestratorVersion: "1.32" } });
    await advance(5 * MINUTE);
    await pool.apply({ ...pool.spec, properties: { orchestratorVersion: "1.33" } });
    await advance(HOUR);
    expect([azure.machines(pool).everCreated, await byOthers(pool)]).toEqual([1, []]);
  });

  test("has a spec's old and new values", async () => {
    const { pool, advance } = await world({ running: 1 });
    await advance(MINUTE);
    await pool.apply({ capacity: { min: 0, max: 7 }, scaleDownMode: "Deallocate" });
    const latest = (await pool.history()).find(({ action }) => action === "Apply");
    expect(latest.reason).toContain("capacity.max from 100 to 7");
  });
});

describe("retry", () => {
  test("ends a backoff at once, and leaves the count alone", async () => {
    const { azure, ok, pool, advance } = await world({ running: 2 });
    azure.setQuota(pool, 8);
    await pool.scaleTo(4);
    await advance(3 * HOUR);
    expect(await blocker(pool)).toEqual(blockedBy("QuotaExceeded"));
    azure.setQuota(pool, 100);
    const before = writes(azure).length;
    expect(await ok("POST", "pools/runners/retry")).toMatchObject({ status: { desired: 4 } });
    await advance(0);
    expect(writes(azure)).toHaveLength(before + 1);
    await advance(5 * MINUTE);
    expect(azure.machines(pool).running).toBe(4);
  });

  test("does not end a throttle", async () => {
    const { azure, ok, pool, advance } = await world({ running: 2 });
    azure.faults.aim("throttle", { method: "GET", bucket: "arm", forMs: 15 * MINUTE });
    await pool.scaleTo(4);
    await advance(MINUTE);
    const calls = azure.audit.calls.filter(({ resourceId }) => resourceId === pool.resourceId);
    await ok("POST", "pools/runners/retry");
    await advance(MINUTE);
    expect(await blocker(pool)).toEqual(blockedBy("Throttled"));
    expect(azure.audit.calls.filter(({ resourceId }) => resourceId === pool.resourceId)).toEqual(calls);
  });

  test("works on a pool whose count is someone else's, and names a pool that is not there", async () => {
    const { api } = await world({ running: 2, spec: { capacity: undefined } });
    expect(await api("POST", "pools/runners/retry")).toMatchObject({
      status: 200,
      body: { status: { desired: null } },
    });
    expect(await api("POST", "pools/nobody/retry")).toMatchObject(refusal(404, "PoolNotFound"));
  });
});
