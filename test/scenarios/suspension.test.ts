import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../support/world.ts";
import { blockedBy, blocker, refusal, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

describe.each([
  ["one pool", "pools/runners/"],
  ["every pool", ""],
])("suspending %s", (_, at) => {
  test("works without ARM or the lease, and stops all writes while the pool is still watched", async () => {
    const { azure, ok, pool, advance, services } = await world({ running: 3 });
    await services.store.leases.acquire(pool.resourceId.toLowerCase());
    await pool.remove(["0"]);
    const calls = azure.audit.calls.length;
    await ok("POST", `${at}suspend`, { reason: "incident" }, { "x-poolkeeper-actor": "ops" });
    expect(azure.audit.calls).toHaveLength(calls);
    expect(await pool.status()).toMatchObject({ suspended: { by: "ops", reason: "incident" } });
    expect(await blocker(pool)).toEqual(blockedBy("Suspended", "incident"));

    expect(await pool.remove(["1"])).toMatchObject(refusal(409, "Suspended"));
    azure.others.deallocate(azure.machine(pool, "2"));
    await advance(HOUR);
    expect(await pool.reconcile()).toMatchObject({ actions: [], status: { counts: { parked: 1 } } });
    expect(writes(azure)).toEqual([]);

    await ok("POST", `${at}resume`);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 1 });
    expect(azure.machine(pool, "0").power).toBe("deallocated");
  });

  test.each([
    [{ adopt: true }, 5],
    [{ confirm: true }, 2],
  ])("will not resume into removals until told %j", async (answer, running) => {
    const { azure, api, ok, pool, advance } = await world({ running: 2 });
    await ok("POST", `${at}suspend`);
    azure.others.resize(pool, 5);
    expect(await api("POST", `${at}resume`)).toMatchObject(refusal(409, "WouldRemoveMachines", '3 from "runners"'));
    await advance(10 * MINUTE);
    expect(writes(azure)).toEqual([]);
    await ok("POST", `${at}resume`, answer);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running });
    expect(await pool.status()).toMatchObject({ desired: running });
  });

  test("does not resume on a guess while Azure cannot be read", async () => {
    const { azure, api, ok, pool } = await world({ running: 2 });
    await ok("POST", `${at}suspend`);
    azure.faults.aim("serverError", { times: Infinity });
    expect(await api("POST", `${at}resume`, { adopt: true })).toMatchObject(refusal(503, "AzureUnavailable"));
    expect(await pool.status()).toHaveProperty("suspended");
  });
});

test("resume cannot override the spec", async () => {
  const { azure, api, ok, advance } = await world({ running: 2, spec: { suspended: true, capacity: { desired: 1 } } });
  expect(await api("POST", "pools/runners/resume", { confirm: true })).toMatchObject(refusal(409, "Suspended", "spec"));
  expect(await ok("POST", "resume", { confirm: true })).toMatchObject({ stillSuspended: ["runners"] });
  await advance(HOUR);
  expect(writes(azure)).toEqual([]);
});

test("one pool can be resumed from the suspension of all, which also holds pools that come later", async () => {
  const { azure, ok, pool, advance, manage } = await world({ running: 1 });
  await ok("POST", "suspend");
  const later = await manage(azure.addScaleSet({ name: "later" }), { capacity: { min: 1 } });
  await pool.scaleTo(2);
  await ok("POST", "pools/runners/resume");
  await advance(10 * MINUTE);
  expect([azure.machines(pool).total, azure.machines(later).total]).toEqual([2, 0]);
  await ok("POST", "suspend");
  expect(await pool.status()).toHaveProperty("suspended");
});

test("resuming all pools leaves one that was suspended by itself", async () => {
  const { ok, pool } = await world({ running: 1 });
  await ok("POST", "pools/runners/suspend");
  await ok("POST", "suspend");
  await ok("POST", "resume");
  expect(await pool.status()).toHaveProperty("suspended");
});

test("a deployment that only observes writes nothing even with the rights to, and cannot be resumed", async () => {
  const options = { settings: { observeOnly: true } };
  const { azure, api, pool, advance } = await world({ running: 2, spec: { capacity: { desired: 1 } }, options });
  expect(await pool.remove(["0"])).toMatchObject(refusal(409, "Suspended"));
  for (const path of ["resume", "pools/runners/resume"])
    expect(await api("POST", path, { confirm: true })).toMatchObject(refusal(409, "Suspended", "OBSERVE_ONLY"));
  await advance(HOUR);
  expect(await blocker(pool)).toEqual(blockedBy("Suspended", "POOLKEEPER_OBSERVE_ONLY"));
  expect(writes(azure)).toEqual([]);
});
