// What is unknown or old about a cluster must not cost a machine or a pod.

import { describe, expect, test } from "vitest";
import { SimulatedCluster } from "../../../src/sandbox/kubernetes/cluster.ts";
import { network } from "../../scenarios/probes.ts";
import { autoscaled, clusterWorld, HOUR, kubeWorld, MINUTE, SECOND } from "./kube-world.ts";

const deleting = { scaleDownMode: "Delete" };

describe("a node in mid-reboot", () => {
  test("is not repaired, though its last operation failed", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({ running: 2, machines: [{ provisioning: "Failed" }] });
    cluster.run({ name: "job", cores: 1, protected: true }, pool.nodes[2]);
    await advance(HOUR);
    azure.others.reboot(azure.machine("work", "2"));
    await pool.reconcile();
    await advance(HOUR);
    expect(azure.audit.writes()).toEqual([]);
  });

  test("for the second time is not taken to have stayed down, if it ran while the cluster could not be read", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({ running: 2, machines: [{ provisioning: "Failed" }] });
    await advance(HOUR);
    cluster.beUnreachable(5 * MINUTE);
    azure.others.reboot(azure.machine("work", "2"), { forMs: 100 * SECOND });
    await pool.reconcile();
    await advance(200 * SECOND);
    await pool.reconcile();
    await advance(70 * SECOND);
    azure.others.reboot(azure.machine("work", "2"), { forMs: 110 * SECOND });
    await pool.reconcile();
    await advance(HOUR);
    expect(azure.audit.writes()).toEqual([]);
  });

  test("is drained like any other when it is named", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({ running: 2 });
    cluster.run({ name: "job", cores: 1, protected: true }, pool.nodes[1]);
    await advance(MINUTE);
    azure.others.reboot(azure.machine("work", "1"), { forMs: 90 * SECOND });
    await pool.remove(["1"]);
    await advance(10 * MINUTE);
    expect([pool.machines().parked, await pool.says()]).toEqual([0, expect.stringContaining("DrainBlocked")]);
  });
});

describe("a Node that is not Ready", () => {
  async function flapping(forMs) {
    const made = await kubeWorld({ running: 5 });
    await made.advance(10 * MINUTE);
    made.cluster.flap(made.pool.nodes[2], forMs);
    await made.pool.reconcile();
    return made;
  }

  test("is repaired after 20 minutes", async () => {
    const { pool, advance } = await flapping(HOUR);
    await advance(20 * MINUTE - SECOND);
    expect(await pool.removals()).toEqual([]);
    await advance(10 * MINUTE);
    expect(pool.machines()).toMatchObject({ running: 5, everDeleted: 1 });
  });

  test("is kept once it has recovered", async () => {
    const { pool, advance } = await flapping(6 * MINUTE);
    await advance(HOUR);
    expect(pool.machines()).toMatchObject({ running: 5, everDeleted: 0 });
  });

  test("before and after an outage is not taken to have been so all along", async () => {
    const { cluster, pool, advance } = await flapping(SECOND);
    cluster.beUnreachable(20 * MINUTE);
    await advance(20 * MINUTE - SECOND);
    cluster.flap(pool.nodes[2], 5 * MINUTE);
    await advance(HOUR);
    expect(await pool.removals()).toEqual([]);
  });

  test("has its 20 minutes again after an outage, even if it never changed", async () => {
    const { cluster, pool, advance } = await flapping(2 * HOUR);
    cluster.beUnreachable(20 * MINUTE);
    await advance(39 * MINUTE);
    expect(await pool.removals()).toEqual([]);
  });

  test("at every read, and Ready between two of them, has its 20 minutes again", async () => {
    const { cluster, pool, advance } = await flapping(15 * MINUTE + 2 * SECOND);
    await advance(15 * MINUTE + 3 * SECOND);
    expect(cluster.flap(pool.nodes[2], 15 * MINUTE)).toBe(true);
    await advance(HOUR);
    expect(await pool.removals()).toEqual([]);
  });
});

test("a node's time as unneeded starts again after an outage of its cluster", async () => {
  const { azure, cluster, advance } = await kubeWorld({ running: 1, spec: autoscaled() });
  await advance(2 * MINUTE);
  cluster.beUnreachable(20 * MINUTE);
  await advance(29 * MINUTE);
  expect(azure.audit.writes()).toEqual([]);
});

describe("beside a Cluster Autoscaler", () => {
  const interruptions = {
    "an outage of the cluster": async ({ cluster }) => cluster.beUnreachable(90 * SECOND),
    "a restart of the autoscaler": async ({ cluster, advance }) => {
      cluster.removeAutoscaler();
      await advance(90 * SECOND);
      cluster.setAutoscaler(["work"]);
    },
  };

  test.each(Object.keys(interruptions))("%s leads to no write", async (interruption) => {
    const made = await kubeWorld({ running: 2, parked: 4, spec: { capacity: { max: 20, desired: 6 } } });
    made.cluster.setAutoscaler(["work"]);
    await made.advance(10 * MINUTE);
    await interruptions[interruption](made);
    await made.advance(10 * MINUTE);
    expect([made.azure.audit.writes(), await made.pool.says()]).toEqual([[], expect.stringContaining("OtherScaler")]);
  });

  test.each(Object.keys(interruptions))(
    "%s does not fix the count that a later handover starts from",
    async (interruption) => {
      const made = await kubeWorld({ running: 2, spec: deleting });
      const { azure, cluster, pool, advance } = made;
      cluster.setAutoscaler(["work"]);
      await advance(10 * MINUTE);
      await interruptions[interruption](made);
      await advance(10 * MINUTE);
      azure.others.resize("work", 8);
      await advance(10 * MINUTE);
      cluster.removeAutoscaler();
      await advance(HOUR);
      expect([pool.machines().everDeleted, (await pool.status()).desired]).toEqual([0, 8]);
      expect(await pool.condition("Blocked")).toMatchObject({ status: "False" });
    },
  );

  test("that shows itself only after the count was adopted, what it adds is no surplus at the handover", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({ running: 2, spec: deleting });
    await advance(30 * SECOND);
    cluster.setAutoscaler(["work"]);
    await advance(10 * MINUTE);
    azure.others.resize("work", 8);
    await advance(10 * MINUTE);
    cluster.removeAutoscaler();
    await advance(HOUR);
    expect([azure.audit.writes(), (await pool.status()).desired]).toEqual([[], 8]);
  });

  test("a pool whose machines are all parked, and have no Nodes, is taken over when it goes", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({ parked: 2, nodes: { neverJoins: () => true } });
    cluster.setAutoscaler(["work"]);
    await advance(10 * MINUTE);
    cluster.removeAutoscaler();
    await advance(10 * MINUTE);
    await pool.scaleTo(1);
    await advance(MINUTE);
    expect(azure.audit.writes().map(({ name }) => name)).toEqual(["scaleSet.start"]);
  });

  test("a cluster that has never been read is not taken to have none", async () => {
    const { azure, cluster, advance } = await kubeWorld({ parked: 4, spec: { capacity: { max: 20, desired: 2 } } });
    cluster.setAutoscaler(["work"]);
    cluster.beUnreachable(5 * MINUTE);
    await advance(10 * MINUTE);
    expect(azure.audit.writes()).toEqual([]);
  });
});

describe.each(["adopted", "created"])("machines that were %s", (how) => {
  test.each(["another name", "the same name"])("are not stopped when %s leads to the wrong cluster", async (name) => {
    const capacity = { max: 20, desired: 3 };
    const { azure, cluster, world, pool, advance } = await kubeWorld({
      running: how === "adopted" ? 3 : 0,
      spec: { ...deleting, capacity },
    });
    await advance(20 * MINUTE);
    cluster.run({ name: "job", cores: 3, replicas: 3, protected: true });
    const wrong = new SimulatedCluster(azure);
    world.restart({ kubernetesTransport: () => wrong.transport("poolkeeper") });
    if (name === "another name") await pool.apply({ capacity, kubernetes: { cluster: "staging" } });
    await pool.scaleTo(1);
    await advance(HOUR);
    expect([pool.machines().everDeleted, await pool.says()]).toEqual([0, expect.stringContaining("NodeUnmatched")]);
  });
});

test("a machine that we create for a pool whose cluster was wrong from the start is not repaired", async () => {
  const { azure, cluster, world, pool, advance } = await kubeWorld({ spec: { capacity: { max: 3, desired: 1 } } });
  const wrong = new SimulatedCluster(azure);
  world.restart({ kubernetesTransport: () => wrong.transport("poolkeeper") });
  cluster.run({ name: "job", protected: true });
  await advance(HOUR);
  expect(pool.machines()).toMatchObject({ total: 1, everDeleted: 0 });
});

test.each(["Deallocate", "Delete"])(
  "a cluster's name that leads elsewhere while the pool is at zero stops no machine, in %s mode",
  async (scaleDownMode) => {
    const { azure, cluster, world, pool, advance } = await kubeWorld({ running: 1, spec: { scaleDownMode } });
    azure.addScaleSet({ name: "system", running: 1 });
    cluster.join("system");
    await advance(10 * MINUTE);
    await pool.scaleTo(0);
    await advance(20 * MINUTE);
    const { everDeleted } = pool.machines();
    const wrong = new SimulatedCluster(azure);
    world.restart({ kubernetesTransport: () => wrong.transport("poolkeeper") });
    await pool.scaleTo(1);
    await advance(HOUR);
    expect(pool.machines().everDeleted).toBe(everDeleted);
    expect(await pool.says()).toContain("NodeUnmatched");
  },
);

test("a count that is adopted beside the wrong cluster includes the machines that seem not to have joined", async () => {
  const { azure, world, restart, pool, advance } = await kubeWorld({ running: 2, spec: deleting });
  const wrong = new SimulatedCluster(azure);
  world.restart({ kubernetesTransport: () => wrong.transport("poolkeeper") });
  await advance(MINUTE);
  await world.ok("POST", "pools/work/suspend", {});
  await advance(HOUR);
  await world.ok("POST", "pools/work/resume", { adopt: true });
  restart();
  await advance(HOUR);
  expect([azure.audit.writes(), (await pool.status()).desired]).toEqual([[], 2]);
});

test("a machine without a Node, whose state stays unknown, can be removed by name", async () => {
  const nodes = { neverJoins: ({ instanceId }) => instanceId === "2" };
  const { azure, pool, advance } = await kubeWorld({ running: 3, nodes, spec: deleting });
  azure.faults.aim("missingPowerState", { target: azure.machine("work", "2").vmId, times: Infinity });
  await advance(MINUTE);
  await pool.remove(["2"]);
  await advance(5 * MINUTE);
  expect(pool.machines().everDeleted).toBe(0);
  await advance(HOUR);
  expect(pool.machines()).toMatchObject({ running: 2, everDeleted: 1 });
});

test("a pool whose capacity cannot be believed leaves pending pods to the next", async () => {
  const { azure, cluster, addPool, advance, phases, world } = clusterWorld();
  await addPool({ name: "first", running: 3, spec: autoscaled({ priority: 10 }, { capacity: { min: 3, max: 20 } }) });
  await addPool({ name: "second", spec: autoscaled() });
  cluster.run({ name: "fill", cores: 3, replicas: 3 });
  await advance(10 * MINUTE);
  world.restart({
    kubernetesTransport: () => cluster.transport("poolkeeper"),
    ...network(azure, (_, answer) => {
      const reply = answer();
      return { ...reply, bodyAsText: reply.bodyAsText?.replaceAll('"capacity":3', '"capacity":0') };
    }),
  });
  cluster.run({ name: "job", cores: 3 });
  await advance(HOUR);
  expect([phases("job"), azure.machines("second").running]).toEqual([["Running"], 1]);
});

describe("a machine that is past startTimeout", () => {
  test("only because our cordon cannot be taken off its Node is not replaced", async () => {
    const { azure, cluster, world, pool, advance } = await kubeWorld({ running: 2 });
    await pool.remove(["1"]);
    await advance(10 * MINUTE);
    const send = cluster.transport("poolkeeper");
    const refusingPatches = async (request) => (request.method === "PATCH" ? { status: 500, body: {} } : send(request));
    world.restart({ kubernetesTransport: () => refusingPatches });
    await pool.scaleTo(2);
    await advance(HOUR);
    expect(azure.audit.writes().map(({ name }) => name)).toEqual(["scaleSet.deallocate", "scaleSet.start"]);
    expect((await pool.condition("Blocked")).status).toBe("True");
  });

  test("is not stopped while it makes progress, and is drained once it has joined", async () => {
    const { azure, cluster, pool, advance, phases } = await kubeWorld({
      running: 1,
      spec: { ...deleting, startTimeout: "6m" },
    });
    await advance(0);
    azure.faults.aim("slowBoot", { forMs: 7 * MINUTE });
    cluster.run({ name: "job", cores: 3, replicas: 2, protected: true });
    await pool.scaleTo(2);
    await advance(HOUR);
    expect([pool.machines().everDeleted, phases("job")]).toEqual([0, ["Running", "Running"]]);
  });

  test("has its time again after a new boot that was read while the cluster could not be", async () => {
    const nodes = { neverJoins: ({ instanceId }) => instanceId === "1" };
    const { azure, cluster, pool, advance } = await kubeWorld({ running: 1, nodes, spec: deleting });
    await advance(0);
    await pool.scaleTo(2);
    await advance(12 * MINUTE);
    cluster.beUnreachable(4 * MINUTE);
    azure.others.reboot(azure.machine("work", "1"), { healthEvent: false });
    azure.others.start(azure.machine("work", "1"));
    await pool.reconcile();
    await advance(15 * MINUTE);
    expect(await pool.removals()).toEqual([]);
    await advance(10 * MINUTE);
    expect(pool.machines().everDeleted).toBe(1);
  });

  test("is not stopped if its Node turns up at the last look", async () => {
    let joins = false;
    const nodes = { neverJoins: ({ instanceId }) => instanceId === "1" && !joins };
    const { cluster, world, pool, advance } = await kubeWorld({ running: 1, nodes, spec: deleting });
    await advance(0);
    await pool.scaleTo(2);
    const { pools } = world.services.store;
    const change = pools.change.bind(pools);
    pools.change = async (...asked) => {
      const result = await change(...asked);
      if (!joins && (await pools.read("work")).ledger.some(({ state }) => state === "sent")) {
        joins = true;
        cluster.join("work", nodes);
      }
      return result;
    };
    await advance(HOUR);
    expect([joins, pool.machines().everDeleted]).toEqual([true, 0]);
  });

  test("is cordoned if it joins while the call is in doubt", async () => {
    const nodes = { neverJoins: ({ instanceId }) => instanceId === "1" };
    const { azure, cluster, pool, advance, cordoned } = await kubeWorld({ running: 1, nodes, spec: deleting });
    await advance(0);
    await pool.scaleTo(2);
    azure.faults.aim("serverError", { call: "scaleSet.deleteInstances" });
    await advance(HOUR, () => azure.faults.fired.serverError);
    cluster.join("work", {});
    await advance(MINUTE);
    expect(cordoned()).toEqual(["work000001"]);
  });
});

test.each([
  ["is gone", (azure) => azure.others.deleteScaleSet("first")],
  ["cannot be read", (azure) => azure.faults.aim("serverError", { target: "first", times: Infinity })],
])("pods go to another pool when the preferred one's scale set %s", async (_, mishap) => {
  const { azure, cluster, addPool, advance, phases } = clusterWorld();
  await addPool({ name: "first", spec: autoscaled({ priority: 10 }) });
  await addPool({ name: "second", spec: autoscaled() });
  await advance(10 * MINUTE);
  mishap(azure);
  cluster.run({ name: "job", cores: 3 });
  await advance(10 * MINUTE);
  expect([phases("job"), azure.machines("second").running]).toEqual([["Running"], 1]);
});

test("a scale-in that is taken back for a protected pod does not go for a busy node instead", async () => {
  const { cluster, pool, advance, cordoned } = await kubeWorld({ running: 2, spec: autoscaled() });
  cluster.run({ name: "web", kind: "Deployment", cores: 3 }, pool.nodes[0]);
  await advance(HOUR, () => cordoned().length > 0);
  cluster.run({ name: "late", protected: true }, pool.nodes[1]);
  await advance(HOUR);
  expect([cluster.audit.evictions, pool.machines().running]).toEqual([[], 2]);
});

test("a pool at its maximum cordons no node while a pod waits that a new one could hold", async () => {
  const spec = autoscaled({}, { capacity: { max: 2 } });
  const { cluster, pool, advance } = await kubeWorld({ running: 2, spec });
  for (const node of pool.nodes) cluster.run({ name: `web-${node}`, kind: "Deployment", cores: 1 }, node);
  cluster.run({ name: "job", cores: 3 });
  await advance(HOUR);
  expect((await pool.history()).filter(({ action }) => action === "Cordon")).toEqual([]);
});

test("a node that was busy only during a pass, and idle at every look for pods, still goes", async () => {
  const { azure, cluster, pool, advance } = await kubeWorld({ running: 2, spec: autoscaled() });
  await advance(9 * MINUTE + 45 * SECOND);
  for (const node of pool.nodes) cluster.run({ name: `job-${node}`, cores: 3, runMs: 20 * SECOND }, node);
  await advance(45 * MINUTE);
  expect(azure.machines("work")).toMatchObject({ running: 0, parked: 2 });
});
