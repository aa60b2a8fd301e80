import { describe, expect, test } from "vitest";
import { handleEvent } from "../../src/reconcile/events.ts";
import { HOUR, MINUTE, SECOND, world } from "../support/world.ts";
import { writes } from "./probes.ts";

const passes = (logs) => logs.filter(({ event }) => event === "pass").length;
const armEvent = (subject, operationName = "Microsoft.Compute/virtualMachineScaleSets/write") => ({
  eventType: "Microsoft.Resources.ResourceWriteSuccess",
  subject,
  data: { operationName },
});

/** Nothing reaches the controller but what the test delivers. */
async function deaf(setUp) {
  const w = await world(setUp);
  const raised = [];
  Object.assign(w, { deliversEvents: false, sweeps: false });
  w.azure.onEvent((event) => raised.push(event));
  await w.advance(MINUTE);
  return Object.assign(w, { raised, deliver: (event) => handleEvent(w.services, event) });
}

describe.each(["eventGrid", "cloudEvent"])("in the %s schema", (schema) => {
  test.each([
    ["Uniform", "deallocate"],
    ["Uniform", "delete"],
    ["Uniform", "shutDownGuest"],
    ["Flexible", "deallocate"],
    ["Flexible", "delete"],
    ["Flexible", "shutDownGuest"],
  ])("the event of a %s machine's %s leads to its pool", async (mode, change) => {
    const { azure, pool, advance, raised, deliver } = await deaf({
      name: "ci_runners",
      running: 2,
      mode,
      spec: { name: "ci" },
    });
    azure.others[change](azure.machines(pool).all[0]);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 1 });
    for (const event of raised.splice(0)) await deliver(event[schema]);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });
});

test("one pool's id, spelled three ways at once, gives one row, one lease and one pass", async () => {
  const { pool, advance, deliver, logs, storage } = await deaf({ running: 1 });
  const before = passes(logs);
  const id = pool.resourceId;
  await Promise.all(
    [id.toUpperCase(), `${id.toLowerCase()}/`, `${id}/virtualMachines/0/extensions/x`].map((subject) =>
      deliver(armEvent(subject)),
    ),
  );
  await advance(MINUTE);
  expect(passes(logs) - before).toBe(1);
  for (const prefix of ["pool~", "lease~"]) expect(await storage.state.list("state", { prefix })).toHaveLength(1);
});

test.each([
  [
    "another kind of resource",
    (id) => armEvent(id.replace(/Microsoft.Compute.*/, "Microsoft.Storage/storageAccounts/runners")),
  ],
  ["a scale set out of scope", (id) => armEvent(id.replace("0000", "1111"))],
  ["a machine of no pool", (id) => armEvent(id.replace(/virtualMachineScaleSets.*/, "virtualMachines/jumpbox"))],
  [
    "an operation that changes nothing",
    (id) => armEvent(id, "Microsoft.ContainerService/managedClusters/listClusterUserCredential/action"),
  ],
  ["another event type", (id) => ({ ...armEvent(id), eventType: "Microsoft.Storage.BlobCreated" })],
])("an event about %s is dropped", async (_, eventFor) => {
  const { pool, deliver, storage } = await deaf({ running: 1 });
  await deliver(eventFor(pool.resourceId));
  expect(storage.queue.messages).toEqual([]);
});

test("an event's content decides nothing", async () => {
  const { azure, pool, advance, deliver } = await deaf({ running: 2 });
  await deliver({ ...armEvent(pool.resourceId, "x/delete"), eventType: "Microsoft.Resources.ResourceDeleteSuccess" });
  await advance(10 * MINUTE);
  expect(writes(azure)).toEqual([]);
  expect(await pool.condition("Ready")).toMatchObject({ status: "True" });
});

test("a storm of events costs one pass in five seconds", async () => {
  const { pool, advance, deliver, logs } = await deaf({ running: 1 });
  const before = passes(logs);
  for (let i = 0; i < 300; i++) {
    await deliver(armEvent(pool.resourceId));
    await advance(SECOND / 5);
  }
  expect(passes(logs) - before).toBeLessThanOrEqual(13);
});

test("doubled, late and reordered events change nothing, and the events of our own writes run dry", async () => {
  const { azure, pool, advance, logs, storage } = await world({ running: 4 });
  azure.faults.setRates({ eventDoubled: 1, eventLate: 0.5, eventReordered: 0.5 });
  for (const count of [1, 6]) {
    await pool.scaleTo(count);
    await advance(4 * MINUTE);
  }
  await advance(30 * MINUTE);
  expect(writes(azure)).toHaveLength(3);
  const before = passes(logs);
  await advance(HOUR);
  expect(passes(logs) - before).toBeLessThanOrEqual(1);
  expect([storage.queue.messages, azure.nextDueAt()]).toEqual([[], undefined]);
});

describe("the timer alone", () => {
  test.each([
    ["a resize", 3, (azure, pool) => azure.others.resize(pool, 1)],
    ["a deallocation", 12, (azure, pool) => azure.others.deallocate(azure.machine(pool, "0"))],
  ])("makes up for %s within %i minutes", async (_, minutes, change) => {
    const w = await world({ running: 3 });
    w.deliversEvents = false;
    await w.advance(2 * MINUTE);
    change(w.azure, w.pool);
    await w.advance(minutes * MINUTE);
    expect(writes(w.azure)).toHaveLength(1);
    await w.settle();
    expect(w.azure.machines(w.pool)).toMatchObject({ running: 3 });
  });

  test("makes up for a lost queue message", async () => {
    const { azure, pool, advance, storage, whileBusy } = await world({ running: 3 });
    await whileBusy(pool, () => pool.scaleTo(1));
    storage.queue.messages = [];
    await advance(5 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 1 });
  });
});
