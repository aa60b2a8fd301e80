// One read, or one that is old, must not cost a machine.
import { describe, expect, test } from "vitest";
import { planPool } from "../../src/plan/plan.ts";
import { inputOf } from "../plan/situation.ts";
import { HOUR, MINUTE, SECOND, World, world } from "../support/world.ts";
import { network, reached } from "./probes.ts";

const callsOf = (azure) => azure.audit.writes().map(({ name }) => name);

describe.each(["Succeeded", "Failed"])("a reboot of a machine whose provisioning is %s", (provisioning) => {
  test("causes no write, though a parked machine is at hand", async () => {
    const { azure, pool, advance } = await world({ running: 2, parked: 1, machines: [{ provisioning }] });
    await advance(HOUR);
    azure.others.reboot(azure.machine(pool, "3"), { forMs: 100 * SECOND });
    await pool.reconcile();
    await advance(10 * MINUTE);
    expect([callsOf(azure), (await pool.status()).counts.running]).toEqual([[], 3]);
  });

  test("is not taken for the rest of one that was seen before an outage", async () => {
    const { azure, pool, advance } = await world({ running: 2, machines: [{ provisioning }] });
    azure.others.reboot(azure.machine(pool, "2"));
    await pool.reconcile();
    azure.faults.aim("serverError", { call: "scaleSet.get", times: Infinity });
    await advance(4 * MINUTE);
    azure.faults.clear();
    azure.others.reboot(azure.machine(pool, "2"));
    await pool.reconcile();
    await advance(10 * MINUTE);
    expect(callsOf(azure)).toEqual([]);
  });

  test("causes no write when the next listing lacks the machine", async () => {
    const { azure, pool, advance } = await world({ running: 2, parked: 1, machines: [{ provisioning }] });
    await advance(HOUR);
    azure.others.reboot(azure.machine(pool, "3"));
    await pool.reconcile();
    azure.faults.aim("shortListing", { instanceIds: ["3"], forMs: 45 * SECOND });
    await pool.reconcile();
    await advance(10 * MINUTE);
    expect([azure.faults.fired.shortListing, callsOf(azure)]).toEqual([1, []]);
  });

  test("does not let its named removal past the minimum", async () => {
    const { azure, pool, advance, whileBusy } = await world({ running: 1, machines: [{ provisioning }] });
    azure.faults.aim("createAllocationFails", { times: Infinity });
    await whileBusy(pool, () => pool.remove(["1"], { action: "Delete" }));
    await whileBusy(pool, () => pool.apply({ capacity: { min: 2, max: 5 } }));
    azure.others.reboot(azure.machine(pool, "1"));
    await advance(10 * MINUTE);
    expect(azure.machines(pool).running).toBe(2);
  });

  test("does not let another machine's removal past the minimum", async () => {
    const { azure, pool, advance, whileBusy } = await world({ running: 2, machines: [{ provisioning }] });
    azure.faults.aim("createAllocationFails", { times: Infinity });
    await whileBusy(pool, () => pool.remove(["0", "2"], { action: "Delete" }));
    await whileBusy(pool, () => pool.apply({ capacity: { min: 2, max: 5 } }));
    azure.others.shutDownGuest(azure.machine(pool, "2"));
    await advance(MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 2 });
    expect(azure.machine(pool, "0").power).toBe("running");
  });

  test("at the first read does not make it a surplus", async () => {
    const { azure, manage, advance } = await world();
    const set = azure.addScaleSet({ name: "busy", running: 2, machines: [{ provisioning }] });
    azure.others.reboot(azure.machine(set, "2"));
    const pool = await manage(set, { capacity: {} });
    await advance(HOUR);
    expect([callsOf(azure), (await pool.status()).desired]).toEqual([[], 3]);
  });
});

test("a warming machine that reboots is still parked, and no working one goes in its place", async () => {
  const spec = { scaleDownMode: "Delete", parked: { min: 1 }, warmUp: "10m" };
  const { azure, pool, advance } = await world({ running: 2, spec });
  await advance(5 * MINUTE);
  azure.others.reboot(azure.machine(pool, "2"));
  await pool.reconcile();
  await advance(HOUR);
  expect(callsOf(azure)).toEqual(["scaleSet.update", "scaleSet.deallocate"]);
});

test("a machine that stays down with a failed operation is repaired after three minutes", async () => {
  const { azure, pool, advance } = await world({ running: 2, machines: [{ provisioning: "Failed" }] });
  azure.others.shutDownGuest(azure.machine(pool, "2"));
  await pool.reconcile();
  await advance(3 * MINUTE - SECOND);
  expect(await pool.removals()).toEqual([]);
  expect(JSON.stringify((await pool.status()).held)).toContain("Repair will delete runners_2");
  await advance(10 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 3, total: 3, everDeleted: 1 });
});

describe("a short listing", () => {
  test("at the very first read starts no parked machine", async () => {
    const made = new World();
    const { azure, advance } = made;
    let reads = 0;
    const lacksTheFirst = (request, answer) => {
      const reply = answer();
      if (!/\/virtualMachines\?/.test(request.url) || reads++ > 0) return reply;
      return {
        ...reply,
        bodyAsText: JSON.stringify({
          value: JSON.parse(reply.bodyAsText).value.filter(({ instanceId }) => instanceId !== "0"),
        }),
      };
    };
    made.restart(network(azure, lacksTheFirst));
    const set = azure.addScaleSet({ name: "runners", running: 3, parked: 3 });
    await made.manage(set, { capacity: { max: 3, desired: 3 }, scaleDownMode: "Deallocate" });
    await advance(10 * MINUTE);
    expect([callsOf(azure), reads > 1]).toEqual([[], true]);
  });

  test.each([0, 1])(
    "lets Azure pick no victim, with a capacity that has long been %i too high",
    async (extraCapacity) => {
      const { azure, pool, advance } = await world({ running: 20, parked: 2, extraCapacity });
      await advance(HOUR);
      azure.faults.aim("shortListing", { instanceIds: ["20", "21"], forMs: 45 * SECOND });
      await pool.scaleTo(21);
      await advance(10 * MINUTE);
      expect([azure.faults.fired.shortListing, callsOf(azure)]).toEqual([1, ["scaleSet.start"]]);
    },
  );

  test("gets no parked machine started in the place of one that it lacks", async () => {
    const { azure, pool, advance } = await world({ running: 3, parked: 1 });
    azure.faults.aim("shortListing", { instanceIds: ["0"], forMs: 45 * SECOND });
    await pool.reconcile();
    expect(await pool.remove(["0"])).toMatchObject({ status: 503, body: { error: { code: "AzureUnavailable" } } });
    await advance(10 * MINUTE);
    expect(callsOf(azure)).toEqual([]);
  });

  test("is no proof that a machine which no read has shown yet does not exist", async () => {
    const { azure, pool, advance } = await world({ running: 3 });
    await advance(HOUR);
    azure.others.resize(pool, 4);
    azure.faults.aim("shortListing", { instanceIds: ["3"], forMs: 45 * SECOND });
    expect(await pool.remove(["3"])).toMatchObject({ status: 503, body: { error: { code: "AzureUnavailable" } } });
    await advance(20 * MINUTE);
    expect(await pool.remove(["9"])).toMatchObject({ status: 404, body: { error: { code: "InstanceNotFound" } } });
  });

  test("holds back a scale-in that counted on the machine that it lacks", async () => {
    const { azure, pool, advance } = await world({ running: 4 });
    await advance(HOUR);
    azure.faults.aim("conflict");
    await pool.scaleTo(3);
    await advance(2 * SECOND);
    azure.faults.aim("shortListing", { instanceIds: ["1"], forMs: 45 * SECOND });
    await pool.reconcile();
    await advance(40 * SECOND);
    expect(azure.machines(pool).running).toBe(4);
    await advance(10 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 3, everCreated: 0 });
  });

  test("is not confirmed by a capacity from before the pool grew", async () => {
    const { azure, pool, advance } = await world({ running: 1 });
    await advance(HOUR);
    await pool.scaleTo(3);
    await advance(5 * SECOND);
    await pool.reconcile();
    azure.faults.aim("laggingRead", { call: "scaleSet.get", forMs: 45 * SECOND });
    azure.faults.aim("shortListing", { instanceIds: ["0", "1"], forMs: 45 * SECOND });
    await pool.reconcile();
    expect(await pool.remove(["0"])).toMatchObject({ status: 503, body: { error: { code: "AzureUnavailable" } } });
  });

  test("does not end a removal because someone else has just lowered the capacity", async () => {
    const { azure, pool, advance } = await world({ running: 4 });
    await advance(HOUR);
    azure.faults.aim("conflict");
    await pool.remove(["0"], { action: "Delete" });
    await advance(2 * SECOND);
    azure.others.resize(pool, 3);
    azure.faults.aim("laggingRead", { call: "member.list", forMs: 20 * SECOND });
    azure.faults.aim("shortListing", { instanceIds: ["0"], forMs: 20 * SECOND });
    await pool.reconcile();
    expect(await pool.removals()).toMatchObject([{ state: "pending" }]);
    await advance(20 * MINUTE);
    expect(reached(azure, /delete/i)).toEqual(["0"]);
  });

  test("does not end a removal whose delete then fails", async () => {
    const options = { sandbox: { switches: { capacityDrops: "whenAccepted" } } };
    const { azure, pool, advance } = await world({ running: 3, options });
    azure.faults.aim("operationFails");
    await pool.remove(["0"], { action: "Delete" });
    await advance(5 * SECOND);
    azure.faults.aim("shortListing", { instanceIds: ["0"], forMs: 20 * SECOND });
    await pool.reconcile();
    expect(await pool.removals()).toMatchObject([{ state: "sent" }]);
    await advance(20 * MINUTE);
    expect(azure.machines(pool).all.map(({ instanceId }) => instanceId)).toEqual(["1", "2"]);
  });
});

test("nothing grows while the capacity reads 0 beside 200 machines, and the status says so", async () => {
  const made = await world({ running: 200, spec: { capacity: {} } });
  const { azure, pool, advance } = made;
  made.restart(
    network(azure, (_, answer) => {
      const reply = answer();
      return { ...reply, bodyAsText: reply.bodyAsText?.replace('"capacity":200', '"capacity":0') };
    }),
  );
  await pool.scaleTo(201);
  await advance(2 * HOUR);
  expect(callsOf(azure)).toEqual([]);
  expect(await pool.condition("Blocked")).toMatchObject({ message: expect.stringContaining("is 0, and it lists 200") });
  made.restart();
  await advance(10 * MINUTE);
  expect(azure.machines(pool).running).toBe(201);
});

test("a deallocate that succeeded is not sent again after someone has started the machine", async () => {
  const { azure, pool, advance } = await world({ running: 3, spec: { scaleIn: "OnRequest" } });
  await pool.remove(["2"]);
  await advance(0);
  azure.faults.aim("throttle", { method: "GET", bucket: "arm", forMs: 2 * MINUTE });
  await advance(40 * SECOND);
  expect(azure.others.start(azure.machine(pool, "2"))).toBe(true);
  await advance(20 * MINUTE);
  expect([callsOf(azure), azure.machines(pool).running]).toEqual([["scaleSet.deallocate"], 3]);
  expect(await pool.removals()).toMatchObject([{ state: "done", evidence: expect.stringContaining("started again") }]);
});

test("nor after a long outage, when the first poll of its outcome fails", async () => {
  const { azure, pool, advance, restart } = await world({ running: 3, spec: { scaleIn: "OnRequest" } });
  await pool.remove(["2"]);
  await advance(0);
  azure.faults.aim("serverError", { method: "GET", times: Infinity });
  await advance(40 * SECOND);
  azure.others.start(azure.machine(pool, "2"));
  await advance(40 * MINUTE);
  azure.faults.clear();
  let polls = 0;
  const failsOnce = ({ url }) => /operations/i.test(url) && polls++ === 0;
  restart(network(azure, (request, answer) => (failsOnce(request) ? { ...answer(), status: 500 } : answer())));
  await advance(HOUR);
  expect([callsOf(azure), polls]).toEqual([["scaleSet.deallocate"], 2]);
});

test("a halted repair stays halted when one more machine breaks after the replacements came", async () => {
  const machines = Array(5).fill({ provisioning: "Failed" });
  const { azure, pool, advance } = await world({ running: 1, machines, spec: { scaleDownMode: "Delete" } });
  for (const ids of [["1", "2", "3", "4"], ["5"]]) {
    await advance(10 * MINUTE);
    for (const id of ids) azure.others.shutDownGuest(azure.machine(pool, id));
    await pool.reconcile();
    await advance(HOUR);
  }
  expect([azure.machines(pool).everDeleted, (await pool.condition("Blocked")).reason]).toEqual([0, "RepairHalted"]);
});

test("machines that we asked to start, and that came up only after two broke, do not outvote those two", async () => {
  const machines = Array(2).fill({ provisioning: "Failed" });
  const { azure, pool, advance, restart } = await world({ running: 0, parked: 2, machines });
  restart(
    network(azure, ({ url }, answer) => (url.includes("/start?") ? Promise.reject(new Error("lost")) : answer())),
  );
  await pool.scaleTo(4);
  await advance(20 * SECOND);
  for (const id of ["2", "3"]) azure.others.shutDownGuest(azure.machine(pool, id));
  await pool.reconcile();
  await advance(20 * SECOND);
  for (const id of ["0", "1"]) expect(azure.others.start(azure.machine(pool, id))).toBe(true);
  restart();
  await advance(HOUR);
  expect([azure.machines(pool).everDeleted, (await pool.condition("Blocked")).reason]).toEqual([0, "RepairHalted"]);
});

test("machines that are first read together with two broken ones may have come later, and do not outvote them", async () => {
  const machines = Array(2).fill({ provisioning: "Failed" });
  const { azure, pool, advance, restart } = await world({ running: 1, parked: 2, machines });
  await advance(MINUTE);
  restart(network(azure, () => Promise.reject(new Error("lost"))));
  for (const id of ["3", "4"]) azure.others.shutDownGuest(azure.machine(pool, id));
  for (const id of ["1", "2"]) expect(azure.others.start(azure.machine(pool, id))).toBe(true);
  await advance(5 * MINUTE);
  restart();
  await pool.reconcile();
  await advance(HOUR);
  expect([azure.machines(pool).everDeleted, (await pool.condition("Blocked")).reason]).toEqual([0, "RepairHalted"]);
});

test("the replacements of protected suspects do not outvote them when one more machine breaks", async () => {
  const machines = Array(3).fill({ provisioning: "Failed" });
  const { azure, pool, advance } = await world({ running: 1, machines, spec: { scaleDownMode: "Delete" } });
  for (const id of ["1", "2"]) azure.others.protect(azure.machine(pool, id), "scaleIn");
  for (const ids of [["1", "2"], ["3"]]) {
    await advance(10 * MINUTE);
    for (const id of ids) azure.others.shutDownGuest(azure.machine(pool, id));
    await pool.reconcile();
    await advance(HOUR);
  }
  expect([azure.machines(pool).everDeleted, (await pool.condition("Blocked")).reason]).toEqual([0, "RepairHalted"]);
});

test("a stopped machine of a pool that is only watched costs no more listings than a running one", async () => {
  async function listingsInHalfADay(stopsOne) {
    const { azure, pool, advance, restart } = await world({
      running: 3,
      options: { settings: { sweepMs: 5 * MINUTE } },
    });
    await pool.apply({ capacity: { max: 10 }, suspended: true });
    if (stopsOne) azure.others.shutDownGuest(azure.machine(pool, "2"));
    await advance(24 * HOUR);
    const urls = [];
    restart(network(azure, ({ url }, answer) => urls.push(url) && answer()));
    await advance(12 * HOUR);
    return urls.filter((url) => url.includes(`${pool.name}/virtualMachines`)).length;
  }
  expect(await listingsInHalfADay(true)).toBe(await listingsInHalfADay(false));
});

test("setting the same count every ten seconds tries the start again, and makes no strikes of one fault", async () => {
  const { azure, pool, advance } = await world({ running: 10, parked: 1 });
  azure.setQuota(pool, 44);
  azure.faults.aim("startFails", { times: Infinity });
  for (let repeat = 0; repeat < 30; repeat++) {
    await pool.scaleTo(11);
    await advance(10 * SECOND);
  }
  expect(azure.faults.fired.startFails).toBeGreaterThan(5);
  azure.faults.clear();
  // The last start may be failing still.
  await advance(MINUTE);
  await pool.scaleTo(11);
  await advance(5 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 11, everDeleted: 0 });
});

test("the key of a request that joined an open removal spares the machine that reuses the id", async () => {
  const { azure, pool, settle, advance } = await world({ running: 3, spec: { scaleDownMode: "Delete" } });
  const key = { "Idempotency-Key": "second" };
  await pool.remove(["1"]);
  await pool.remove(["1"], {}, key);
  await settle();
  await pool.scaleTo(3);
  await advance(HOUR);
  await pool.remove(["1"], {}, key);
  await settle();
  expect(azure.machines(pool)).toMatchObject({ running: 3, everDeleted: 1 });
});

test("a removal that is still being admitted does not reach a new pool of the same name", async () => {
  const { azure, services, pool, ok, manage, advance } = await world({ running: 2 });
  const readPool = services.azure.readPool;
  services.azure.readPool = async (...asked) => {
    services.azure.readPool = readPool;
    const found = await readPool(...asked);
    await ok("DELETE", "pools/runners");
    await manage(azure.addScaleSet({ name: "other", running: 2 }), { name: "runners", capacity: { desired: 2 } });
    return found;
  };
  expect(await pool.remove(["runners_1"])).toMatchObject({ status: 404 });
  await advance(10 * MINUTE);
  expect(callsOf(azure)).toEqual([]);
});

test("a deleted machine that a listing shows again after quiet minutes costs no other its place", async () => {
  const made = await world({ running: 1, parked: 3 });
  const { azure, pool, advance, settle } = made;
  const { observation: stale } = await inputOf(made, "runners");
  await pool.apply({ capacity: {}, parked: { max: 2 } });
  await settle();
  await advance(7 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ parked: 2 });
  expect(planPool({ ...(await inputOf(made, "runners")), observation: stale }).actions).toEqual([]);
});
