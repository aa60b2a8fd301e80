import { expect, test } from "vitest";
import { orderedId } from "../../src/model/history.ts";
import { DAY, MINUTE } from "../support/world.ts";
import { fleet, watchTable } from "./fleet.ts";

const keysOf = (table, partition) => table.partitions.get(partition)?.keys ?? [];
const kindsOf = ({ state }) => keysOf(state, "state").map((key) => key.replace(/~[\da-f]{32}$/, ""));

/** The app is stopped for a while, and then sweeps long enough for a round of pruning. */
async function after(made, days) {
  made.now += days * DAY;
  await made.advance(20 * MINUTE);
}

test("history, ledger entries and idempotency keys stay for 30 days and then go", async () => {
  const made = await fleet(1);
  const [pool] = made.pools;
  await made.advance(0);
  await pool.remove(["0"], {}, { "idempotency-key": "first" });
  await made.settle();
  const history = await pool.history();

  await after(made, 29);
  await pool.remove(["1"], {}, { "idempotency-key": "second" });
  await made.settle();
  expect(await pool.removals()).toHaveLength(2);
  expect(await pool.history()).toEqual(expect.arrayContaining(history));

  await after(made, 2);
  expect(await pool.removals()).toMatchObject([{ state: "done", instance: expect.stringMatching(/1$/) }]);
  const kept = await pool.history();
  expect(kept.length).toBeGreaterThan(0);
  expect(kept.filter(({ id }) => history.some((old) => old.id === id))).toEqual([]);
  const { pools } = made.services.store;
  expect(kindsOf(made.storage).filter((kind) => kind === "request")).toHaveLength(1);
  expect(await pools.summary(pool.name)).toBeDefined();
});

test("an entry is kept from when it finished, however long it was open", async () => {
  const made = await fleet(1);
  const { archive } = made.services.store;
  const machine = { id: "0", vmId: "a", name: "a" };
  const entry = { id: orderedId(made.now, "00000000", 0), machine, state: "done", finishedAt: made.now + 10 * DAY };
  await archive.add("pool-0", [entry], []);
  await after(made, 35);
  expect(await archive.entries("pool-0", { limit: 9 })).toEqual([entry]);
  await after(made, 6);
  expect(await archive.entries("pool-0", { limit: 9 })).toEqual([]);
});

test("in the end nothing is left of a forgotten pool, and all of its neighbour", async () => {
  const made = await fleet(2);
  const { storage } = made;
  await made.advance(0);
  await made.ok("DELETE", "pools/pool-0");
  await made.advance(0);
  await after(made, 2);
  expect(kindsOf(storage).filter((kind) => /pool-0|lease/.test(kind))).toEqual(["lease", "pool~pool-0"]);
  expect(keysOf(storage.archive, "pool-0")).not.toEqual([]);

  await after(made, 29);
  expect(keysOf(storage.archive, "pool-0")).toEqual([]);
  expect(kindsOf(storage).filter((kind) => /^pool|^claim|pool-0/.test(kind))).toEqual(["claim", "pool~pool-1"]);
});

test("a large backlog goes a little at each sweep, and a damaged row does not stop it", async () => {
  const made = await fleet(1);
  const { storage, services } = made;
  const history = Array.from({ length: 1200 }, (_, index) => ({ id: orderedId(made.now, "00000000", index) }));
  await services.store.archive.add("pool-0", [], history);
  for (let index = 0; index < 250; index++) {
    const fields = { format: 1, value: index === 0 ? "{" : JSON.stringify({ at: made.now, entryIds: [] }) };
    await storage.state.transact("state", [{ op: "insert", key: `request~${index}`, fields }]);
  }
  made.now += 31 * DAY;
  const calls = watchTable(storage.archive, watchTable(storage.state));
  for (let step = 0; step < 12; step++) {
    calls.writes = 0;
    await services.store.pruning.step(1);
    expect(calls.writes).toBeLessThanOrEqual(101);
  }
  expect(keysOf(storage.archive, "pool-0")).toEqual([]);
  expect(keysOf(storage.state, "state").filter((key) => key.startsWith("request~"))).toEqual(["request~0"]);
});
