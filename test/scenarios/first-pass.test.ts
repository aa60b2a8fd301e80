import { describe, expect, test } from "vitest";
import { StorageError } from "../../src/model/errors.ts";
import { handleEvent } from "../../src/reconcile/events.ts";
import { answerRequest } from "../../src/sandbox/http-client.ts";
import { callApi } from "../support/api-client.ts";
import { MINUTE, SECOND, seededUuids, World, world } from "../support/world.ts";
import { network, storageWith, touchesPool, writes } from "./probes.ts";

const passes = ({ logs }: World) => logs.filter(({ event }) => event === "pass").length;
const scale = (host, pool: string, count: number) => callApi(host, "PUT", `pools/${pool}/desired`, { count });
const eventAbout = (subject: string) => ({ eventType: "Microsoft.Resources.ResourceWriteSuccess", subject });
/** Every handler has then run on to something that the test holds back. */
const drained = () => new Promise((resolve) => setImmediate(resolve));

/** Neither events nor the timer help, so what happens is the inline pass's doing, or its safety net's. */
async function unaided(setUp: Parameters<typeof world>[0]) {
  const w = await world(setUp);
  await w.advance(MINUTE);
  return Object.assign(w, { deliversEvents: false, sweeps: false });
}

async function fleetOf(count: number) {
  const w = new World();
  const pools = [];
  for (let index = 0; index < count; index++)
    pools.push(await w.manage(w.azure.addScaleSet({ name: `p${index}`, running: 1 }), { capacity: { max: 9 } }));
  await w.advance(2 * MINUTE);
  return Object.assign(w, { pools });
}

/** A host whose ARM calls hang if `hangs` says so, until `thaw`. `runOut` lets its deadlines pass. */
function hangingHost(w: World, hangs = (_method: string) => true) {
  const held: (() => void)[] = [];
  const limits: { at: number; controller: AbortController }[] = [];
  let isThawed = false;
  const within = (ms, work) => {
    const controller = new AbortController();
    limits.push({ at: w.now + ms, controller });
    return work(controller.signal);
  };
  const sendRequest = async (request) => {
    if (!isThawed && hangs(request.method)) await new Promise<void>((resolve) => held.push(resolve));
    return answerRequest(w.azure, request, "hanging");
  };
  const runtime = { clock: { ...w.services.clock, within }, uuid: seededUuids("hanging"), log() {} };
  return {
    host: w.newHost({ runtime, httpClient: { sendRequest } }),
    async runOut(ms: number) {
      await drained();
      w.now += ms;
      for (const { at, controller } of limits) if (at <= w.now) controller.abort();
    },
    async thaw() {
      isThawed = true;
      for (const resolve of held) resolve();
      await drained();
    },
  };
}

describe("with no worker", () => {
  test.each([
    ["a new count", ({ pool }) => pool.scaleTo(1)],
    ["a new spec", ({ pool }) => pool.apply({ capacity: { max: 1 }, scaleDownMode: "Deallocate" })],
    ["a removal", ({ pool }) => pool.remove(["1"])],
  ])("%s reaches Azure before it is answered", async (_, request) => {
    const w = await unaided({ running: 2 });
    await request(w);
    expect(writes(w.azure)).toMatchObject([{ name: "scaleSet.deallocate" }]);
  });

  test("an event reaches Azure before it is acknowledged", async () => {
    const { azure, pool, advance, services } = await unaided({ running: 2 });
    azure.others.deallocate(azure.machine(pool, "0"));
    await advance(5 * MINUTE);
    await handleEvent(services, eventAbout(pool.resourceId));
    expect(writes(azure)).toMatchObject([{ name: "scaleSet.start" }]);
  });

  test("the event of a newly tagged set makes it a pool, and gives it its first pass", async () => {
    const { azure, services } = new World();
    const tags = { "poolkeeper-enabled": "true", "poolkeeper-desired": "2" };
    await handleEvent(services, eventAbout(azure.addScaleSet({ name: "tagged", running: 1, tags }).id));
    expect(writes(azure)).toMatchObject([{ name: "scaleSet.update" }]);
  });
});

test("the safety net of a pass that ended costs no second pass", async () => {
  const w = await unaided({ running: 2 });
  const before = passes(w);
  await handleEvent(w.services, eventAbout(w.pool.resourceId));
  await w.advance(10 * MINUTE);
  expect(passes(w) - before).toBe(1);
});

test("the ETag of a new pool's reply outlasts its first pass", async () => {
  const { azure, api } = new World();
  const resourceId = azure.addScaleSet({ name: "new", running: 2 }).id;
  const { status, headers } = await api("PUT", "pools/new", { resourceId, capacity: { max: 5 } });
  expect(status).toBe(201);
  expect(await api("PUT", "pools/new/desired", { count: 3 }, { "if-match": headers.etag })).toMatchObject({
    status: 200,
  });
});

test("an event that comes while a pass reads gets a pass of its own", async () => {
  const w = await unaided({ running: 2 });
  const { host, thaw } = hangingHost(w);
  const first = handleEvent(host, eventAbout(w.pool.resourceId));
  await drained();
  const before = passes(w);
  await handleEvent(w.services, eventAbout(w.pool.resourceId));
  await thaw();
  await first;
  await w.advance(MINUTE);
  expect(passes(w) - before).toBe(1);
});

test("a request for a busy pool is answered, and the worker acts on it", async () => {
  const { azure, pool, advance, services } = await unaided({ running: 2 });
  const { lease } = await services.store.leases.acquire(pool.resourceId.toLowerCase());
  await pool.scaleTo(1);
  await services.store.leases.release(lease);
  expect(writes(azure)).toEqual([]);
  await advance(2 * SECOND);
  expect(writes(azure)).toHaveLength(1);
});

test("a pass that fails changes no reply, and its safety net comes", async () => {
  const w = await unaided({ running: 2 });
  const failing = storageWith(w.storage, async (tableWrites, commit) => {
    if (touchesPool(tableWrites) && tableWrites.some(({ key }) => key.startsWith("lease~")))
      throw new StorageError("down");
    return commit();
  });
  expect(await scale(w.newHost(failing), "runners", 1)).toMatchObject({
    status: 200,
    body: { status: { desired: 1 } },
  });
  expect(writes(w.azure)).toEqual([]);
  await w.advance(5 * SECOND);
  expect(writes(w.azure)).toHaveLength(1);
});

describe("while Azure hangs", () => {
  test("a request is answered in four seconds, the worker acts in five, and the late pass does nothing", async () => {
    const w = await unaided({ running: 2 });
    const { host, runOut, thaw } = hangingHost(w);
    const reply = scale(host, "runners", 1);
    await runOut(4 * SECOND);
    expect(await reply).toMatchObject({ status: 200, body: { status: { desired: 1 } } });
    await w.advance(SECOND);
    expect(writes(w.azure)).toHaveLength(1);
    await thaw();
    await w.settle();
    expect(writes(w.azure).map(({ caller }) => caller)).toEqual(["host-1"]);
  });

  test("a pass whose reads end after the reply begins no call, and hands over at once", async () => {
    const w = await unaided({ running: 2 });
    const { host, runOut, thaw } = hangingHost(w);
    const reply = scale(host, "runners", 1);
    await runOut(4 * SECOND);
    await reply;
    await thaw();
    await w.advance(0);
    expect(writes(w.azure).map(({ caller }) => caller)).toEqual(["host-1"]);
  });

  test("a write that is under way keeps its lease past the reply, and is made once", async () => {
    const w = await unaided({ running: 2 });
    const { host, runOut, thaw } = hangingHost(w, (method) => method !== "GET");
    const reply = scale(host, "runners", 1);
    await runOut(4 * SECOND);
    expect(await reply).toMatchObject({ status: 200 });
    const before = passes(w);
    await w.advance(10 * SECOND);
    expect(passes(w)).toBe(before);
    await thaw();
    await w.settle();
    expect(writes(w.azure).map(({ caller }) => caller)).toEqual(["hanging"]);
    expect(w.azure.machines(w.pool)).toMatchObject({ running: 1 });
  });

  test("three requests wait, and the others are answered at once", async () => {
    const w = await fleetOf(6);
    const { host, thaw } = hangingHost(w);
    const answered: string[] = [];
    const replies = w.pools.map(({ name }) => scale(host, name, 2).then(() => answered.push(name)));
    await drained();
    expect(answered).toEqual(["p3", "p4", "p5"]);
    await thaw();
    await Promise.all(replies);
    await w.advance(0);
    expect(writes(w.azure)).toHaveLength(6);
  });
});

describe("the worker gets", () => {
  test("all but three of the pools that are resumed together", async () => {
    const { azure, pools, ok, advance } = await fleetOf(10);
    await ok("POST", "suspend", {});
    for (const pool of pools) await pool.scaleTo(2);
    await ok("POST", "resume", { confirm: true });
    expect(writes(azure)).toHaveLength(3);
    await advance(0);
    expect(writes(azure)).toHaveLength(10);
  });

  test("the rest of a burst of requests for one pool, as one pass", async () => {
    const w = await unaided({ running: 2 });
    const before = passes(w);
    for (let request = 0; request < 100; request++) await w.pool.scaleTo(2);
    await w.advance(MINUTE);
    expect(passes(w) - before).toBe(6);
  });

  test("a pool that is too large to list within the deadline", async () => {
    const { azure, pool, advance } = await unaided({ running: 201, spec: { capacity: { max: 300 } } });
    await pool.scaleTo(200);
    expect(writes(azure)).toEqual([]);
    await advance(0);
    expect(writes(azure)).toHaveLength(1);
  });
});

async function applyOneByOne(w: World, pools: number, host = w.services) {
  for (let index = 0; index < pools; index++) {
    const { id: resourceId, name } = w.azure.addScaleSet({ name: `p${index}`, running: 1 });
    expect((await callApi(host, "PUT", `pools/${name}`, { resourceId })).status).toBe(201);
  }
}

test("1,000 specs, one PUT at a time, are all read within minutes and with no 429", async () => {
  const w = new World();
  await applyOneByOne(w, 1000);
  await w.advance(5 * MINUTE);
  expect((await w.ok("GET", "pools")).pools.filter(({ status }) => status.observedAt)).toHaveLength(1000);
  expect(w.azure.audit.calls.filter(({ status }) => status === 429)).toEqual([]);
});

test("a long run of PUTs waits 20 seconds for its first passes, and no longer", async () => {
  const w = new World();
  const slowAzure = network(w.azure, (_, answer) => {
    w.now += SECOND;
    return answer();
  });
  const startedAt = w.now;
  await applyOneByOne(w, 50, w.newHost(slowAzure));
  expect(w.now - startedAt).toBe(20 * SECOND);
});
