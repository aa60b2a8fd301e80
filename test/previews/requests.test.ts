import { describe, expect, test } from "vitest";
import { autoscaled, clusterWorld, kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { refusal, storageWith, touchesPool, writes } from "../scenarios/probes.ts";
import { world } from "../scenarios/slow-timer.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { comeToRest, NOTHING, previewAndSend } from "./outcome.ts";

const scale = (count, name = "runners") => ["PUT", `pools/${name}/desired`, { count }];
const remove = (instances, more = {}) => ["POST", "pools/runners/removals", { instances, ...more }];
const apply = ({ name, resourceId, id }, spec) => [
  "PUT",
  `pools/${name}`,
  { name, resourceId: resourceId ?? id, ...spec },
];
const preview = (w, [method, path, body], headers) => w.ok(method, `previews/${path}`, body, headers);
const send = (w, [method, path, body], token, headers) => w.api(method, `${path}?expect=${token}`, body, headers);
const reasonsOf = ({ held }) => [...new Set(held.map(({ reason }) => reason))];
const ALL_WEEK = { name: "week", timeZone: "UTC", days: ["Mon", "Tue"] };

/** "runners" gets two of its four machines, and "spare" carries the rest. */
async function carryingPair() {
  const w = await world({ running: 2, spec: { fallbackTo: "spare" } });
  const set = w.azure.addScaleSet({ name: "spare", running: 1, vmSize: "Standard_DS2_v2" });
  await w.manage(set, { capacity: {}, scaleDownMode: "Deallocate" });
  w.azure.setQuota(w.pool, 8);
  await w.pool.scaleTo(4);
  await w.advance(HOUR);
  expect(w.azure.machines("spare").running).toBe(3);
  return w;
}

describe("scaling", () => {
  test.each([
    ["refills the warm pool", { running: 1, parked: 2 }, { parked: { min: 2 } }, 4, { start: 2, create: 3, park: 2 }],
    ["counts a machine once past parked.max", { running: 5 }, { parked: { max: 1 } }, 1, { park: 1, delete: 3 }],
    ["stops nothing under a schedule", { running: 3 }, { schedules: [{ ...ALL_WEEK, min: 3 }] }, 0, {}],
  ])("%s", async (_, set, spec, count, calls) => {
    const w = await world({ ...set, spec });
    const previews = await previewAndSend(w, scale(count), { pools: ["runners"] });
    expect(previews).toMatchObject([{ ...NOTHING, ...calls, desired: { to: count } }]);
  });

  test("a fallback adds its own count to what it carries", async () => {
    const previews = await previewAndSend(await carryingPair(), scale(2, "spare"), { pools: ["spare", "runners"] });
    expect(previews).toMatchObject([
      { ...NOTHING, create: 1, desired: { from: 1, to: 2 }, target: { from: 3, to: 4 } },
    ]);
  });

  test("lists the fallback that it relieves", async () => {
    const previews = await previewAndSend(await carryingPair(), scale(2), { pools: ["spare", "runners"] });
    expect(previews).toMatchObject([NOTHING, { ...NOTHING, name: "spare", park: 2 }]);
  });

  test("a fallback hands back what its primary no longer lacks, before that has had its pass", async () => {
    const w = await carryingPair();
    await w.pool.scaleTo(2);
    const previews = await previewAndSend(w, scale(1, "spare"), { pools: ["spare"] });
    expect(previews).toMatchObject([{ ...NOTHING, park: 2 }]);
  });

  test("a pool that is about to be retired shows that", async () => {
    const w = await world({ running: 2 });
    await w.manage(w.azure.addScaleSet({ name: "next" }), { capacity: { desired: 1 }, replaces: "runners" });
    expect(await previewAndSend(w, scale(2), { pools: ["runners"] })).toMatchObject([{ ...NOTHING, delete: 2 }]);
  });

  test("a pool that Azure has been refusing gets its machines if Azure obliges, and its fallback hands back", async () => {
    const w = await carryingPair();
    w.azure.setQuota(w.pool, 100);
    const previews = await previewAndSend(w, scale(5), { pools: ["runners", "spare"] });
    expect(previews).toMatchObject([
      { create: 3, held: [{ reason: "Carrying" }] },
      { name: "spare", park: 2 },
    ]);
  });

  test("follows a chain of fallbacks to its end", async () => {
    const w = await world({ spec: { fallbackTo: "second" } });
    const second = await w.manage(w.azure.addScaleSet({ name: "second", vmSize: "Standard_DS2_v2" }), {
      capacity: {},
      fallbackTo: "third",
    });
    await w.manage(w.azure.addScaleSet({ name: "third", vmSize: "Standard_E4s_v5" }), { capacity: {} });
    for (const pool of [w.pool, second]) w.azure.setQuota(pool, 0);
    await w.pool.scaleTo(3);
    await w.advance(HOUR);
    const previews = await previewAndSend(w, scale(0), { pools: ["runners", "second", "third"] });
    expect(previews.at(-1)).toMatchObject({ name: "third", delete: 3 });
  });

  test.each([
    ["jobs that must not be evicted", { spec: {} }, { protected: true }, "DrainBlocked"],
    ["jobs, where AKS picks the nodes", { aks: true, spec: { kubernetes: { drain: "WhenIdle" } } }, {}, "AwaitingIdle"],
  ])("counts a surplus that waits for %s", async (_, { aks, spec }, job, reason) => {
    const { world: w, cluster } = await kubeWorld({ aks, running: 3, spec: { ...spec, scaleDownMode: "Deallocate" } });
    cluster.run({ name: "job", replicas: 3, cores: 2.5, runMs: 15 * MINUTE, ...job });
    await w.advance(5 * MINUTE);
    const [shown] = await previewAndSend(w, scale(1, "work"), { pools: ["work"] });
    expect([shown.park, reasonsOf(shown)]).toEqual([2, [reason]]);
  });

  test("names a disruption budget that only a later drain will meet", async () => {
    const { world: w, cluster } = await kubeWorld({ running: 3 });
    cluster.run({ name: "web", kind: "Deployment", replicas: 3, cores: 2.5 });
    cluster.setBudget("web", 2);
    await comeToRest(w);
    const [{ held }] = (await preview(w, scale(0, "work"))).previews;
    expect(held).toContainEqual({ reason: "DrainBlocked", message: expect.stringContaining("disruption budget") });
  });

  test("is not known for an autoscaled pool whose pods cannot be read, or from a listing that may be short", async () => {
    const { world: w, cluster, azure } = await kubeWorld({ running: 3, spec: autoscaled() });
    await w.advance(MINUTE);
    cluster.beUnreachable(HOUR);
    const unknown = (why) => refusal(503, "AzureUnavailable", why);
    expect(await w.api("PUT", "previews/pools/work/desired", { count: 0 })).toMatchObject(unknown("cannot be read"));
    const [, , spec] = apply(azure.addScaleSet({ name: "short", running: 2, extraCapacity: 3 }), { capacity: {} });
    expect(await w.api("PUT", "previews/pools/short", spec)).toMatchObject(unknown("lists 2 of a capacity of 5"));
  });

  test("is not known while it waits for an earlier call that got no answer", async () => {
    const w = await world({ running: 2 });
    w.azure.faults.aim("serverError", { call: "scaleSet.deallocate" });
    await w.pool.remove(["0"]);
    await w.advance(1000);
    const ask = () => w.api("PUT", "previews/pools/runners/desired", { count: 4 });
    expect(await ask()).toMatchObject(refusal(503, "AzureUnavailable", "got no answer"));
    await w.advance(10 * MINUTE);
    expect(await ask()).toMatchObject({ status: 200 });
  });

  test("is not known from a reply that leaves out a machine's state", async () => {
    const w = await world({ running: 2 });
    const ask = () => w.api("PUT", "previews/pools/runners/desired", { count: 1 });
    w.azure.faults.aim("missingPowerState");
    expect(await ask()).toMatchObject(refusal(503, "AzureUnavailable", "left out the state"));
    expect(await ask()).toMatchObject({ status: 200 });
  });

  test("is known for a scale set whose capacity has long been one above its machines", async () => {
    const w = await world({ running: 9, extraCapacity: 1 });
    await w.advance(3 * HOUR);
    await w.ok("POST", "suspend");
    const previews = await previewAndSend(w, ["POST", "resume", { adopt: true }], { pools: ["runners"] });
    expect(previews).toMatchObject([{ ...NOTHING, desired: { from: 9, to: 9 } }]);
  });

  test("leaves out the spares that Azure overprovisions", async () => {
    const w = await world({ running: 2, overprovision: true });
    await w.pool.scaleTo(10);
    await w.advance(MINUTE, () => w.azure.machines(w.pool).total > 10);
    expect(w.azure.machines(w.pool).total).toBeGreaterThan(10);
    expect(await previewAndSend(w, scale(10), { pools: ["runners"] })).toMatchObject([NOTHING]);
  });

  test("takes a new machine that has failed for the spare, and counts the stop of the other", async () => {
    const w = await world({ running: 1, overprovision: true });
    w.azure.faults.aim("createAllocationFails");
    await w.pool.scaleTo(2);
    await w.advance(MINUTE, () => w.azure.machines(w.pool).failed === 1);
    expect(w.azure.machines(w.pool)).toMatchObject({ total: 3, failed: 1 });
    expect((await preview(w, scale(1))).previews).toMatchObject([{ park: 1 }]);
  });

  test("1,000 machines is not throttled by its own preview", async () => {
    const w = await world({ running: 1000, spec: { capacity: {} } });
    await w.advance(5 * MINUTE);
    const { token, previews } = await preview(w, scale(990));
    w.now += 5000;
    expect([previews[0].park, (await send(w, scale(990), token)).status]).toEqual([10, 200]);
    expect(w.azure.audit.calls.filter(({ status }) => status === 429)).toEqual([]);
  });

  test.each([0, 2])("an autoscaled pool's floor to %i threatens no busy node", async (count) => {
    const { world: w, cluster } = await kubeWorld({ running: 3, spec: autoscaled() });
    cluster.run({ name: "web", kind: "Deployment", replicas: 3, cores: 2.5 });
    await comeToRest(w);
    const previews = await previewAndSend(w, scale(count, "work"), { pools: ["work"] });
    expect(previews).toMatchObject([{ ...NOTHING, target: { from: 3, to: 3 } }]);
  });

  test("counts what maxRemovalsPerHour only delays, and names the limit", async () => {
    const w = await world({ running: 5, spec: { maxRemovalsPerHour: 2 } });
    const [shown] = await previewAndSend(w, scale(0), { pools: ["runners"], quietMs: 70 * MINUTE });
    expect([shown.park, reasonsOf(shown)]).toEqual([5, ["RemovalRateLimited"]]);
  });

  test("counts the nodes that go once their jobs end, and says that they wait", async () => {
    const { world: w, cluster } = await kubeWorld({ running: 2, spec: { kubernetes: { drain: "WhenIdle" } } });
    cluster.run({ name: "job", replicas: 2, cores: 2.5, runMs: HOUR });
    await w.advance(5 * MINUTE);
    const [shown] = await previewAndSend(w, scale(0, "work"), { pools: ["work"], quietMs: HOUR });
    expect([shown.park, reasonsOf(shown)]).toEqual([2, ["AwaitingIdle"]]);
  });

  test("counts what goes once an unreadable cluster is back", async () => {
    const { world: w, cluster } = await kubeWorld({ running: 3 });
    await w.advance(5 * MINUTE);
    cluster.beUnreachable(10 * MINUTE);
    const [shown] = await previewAndSend(w, scale(1, "work"), { pools: ["work"] });
    expect([shown.park, reasonsOf(shown)[0]]).toEqual([2, "ClusterUnreadable"]);
  });

  test("leaves out a protected machine, and names it", async () => {
    const w = await world({ running: 1, machines: [{ protection: { protectFromScaleIn: true } }] });
    const [shown] = await previewAndSend(w, scale(0), { pools: ["runners"] });
    expect([shown.park, reasonsOf(shown)]).toEqual([1, ["InstanceProtected"]]);
  });

  test("while machines are still being created counts those that will then go", async () => {
    const w = await world({ running: 1 });
    await w.pool.scaleTo(5);
    await w.advance(1000);
    expect(await previewAndSend(w, scale(2), { pools: ["runners"] })).toMatchObject([{ ...NOTHING, park: 3 }]);
  });

  test("holds when a machine for the warm pool boots first, and takes a waiting pod", async () => {
    const { world: w, cluster, pool } = await kubeWorld({ spec: autoscaled({}, { capacity: { max: 0 } }) });
    cluster.run({ name: "web", kind: "Deployment", replicas: 1, cores: 2.5 });
    await comeToRest(w);
    w.azure.faults.aim("slowBoot", { times: 1, forMs: 5 * MINUTE });
    const request = apply(pool, { ...pool.spec, capacity: { max: 5 }, parked: { min: 1 } });
    expect(await previewAndSend(w, request, { pools: ["work"] })).toMatchObject([{ create: 2, park: 1 }]);
  });

  test("lists the autoscaled pool that gets the pods", async () => {
    const { world: w, cluster, addPool } = clusterWorld();
    await addPool({ name: "old", running: 2 });
    await addPool({ name: "next", running: 1, spec: autoscaled() });
    cluster.run({ name: "web", kind: "Deployment", replicas: 3, cores: 2.5 });
    await comeToRest(w);
    const previews = await previewAndSend(w, scale(0, "old"), { pools: ["old", "next"] });
    expect(previews).toMatchObject([{ park: 2 }, { name: "next", create: 2 }]);
  });
});

describe("a removal", () => {
  test("that parks one machine at parked.max announces the delete of another", async () => {
    const w = await world({ running: 2, parked: 1, spec: { parked: { max: 1 } } });
    const previews = await previewAndSend(w, remove(["0"]), { pools: ["runners"] });
    expect(previews).toMatchObject([{ park: 1, delete: 1, reasons: [expect.stringContaining("parked.max is 1")] }]);
  });

  test.each([0, HOUR])("whose reply was lost %i ms ago forecasts no second drop, and is answered first", async (ms) => {
    const w = await world({ running: 3 });
    const [request, key] = [remove(["0"]), { "Idempotency-Key": "once" }];
    const { token } = await preview(w, request, key);
    const first = await send(w, request, token, key);
    await w.advance(ms);
    expect((await preview(w, request, key)).previews).toMatchObject([{ desired: { from: 2, to: 2 } }]);
    expect(await send(w, request, token, key)).toMatchObject({
      body: { removals: [{ id: first.body.removals[0].id }] },
    });
  });

  test("is refused if its name has come to mean another machine", async () => {
    const w = await world({ running: 3, spec: { scaleDownMode: "Delete" } });
    const { token } = await preview(w, remove(["2"]));
    const { vmId } = w.azure.machine(w.pool, "2");
    w.azure.others.delete(w.azure.machine(w.pool, "2"));
    await w.advance(HOUR);
    expect(w.azure.machine(w.pool, "2").vmId).not.toBe(vmId);
    expect(await send(w, remove(["2"]), token)).toMatchObject(refusal(409, "PreviewChanged"));
  });

  test("that is cancelled at the maximum gives nothing back, and says so", async () => {
    const w = await world({ running: 3, spec: { capacity: { max: 3 } } });
    const [{ id }] = (await w.whileBusy(w.pool, () => w.pool.remove(["0"]))).body.removals;
    await w.whileBusy(w.pool, () => w.pool.scaleTo(3));
    const previews = await previewAndSend(w, ["DELETE", `pools/runners/removals/${id}`], { pools: ["runners"] });
    expect(previews).toMatchObject([{ ...NOTHING, desired: { from: 3, to: 3 } }]);
    expect(await w.pool.removals()).toMatchObject([{ state: "cancelled", restoredDesiredBy: 0 }]);
  });
});

describe("a spec", () => {
  test("that is applied for the first time says what it deletes, and so does a plan", async () => {
    const w = await world();
    const request = apply(w.azure.addScaleSet({ name: "batch", running: 5 }), { capacity: { max: 2 } });
    const { previews } = await w.ok("POST", "plan", [request[2]]);
    expect(previews).toMatchObject([{ ...NOTHING, delete: 3, desired: { from: null, to: 2 } }]);
    expect(await previewAndSend(w, request, { pools: ["batch"] })).toEqual(previews);
  });

  test("lists the pool that it retires", async () => {
    const w = await world({ running: 3, parked: 1 });
    const request = apply(w.azure.addScaleSet({ name: "next" }), { capacity: { desired: 2 }, replaces: "runners" });
    const previews = await previewAndSend(w, request, { pools: ["next", "runners"] });
    expect(previews).toMatchObject([{ create: 2 }, { name: "runners", delete: 4, target: { from: 3, to: 0 } }]);
  });

  test("lists the pool that has taken the name of one that it retired earlier", async () => {
    const w = await world({ running: 1 });
    const next = w.azure.addScaleSet({ name: "next", running: 1 });
    const spec = { capacity: { desired: 1 }, replaces: "runners" };
    await w.manage(next, spec);
    await w.advance(10 * MINUTE);
    await w.ok("DELETE", "pools/runners");
    await w.manage(w.azure.addScaleSet({ name: "later", running: 2 }), { name: "runners", capacity: { desired: 2 } });
    const { previews } = await w.whileBusy({ resourceId: next.id }, async () => {
      await w.ok(...apply(next, { capacity: { desired: 1 } }));
      const [method, path, body] = apply(next, spec);
      return w.ok(method, `previews/${path}`, body);
    });
    expect(previews).toMatchObject([{ name: "next" }, { name: "runners", delete: 2 }]);
  });

  test("that creates an agent pool counts its nodes, and those of the pool that it retires", async () => {
    const { world: w, pool } = await kubeWorld({ aks: true, running: 2 });
    await comeToRest(w);
    const next = { name: "next", id: pool.resourceId.replace(/work$/, "next") };
    const spec = {
      create: true,
      capacity: { desired: 3 },
      replaces: "work",
      properties: { vmSize: "Standard_D4s_v5" },
    };
    const previews = await previewAndSend(w, apply(next, spec), { pools: ["next", "work"] });
    expect(previews).toMatchObject([{ create: 3 }, { name: "work", delete: 2 }]);
  });

  test("replaces the parked machines that have aged, and no later ones", async () => {
    const w = await world({ running: 1, parked: 2 });
    await w.advance(3 * HOUR);
    const spec = { capacity: {}, scaleDownMode: "Deallocate", parked: { min: 2, maxAge: "2h" } };
    const previews = await previewAndSend(w, apply(w.pool, spec), { pools: ["runners"] });
    expect(previews).toMatchObject([{ ...NOTHING, create: 2, park: 2, delete: 2 }]);
  });

  test("that drops fallbackTo lists the fallback that hands back", async () => {
    const w = await carryingPair();
    const previews = await previewAndSend(w, apply(w.pool, { capacity: { max: 2 } }), { pools: ["runners", "spare"] });
    expect(previews).toMatchObject([NOTHING, { name: "spare", park: 2 }]);
  });

  test("that is unchanged leaves a fallback carrying", async () => {
    const w = await carryingPair();
    const { spec } = await w.ok("GET", "pools/runners");
    expect((await preview(w, apply(w.pool, spec))).previews.map(({ name }) => name)).toEqual(["runners"]);
  });

  test("that is forgotten lists the fallback that hands back", async () => {
    const previews = await previewAndSend(await carryingPair(), ["DELETE", "pools/runners"], { pools: ["spare"] });
    expect(previews).toMatchObject([
      { ...NOTHING, desired: { from: 4, to: null } },
      { name: "spare", park: 2 },
    ]);
  });
});

describe("a token", () => {
  test.each([
    ["a colleague's count", (w) => w.pool.scaleTo(5), { desired: { from: 5, to: 2 } }],
    ["another spec", (w) => w.pool.apply({ capacity: {} }), { delete: 2 }],
    ["a machine that came since", (w) => w.azure.others.resize(w.pool, 5), { park: 3 }],
  ])("does not cover %s", async (_, change, latest) => {
    const w = await world({ running: 4 });
    const { token } = await preview(w, scale(2));
    await change(w);
    const { desired } = await w.pool.status();
    const refused = await send(w, scale(2), token);
    expect(refused).toMatchObject(refusal(409, "PreviewChanged"));
    expect(refused.body.error.details.previews).toMatchObject([latest]);
    expect(await w.pool.status()).toMatchObject({ desired });
    expect(await send(w, scale(2), refused.body.error.details.token)).toMatchObject({ status: 200 });
  });

  test("does not cover a node that came behind AKS's back", async () => {
    const { world: w, azure, pool } = await kubeWorld({ aks: true, running: 4 });
    await pool.apply({ capacity: {} });
    await comeToRest(w);
    const { token } = await preview(w, scale(2, "work"));
    azure.others.resize(azure.scaleSet("work"), 5);
    const details = { previews: [{ delete: 3 }] };
    expect(await send(w, scale(2, "work"), token)).toMatchObject({ status: 409, body: { error: { details } } });
  });

  test("covers fewer stops, and no other request", async () => {
    const w = await world({ running: 4 });
    const { token } = await preview(w, scale(2));
    expect(await send(w, scale(3), token)).toMatchObject(refusal(409, "PreviewChanged"));
    w.azure.others.deallocate(w.azure.machine(w.pool, "0"));
    expect(await send(w, scale(2), token)).toMatchObject({ status: 200 });
  });

  test.each([
    ["expect=nonsense", 409],
    ["Expect=nonsense", 409],
    ["expect=", 400],
  ])("as in ?%s is never taken for none", async (query, status) => {
    const w = await world({ running: 4 });
    expect(await w.api("PUT", `pools/runners/desired?${query}`, { count: 0 })).toMatchObject({ status });
    expect(await w.pool.status()).toMatchObject({ desired: 4 });
  });

  test("cannot be had or checked while Azure cannot be read, and a request without one still works", async () => {
    const w = await world({ running: 4 });
    const { token } = await preview(w, scale(2));
    w.azure.faults.aim("serverError", { times: Infinity });
    const unknown = refusal(503, "AzureUnavailable");
    expect(await w.api("PUT", "previews/pools/runners/desired", { count: 2 })).toMatchObject(unknown);
    expect(await send(w, scale(2), token)).toMatchObject(unknown);
    expect(await w.api(...scale(2))).toMatchObject({ status: 200 });
  });
});

test("previews store and write nothing, and a burst of them does not get the pool throttled", async () => {
  const w = await world({ running: 4 });
  const [{ id }] = (await w.whileBusy(w.pool, () => w.pool.remove(["3"]))).body.removals;
  const stored = [];
  w.restart(storageWith(w.storage, (rows, commit) => (touchesPool(rows) ? stored.push(rows) : commit())));
  const requests = [
    ...Array.from({ length: 100 }, (_, count) => scale(count)),
    ...Array.from({ length: 50 }, (_, max) => apply(w.pool, { capacity: { max } })),
    remove(["0"]),
    ["DELETE", `pools/runners/removals/${id}`],
    ["DELETE", "pools/runners"],
    ["POST", "pools/runners/resume"],
    ["POST", "resume"],
  ];
  for (const request of requests) await preview(w, request);
  expect([stored, writes(w.azure)]).toEqual([[], []]);
  expect(w.azure.audit.calls.filter(({ status }) => status === 429)).toEqual([]);
});
