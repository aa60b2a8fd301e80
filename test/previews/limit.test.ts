// A token binds the passes that follow its request.
import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, World, world } from "../support/world.ts";
import { watchMachines } from "./outcome.ts";

/** Sends a request with its preview's token while the pool is busy, so that a story can still spoil the pass's read. */
async function sendWithToken({ ok, whileBusy }, resourceId, [method, path, body]) {
  const { token, previews } = await ok(method, `previews/${path}`, body);
  await whileBusy({ resourceId }, () => ok(method, `${path}?expect=${token}`, body));
  return previews[0];
}

/** Someone has started a third machine. A pass that reads from before that starts a fourth. */
async function oneTooMany({ hasToken = true } = {}) {
  const made = await world({ running: 2, parked: 2, spec: { capacity: { min: 0, max: 10, desired: 2 } } });
  const { azure, pool } = made;
  made.deliversEvents = false;
  await made.advance(10 * MINUTE + 5 * SECOND);
  azure.others.start(azure.machine(pool, "2"));
  await made.advance(SECOND);
  const did = watchMachines(azure);
  if (hasToken) {
    const shown = await sendWithToken(made, pool.resourceId, ["PUT", "pools/runners/desired", { count: 3 }]);
    expect(shown).toMatchObject({ start: 0, park: 0, delete: 0 });
  }
  azure.faults.aim("laggingRead", { call: "member.list", forMs: 30 * SECOND });
  if (!hasToken) await pool.scaleTo(3);
  await made.advance(HOUR);
  expect(did("runners").start).toBe(1);
  return Object.assign(made, { did: () => did("runners") });
}

test("without a token, the machine that a lagging read made one too many is parked", async () => {
  expect((await oneTooMany({ hasToken: false })).did()).toMatchObject({ start: 1, park: 1 });
});

test("with one it stays, the pool says why, and a retry lets it go", async () => {
  const { did, pool, ok, settle } = await oneTooMany();
  expect(did()).toMatchObject({ start: 1, park: 0 });
  expect(await pool.condition("Blocked")).toMatchObject({ status: "True", reason: "MoreThanPreviewed" });
  await ok("POST", "pools/runners/retry");
  await settle();
  expect(did()).toMatchObject({ park: 1 });
});

test("asking for the same count again is no consent, unless with the token of a preview that shows the stop", async () => {
  const made = await oneTooMany();
  await made.pool.scaleTo(3);
  await made.settle();
  expect(made.did()).toMatchObject({ park: 0 });
  const shown = await sendWithToken(made, made.pool.resourceId, ["PUT", "pools/runners/desired", { count: 3 }]);
  await made.settle();
  expect([shown.park, made.did().park]).toEqual([1, 1]);
});

test.each([
  ["another count", ({ pool }) => pool.scaleTo(2), 2],
  ["a machine that someone adds", ({ azure, pool }) => azure.others.resize(pool, 5), 3],
  ["a machine that shuts down", ({ azure, pool }) => azure.others.shutDownGuest(azure.machine(pool, "0")), 3],
])("%s ends the limit", async (_, change, running) => {
  const made = await oneTooMany();
  await change(made);
  await made.advance(HOUR);
  expect(made.azure.machines(made.pool)).toMatchObject({ running, stopped: 0 });
  expect(await made.pool.condition("Blocked")).toMatchObject({ status: "False" });
});

test("what a preview left to a protected machine goes once the protection is lifted", async () => {
  const made = await world({ running: 1 });
  const { azure, pool } = made;
  azure.others.protect(azure.machine(pool, "0"), "scaleIn");
  await made.settle();
  await sendWithToken(made, pool.resourceId, ["PUT", "pools/runners/desired", { count: 0 }]);
  await made.advance(MINUTE);
  azure.others.protect(azure.machine(pool, "0"), undefined);
  await made.advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 0, parked: 1 });
});

test("a machine that someone adds while ours are being created is a surplus like any other", async () => {
  const made = await world({ running: 1 });
  await sendWithToken(made, made.pool.resourceId, ["PUT", "pools/runners/desired", { count: 2 }]);
  await made.advance(SECOND);
  made.azure.others.resize(made.pool, 3);
  await made.advance(HOUR);
  expect(made.azure.machines(made.pool)).toMatchObject({ running: 2, parked: 1 });
});

test("a token for parking a parked machine is not checked on the last read, which may be from before a start", async () => {
  const made = await world({ running: 1, parked: 1 });
  const { azure, pool, api } = made;
  made.deliversEvents = false;
  const body = { instances: ["1"] };
  const { token } = await made.ok("POST", "previews/pools/runners/removals", body);
  azure.others.start(azure.machine(pool, "1"));
  const reply = await made.whileBusy(pool, () => api("POST", `pools/runners/removals?expect=${token}`, body));
  expect(reply.body.error.code).toBe("PreviewChanged");
});

test("where AKS picks, it parks as many as were shown", async () => {
  const made = new World();
  const cluster = made.azure.addCluster({ name: "prod" });
  const properties = { count: 4, scaleDownMode: "Deallocate" };
  const pool = await made.manage(made.azure.addAgentPool({ cluster, name: "batch", properties }), {
    capacity: { min: 0, max: 10 },
  });
  await made.settle();
  const shown = await sendWithToken(made, pool.resourceId, ["PUT", "pools/batch/desired", { count: 1 }]);
  await made.advance(HOUR);
  expect([shown.park, made.azure.machines(pool).parked]).toEqual([3, 3]);
});

test("starting a stopped agent pool removes none of the nodes that its preview could not see", async () => {
  const made = new World();
  const cluster = made.azure.addCluster({ name: "prod" });
  const resource = made.azure.addAgentPool({ cluster, name: "batch", properties: { count: 4 } });
  const pool = await made.manage(resource, { properties: { powerState: { code: "Stopped" } } });
  await made.advance(HOUR);
  const spec = { capacity: { min: 0, max: 10, desired: 1 }, properties: { powerState: { code: "Running" } } };
  const did = watchMachines(made.azure);
  const body = { name: "batch", resourceId: pool.resourceId, ...spec };
  const shown = await sendWithToken(made, pool.resourceId, ["PUT", "pools/batch", body]);
  await made.advance(HOUR);
  expect(made.azure.machines(pool).running).toBe(4 - shown.delete);
  expect(did("batch").delete).toBe(shown.delete);
  await made.ok("POST", "pools/batch/retry");
  await made.advance(HOUR);
  expect(made.azure.machines(pool).running).toBe(1);
});

test("a machine that someone starts just after it was parked ends the limit", async () => {
  const made = await world({ running: 2 });
  const { azure, pool } = made;
  await sendWithToken(made, pool.resourceId, ["PUT", "pools/runners/desired", { count: 1 }]);
  await made.advance(40 * SECOND);
  azure.others.start(azure.machines(pool).all.find(({ power }) => power === "deallocated"));
  await made.advance(5 * SECOND);
  await made.ok("POST", "pools/runners/reconcile");
  await made.advance(HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 1 });
});

test("a start that fails ends the limit", async () => {
  const made = await world({
    running: 0,
    stopped: 1,
    spec: { capacity: { min: 0, max: 9, desired: 0 }, suspended: true },
  });
  const { azure, pool } = made;
  await made.advance(10 * MINUTE);
  azure.faults.aim("startFails", { times: Infinity, target: azure.machine(pool, "0").vmId });
  const spec = { name: "runners", resourceId: pool.resourceId, capacity: { min: 0, max: 9, desired: 1 } };
  await sendWithToken(made, pool.resourceId, ["PUT", "pools/runners", spec]);
  await made.advance(2 * HOUR);
  expect(azure.machines(pool)).toMatchObject({ running: 1, total: 1 });
});

test("tags that were changed before a request, and are read only after it, stop no more than was shown", async () => {
  const made = new World();
  const { azure, advance, ok, whileBusy } = made;
  const tags = { "poolkeeper-enabled": "true", "poolkeeper-max": "5", "poolkeeper-desired": "4" };
  const set = azure.addScaleSet({ name: "runners", running: 4, tags });
  await advance(5 * MINUTE);
  await ok("POST", "pools/runners/reconcile");
  const body = { instances: ["0"] };
  const { token } = await ok("POST", "previews/pools/runners/removals", body);
  azure.others.setTags(set, { ...tags, "poolkeeper-desired": "1" });
  await whileBusy({ resourceId: set.id }, () => ok("POST", `pools/runners/removals?expect=${token}`, body));
  await advance(HOUR);
  expect(azure.machines(set).running).toBe(3);
  expect(await made.poolCalled("runners", set.id).condition("Blocked")).toMatchObject({ reason: "MoreThanPreviewed" });
});

/** A removal with a token is admitted from the last read, and the read of its pass lags. */
async function removalFromLastRead(before = (_made) => {}) {
  const made = await world({ running: 2, parked: 1, spec: { capacity: { min: 0, max: 10, desired: 2 } } });
  const { azure, ok, pool } = made;
  made.deliversEvents = false;
  await made.advance(10 * MINUTE);
  await ok("POST", "pools/runners/reconcile");
  const body = { instances: ["0"] };
  const { token } = await ok("POST", "previews/pools/runners/removals", body);
  before(made);
  await made.whileBusy(pool, () => ok("POST", `pools/runners/removals?expect=${token}`, body));
  azure.faults.aim("laggingRead", { call: "member.list", forMs: 30 * SECOND });
  return made;
}

test.each([
  ["added", ({ azure, pool }) => azure.others.resize(pool, 4)],
  ["started", ({ azure, pool }) => azure.others.start(azure.machine(pool, "2"))],
])("a machine that was %s before a removal from the last read, and is listed late, stays", async (_, change) => {
  const { azure, pool, advance } = await removalFromLastRead(change);
  await advance(HOUR);
  expect([azure.faults.fired.laggingRead, azure.machines(pool).running]).toEqual([1, 2]);
  expect(await pool.condition("Blocked")).toMatchObject({ reason: "MoreThanPreviewed" });
});

test("once reads can no longer lag behind a removal from the last read, a change ends its limit", async () => {
  const { azure, pool, advance, ok } = await removalFromLastRead(({ azure, pool }) => azure.others.resize(pool, 4));
  await advance(5 * MINUTE);
  expect(await pool.condition("Blocked")).toMatchObject({ reason: "MoreThanPreviewed" });
  azure.others.start(azure.machine(pool, "2"));
  await ok("POST", "pools/runners/reconcile");
  await advance(HOUR);
  expect(azure.machines(pool).running).toBe(1);
});

test("a token is not held against a stored read that lacks a machine which another request has named", async () => {
  const { ok, api, whileBusy, pool, advance, azure } = await world({ running: 2, spec: { scaleDownMode: "Delete" } });
  await advance(MINUTE);
  await pool.scaleTo(3);
  const removal = { instances: ["0"] };
  const reply = await whileBusy(pool, async () => {
    const { token } = await ok("POST", "previews/pools/runners/removals", removal);
    await ok("POST", "pools/runners/removals", { instances: ["2"], keepDesired: true });
    return api("POST", `pools/runners/removals?expect=${token}`, removal);
  });
  await advance(HOUR);
  expect([reply.body.error?.code, azure.machines(pool).everDeleted]).toEqual(["PreviewChanged", 1]);
});

test("someone else's start of a parked machine is seen for that, also after a read that left its state out", async () => {
  const { azure, ok, pool, advance } = await world({ running: 1, parked: 1 });
  await advance(10 * MINUTE);
  const { token } = await ok("PUT", "previews/pools/runners/desired", { count: 1 });
  await ok("PUT", `pools/runners/desired?expect=${token}`, { count: 1 });
  azure.faults.aim("missingInstanceView", { target: "runners_1", times: Infinity });
  await ok("POST", "pools/runners/reconcile");
  expect((await pool.status()).counts).toMatchObject({ unknown: 1 });
  azure.faults.clear();
  azure.others.start(azure.machine(pool, "1"));
  await advance(30 * MINUTE);
  expect(await pool.history()).toContainEqual(expect.objectContaining({ action: "Started" }));
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 1 });
});

test("a call to park a machine that was parked already uses up none of a preview", async () => {
  const spec = { scaleDownMode: "Delete" };
  const { azure, ok, whileBusy, pool, advance } = await world({ running: 3, parked: 1, spec });
  await advance(MINUTE);
  const hidden = { target: "runners_3", times: Infinity };
  azure.faults.aim("missingInstanceView", hidden);
  await ok("POST", "pools/runners/reconcile");
  await whileBusy(pool, async () => {
    await ok("POST", "pools/runners/removals", { instances: ["3"], action: "Deallocate", keepDesired: true });
    azure.faults.clear();
    const { token, previews } = await ok("PUT", "previews/pools/runners/desired", { count: 1 });
    expect(previews).toMatchObject([{ park: 0, delete: 2 }]);
    await ok("PUT", `pools/runners/desired?expect=${token}`, { count: 1 });
    azure.faults.aim("missingInstanceView", { ...hidden, times: 1 });
  });
  await advance(30 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 1 });
});

test("a new spec of the pool that replaces it ends a pool's limit", async () => {
  const { azure, ok, pool, advance, manage } = await world({ running: 2 });
  const next = await manage(azure.addScaleSet({ name: "next" }), { capacity: { max: 0 }, replaces: "runners" });
  await advance(10 * MINUTE);
  const { token } = await ok("PUT", "previews/pools/runners/desired", { count: 3 });
  azure.faults.aim("operationHangs", { target: "runners", forMs: 8 * MINUTE });
  await ok("PUT", `pools/runners/desired?expect=${token}`, { count: 3 });
  await next.apply({ capacity: { max: 1, desired: 1 }, replaces: "runners" });
  await advance(HOUR);
  expect(azure.machines(pool).total).toBe(0);
});

test("someone's delete of a machine that was to be parked is told of, and ends the limit", async () => {
  const spec = { capacity: { min: 0, max: 10, desired: 2 }, parked: { min: 1 }, warmUp: "1m" };
  const { azure, ok, pool, advance } = await world({ running: 2, parked: 1, spec });
  await advance(10 * MINUTE);
  azure.faults.aim("conflict", { call: "scaleSet.deallocate", times: Infinity });
  const body = { instances: ["0"], action: "Deallocate", keepDesired: true };
  const { token } = await ok("POST", "previews/pools/runners/removals", body);
  await ok("POST", `pools/runners/removals?expect=${token}`, body);
  await advance(2 * MINUTE);
  azure.others.delete(azure.machine(pool, "0"));
  azure.faults.clear();
  await advance(HOUR);
  expect((await pool.history()).filter(({ action }) => action === "Deleted")).toMatchObject([{ by: "someone else" }]);
  expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 1 });
  expect(await pool.condition("Blocked")).toMatchObject({ status: "False" });
});

const limitOf = async ({ services }) => (await services.store.pools.read("runners")).pacing.previewLimit;

test("our own delete of a protected machine does not end the limit", async () => {
  const made = await world({ running: 3, spec: { scaleDownMode: "Delete" } });
  const { azure, ok, pool, advance } = made;
  azure.others.protect(azure.machine(pool, "0"), "scaleIn");
  await advance(10 * MINUTE);
  const body = { instances: ["0"], ignoreProtection: true };
  const { token } = await ok("POST", "previews/pools/runners/removals", body);
  await ok("POST", `pools/runners/removals?expect=${token}`, body);
  await advance(MINUTE);
  await ok("POST", "pools/runners/reconcile");
  expect([azure.machines(pool).total, await limitOf(made)]).toMatchObject([2, { left: { park: 0 } }]);
});

test("a Flexible member's protection that only the request has read does not end the limit", async () => {
  const made = await world({ mode: "Flexible", running: 3 });
  const { azure, ok, pool, advance } = made;
  const [guarded] = azure.machines(pool).all;
  azure.others.protect(guarded, "scaleIn");
  await advance(10 * MINUTE);
  azure.faults.aim("conflict", { call: "vm.deallocate", times: Infinity });
  await ok("POST", "pools/runners/removals", { instances: [guarded.vmId], ignoreProtection: true });
  const body = { instances: [guarded.vmId], skipDrain: true };
  const { token } = await ok("POST", "previews/pools/runners/removals", body);
  await ok("POST", `pools/runners/removals?expect=${token}`, body);
  await ok("POST", "pools/runners/reconcile");
  expect(await limitOf(made)).toMatchObject({ left: { delete: 0 } });
});
