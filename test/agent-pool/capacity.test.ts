import { describe, expect, test } from "vitest";
import { sandboxHttpClient } from "../../src/sandbox/http-client.ts";
import { watchRange } from "../scenarios/probes.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { clusterWorld } from "./cluster.ts";

const capacity = { min: 0, max: 20 };
const autoscaled = { enableAutoScaling: true, minCount: 1, maxCount: 5 };
const parking = { properties: { scaleDownMode: "Deallocate" } };

describe("through AKS", () => {
  test("a pool grows and shrinks, to zero too", async () => {
    const { azure, agentPool, pool, declare, settle, live, scaleSetWrites, carelessness } = clusterWorld();
    await declare({ capacity });
    for (const count of [6, 2, 0, 1]) {
      await pool.scaleTo(count);
      await settle();
      expect([live().count, azure.machines(agentPool).total]).toEqual([count, count]);
      expect(await pool.condition("Ready")).toMatchObject({ status: "True" });
    }
    expect(azure.audit.writes().map(({ name }) => name)).toEqual(Array(4).fill("agentPool.put"));
    expect([scaleSetWrites(), carelessness()]).toEqual([[], []]);
  });

  test("Deallocate parks nodes, shows them as parked and wakes them first", async () => {
    const { azure, agentPool, pool, declare, settle, scaleSetWrites } = clusterWorld();
    await declare({ capacity: { ...capacity, desired: 1 }, scaleDownMode: "Deallocate" });
    expect((await pool.status()).counts).toMatchObject({ running: 1, parked: 2 });
    await pool.scaleTo(4);
    await settle();
    expect(azure.machines(agentPool)).toMatchObject({ running: 4, parked: 0, everCreated: 1, everDeleted: 0 });
    expect(scaleSetWrites()).toEqual([]);
  });

  test("a scale-in that fails after AKS has taken the count is tried again", async () => {
    const { azure, agentPool, pool, declare, advance } = clusterWorld();
    await declare({ capacity });
    azure.faults.aim("operationFails", { call: "agentPool.put" });
    await pool.scaleTo(1);
    await advance(20 * MINUTE);
    expect(azure.machines(agentPool).total).toBe(1);
    expect(azure.audit.callCounts["agentPool.get"]).toBeLessThan(60);
    expect(await pool.condition("Ready")).toMatchObject({ status: "True" });
  });

  test("a removal that instance protection holds does not hold back a lower count", async () => {
    const { azure, agentPool, pool, declare, advance } = clusterWorld({ running: 4, ...parking });
    await declare({ capacity });
    azure.faults.aim("conflict");
    await pool.remove(["3"], { action: "Delete", skipDrain: true });
    await advance(0);
    azure.others.protect(azure.machine(agentPool, "3"), "scaleIn");
    await pool.scaleTo(1);
    await advance(30 * MINUTE);
    expect([azure.machines(agentPool).parked, azure.machine(agentPool, "3").power]).toEqual([2, "running"]);
    expect(await pool.condition("Blocked")).toMatchObject({ reason: "InstanceProtected" });
  });

  test("a spec without scaleDownMode leaves the pool's as it is", async () => {
    const { azure, agentPool, declare, live } = clusterWorld(parking);
    await declare({ capacity: { ...capacity, desired: 1 } });
    expect(live().scaleDownMode).toBe("Deallocate");
    expect(azure.machines(agentPool)).toMatchObject({ running: 1, parked: 2 });
  });

  test.each(["deletes", "refused", "deletesAndLowersCount"])(
    "parked.max never costs a running node (deleting a parked one: %s)",
    async (deleteMachinesOnParked) => {
      const { azure, agentPool, pool, advance, live, scaleSetWrites } = clusterWorld({
        switches: { deleteMachinesOnParked },
        parked: 3,
        ...parking,
      });
      const running = () => azure.machines(agentPool).all.filter(({ exists, power }) => exists && power === "running");
      const before = running();
      await pool.apply({ capacity, scaleDownMode: "Deallocate", parked: { max: 1 } });
      await advance(2 * HOUR);
      expect(running()).toEqual(before);
      expect([live().count, azure.machines(agentPool).parked]).toEqual([
        3,
        deleteMachinesOnParked === "refused" ? 3 : 1,
      ]);
      expect(scaleSetWrites()).toEqual([]);
    },
  );

  test.each([
    ["Delete", true],
    ["Delete", false],
    ["Deallocate", true],
    ["Deallocate", false],
  ])("a Spot node evicted under %s is made good, and is not repaired (events: %s)", async (policy, deliversEvents) => {
    const world = clusterWorld({ properties: { scaleSetPriority: "Spot", scaleSetEvictionPolicy: policy } });
    const { azure, agentPool, pool, declare, advance, scaleSetWrites } = world;
    await declare({ capacity });
    world.deliversEvents = deliversEvents;
    expect(azure.others.evict(azure.machines(agentPool).all[0])).toBe(true);
    await advance(30 * MINUTE);
    expect(azure.machines(agentPool)).toMatchObject({ running: 3, total: 3 });
    expect([await pool.removals(), scaleSetWrites()]).toEqual([[], []]);
  });

  test("a fallback carries what a Spot pool is refused, and hands it back with no dip", async () => {
    const { azure, cluster, agentPool, pool, manage, declare, advance } = clusterWorld({
      properties: { scaleSetPriority: "Spot" },
    });
    const spare = await manage(azure.addAgentPool({ cluster, name: "spare", running: 0 }), { capacity });
    await declare({ capacity, fallbackTo: "spare" });
    azure.faults.aim("createAllocationFails", { target: azure.scaleSet(agentPool).id, times: Infinity });
    await pool.scaleTo(5);
    await advance(30 * MINUTE);
    const running = () => [agentPool, spare].map((each) => azure.machines(each).running);
    expect(running()).toEqual([3, 2]);

    const total = watchRange(azure, () => running()[0] + running()[1]);
    azure.faults.clear();
    await advance(HOUR);
    expect([running(), total.least, azure.machines(spare).everCreated]).toEqual([[5, 0], 5, 2]);
  });

  test("a failed node is deleted by name and replaced", async () => {
    const machines = [{ provisioning: "Failed", power: "stopped" }];
    const { azure, agentPool, pool, advance, scaleSetWrites } = clusterWorld({ running: 5, machines });
    const broken = azure.machines(agentPool).all.at(-1);
    await pool.apply({ capacity: { ...capacity, desired: 6 } });
    await advance(2 * HOUR);
    expect(azure.machines(agentPool)).toMatchObject({ running: 6, total: 6, everDeleted: 1 });
    expect(await pool.removals()).toMatchObject([{ vmId: broken.vmId, state: "done" }]);
    expect(scaleSetWrites()).toEqual([]);
  });
});

describe("a named removal", () => {
  test.each(["deletes", "parks"])(
    "takes that node once and lowers the count once (AKS %s it)",
    async (deleteMachinesInDeallocateMode) => {
      const { azure, agentPool, pool, declare, advance, nodes, live, puts, scaleSetWrites } = clusterWorld({
        switches: { deleteMachinesInDeallocateMode },
        ...parking,
      });
      await declare({ capacity });
      const [first, ...others] = nodes();
      for (let repeat = 0; repeat < 2; repeat++) {
        expect((await pool.remove([first], { skipDrain: true, action: "Delete" })).status).toBe(202);
      }
      await advance(HOUR);
      expect(nodes()).toEqual(others);
      expect([live().count, (await pool.status()).desired, azure.machines(agentPool).running]).toEqual([2, 2, 2]);
      expect(await pool.removals()).toMatchObject([{ state: "done" }]);
      expect([puts(), scaleSetWrites()]).toEqual([[], []]);
    },
  );

  test("of a running node needs skipDrain, since deleteMachines drains nothing", async () => {
    const { azure, pool, declare, settle, nodes } = clusterWorld();
    await declare({ capacity });
    expect(await pool.remove([nodes()[0]])).toMatchObject({
      status: 409,
      body: { error: { code: "DrainUnavailable" } },
    });
    await settle();
    expect(azure.audit.writes()).toEqual([]);
  });

  test.each([false, true])("is not undone by a settings write at the same time (reply lost: %s)", async (lost) => {
    const { azure, agentPool, pool, declare, advance, nodes, live } = clusterWorld();
    await declare({ capacity });
    if (lost) azure.faults.aim("errorAfterWrite", { call: "agentPool.deleteMachines" });
    const [first, ...others] = nodes();
    await pool.remove([first], { skipDrain: true });
    await pool.apply({ capacity, properties: { tags: { a: "b" } } });
    await advance(HOUR);
    expect(nodes()).toEqual(others);
    expect(live()).toMatchObject({ count: 2, tags: { a: "b" } });
    expect(azure.machines(agentPool)).toMatchObject({ everCreated: 0, everDeleted: 1 });
  });

  test("cannot empty a system pool", async () => {
    const { azure, manage, settle } = clusterWorld();
    const system = await manage(azure.agentPool("system"), { capacity });
    await settle();
    const [only] = azure.machines("system").all;
    expect((await system.remove([only.vmId], { skipDrain: true })).status).toBe(409);
    await system.scaleTo(0);
    await settle();
    expect(await system.status()).toMatchObject({ target: 1, targetReason: expect.stringContaining("system pool") });
    expect(azure.audit.writes()).toEqual([]);
  });
});

describe("with AKS's autoscaler on", () => {
  test("a label write carries neither the first count nor one that went stale after our read", async () => {
    const world = clusterWorld({ running: 1, properties: autoscaled });
    const { azure, agentPool, declare, settle, restart, puts, live, carelessness } = world;
    await declare({ properties: { ...autoscaled, count: 1 } });
    azure.aks.autoscale(agentPool, 4);
    await settle();
    expect(puts()).toEqual([]);

    const direct = sandboxHttpClient(azure, "raced");
    const sendRequest = (request) => {
      if (request.method === "PUT" && puts().length === 0) azure.aks.autoscale(agentPool, 5);
      return direct.sendRequest(request);
    };
    restart({ httpClient: { sendRequest } });
    await declare({ properties: { ...autoscaled, count: 1, nodeLabels: { team: "data" } } });
    expect(puts().map(({ status }) => status)).toEqual([412, 200]);
    expect(live()).toMatchObject({ count: 5, nodeLabels: { team: "data" } });
    expect(carelessness()).toEqual([]);
  });

  test("capacity is reported as someone else's, and settings still apply", async () => {
    const { pool, declare, passes, puts, live } = clusterWorld({ properties: autoscaled });
    await declare({ capacity: { ...capacity, desired: 8 }, properties: { tags: { a: "b" } } });
    await passes(3);
    expect(puts()).toHaveLength(1);
    expect(live()).toMatchObject({ count: 3, tags: { a: "b" } });
    expect(await pool.condition("Blocked")).toMatchObject({ status: "True", reason: "OtherScaler" });
  });

  test("no setting is written while the pool is above maxCount, since AKS would take a node for it", async () => {
    const switches = { countFollowsScaleSet: true };
    const { azure, agentPool, pool, declare, live, advance } = clusterWorld({ properties: autoscaled, switches });
    const nodes = autoscaled.maxCount + 1;
    azure.others.resize(agentPool, nodes);
    await advance(10 * MINUTE);
    await declare({ properties: { tags: { team: "data" } } });
    expect([azure.audit.writes(), azure.machines(agentPool).running]).toEqual([[], nodes]);
    expect(JSON.stringify((await pool.status()).held)).toContain(`has ${nodes} nodes and a maxCount of`);
    await declare({ properties: { ...autoscaled, maxCount: nodes, tags: { team: "data" } } });
    expect([live().tags, azure.machines(agentPool).running]).toMatchObject([{ team: "data" }, nodes]);
  });

  test("a spec can turn it off and take the count over", async () => {
    const { azure, agentPool, declare, live } = clusterWorld({ properties: autoscaled });
    await declare({ capacity: { ...capacity, desired: 8 }, properties: { enableAutoScaling: false } });
    expect(live()).toMatchObject({ count: 8, enableAutoScaling: false });
    expect(azure.machines(agentPool).running).toBe(8);
  });
});

describe("the pool's scale set", () => {
  test.each([
    ["nothing to write", {}],
    ["a setting to write", { properties: { tags: { a: "b" } } }],
    ["a lower target", { capacity: { ...capacity, desired: 3 } }],
  ])("resized behind AKS's back is reported, and with %s we do not make AKS force it back", async (_, spec) => {
    const { azure, agentPool, pool, advance, settle } = clusterWorld();
    azure.others.resize(agentPool, 10);
    await settle();
    await pool.apply(spec);
    await advance(20 * MINUTE);
    expect(azure.audit.writes()).toEqual([]);
    expect(await pool.condition("Blocked")).toMatchObject({
      reason: "CountMismatch",
      message: expect.stringMatching(/3 .* 10 /),
    });

    azure.aks.updatePool(agentPool, { count: 10 });
    await advance(20 * MINUTE);
    expect(await pool.condition("Blocked")).toMatchObject({ status: "False" });
    expect(azure.machines(agentPool).running).toBe(spec.capacity?.desired ?? 10);
  });

  test("keeps its surge nodes while an upgrade runs or is unfinished", async () => {
    const properties = { orchestratorVersion: "1.32", upgradeSettings: { maxSurge: "2" } };
    const { azure, agentPool, pool, declare, advance, nodes, live } = clusterWorld({ running: 5, properties });
    await declare({ capacity });
    azure.faults.aim("operationFails", { target: "batch" });
    // Sent as a plain call, since the sandbox's other actors meet no faults.
    azure.handle({
      caller: "operator",
      method: "PUT",
      url: `${azure.origin}${agentPool.id}?api-version=2026-06-01`,
      headers: { authorization: "Bearer operator" },
      body: JSON.stringify({ properties: { count: 5, orchestratorVersion: "1.33" } }),
    });
    await advance(HOUR);
    const readsBefore = azure.audit.callCounts["agentPool.get"];
    await advance(HOUR);
    expect(azure.audit.callCounts["agentPool.get"] - readsBefore).toBeLessThan(20);
    expect([live().provisioningState, azure.machines(agentPool).total]).toEqual(["Failed", 7]);
    expect((await pool.remove([nodes()[0]], { skipDrain: true })).body.error.code).toBe("UpgradeInProgress");
    expect(await pool.condition("Blocked")).toMatchObject({ status: "True", reason: "UpgradeInProgress" });

    expect(azure.aks.updatePool(agentPool, {})).toBe(true);
    await advance(2 * HOUR);
    expect(azure.audit.writes()).toMatchObject([{ caller: "operator" }]);
    expect(await pool.condition("Ready")).toMatchObject({ status: "True" });
  });

  test("is never written without allowAksManaged, even when it is declared as a pool itself", async () => {
    const { azure, agentPool, manage, advance } = clusterWorld({ parked: 1, ...parking });
    const set = await manage(azure.scaleSet(agentPool), { name: "direct", capacity: { ...capacity, desired: 6 } });
    await advance(HOUR);
    expect(azure.audit.writes()).toEqual([]);
    expect(await set.condition("Blocked")).toMatchObject({ status: "True", reason: "AksManaged" });
  });

  test("parks a named node only with allowAksManaged", async () => {
    const { azure, pool, declare, advance, nodes, scaleSetWrites } = clusterWorld(parking);
    const [first] = nodes();
    await declare({ capacity });
    const refused = await pool.remove([first], { action: "Deallocate", skipDrain: true });
    expect(refused.body.error.message).toContain("allowAksManaged");
    expect(scaleSetWrites()).toEqual([]);

    await declare({ capacity, scaleDownMode: "Deallocate", allowAksManaged: true });
    expect((await pool.remove([first], { action: "Deallocate", skipDrain: true })).status).toBe(202);
    await advance(HOUR);
    expect(azure.machine("batch", first).power).toBe("deallocated");
    expect(azure.machines("batch")).toMatchObject({ running: 2, parked: 1, everDeleted: 0 });
  });
});

test.each([false, true])(
  "allowAksManaged keeps nodes warm (count follows the scale set: %s)",
  async (countFollowsScaleSet) => {
    const { azure, agentPool, pool, advance } = clusterWorld({ switches: { countFollowsScaleSet } });
    await pool.apply({ capacity, scaleDownMode: "Deallocate", allowAksManaged: true, parked: { min: 2 } });
    await advance(HOUR);
    const writes = azure.audit.writes().length;
    await advance(HOUR);
    expect(azure.machines(agentPool)).toMatchObject({ running: 3, parked: 2, everCreated: 2, everDeleted: 0 });
    expect(azure.audit.writes()).toHaveLength(writes);

    await pool.apply({
      capacity,
      scaleDownMode: "Deallocate",
      allowAksManaged: true,
      properties: { tags: { a: "b" } },
    });
    await advance(HOUR);
    expect(azure.machines(agentPool)).toMatchObject({ running: 3, parked: 2, everCreated: 2, everDeleted: 0 });
    expect(azure.agentPool(agentPool).properties.tags).toEqual({ a: "b" });
  },
);

describe("what cannot work", () => {
  test.each([
    ["allowAksManaged", { capacity, scaleDownMode: "Deallocate", parked: { min: 2 } }],
    ["ephemeral", { scaleDownMode: "Deallocate", properties: { osDiskType: "Ephemeral" } }],
    ["system pool", { capacity, properties: { mode: "System" } }],
    ["one owner", { capacity, properties: autoscaled }],
    ["vmSize", { create: true }],
  ])("is refused before Azure is asked: %s", async (reason, spec) => {
    const { azure, agentPool, api } = clusterWorld();
    const { status, body } = await api("PUT", "pools/batch", { resourceId: agentPool.id, ...spec });
    expect([status, body.error.message]).toEqual([400, expect.stringContaining(reason)]);
    expect(azure.audit.calls).toEqual([]);
  });

  test("Deallocate on a pool that turns out to have ephemeral disks neither parks nor deletes", async () => {
    const { azure, pool, advance } = clusterWorld({
      properties: { vmSize: "Standard_D4ds_v5", osDiskType: "Ephemeral" },
    });
    await pool.apply({ capacity: { ...capacity, desired: 1 }, scaleDownMode: "Deallocate" });
    await advance(30 * MINUTE);
    expect(azure.audit.writes()).toEqual([]);
    expect(await pool.condition("Blocked")).toMatchObject({ status: "True", reason: "EphemeralDisk" });
  });
});

test("a delete of many nodes that has failed twice goes on in halves, not node by node", async () => {
  const { azure, pool, nodes, advance, declare } = clusterWorld({ running: 32 });
  await declare({ capacity: { min: 0, max: 40 } });
  azure.faults.aim("operationFails", { call: "agentPool.deleteMachines", times: 2 });
  await pool.remove(nodes(), { skipDrain: true, action: "Delete" });
  await advance(60 * MINUTE);

  const sizes = azure.audit.writes().flatMap(({ body }) => body.machineNames?.length ?? []);
  expect(sizes).toEqual([32, 32, 16, 8, 4, 2, 1, 1]);
  expect(nodes()).toEqual([]);
});
