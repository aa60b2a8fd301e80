// What becomes of agents when machines, listings or the pool's own spec change under them.
import { describe, expect, test } from "vitest";
import { previewAndSend } from "../previews/outcome.ts";
import { Agents } from "../support/agents.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { pipelinesWorld } from "./scene.ts";

describe("a machine that goes missing", () => {
  test.each([5_000, 120_000] as const)(
    "by eviction has its agent removed, unless that is the last (online for %i ms more)",
    async (offlineAfterMs) => {
      const { azure, linux, pool, spec, machines, advance, until } = await pipelinesWorld({
        running: 2,
        spot: "Delete",
        demand: { idleTime: "1h" },
        spec: { scaleDownMode: "Delete" },
        organization: { switches: { offlineAfterMs } },
      });
      await advance(2 * MINUTE);
      for (const machine of machines().all) azure.others.evict(machine);
      await until(() => linux.agents.length === 1);
      await pool.apply({ ...spec, demand: { ...spec.demand, idleTime: "2m" } });
      await advance(20 * MINUTE);
      expect([machines().total, linux.agents.length]).toEqual([0, 1]);
    },
  );

  test("only from the listing keeps its agent, which could never register again", async () => {
    const { azure, linux, pool, machines, advance, until } = await pipelinesWorld({ running: 2 });
    await until(() => machines().parked === 2);
    await advance(2 * MINUTE);
    azure.faults.aim("shortListing", { instanceIds: ["1"], forMs: 20 * MINUTE });
    await pool.reconcile();
    await advance(30 * MINUTE);
    expect(azure.faults.fired.shortListing).toBe(1);
    expect(linux.agents).toHaveLength(2);
  });
});

describe("a machine without a working agent", () => {
  test("is replaced in a pool that grows from zero", async () => {
    let fails = false;
    const { linux, machines, advance, until } = await pipelinesWorld({
      running: 1,
      // Its machines' names are never used again.
      mode: "Flexible",
      spec: { scaleDownMode: "Delete" },
      agentNames: ({ computerName }) => (fails ? [] : [computerName]),
    });
    await until(() => machines().total === 0);
    await advance(15 * MINUTE);
    fails = true;
    const job = linux.queueJob(MINUTE);
    await advance(10 * MINUTE);
    expect([job.state, machines().running]).toEqual(["waiting", 1]);
    fails = false;
    await until(() => job.startedAt, HOUR);
  });

  test("is reported when a job waits for it, although the pool's size stays", async () => {
    const { linux, pool, advance } = await pipelinesWorld({ running: 1, spec: { capacity: { min: 1, max: 5 } } });
    await advance(20 * MINUTE);
    linux.setEnabled(linux.agents[0], false);
    linux.queueJob(MINUTE);
    await advance(MINUTE);
    expect(await pool.condition("Blocked")).toMatchObject({ status: "True", reason: "AgentUnavailable" });
  });

  test("is reported once the agents can be read again, though no job waits", async () => {
    const w = await pipelinesWorld({ running: 1, spec: { capacity: { min: 1, max: 2 } } });
    await w.advance(20 * MINUTE);
    w.linux.setEnabled(w.linux.agents[0], false);
    w.organization.faults.aim("signInPage", { call: "agents", times: Infinity });
    await w.pool.reconcile();
    w.organization.faults.clear();
    await w.advance(15 * MINUTE);
    expect(await w.pool.condition("Blocked")).toMatchObject({ status: "True", reason: "AgentUnavailable" });
  });

  test("that is new is put down to the agents that cannot be read", async () => {
    const w = await pipelinesWorld({ running: 1, spec: { capacity: { min: 1, max: 2 } } });
    await w.advance(20 * MINUTE);
    w.organization.faults.aim("signInPage", { call: "agents", times: Infinity });
    await w.pool.scaleTo(2);
    await w.advance(20 * MINUTE);
    expect(await w.pool.condition("Blocked")).toMatchObject({ status: "True", reason: "AgentsUnreadable" });
  });

  test("is reported while a deleted namesake has left it disabled and the agents cannot be read", async () => {
    const w = await pipelinesWorld({ running: 1, spec: { scaleDownMode: "Delete" } });
    await w.advance(20 * MINUTE);
    w.organization.faults.aim("signInPage", { call: "agents", times: Infinity });
    w.queueJobs(1, MINUTE);
    await w.advance(5 * MINUTE);
    expect([w.machines().running, w.linux.agents]).toMatchObject([1, [{ enabled: false }]]);
    expect(await w.pool.condition("Blocked")).toMatchObject({ status: "True", reason: "AgentsUnreadable" });
  });

  test.each([0, 1])(
    "is not parked before it registers, even if it checks in (%i deleted namesakes)",
    async (running) => {
      const w = await pipelinesWorld({
        running,
        spec: { scaleDownMode: "Delete" },
        organization: { figures: { registerMs: 5 * MINUTE } },
      });
      await w.advance(20 * MINUTE);
      new Agents(w, w.pool);
      await w.pool.apply({ ...w.spec, scaleDownMode: "Deallocate", checkIn: {}, parked: { min: 1 } });
      await w.until(() => w.machines().parked === 1);
      expect(w.linux.agents).toMatchObject([{ enabled: false, machine: { vmId: w.machines().all[0].vmId } }]);
    },
  );
});

test("the agents of deleted machines are removed after all, if they could not be read when the machines went", async () => {
  const { organization, linux, machines, advance, until } = await pipelinesWorld({
    running: 3,
    spec: { scaleDownMode: "Delete" },
  });
  await until(() => machines().deleting === 3);
  organization.faults.aim("serverError", { call: "agents", times: Infinity });
  await advance(30 * MINUTE);
  expect([machines().total, linux.agents.length]).toEqual([0, 3]);
  organization.faults.clear();
  await until(() => linux.agents.length === 1);
});

test("a machine that drains under a long job costs few passes, and goes as soon as that job ends", async () => {
  const { linux, pool, logs, machines, advance, until } = await pipelinesWorld({ running: 1, maxParallel: 1 });
  const job = linux.queueJob(47 * MINUTE);
  await advance(MINUTE);
  await pool.remove(["0"], { action: "Delete" });
  await advance(10 * MINUTE);
  logs.length = 0;
  await advance(30 * MINUTE);
  expect(logs.filter(({ event }) => event === "pass").length).toBeLessThanOrEqual(3);
  await until(() => job.endedAt);
  // The number of jobs stays the same.
  linux.queueJob(HOUR);
  await until(() => machines().deleting + machines().everDeleted > 0, MINUTE);
  expect(job.state).toBe("succeeded");
});

test.each([
  ["a lower maximum", (spec) => ["PUT", "pools/agents", { ...spec, capacity: { min: 0, max: 1 } }], { park: 1 }],
  ["a roll", () => ["POST", "pools/agents/roll", {}], { delete: 2 }],
])("%s of busy machines does what its preview showed", async (_, request, shown) => {
  const w = await pipelinesWorld({ running: 2, maxParallel: 2 });
  const jobs = w.queueJobs(20, 7 * MINUTE);
  await w.advance(5 * MINUTE);
  const spec = { ...w.spec, name: "agents", resourceId: w.pool.resourceId };
  const [method, path, body] = request(spec);
  expect((await w.ok(method, `previews/${path}`, body)).previews).toMatchObject([shown]);
  await previewAndSend(w, request(spec), { pools: ["agents"] });
  expect(jobs.filter(({ state }) => state === "cutShort")).toEqual([]);
});

describe("a pool that gives up its agent pool", () => {
  test("is not forgotten while a suspension would leave its agents disabled", async () => {
    const { linux, pool, machines, api, ok, until } = await pipelinesWorld({ running: 1 });
    await until(() => machines().parked === 1);
    await ok("POST", "pools/agents/suspend", {});
    expect(await api("DELETE", "pools/agents")).toMatchObject({ status: 409, body: { error: { code: "Suspended" } } });
    await pool.apply({});
    await ok("POST", "pools/agents/resume", {});
    await ok("DELETE", "pools/agents");
    await until(() => linux.agents[0].enabled);
  });

  test("is not blocked for ever by one that is gone, and says which agents it left", async () => {
    const { linux, pool, spec, machines, advance, until } = await pipelinesWorld({ running: 1 });
    await until(() => machines().parked === 1);
    linux.role = undefined;
    await pool.apply({ ...spec, demand: undefined });
    await advance(HOUR);
    expect(await pool.condition("Blocked")).toMatchObject({ status: "False" });
    expect((await pool.history()).filter(({ reason }) => /could not be enabled/.test(reason))).toHaveLength(1);
  });
});

test("a disable that lands late, after a second try and a change of mind, does not leave the agent disabled", async () => {
  const w = await pipelinesWorld({ running: 1, spec: { capacity: { max: 1 } } });
  const { pipelines } = w.services;
  const { send } = pipelines;
  const lost = [];
  pipelines.send = async (action, deadline) => {
    if (lost.length > 0) return send(action, deadline);
    lost.push(action);
    return { kind: "failed", failure: { kind: "transient", code: "NoReply", message: "The connection was lost" } };
  };
  await w.until(() => w.changes().length > 0);
  const job = w.linux.queueJob(MINUTE);
  await w.advance(MINUTE / 2);
  await send(lost[0], w.now + MINUTE);
  const later = w.linux.queueJob(MINUTE);
  await w.advance(10 * MINUTE);
  expect([job.state, later.state]).toEqual(["succeeded", "succeeded"]);
});
