import { afterEach, expect, test } from "vitest";
import { openStorage } from "../../src/store/azure-storage.ts";
import { alter, damagesTo } from "../storage/rows.ts";
import { callApi } from "../support/api-client.ts";
import { startAzurite } from "../support/azurite.ts";
import { MINUTE, World } from "../support/world.ts";
import { reached, refusal, writes } from "./probes.ts";

const accounts = [];
afterEach(() => accounts.pop().close());

/** Two hosts with clients of their own on one Azurite. Only the queue is in memory, to run on the virtual clock. */
async function twoHosts(set, spec) {
  const azurite = await startAzurite();
  accounts.push(azurite);
  const tables = () => {
    const { state, archive } = openStorage(azurite);
    return { state, archive };
  };
  // Requests come faster here than ARM's buckets refill on a clock that stands still, and storage is what is on trial.
  const w = new World({ storage: tables(), sandbox: { throttling: false } });
  const hosts = [w.services, w.newHost({ storage: { ...w.storage, ...tables() } })];
  const pool = await w.manage(w.azure.addScaleSet({ name: "runners", ...set }), spec);
  await w.advance(0);
  const post = (i, route, body, headers) => callApi(hosts[i % 2], "POST", `pools/runners/${route}`, body, headers);
  return Object.assign(w, { pool, post });
}

test("50 requests at once for one machine take it alone, and lower desired by one", async () => {
  const { azure, pool, post, settle } = await twoHosts({ running: 5 }, { capacity: {} });
  const requests = Array.from({ length: 50 }, (_, i) => post(i, "removals", { instances: ["2"] }));
  const passes = [0, 1].map((i) => post(i, "reconcile"));
  const [replies] = await Promise.all([Promise.all(requests), ...passes]);
  expect(replies.map(({ status }) => status)).toEqual(Array(50).fill(202));
  expect(new Set(replies.map(({ body }) => body.removals[0].id)).size).toBe(1);
  await settle();
  expect(reached(azure)).toEqual(["2"]);
  expect(azure.machines(pool)).toMatchObject({ running: 4, everDeleted: 1, everCreated: 0 });
  expect(await pool.status()).toMatchObject({ desired: 4 });
});

test("one request for 1,000 machines is admitted whole or not at all", async () => {
  const { azure, pool, post, advance } = await twoHosts({ running: 1000 }, { capacity: {} });
  const instances = azure.machines(pool).all.map(({ vmId }) => vmId);
  const terms = { reason: "é".repeat(500) };
  const key = { "Idempotency-Key": "everything" };

  const spoiled = await post(0, "removals", { ...terms, instances: [...instances.slice(1), "nobody"] }, key);
  expect(spoiled).toMatchObject(refusal(404, "InstanceNotFound", "nobody"));
  expect([await pool.removals(), (await pool.status()).desired]).toEqual([[], 1000]);

  const admitted = await post(1, "removals", { ...terms, instances }, key);
  expect(admitted.body.removals.map(({ vmId }) => vmId)).toEqual(instances);
  expect(await pool.status()).toMatchObject({ desired: 0, counts: { draining: 1000 } });

  await advance(2 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ total: 0 });
  expect(writes(azure)).toHaveLength(1);
  const repeated = await post(0, "removals", { ...terms, instances }, key);
  expect(repeated.body.removals.map(({ id, state }) => `${id} ${state}`)).toEqual(
    admitted.body.removals.map(({ id }) => `${id} done`),
  );
});

test("a machine is found by the index, an unchanged list is not sent, and a damaged row is mended", async () => {
  const { azure, api, ok, pool, advance, storage } = await twoHosts({ running: 3 }, { capacity: {} });
  const { vmId } = azure.machine(pool, "2");
  await pool.remove(["2"]);
  await advance(5 * MINUTE);
  for (const path of ["removals", "pools/runners/removals"])
    expect((await ok("GET", `${path}?instance=${vmId}`)).removals).toMatchObject([{ vmId, state: "done" }]);

  const { etag } = (await api("GET", "pools")).headers;
  const poll = () => api("GET", "pools", undefined, { "If-None-Match": etag });
  expect(await poll()).toMatchObject({ status: 304 });
  await alter(storage.state, "state", "pool~runners", damagesTo("detail")["does not parse"]);
  expect((await poll()).body.pools).toMatchObject([{ status: { held: [{ reason: "RecordUnreadable" }] } }]);

  await pool.apply({ capacity: {} });
  await advance(5 * MINUTE);
  expect(await pool.status()).toMatchObject({ desired: 2, counts: { running: 2 }, held: [] });
});
