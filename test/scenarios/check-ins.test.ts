import { describe, expect, test } from "vitest";
import { previewAndSend } from "../previews/outcome.ts";
import { Agents, agentWorld } from "../support/agents.ts";
import { callApi } from "../support/api-client.ts";
import { HOUR, MINUTE, SECOND, world } from "../support/world.ts";
import { blockedBy, blocker, idsIn, reached, refusal, statesOf, storageWith, touchesPool, writes } from "./probes.ts";

/** Check-ins by hand, for a story about the protocol itself. */
function speaking({ azure, pool, api }) {
  let counter = 0;
  return async (id, state, { key = "secret", seq = ++counter } = {}) => {
    const reply = await api("PUT", `pools/runners/machines/${azure.machine(pool, id).vmId}`, { state, key, seq });
    return reply.body.next ?? reply;
  };
}

describe("scale-in", () => {
  test("takes idle machines, and leaves the busy ones at work", async () => {
    const { azure, pool, advance, agents } = await agentWorld({ running: 4 });
    for (const id of ["2", "3"]) agents.giveJob(id, HOUR);
    await advance(MINUTE);
    await pool.scaleTo(2);
    await advance(3 * MINUTE);
    expect([idsIn(azure, pool, "deallocated"), agents.cutShort]).toEqual([["0", "1"], []]);
  });

  test("waits for a busy machine when nothing else will do, with few reads, and parks it after its job", async () => {
    const { azure, pool, advance, agents } = await agentWorld({ running: 1 });
    agents.giveJob("0", 2 * HOUR);
    await advance(MINUTE);
    await pool.scaleTo(0);
    const calls = azure.audit.calls.length;
    await advance(HOUR);
    expect([writes(azure), await blocker(pool)]).toEqual([[], blockedBy("AwaitingIdle")]);
    expect(azure.audit.calls.slice(calls).filter(({ name }) => !/graph/i.test(name)).length).toBeLessThan(60);
    await advance(HOUR + MINUTE);
    expect([idsIn(azure, pool, "deallocated"), agents.done, agents.cutShort]).toEqual([["0"], 1, []]);
  });

  test("spares a busy machine that it chose, when another falls idle first", async () => {
    const { azure, pool, advance, agents } = await agentWorld({ running: 2 });
    agents.giveJob("0", 3 * MINUTE);
    agents.giveJob("1", HOUR);
    await advance(MINUTE);
    await pool.scaleTo(1);
    expect(await statesOf(pool)).toEqual({ 0: "running", 1: "draining" });
    await advance(4 * MINUTE);
    expect(idsIn(azure, pool, "deallocated")).toEqual(["0"]);
    await advance(HOUR);
    expect(agents.atWork).toEqual(["1"]);
  });

  test("is taken back when the machine is needed again", async () => {
    const { azure, pool, advance, agents } = await agentWorld({ running: 1 });
    agents.giveJob("0", 5 * MINUTE);
    await advance(MINUTE);
    await pool.scaleTo(0);
    await advance(MINUTE);
    await pool.scaleTo(1);
    await advance(10 * MINUTE);
    expect([writes(azure), agents.atWork]).toEqual([[], ["0"]]);
  });
});

test("a machine that a user names finishes first, unless the user says skipDrain", async () => {
  const { azure, pool, advance, agents } = await agentWorld({ running: 2 });
  for (const id of ["0", "1"]) agents.giveJob(id, 20 * MINUTE);
  await pool.remove(["0"]);
  await pool.remove(["1"], { skipDrain: true });
  await advance(10 * MINUTE);
  expect(reached(azure)).toEqual(["1"]);
  await advance(12 * MINUTE);
  expect([reached(azure), agents.done]).toEqual([["1", "0"], 1]);
});

test("a started machine is starting until it says drained, whatever it said before", async () => {
  const { pool, advance, agents } = await agentWorld({ running: 1 });
  await pool.scaleTo(0);
  await advance(5 * MINUTE);
  agents.setUpMs = 8 * MINUTE;
  await pool.scaleTo(1);
  await advance(8 * MINUTE);
  expect(await statesOf(pool)).toEqual({ 0: "starting" });
  await advance(3 * MINUTE);
  expect([await statesOf(pool), agents.atWork]).toEqual([{ 0: "running" }, ["0"]]);
});

test.each([
  ["Auto", 12 * MINUTE],
  ["OnRequest", 0],
])(
  "under %s, a warming machine is parked when it says that it is set up, and never works",
  async (scaleIn, setUpMs) => {
    const { azure, pool, advance, agents } = await agentWorld({ running: 0 });
    Object.assign(agents, { setUpMs, queue: [MINUTE] });
    await pool.apply({ capacity: { max: 5 }, scaleDownMode: "Deallocate", scaleIn, parked: { min: 1 }, checkIn: {} });
    await advance(setUpMs + MINUTE);
    expect(reached(azure, /deallocate/i)).toEqual([]);
    await advance(3 * MINUTE);
    expect([azure.machines(pool).parked, agents.queue.length]).toEqual([1, 1]);
  },
);

describe("a machine's word", () => {
  test("that comes late changes nothing", async () => {
    const made = await world({ running: 1, spec: { checkIn: {} } });
    const say = speaking(made);
    await say("0", "drained", { seq: 1 });
    await say("0", "busy", { seq: 3 });
    await made.pool.scaleTo(0);
    expect(await say("0", "drained", { seq: 2 })).toBe("finish");
    await made.advance(MINUTE);
    expect(writes(made.azure)).toEqual([]);
    await say("0", "drained", { seq: 4 });
    await made.advance(10 * SECOND);
    expect(reached(made.azure)).toEqual(["0"]);
  });

  test.each(["busy", "spent"])("that comes late and says %s still uses the machine up", async (state) => {
    const made = await world({ running: 1, spec: { checkIn: { reuse: false } } });
    const say = speaking(made);
    await say("0", "drained", { seq: 1 });
    await say("0", "idle", { seq: 3 });
    expect([await say("0", state, { seq: 2 }), await say("0", "idle", { seq: 3 })]).toEqual(["finish", "finish"]);
    expect(await say("0", "drained", { seq: 4 })).toBe("finish");
    await made.advance(MINUTE);
    expect(reached(made.azure)).toContain("0");
  });

  test("that arrives twice does not take back the work that it was given", async () => {
    const made = await world({ running: 1, spec: { checkIn: {} } });
    const say = speaking(made);
    const again = () => say("0", "drained", { seq: 1 });
    expect([await again(), await again()]).toEqual(["work", "work"]);
    await made.pool.scaleTo(0);
    expect(await again()).toBe("finish");
    await made.advance(MINUTE);
    expect(writes(made.azure)).toEqual([]);
  });

  test("with another key keeps no other machine from its repair", async () => {
    const checkIn = { timeout: "2m", onSilence: "Repair" };
    const made = await world({ running: 5, spec: { checkIn, scaleDownMode: "Delete", capacity: { max: 5 } } });
    const say = speaking(made);
    for (const id of "01234") await say(id, "drained");
    await say("0", "drained", { key: "other" });
    for (let minute = 0; minute < 20; minute++) {
      for (const id of "234") await say(id, "idle");
      await made.advance(MINUTE);
    }
    expect(reached(made.azure)).toEqual(["1"]);
  });

  test("with another key is refused, and keeps the machine until a retry unbinds it", async () => {
    const made = await world({ running: 1, spec: { checkIn: {} } });
    const { azure, pool, advance } = made;
    const say = speaking(made);
    await say("0", "drained");
    await pool.scaleTo(0);
    expect(await say("0", "drained", { key: "other" })).toMatchObject(refusal(403, "WrongKey"));
    await say("0", "drained");
    await advance(MINUTE);
    expect([writes(azure), await blocker(pool)]).toEqual([[], blockedBy("WrongCheckInKey")]);
    await made.ok("POST", "pools/runners/retry");
    expect(await say("0", "drained", { key: "other", seq: 0 })).toBe("finish");
    await advance(MINUTE);
    expect([reached(azure), await blocker(pool)]).toEqual([["0"], undefined]);
    expect(await say("0", "drained")).toMatchObject(refusal(403, "WrongKey"));
  });

  test("from whoever bound the key first is not believed after a retry", async () => {
    const made = await world({ running: 1, spec: { checkIn: {} } });
    const say = speaking(made);
    await made.whileBusy(made.pool, async () => {
      await say("0", "spent", { key: "not the machine's" });
      await say("0", "busy");
    });
    await made.ok("POST", "pools/runners/retry");
    await made.advance(30 * SECOND);
    await say("0", "busy");
    await made.advance(MINUTE);
    expect(reached(made.azure, /delete|deallocate/i)).toEqual([]);
  });

  test("spent has it deleted and replaced, and changes no count", async () => {
    const made = await world({ running: 2, spec: { checkIn: {}, capacity: { min: 2, max: 2 } } });
    expect(await speaking(made)("1", "spent")).toBe("finish");
    await made.advance(5 * MINUTE);
    expect(reached(made.azure, /delete/i)).toEqual(["1"]);
    expect([made.azure.machines(made.pool).running, (await made.pool.status()).desired]).toEqual([2, 2]);
  });
});

test("with reuse: false, each machine does one job, and one that did none is parked", async () => {
  const { azure, pool, advance, agents } = await agentWorld({ running: 2, spec: { checkIn: { reuse: false } } });
  agents.queue = Array(3).fill(2 * MINUTE);
  await advance(20 * MINUTE);
  await pool.scaleTo(0);
  await advance(5 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ everDeleted: 3, everCreated: 3, parked: 2 });
  expect([agents.done, agents.cutShort]).toEqual([3, []]);
});

test("a preview of reuse: false counts the machines that have had a job already", async () => {
  const made = await agentWorld({ running: 3 });
  made.agents.queue = [2 * MINUTE, 2 * MINUTE];
  await made.advance(10 * MINUTE);
  const { spec } = await made.ok("GET", "pools/runners");
  const request = ["PUT", "pools/runners", { ...spec, checkIn: { reuse: false } }];
  expect(await previewAndSend(made, request, { pools: ["runners"] })).toMatchObject([{ delete: 2, create: 2 }]);
});

describe("the reply work and a removal exclude each other", () => {
  /** A new machine that has not checked in yet. */
  async function booted() {
    const made = await world({ running: 0, spec: { checkIn: {} } });
    await made.pool.scaleTo(1);
    await made.advance(3 * MINUTE);
    const { vmId } = made.azure.machine(made.pool, "0");
    const body = { state: "drained", key: "secret", seq: 1 };
    return { made, checkIn: (services) => callApi(services, "PUT", `pools/runners/machines/${vmId}`, body) };
  }

  test("when the removal is committed between the check-in's reads and its write", async () => {
    const { made, checkIn } = await booted();
    let isFirst = true;
    const slow = made.newHost(
      storageWith(made.storage, async (_, commit) => {
        if (isFirst) await made.pool.remove(["0"]);
        isFirst = false;
        return commit();
      }),
    );
    expect([(await checkIn(slow)).body.next, reached(made.azure, /deallocate/i)]).toEqual(["finish", ["0"]]);
  });

  test("when the machine is told to work between the pass's reads and its commit", async () => {
    const { made, checkIn } = await booted();
    let release = () => {};
    let reply = Promise.resolve();
    await new Promise((reachedWrite) => {
      const slow = storageWith(made.storage, async (_, commit) => {
        await new Promise((resolve) => {
          release = resolve;
          reachedWrite();
        });
        return commit();
      });
      reply = checkIn(made.newHost(slow));
    });
    await made.whileBusy(made.pool, () => made.pool.remove(["0"]));
    made.restart(
      storageWith(made.storage, async (tableWrites, commit) => {
        if (touchesPool(tableWrites)) {
          release();
          await reply;
        }
        return commit();
      }),
    );
    await made.advance(MINUTE);
    expect([(await reply).body.next, reached(made.azure, /deallocate/i)]).toEqual(["work", []]);
  });
});

describe("silence", () => {
  test("is reported, and the machine is replaced but not stopped", async () => {
    const { azure, pool, advance, agents } = await agentWorld({ running: 3 });
    agents.isMute = ({ instanceId }) => instanceId === "1";
    await advance(14 * MINUTE);
    expect([writes(azure), await blocker(pool)]).toEqual([[], undefined]);
    await advance(2 * HOUR);
    expect(azure.machines(pool)).toMatchObject({ running: 4, everDeleted: 0 });
    expect([(await statesOf(pool))[1], await blocker(pool)]).toEqual(["failed", blockedBy("MachineSilent")]);
    agents.isMute = () => false;
    await advance(5 * MINUTE);
    expect([azure.machines(pool).running, await blocker(pool)]).toEqual([3, undefined]);
  });

  test("under Repair has the machine deleted, but not when most are silent", async () => {
    const { azure, pool, advance, agents } = await agentWorld({
      running: 3,
      spec: { checkIn: { onSilence: "Repair" } },
    });
    const first = azure.machine(pool, "1").vmId;
    agents.isMute = ({ vmId }) => vmId === first;
    await advance(25 * MINUTE);
    expect(reached(azure, /delete/i)).toEqual(["1"]);
    agents.isMute = () => true;
    const before = writes(azure).length;
    await advance(2 * HOUR);
    expect(writes(azure).length).toBe(before);
  });

  test("is reported under Repair too, in a pool that has no capacity and so repairs nothing", async () => {
    const spec = { capacity: undefined, checkIn: { onSilence: "Repair" } };
    const { azure, pool, advance, agents } = await agentWorld({ running: 2, spec });
    agents.isMute = ({ instanceId }) => instanceId === "0";
    await advance(30 * MINUTE);
    expect([writes(azure), await blocker(pool)]).toEqual([[], blockedBy("MachineSilent")]);
  });

  test("during our own outage counts for nothing", async () => {
    const made = await agentWorld({ running: 3, spec: { checkIn: { onSilence: "Repair" } } });
    made.agents.isMute = ({ instanceId }) => instanceId === "1";
    made.now += 3 * HOUR;
    await made.advance(14 * MINUTE);
    expect([writes(made.azure), await blocker(made.pool)]).toEqual([[], undefined]);
  });
});

describe("adding checkIn to a live pool", () => {
  const spec = { capacity: { max: 10 }, scaleDownMode: "Deallocate", checkIn: { onSilence: "Repair" } };

  test("stops no machine that has no agent, be it running, parked then, or new", async () => {
    const { azure, pool, advance, watchWork } = await world({ running: 2, parked: 1 });
    watchWork();
    await pool.apply(spec);
    await pool.scaleTo(4);
    await advance(10 * MINUTE);
    await pool.scaleTo(1);
    await advance(3 * HOUR);
    expect([reached(azure, /deallocate|delete/i), await blocker(pool)]).toEqual([[], blockedBy("MachineSilent")]);
    await pool.remove(["0"], { skipDrain: true });
    await advance(MINUTE);
    expect(reached(azure, /deallocate|delete/i)).toEqual(["0"]);
  });

  test("stops no machine without an agent either if it was taken away and put back between two passes", async () => {
    const { azure, pool, advance, agents } = await agentWorld({ running: 1 });
    agents.isMute = ({ instanceId }) => instanceId === "1";
    await pool.scaleTo(2);
    await advance(3 * MINUTE);
    azure.faults.aim("serverError", { call: "scaleSet.get", times: Infinity });
    await pool.apply({ ...spec, checkIn: undefined });
    await pool.apply(spec);
    azure.faults.clear();
    await pool.remove(["1"]);
    await advance(HOUR);
    expect(reached(azure, /deallocate|delete/i)).toEqual([]);
  });

  test("lets scale-in go on once the machines have agents", async () => {
    const made = await world({ running: 2 });
    await made.pool.apply(spec);
    await made.pool.scaleTo(1);
    new Agents(made, made.pool);
    await made.advance(3 * MINUTE);
    expect([made.azure.machines(made.pool).parked, await blocker(made.pool)]).toEqual([1, undefined]);
  });
});

test("a machine that had drained before checkIn was taken away and added again is heard anew", async () => {
  const made = await world({ running: 1, spec: { checkIn: {} } });
  const { azure, pool, advance, ok } = made;
  const say = speaking(made);
  const { spec } = await ok("GET", "pools/runners");
  await say("0", "drained");
  await pool.remove(["0"]);
  await ok("POST", "pools/runners/suspend", {});
  await say("0", "drained");
  for (const checkIn of [undefined, {}]) {
    await advance(MINUTE);
    await ok("PUT", "pools/runners", { ...spec, checkIn });
  }
  await ok("POST", "pools/runners/resume", { confirm: true });
  await advance(MINUTE);
  await say("0", "drained");
  await advance(MINUTE);
  expect(reached(azure)).toEqual(["0"]);
});

test("a new machine that never checks in is replaced", async () => {
  const { azure, pool, advance, agents } = await agentWorld({ running: 1 });
  agents.isMute = ({ instanceId }) => instanceId === "1" && azure.machines(pool).everCreated === 1;
  await pool.scaleTo(2);
  await advance(45 * MINUTE);
  expect([reached(azure, /delete/i), agents.atWork.length]).toEqual([["1"], 2]);
});

test("heartbeats and jobs cost no ARM call, and do not rewrite the pool's row", async () => {
  const made = await agentWorld({ running: 5 });
  let rewrites = 0;
  made.restart(
    storageWith(made.storage, (tableWrites, commit) => {
      if (touchesPool(tableWrites)) rewrites++;
      return commit();
    }),
  );
  made.nextSweepAt = Infinity;
  made.agents.queue = Array(40).fill(3 * MINUTE);
  const calls = made.azure.audit.calls.length;
  await made.advance(HOUR);
  expect([made.agents.done, made.azure.audit.calls.length - calls, rewrites]).toEqual([40, 0, 0]);
});

test("a preview counts the busy machines that will go", async () => {
  const { ok, advance, agents } = await agentWorld({ running: 3, spec: { parked: { max: 1 } } });
  agents.giveJob("0", HOUR);
  await advance(MINUTE);
  const { previews } = await ok("PUT", "previews/pools/runners/desired", { count: 0 });
  expect(previews).toMatchObject([{ park: 1, delete: 2, create: 0 }]);
});

test("a preview counts a silent machine that was named, which would otherwise use up another's place", async () => {
  const { ok, advance, agents, azure, pool } = await agentWorld({ running: 3 });
  agents.isMute = ({ instanceId }) => instanceId === "1";
  await advance(20 * MINUTE);
  await ok("POST", "pools/runners/removals", { instances: ["1"], action: "Deallocate", keepDesired: true });
  const { token, previews } = await ok("PUT", "previews/pools/runners/desired", { count: 2 });
  expect([previews[0].park, previews[0].held.at(-1).message]).toEqual([2, expect.stringContaining("counts assume")]);
  await ok("PUT", `pools/runners/desired?expect=${token}`, { count: 2 });
  await advance(5 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 3, parked: 1 });
});

test("a stopped machine is parked while a silent one leaves no room to start it", async () => {
  const { advance, agents, azure, pool } = await agentWorld({ running: 2, spec: { capacity: { max: 2, desired: 2 } } });
  agents.isMute = ({ instanceId }) => instanceId === "1";
  await advance(20 * MINUTE);
  await pool.apply({ capacity: { max: 1, desired: 1 }, scaleDownMode: "Deallocate", checkIn: {} });
  azure.others.shutDownGuest(azure.machine(pool, "0"));
  await advance(20 * MINUTE);
  expect(azure.machines(pool)).toMatchObject({ running: 1, parked: 1, stopped: 0 });
});

test("beside a silent machine, none is created in the room of a start that waits", async () => {
  const spec = { capacity: { max: 4 }, checkIn: { timeout: "2m" } };
  const { azure, pool, advance, agents } = await agentWorld({ running: 3, parked: 2, spec });
  azure.faults.aim("conflict", { call: "scaleSet.start", times: 100 });
  const [mute] = agents.atWork;
  agents.isMute = ({ instanceId }) => instanceId === mute;
  await advance(5 * MINUTE);
  await pool.scaleTo(4);
  await advance(5 * MINUTE);
  expect(azure.machines(pool).total).toBe(5);
});
