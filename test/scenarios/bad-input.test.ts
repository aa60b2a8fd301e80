import { describe, expect, test } from "vitest";
import { InputError } from "../../src/model/errors.ts";
import { handleEvent } from "../../src/reconcile/events.ts";
import { handleLook, handlePoison } from "../../src/reconcile/worker.ts";
import { MINUTE, world } from "../support/world.ts";
import { blockedBy, blocker, refusal, writes } from "./probes.ts";

const specWith = (fields) => (resourceId) => ({ resourceId, ...fields });
const schedule = (_, i) => ({ name: `s${i}`, timeZone: "UTC", days: ["Mon"], min: 1 });

async function expectRefused(method, path, body, expected) {
  const { azure, api, ok, pool, advance } = await world({ running: 2 });
  const before = await ok("GET", "pools");
  expect(await api(method, path, typeof body === "function" ? body(pool.resourceId) : body)).toMatchObject(expected);
  expect(await ok("GET", "pools")).toEqual(before);
  await advance(2 * MINUTE);
  expect(writes(azure)).toEqual([]);
}

describe.each([
  ["PUT", "pools/runners"],
  ["POST", "plan"],
])("%s %s names the cause and changes nothing", (method, path) => {
  const named = (fields) => specWith({ name: "runners", ...fields });
  test.each([
    ["broken YAML", "name: runners\n  capacity: [", 400, "InvalidInput", "line 1"],
    ["broken JSON", '{"name": "runners",\n "capacity": {"min": 1', 400, "InvalidInput", "line 2"],
    ["an empty body", "", 400, "InvalidInput", "empty"],
    [
      "an unknown field",
      named({ capacity: { mx: 3 } }),
      400,
      "InvalidInput",
      'capacity.mx: is an unknown field. Did you mean "max"?',
    ],
    ["a misplaced field", named({ maxAge: "7d" }), 400, "InvalidInput", 'Did you mean "parked.maxAge"?'],
    [
      "min above max",
      named({ capacity: { min: 5, max: 2 } }),
      400,
      "InvalidInput",
      "capacity.min: is 5, above capacity.max (2)",
    ],
    ["an id of something else", named({ resourceId: "/subscriptions/s" }), 400, "InvalidInput", "resourceId"],
    [
      "an id out of scope",
      (id) => ({ name: "runners", resourceId: id.replace("0000", "1111") }),
      400,
      "OutOfScope",
      "POOLKEEPER_SCOPES",
    ],
    ["over 1,000 machines", named({ capacity: { max: 1001 } }), 400, "InvalidInput", "0 to 1000"],
    [
      "over 50 schedules",
      named({ capacity: {}, schedules: Array.from({ length: 51 }, schedule) }),
      400,
      "InvalidInput",
      "limit is 50",
    ],
    ["over 5,000 pools", { pools: Array(5001).fill({}) }, 400, "LimitExceeded", "limit is 5000"],
    ["over 32 levels", "[".repeat(100_000), 400, "LimitExceeded", "32 levels"],
    ["over 4 MiB", " ".repeat(4 * 1024 * 1024 + 1), 413, "TooLarge", "4 MiB"],
  ])("%s", (_, body, ...expected) => expectRefused(method, path, body, refusal(...expected)));
});

test.each([
  ["another pool's name", specWith({ name: "other" })],
  [
    "two pools",
    (resourceId) => [
      { name: "runners", resourceId },
      { name: "b", resourceId: `${resourceId}2` },
    ],
  ],
])("a PUT of %s is refused", (_, body) =>
  expectRefused("PUT", "pools/runners", body, refusal(400, "InvalidInput", '"runners"')),
);

test.each([
  ["no body", "", "instances: is required"],
  ["broken JSON", '{"instances": [', "not valid JSON"],
  ["an empty list", { instances: [] }, "must not be empty"],
  ["*", { instances: ["0", "*"] }, "every machine"],
  ["a blank name", { instances: [" "] }, "instances[0]"],
  ["null for a name", { instances: [null] }, "instances[0]"],
  ["one name for a list", { instances: "0" }, "a list"],
  ["over 1,000 names", { instances: Array(1001).fill("0") }, "limit is 1000"],
  ["an unknown action", { instances: ["0"], action: "Stop" }, "one of Delete, Deallocate"],
  ["a misspelt option", { instances: ["0"], keepDesire: true }, '"keepDesired"'],
])("a removal with %s is refused", (_, body, text) =>
  expectRefused("POST", "pools/runners/removals", body, refusal(400, "InvalidInput", text)),
);

test.each([{}, { count: null }, { count: "" }, { count: -1 }, { count: 1.5 }, { count: false }, { count: [] }])(
  "the desired count %j is refused, and never read as zero",
  (body) => expectRefused("PUT", "pools/runners/desired", body, refusal(400, "InvalidInput", "count")),
);

test.each(["limit=0", "next=zzz", "instanse=1"])("the query %s is refused", (query) =>
  expectRefused("GET", `pools/runners/history?${query}`, undefined, refusal(400, "InvalidInput", query.split("=")[0])),
);

test.each([
  [null, "JSON object"],
  [{ subject: "x" }, "eventType"],
  [{ eventType: "Microsoft.Resources.ResourceWriteSuccess", subject: 7 }, "subject"],
])("the event %j is dropped with a warning", async (event, cause) => {
  const { services, logs, storage } = await world({ running: 1 });
  await handleEvent(services, event);
  expect(logs.at(-1)).toMatchObject({ event: "warning", message: expect.stringContaining(cause) });
  expect(storage.queue.messages).toEqual([]);
});

test.each([
  ["not json", "JSON object"],
  [{ format: 2, token: "t", look: { kind: "pass", pool: "runners" } }, "format"],
  [{ format: 1, token: "t", look: { kind: "pass", pool: "a/b" } }, "look.pool"],
])("the queue message %j fails, and the poison queue logs why", async (message, cause) => {
  const { services, logs } = await world({ running: 1 });
  await expect(handleLook(services, message)).rejects.toThrow(InputError);
  await handlePoison(services, message);
  expect(logs.at(-1)).toMatchObject({ event: "poisoned", message: expect.stringContaining(cause) });
});

describe("one pool's trouble stops no other", () => {
  test("its spec, its removal, its event and its queue message are all malformed", async () => {
    const { azure, api, pool, manage, services, settle } = await world({ running: 3 });
    const broken = await manage(azure.addScaleSet({ name: "broken", running: 1 }), { capacity: {} });
    await pool.scaleTo(1);
    expect(await api("PUT", "pools/broken", "capacity: [")).toMatchObject({ status: 400 });
    expect(await broken.remove(["*"])).toMatchObject({ status: 400 });
    await handleEvent(services, { subject: broken.resourceId });
    await expect(handleLook(services, { look: { kind: "pass", pool: "broken" } })).rejects.toThrow(InputError);
    await settle();
    expect([azure.machines(pool).running, azure.machines(broken).running]).toEqual([1, 1]);
    expect(writes(azure).map(({ resourceId }) => resourceId)).toEqual([pool.resourceId]);
  });

  test.each([
    ["its scale set is gone", ({ azure }, set) => azure.others.deleteScaleSet(set), "ResourceNotFound"],
    [
      "it cannot be read",
      ({ azure }) => azure.faults.aim("serverError", { target: "broken", times: Infinity }),
      "AzureUnreadable",
    ],
    [
      "it is throttled",
      ({ azure }) => azure.faults.aim("throttle", { target: "broken", bucket: "resource", forMs: 60 * MINUTE }),
      "Throttled",
    ],
  ])("%s", async (_, harm, reason) => {
    const w = await world({ running: 3 });
    const set = w.azure.addScaleSet({ name: "broken", running: 1 });
    const broken = await w.manage(set, { capacity: {} });
    await w.advance(MINUTE);
    harm(w, set);
    await w.advance(2 * MINUTE);
    await broken.scaleTo(2);
    await w.pool.scaleTo(1);
    await w.advance(3 * MINUTE);
    expect(await blocker(broken)).toEqual(blockedBy(reason));
    expect(await broken.condition("Ready")).toMatchObject({ status: "Unknown" });
    expect(writes(w.azure).map(({ resourceId }) => resourceId)).toEqual([w.pool.resourceId]);
  });
});

test.each(["pool~broken", "look~pass~broken"])("a pool whose row %s is damaged stops no other", async (key) => {
  const w = await world({ running: 3 });
  await w.manage(w.azure.addScaleSet({ name: "broken", running: 1 }));
  await w.advance(MINUTE);
  await w.storage.state.transact("state", [{ op: "upsert", key, fields: { format: 1, summary: "{", value: "{" } }]);
  await w.whileBusy(w.pool, () => w.pool.scaleTo(1));
  w.storage.queue.messages = [];
  await w.advance(10 * MINUTE);
  expect(w.azure.machines(w.pool)).toMatchObject({ running: 1 });
  expect((await w.ok("GET", "pools")).pools).toContainEqual(expect.objectContaining({ name: "runners" }));
});
