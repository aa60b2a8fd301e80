import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../support/world.ts";
import { blockedBy, blocker, idsIn, network, reached, refusal, writes } from "./probes.ts";
import { world } from "./slow-timer.ts";

const deleting = { scaleDownMode: "Delete" };
const cancel = (api, { id }) => api("DELETE", `pools/runners/removals/${id}`);
const entryOf = async (reply) => (await reply).body.removals[0];

describe.each(["Uniform", "Flexible"])("a removal from a %s scale set", (mode) => {
  test.each([
    ["instance id", (m) => m.instanceId],
    ["VM name", (m) => m.name.toUpperCase()],
    ["computer name", (m) => m.computerName],
    ["Node name", (m) => m.computerName.toLowerCase()],
    ["vmId", (m) => m.vmId.toUpperCase()],
    ["resource id", (m) => m.id],
    ["provider id", (m) => `azure://${m.id.toLowerCase()}`],
  ])("by %s takes that machine and lowers the desired count by one", async (_, nameOf) => {
    const { azure, pool, settle } = await world({ running: 3, mode, spec: deleting });
    const [first, machine, last] = azure.machines(pool).all;
    const pending = { vmId: machine.vmId, action: "Delete", state: "pending" };
    expect(await pool.remove([nameOf(machine)])).toMatchObject({ status: 202, body: { removals: [pending] } });
    await settle();
    expect(azure.machines(pool).all.map(({ vmId }) => vmId)).toEqual([first.vmId, last.vmId]);
    expect(await pool.status()).toMatchObject({ desired: 2 });
  });

  test("by provider id can be repeated while Azure cannot be read", async () => {
    const { azure, pool } = await world({ running: 3, mode });
    const name = `azure://${azure.machines(pool).all[0].id}`;
    const { id } = await entryOf(pool.remove([name]));
    azure.faults.aim("serverError", { method: "GET", times: Infinity });
    expect(await pool.remove([name])).toMatchObject({ status: 202, body: { removals: [{ id }] } });
  });
});

test("a finished entry says who asked, why, what was seen and which ARM call it was", async () => {
  const w = await world({ running: 2 });
  const { azure, pool, settle } = w;
  await pool.remove(["1"], { reason: "job <42> ended" }, { "x-poolkeeper-actor": "ci" });
  await settle();
  const [entry] = await pool.removals();
  expect(entry).toMatchObject({
    instance: "1",
    action: "Deallocate",
    state: "done",
    requestedBy: "ci",
    reason: "job <42> ended",
    evidence: expect.stringMatching(/running.*deallocated/),
    correlationId: writes(azure)[0].correlationId,
  });
  expect([entry.requestedAt <= entry.sentAt, entry.sentAt < entry.finishedAt]).toEqual([true, true]);
  expect(await w.ok("GET", `removals?instance=${entry.vmId}`)).toEqual({ removals: [entry] });
});

describe("the desired count", () => {
  test("drops once for a machine that one request names in several ways", async () => {
    const { azure, pool } = await world({ running: 3 });
    const { vmId, name } = azure.machine(pool, "1");
    expect((await pool.remove(["1", 1, vmId, name])).body.removals).toHaveLength(1);
    expect(await pool.status()).toMatchObject({ desired: 2 });
  });

  test("stays for a parked machine", async () => {
    const { azure, pool, settle } = await world({ running: 2, parked: 2 });
    await pool.remove(["2"], { action: "Delete" });
    await pool.remove(["3"]);
    await settle();
    expect(await pool.status()).toMatchObject({ desired: 2 });
    expect(reached(azure)).toEqual(["2"]);
    expect(await pool.removals()).toMatchObject([{ state: "done" }, { state: "done" }]);
  });

  test("stays for a surplus machine, and the named one goes in place of an automatic choice", async () => {
    const { azure, pool, settle, whileBusy } = await world({ running: 4 });
    await whileBusy(pool, () => pool.scaleTo(3));
    expect((await pool.remove(["0", "1"])).body.removals.map((entry) => entry.loweredDesiredBy).sort()).toEqual([0, 1]);
    await settle();
    expect(idsIn(azure, pool, "running")).toEqual(["2", "3"]);
    expect(await pool.status()).toMatchObject({ desired: 2 });
  });

  test("stays for a machine that is already leaving", async () => {
    const { azure, pool, settle } = await world({ running: 3 });
    await pool.scaleTo(2);
    await pool.reconcile();
    const [automatic] = await pool.removals();
    expect(await entryOf(pool.remove([automatic.instance]))).toMatchObject({ id: automatic.id });
    await settle();
    expect(await pool.status()).toMatchObject({ desired: 2 });
    expect(writes(azure)).toHaveLength(1);
  });

  test("stays with keepDesired, which the minimum does not stop, and the machine is replaced", async () => {
    const { azure, pool, settle } = await world({ running: 2, spec: { ...deleting, capacity: { min: 2, max: 2 } } });
    const { vmId } = azure.machine(pool, "0");
    expect(await pool.remove(["0"], { keepDesired: true })).toMatchObject({ status: 202 });
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 2, everCreated: 1, everDeleted: 1 });
    expect(azure.machines(pool).all.map((machine) => machine.vmId)).not.toContain(vmId);
  });

  test("is not put back by applying the same file again", async () => {
    const spec = { capacity: { desired: 3 } };
    const { azure, pool, settle } = await world({ running: 3, spec });
    await pool.remove(["0"]);
    await pool.apply({ ...spec, owner: "ci", scaleDownMode: "Deallocate" });
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
    await pool.apply({ capacity: { desired: 4 } });
    expect(await pool.status()).toMatchObject({ desired: 4 });
  });

  test("is not touched on a pool whose count someone else owns", async () => {
    const { azure, pool, settle } = await world({ running: 2, spec: { capacity: undefined, ...deleting } });
    await pool.remove(["0"]);
    await settle();
    expect(azure.machines(pool)).toMatchObject({ total: 1, everCreated: 0 });
    expect(await pool.status()).toMatchObject({ desired: null, target: null });
  });
});

describe("a repeat", () => {
  test("returns the open entry at every stage", async () => {
    const { azure, pool, advance, settle } = await world({ running: 3, spec: deleting });
    const { id } = await entryOf(pool.remove(["1"]));
    for (let i = 0; i < 6; i++) {
      expect(await entryOf(pool.remove(["1"]))).toMatchObject({ id });
      await advance(5 * SECOND);
    }
    await settle();
    expect(await pool.remove(["1"])).toMatchObject(refusal(404, "InstanceNotFound"));
    expect(await pool.status()).toMatchObject({ desired: 2 });
    expect(writes(azure)).toHaveLength(1);
  });

  test("with its Idempotency-Key spares the new machine that has the id by then", async () => {
    const { azure, pool, settle, advance } = await world({ running: 3, spec: deleting });
    const key = { "Idempotency-Key": "job/42#?" };
    const { id, vmId } = await entryOf(pool.remove(["1"], {}, key));
    await settle();
    await pool.scaleTo(3);
    await advance(HOUR);
    expect(azure.machine(pool, "1").vmId).not.toBe(vmId);
    expect(await entryOf(pool.remove(["1"], {}, key))).toMatchObject({ id, vmId, state: "done" });
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 3, everDeleted: 1 });
  });

  test("that adds a machine lowers the count for that one alone", async () => {
    const { pool } = await world({ running: 4 });
    const { id } = await entryOf(pool.remove(["0"]));
    expect((await pool.remove(["0", "1"])).body.removals).toMatchObject([{ id }, { instance: "1" }]);
    expect(await pool.status()).toMatchObject({ desired: 2 });
  });
});

describe("a refused request changes nothing", () => {
  const shielded = [{ power: "running", protection: "scaleIn" }];
  test.each([
    [404, "InstanceNotFound", '"7"', {}, ["0", "7"]],
    [409, "BelowMinimum", "minimum of 2", { spec: { capacity: { min: 2 } } }, ["0", "1"]],
    [409, "InstanceProtected", "runners_3", { machines: shielded }, ["0", "3"]],
    [409, "Suspended", "suspended", { spec: { suspended: true } }, ["0"]],
    [409, "EphemeralDisk", "ephemeral", { ephemeral: true }, ["0"]],
    [409, "AksManaged", "allowAksManaged", { aksOwned: true }, ["0"]],
  ])("%i %s", async (status, code, text, setUp, instances) => {
    const { azure, pool, settle } = await world({ running: 3, ...setUp });
    const { desired } = await pool.status();
    expect(await pool.remove(instances)).toMatchObject(refusal(status, code, text));
    await settle();
    expect([await pool.removals(), writes(azure), (await pool.status()).desired]).toEqual([[], [], desired]);
  });

  test("503 while Azure cannot be read, also on a later page, and the last read is old", async () => {
    const { azure, pool, advance } = await world({ running: 60 });
    await advance(4 * MINUTE);
    azure.faults.aim("failedPage");
    expect(await pool.remove(["0"])).toMatchObject(refusal(503, "AzureUnavailable"));
    expect(await pool.removals()).toEqual([]);
  });

  test("404 for a provider id of another scale set with the same instance id", async () => {
    const { azure, pool } = await world({ running: 2 });
    const other = azure.addScaleSet({ name: "other", running: 1 });
    expect(await pool.remove([`azure://${azure.machine(other, "0").id}`])).toMatchObject(
      refusal(404, "InstanceNotFound"),
    );
  });
});

test("ignoreProtection takes a protected machine", async () => {
  const { azure, pool, settle } = await world({ machines: [{ power: "running", protection: "scaleIn" }] });
  await pool.remove(["0"], { ignoreProtection: true });
  await settle();
  expect(azure.machines(pool)).toMatchObject({ parked: 1 });
});

test("of two requests that each fit the minimum, exactly one is admitted, however long ARM reports the old size", async () => {
  const { azure, pool, advance, settle } = await world({ running: 3, spec: { ...deleting, capacity: { min: 2 } } });
  const replies = await Promise.all([pool.remove(["0"]), pool.remove(["1"])]);
  expect(replies.map(({ status }) => status).sort()).toEqual([202, 409]);
  await advance(0);
  azure.faults.aim("laggingRead", { times: Infinity, forMs: MINUTE });
  for (let i = 0; i < 10; i++) {
    expect(await pool.remove(["2"])).toMatchObject(refusal(409, "BelowMinimum"));
    await advance(10 * SECOND);
  }
  await settle();
  expect(azure.machines(pool)).toMatchObject({ running: 2, everDeleted: 1, everCreated: 0 });
});

describe("just before the call", () => {
  test("an id that now belongs to another machine is spared", async () => {
    const w = await world({ running: 3, spec: deleting });
    const { azure, pool, settle } = w;
    await w.whileBusy(pool, () => pool.remove(["1"]));
    azure.others.delete(azure.machine(pool, "1"));
    w.now += MINUTE;
    azure.others.resize(pool, 3);
    w.now += 3 * MINUTE;
    const { vmId } = azure.machine(pool, "1");
    await pool.scaleTo(3);
    await settle();
    expect(writes(azure)).toEqual([]);
    expect(azure.machine(pool, "1")).toMatchObject({ vmId, power: "running" });
    expect(await pool.removals()).toMatchObject([{ state: "done" }]);
  });

  test("the minimum is checked again, and the removal waits for a replacement", async () => {
    const w = await world({ running: 3, spec: { ...deleting, capacity: { min: 2 } } });
    const { azure, pool, advance } = w;
    await w.whileBusy(pool, () => pool.remove(["0"]));
    azure.others.delete(azure.machine(pool, "1"));
    azure.setQuota(pool, 8);
    await advance(20 * MINUTE);
    expect(writes(azure, /delete/)).toEqual([]);
    expect((await pool.status()).held).toContainEqual(expect.objectContaining({ reason: "BelowMinimum" }));
    azure.setQuota(pool, 100);
    await advance(HOUR);
    expect(reached(azure, /delete/)).toEqual(["0"]);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
  });

  test("protection that came after the request holds the removal", async () => {
    const { azure, pool, advance, whileBusy } = await world({ running: 2 });
    await whileBusy(pool, () => pool.remove(["0"]));
    azure.others.protect(azure.machine(pool, "0"), "scaleIn");
    await advance(HOUR);
    expect(writes(azure)).toEqual([]);
    expect(await blocker(pool)).toEqual(blockedBy("InstanceProtected"));
  });
});

describe("an entry", () => {
  test("ends on what is observed: a call that was accepted and did nothing is sent again", async () => {
    const { azure, pool, advance } = await world({ running: 2 });
    azure.faults.aim("operationFails");
    await pool.remove(["0"]);
    await advance(HOUR);
    expect(reached(azure, /deallocate/)).toEqual(["0", "0"]);
    expect(await pool.removals()).toMatchObject([{ state: "done" }]);
    expect(await pool.status()).toMatchObject({ desired: 1, counts: { running: 1, parked: 1 } });
  });

  test("does not end on a power state while an earlier start may still land", async () => {
    const w = await world({ parked: 1 });
    const { azure, pool, advance } = w;
    const late = [];
    w.restart(
      network(azure, (request, answer) => {
        if (late.length > 0 || !request.url.includes("/start")) return answer();
        late.push(answer);
        throw new Error("socket hang up");
      }),
    );
    await pool.scaleTo(1);
    await advance(10 * SECOND);
    await pool.remove(["0"]);
    await advance(MINUTE);
    expect(await pool.removals()).toMatchObject([{ state: "pending" }]);
    late[0]();
    await advance(20 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ parked: 1, total: 1 });
    expect(await pool.removals()).toMatchObject([{ state: "done", cause: "request" }]);
  });

  test("of a user is not taken back when demand returns", async () => {
    const { azure, pool, settle } = await world({ running: 3, spec: deleting });
    await pool.remove(["0"]);
    await pool.scaleTo(3);
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 3, everDeleted: 1, everCreated: 1 });
  });

  test("of automatic scale-in is taken back when demand returns before it is sent", async () => {
    const { azure, pool, advance, settle } = await world({ running: 3, spec: deleting });
    azure.faults.aim("conflict", { times: Infinity });
    await pool.scaleTo(2);
    await advance(MINUTE);
    expect(await pool.removals()).toMatchObject([{ state: "pending", error: expect.any(String) }]);
    await pool.scaleTo(3);
    azure.faults.clear();
    await settle();
    expect(azure.machines(pool)).toMatchObject({ running: 3, everDeleted: 0, everCreated: 0 });
    expect(await pool.removals()).toMatchObject([{ state: "cancelled" }]);
  });
});

describe("cancelling", () => {
  test("restores the count once, and a later request takes only its own machine, whenever the host restarts", async () => {
    const w = await world({ running: 3, spec: deleting });
    const { azure, pool, api, settle } = w;
    const entry = await entryOf(w.whileBusy(pool, () => pool.remove(["1"])));
    for (let i = 0; i < 2; i++) {
      w.restart();
      expect(await cancel(api, entry)).toMatchObject({ status: 200, body: { state: "cancelled" } });
    }
    await settle();
    expect(await cancel(api, entry)).toMatchObject({ status: 200 });
    expect(await pool.status()).toMatchObject({ desired: 3, counts: { running: 3 } });
    await pool.remove(["0"]);
    w.restart();
    await settle();
    expect(reached(azure)).toEqual(["0"]);
  });

  test.each([
    ["accepted", () => {}],
    ["left unanswered", (azure) => azure.faults.aim("serverError", { method: "POST" })],
  ])("is too late once the call was %s", async (_, fault) => {
    const { azure, pool, api, advance } = await world({ running: 2 });
    fault(azure);
    const entry = await entryOf(pool.remove(["1"]));
    await advance(5 * SECOND);
    expect(await cancel(api, entry)).toMatchObject(refusal(409, "AlreadySent"));
    await advance(HOUR);
    expect(await cancel(api, entry)).toMatchObject(refusal(409, "AlreadySent"));
    expect(await pool.status()).toMatchObject({ desired: 1, counts: { parked: 1 } });
  });

  test.each(["0".repeat(22), "nonsense"])("an unknown id is 404", async (id) => {
    const { api } = await world({ running: 1 });
    expect(await cancel(api, { id })).toMatchObject(refusal(404, "RemovalNotFound"));
  });
});

test("the ledger pages newest first, over open and finished entries, with none missed or repeated", async () => {
  const { pool, ok, settle } = await world({ running: 7 });
  for (const id of "01234") {
    await pool.remove([id]);
    await settle();
  }
  await pool.remove(["5"]);
  const seen = [];
  for (let next = ""; next !== undefined; ) {
    const page = await ok("GET", `pools/runners/removals?limit=4${next && `&next=${next}`}`);
    seen.push(page.removals.map(({ instance }) => instance).join(""));
    next = page.next;
  }
  expect(seen).toEqual(["5432", "10"]);
});

test.each([
  ["one every two seconds", 2 * SECOND],
  ["in the same second", 0],
])("30 machines that ask to be parked, %s, are all admitted", async (_, gap) => {
  const { azure, pool, advance } = await world({ running: 32, spec: { scaleIn: "OnRequest" } });
  await advance(10 * MINUTE);
  const statuses = [];
  for (let id = 0; id < 30; id++) {
    statuses.push((await pool.remove([id])).status);
    await advance(gap);
  }
  expect(statuses).toEqual(Array(30).fill(202));
  await advance(10 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 2, parked: 30 });
});

test("50 repeats at once, each with a key of its own, all get the one entry", async () => {
  const { pool } = await world({ running: 3 });
  await pool.remove(["2"]);
  const repeats = Array.from({ length: 50 }, (_, i) => pool.remove(["2"], {}, { "Idempotency-Key": `job-${i}` }));
  expect((await Promise.all(repeats)).map(({ status }) => status)).toEqual(Array(50).fill(202));
  expect(await pool.removals()).toHaveLength(1);
});
