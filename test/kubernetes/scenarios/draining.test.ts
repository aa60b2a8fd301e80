import { describe, expect, test } from "vitest";
import { autoscaled, clusterWorld, HOUR, KINDS, kubeWorld, MINUTE, SECOND } from "./kube-world.ts";

const web = { name: "web", kind: "Deployment", cores: 0.5 };
const job = { name: "job", protected: true, cores: 0.5 };
const whenIdle = { kubernetes: { drain: "WhenIdle" } };

describe.each(KINDS)("a $kind", ({ aks }) => {
  test("moves a node's pods before it stops the machine, without waiting for daemons", async () => {
    const { cluster, pool, advance } = await kubeWorld({ aks, running: 2 });
    cluster.run({ name: "logs", kind: "DaemonSet" });
    cluster.run({ name: "db", kind: "StatefulSet", graceMs: 2 * MINUTE }, pool.nodes[0]);
    await advance(0);
    await pool.remove([pool.nodes[0]]);
    await advance(15 * MINUTE);
    expect(cluster.audit.evictions).toMatchObject([{ name: "db-0", caller: "poolkeeper" }]);
    expect(cluster.audit.stops).toMatchObject([{ node: pool.nodes[0], pods: [] }]);
    expect(cluster.pods("db")).toMatchObject([{ nodeName: pool.nodes[1], phase: "Running" }]);
  });

  test("packs light nodes together once they have been unneeded for long enough, and then is quiet", async () => {
    const { azure, cluster, pool, advance, phases } = await kubeWorld({ aks, running: 3, spec: autoscaled() });
    cluster.run({ ...web, replicas: 3 });
    await advance(9 * MINUTE);
    expect(cluster.audit.writes).toEqual([]);
    await advance(25 * MINUTE);
    expect([pool.machines().running, phases("web")]).toEqual([1, Array(3).fill("Running")]);
    expect(cluster.audit.evictions).toHaveLength(2);
    const writes = () => [azure.audit.writes().length, cluster.audit.writes.length];
    const before = writes();
    await advance(30 * MINUTE);
    expect(writes()).toEqual(before);
  });

  test("names the pod that keeps a drain from ending, and never forces it", async () => {
    const { cluster, pool, advance } = await kubeWorld({ aks, running: 2 });
    cluster.run(job, pool.nodes[0]);
    await advance(0);
    await pool.remove([pool.nodes[0]]);
    await advance(45 * MINUTE);
    expect(await pool.condition("Blocked")).toMatchObject({
      status: "True",
      message: expect.stringContaining("default/job-0"),
    });
    expect(pool.machines().running).toBe(2);
    cluster.finish("job");
    await advance(15 * MINUTE);
    expect(pool.machines().running).toBe(1);
  });

  test("removes the Node of a machine that it deleted", async () => {
    const { cluster, pool, advance } = await kubeWorld({ aks, running: 2, spec: { scaleDownMode: "Delete" } });
    await advance(0);
    await pool.remove([pool.nodes[0]]);
    await advance(20 * MINUTE);
    expect(cluster.nodes().map(({ name }) => name)).toEqual([pool.nodes[1]]);
  });

  test("lets long jobs end one by one under WhenIdle, and takes a waiting node back when demand returns", async () => {
    const { cluster, pool, advance, cordoned, phases } = await kubeWorld({ aks, running: 3, spec: whenIdle });
    for (const [index, tens] of [1, 2, 6].entries())
      cluster.run({ name: `job${index}`, runMs: tens * 10 * MINUTE }, pool.nodes[index]);
    await advance(0);
    await pool.scaleTo(0);
    await advance(15 * MINUTE);
    expect([pool.machines().running, cordoned()]).toEqual([2, expect.arrayContaining(pool.nodes.slice(1))]);
    await pool.scaleTo(2);
    await advance(3 * MINUTE);
    expect(cordoned().filter((name) => name !== pool.nodes[0])).toEqual([]);
    await pool.scaleTo(0);
    await advance(50 * MINUTE);
    expect([0, 1, 2].map((index) => phases(`job${index}`))).toEqual(Array(3).fill(["Succeeded"]));
    expect(pool.machines()).toMatchObject({ running: 0, everCreated: 0 });
    expect([cluster.audit.evictions, cluster.audit.stops.flatMap(({ pods }) => pods)]).toEqual([[], []]);
  });

  test("is retired by the pool that replaces it: cordoned once that works, gone as its jobs end", async () => {
    const { azure, cluster, addPool, advance, cordoned, phases } = clusterWorld({ aks });
    const spec = autoscaled({ drain: "WhenIdle" });
    const old = await addPool({ name: "old", running: 2, spec });
    for (const [index, node] of old.nodes.entries())
      cluster.run({ name: `job${index}`, cores: 3, runMs: (index + 1) * 25 * MINUTE }, node);
    const next = await addPool({ name: "next", spec: { ...spec, replaces: "old" } });
    await advance(MINUTE);
    expect(cordoned()).toEqual([]);
    cluster.run({ name: "later", cores: 3 });
    await advance(15 * MINUTE);
    expect([cordoned(), phases("later")]).toEqual([old.nodes, ["Running"]]);
    await advance(20 * MINUTE);
    expect(old.machines().running).toBe(1);
    await advance(25 * MINUTE);
    expect(old.machines()).toMatchObject({ running: 0, everCreated: 0 });
    expect([next.machines().running, azure.scaleSet("old").exists]).toEqual([1, true]);
    expect([cluster.audit.evictions, cluster.audit.stops.flatMap(({ pods }) => pods)]).toEqual([[], []]);
  });

  test("is retired also while its machines are still starting", async () => {
    const { addPool, advance } = clusterWorld({ aks });
    const nodes = { startupTaints: ["setting-up"], setupMs: 5 * MINUTE };
    const spec = { capacity: { max: 5, desired: 2 }, kubernetes: { startupTaints: nodes.startupTaints } };
    const old = await addPool({ name: "old", nodes, spec });
    await advance(4 * MINUTE);
    expect((await old.status()).counts).toMatchObject({ starting: 2 });
    await addPool({ name: "next", running: 1, spec: { replaces: "old" } });
    await advance(12 * MINUTE);
    expect(old.machines().total).toBe(0);
    expect((await old.removals()).map(({ cause }) => cause)).toEqual(["scaleIn", "scaleIn"]);
  });
});

describe("a job that lands on the node that was chosen as empty", () => {
  async function chosen() {
    const made = await kubeWorld({ running: 1, spec: autoscaled() });
    return { ...made, land: () => void made.cluster.run(job, made.pool.nodes[0]) };
  }

  test("just before the cordon keeps its machine", async () => {
    const { cluster, pool, advance, land } = await chosen();
    cluster.intercept = ({ method }) => (method === "PATCH" ? land() : undefined);
    await advance(25 * MINUTE);
    expect([cluster.pods("job").length, pool.machines().running]).toEqual([1, 1]);
  });

  test("and shows only a moment after the cordon keeps it too", async () => {
    const { cluster, pool, advance, cordoned, land } = await chosen();
    await advance(HOUR, () => cordoned().length > 0);
    await advance(2 * SECOND);
    land();
    await advance(25 * MINUTE);
    expect([cluster.audit.stops, pool.machines().running]).toEqual([[], 1]);
  });

  test("between the last plan and the call to Azure is seen by a last check", async () => {
    const { cluster, pool, advance, land } = await chosen();
    cluster.intercept = ({ path }) => (path.includes(`nodeName%3D${pool.nodes[0]}`) ? land() : undefined);
    await advance(25 * MINUTE);
    expect([cluster.pods("job").length, pool.machines().running]).toEqual([1, 1]);
  });

  test("is not mistaken for absent while pods cannot be listed", async () => {
    const { azure, cluster, advance, cordoned } = await chosen();
    await advance(HOUR, () => cordoned().length > 0);
    cluster.intercept = ({ path }) => (path.includes("/pods?") ? { status: 500, body: {} } : undefined);
    await advance(25 * MINUTE);
    expect(azure.audit.writes()).toEqual([]);
  });
});

describe("evictions", () => {
  test("do not follow a pod's name to another node", async () => {
    const { cluster, pool, advance } = await kubeWorld({ running: 2 });
    const db = { name: "db", kind: "StatefulSet" };
    cluster.run(db, pool.nodes[0]);
    cluster.intercept = ({ path }) => {
      if (!path.endsWith("/eviction")) return;
      cluster.delete("db-0");
      cluster.run(db, pool.nodes[1]);
    };
    await advance(0);
    await pool.remove([pool.nodes[0]]);
    await advance(10 * MINUTE);
    expect(cluster.audit.writes.filter(({ method }) => method === "POST")).toMatchObject([{ status: 409 }]);
    expect([cluster.audit.evictions, pool.machines().parked]).toEqual([[], 1]);
  });

  test("that a budget refuses hold only that drain, which ends once the budget allows", async () => {
    const { cluster, pool, advance } = await kubeWorld({ running: 2 });
    cluster.run(web, pool.nodes[0]);
    cluster.setBudget("web", 1);
    await advance(0);
    await pool.remove([pool.nodes[0]]);
    await advance(25 * MINUTE);
    expect(await pool.condition("Blocked")).toMatchObject({
      status: "True",
      message: expect.stringContaining("default/web-0"),
    });
    await pool.remove([pool.nodes[1]], { keepDesired: true });
    await advance(8 * MINUTE);
    expect(cluster.audit.stops.map(({ node }) => node)).toEqual([pool.nodes[1]]);
    cluster.run({ ...web, replicas: 2 });
    await advance(15 * MINUTE);
    expect(cluster.audit.stops).toMatchObject([{}, { node: pool.nodes[0], pods: [] }]);
  });

  test("that meet a budget's 429 slow no call to Azure, and are tried again", async () => {
    const { azure, cluster, pool, world, advance } = await kubeWorld({ running: 2 });
    cluster.run(web, pool.nodes[0]);
    // The budget is there only while an eviction is judged, so that no read warns of it.
    cluster.intercept = ({ path }) => cluster.setBudget("web", path.endsWith("/eviction") ? 1 : 0);
    await advance(0);
    await pool.remove([pool.nodes[0]]);
    await advance(5 * MINUTE);
    expect(cluster.audit.writes.filter(({ status }) => status === 429).length).toBeGreaterThan(1);
    expect([cluster.audit.evictions, azure.audit.writes()]).toEqual([[], []]);
    expect((await world.ok("GET", "health")).throttles).toEqual([]);

    await pool.remove([pool.nodes[1]]);
    await advance(30 * SECOND);
    expect(cluster.audit.stops.map(({ node }) => node)).toEqual([pool.nodes[1]]);
    cluster.intercept = undefined;
    cluster.setBudget("web", 0);
    await advance(5 * MINUTE);
    expect(cluster.audit.stops).toMatchObject([{}, { node: pool.nodes[0], pods: [] }]);
  });

  test("that a budget refuses leave a fifth of a shrinking pool cordoned, and no machine is forced", async () => {
    const { azure, cluster, pool, advance, cordoned } = await kubeWorld({ running: 10 });
    cluster.run({ ...web, replicas: 10 });
    cluster.setBudget("web", 10);
    await advance(0);
    await pool.scaleTo(2);
    await advance(45 * MINUTE);
    expect([cordoned().length, cluster.audit.evictions, azure.audit.writes()]).toEqual([2, [], []]);
    expect(await pool.condition("Blocked")).toMatchObject({ status: "True", reason: "DrainBlocked" });
  });

  test("that budgets refuse everywhere do not leave the whole pool cordoned", async () => {
    const { cluster, pool, advance, cordoned } = await kubeWorld({ running: 10, spec: autoscaled() });
    cluster.run({ ...web, replicas: 10 });
    cluster.setBudget("web", 10);
    await advance(30 * MINUTE);
    expect([cordoned(), pool.machines().running]).toEqual([[], 10]);
  });
});

describe("our marks", () => {
  test("come off a started machine, also across restarts, and an operator's cordon stays", async () => {
    const { cluster, pool, advance, restart, cordoned } = await kubeWorld({ running: 2 });
    cluster.editNode(pool.nodes[1], { cordoned: true });
    await advance(0);
    await pool.scaleTo(0);
    await advance(20 * MINUTE);
    expect(pool.machines().parked).toBe(2);
    await pool.scaleTo(2);
    for (let step = 0; step < 30; step++) await advance(20 * SECOND).then(restart);
    expect(cordoned()).toEqual([pool.nodes[1]]);
    expect(cluster.nodes().map(({ annotations }) => annotations)).toEqual([{}, {}]);
  });

  test("are undone when a removal is cancelled, and the next removal takes only its own machine", async () => {
    const { cluster, pool, world, advance, restart, cordoned } = await kubeWorld({ running: 2 });
    cluster.run(job, pool.nodes[1]);
    await advance(0);
    const { body } = await pool.remove([pool.nodes[1]]);
    await advance(MINUTE);
    expect(cordoned()).toEqual([pool.nodes[1]]);
    restart();
    await world.ok("DELETE", `pools/work/removals/${body.removals[0].id}`);
    await pool.remove([pool.nodes[0]]);
    await advance(20 * MINUTE);
    expect(cluster.audit.stops.map(({ node }) => node)).toEqual([pool.nodes[0]]);
    expect(cluster.node(pool.nodes[1]).cordoned).toBe(false);
  });

  test("are undone when the pool is forgotten", async () => {
    const { cluster, pool, world, advance, cordoned } = await kubeWorld({ running: 2 });
    cluster.run(job, pool.nodes[1]);
    await advance(0);
    await pool.remove(pool.nodes);
    await advance(10 * MINUTE);
    expect(cordoned()).toEqual(pool.nodes);
    await world.ok("DELETE", "pools/work");
    await advance(10 * MINUTE);
    expect([cordoned(), pool.machines().running]).toEqual([[], 1]);
  });
});

describe("automatic scale-in", () => {
  test("counts idle time from when a slow node became ready, not from when it was parked", async () => {
    const { cluster, pool, advance, restart } = await kubeWorld({
      running: 1,
      nodes: { startupTaints: ["setup"], setupMs: 3 * MINUTE, setsUpEveryBoot: true },
      spec: autoscaled({ startupTaints: ["setup"] }),
    });
    await advance(30 * MINUTE);
    cluster.run({ name: "job", runMs: SECOND });
    await advance(HOUR, () => cluster.pods("job")[0].phase === "Succeeded");
    restart();
    await advance(9 * MINUTE);
    expect(pool.machines().running).toBe(1);
    await advance(25 * MINUTE);
    expect(pool.machines().all).toMatchObject([{ power: "deallocated", boots: 2 }]);
  });

  test.each([
    ["by demand", autoscaled()],
    ["by the desired count", { capacity: { desired: 1 } }],
  ])("%s passes over a node annotated to stay", async (_, spec) => {
    const { cluster, pool, advance } = await kubeWorld({ running: 3, spec });
    cluster.editNode(pool.nodes[2], {
      annotations: { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" },
    });
    await advance(25 * MINUTE);
    expect(cluster.audit.stops.map(({ node }) => node).sort()).toEqual(pool.nodes.slice(0, 2));
  });

  test("takes the idle nodes before those that run something", async () => {
    const { cluster, pool, advance } = await kubeWorld({ running: 3, spec: { capacity: { desired: 1 } } });
    cluster.run(web, pool.nodes[2]);
    await advance(25 * MINUTE);
    expect([cluster.audit.evictions, pool.machines().running]).toEqual([[], 1]);
  });
});

describe("where AKS would pick the node", () => {
  const properties = { scaleDownMode: "Deallocate" };

  test("the count is lowered only once no node holds a pod that must stay", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({
      aks: true,
      running: 2,
      properties,
      spec: autoscaled(),
    });
    cluster.run({ ...job, runMs: 30 * MINUTE }, pool.nodes[1]);
    await advance(29 * MINUTE);
    expect(azure.audit.writes()).toEqual([]);
    await advance(25 * MINUTE);
    expect(pool.machines()).toMatchObject({ running: 0, parked: 2 });
  });

  test("autoscale lets a Job end first, since AKS might take its node and leave the idle one", async () => {
    const { cluster, pool, advance } = await kubeWorld({ aks: true, running: 2, properties, spec: autoscaled() });
    cluster.run({ name: "batch", kind: "Job", cores: 3, runMs: 30 * MINUTE }, pool.nodes[1]);
    await advance(HOUR);
    expect(cluster.audit.evictions).toEqual([]);
    expect(pool.machines()).toMatchObject({ running: 0, parked: 2 });
  });

  test("WhenIdle holds it for any pod at all", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({
      aks: true,
      running: 2,
      properties,
      spec: { ...whenIdle, capacity: { desired: 1 } },
    });
    cluster.run(web, pool.nodes[1]);
    await advance(30 * MINUTE);
    expect([azure.audit.writes(), cluster.audit.evictions]).toEqual([[], []]);
    cluster.delete("web");
    await advance(10 * MINUTE);
    expect(pool.machines()).toMatchObject({ running: 1, parked: 1 });
  });

  test("a pool names the pod that holds it, and not the preview that showed no stop for that pod", async () => {
    const spec = { ...whenIdle, capacity: { desired: 2 } };
    const { cluster, pool, world, advance } = await kubeWorld({ aks: true, running: 2, properties, spec });
    const { ok } = world;
    cluster.run(web, pool.nodes[1]);
    await advance(MINUTE);
    const { token, previews } = await ok("PUT", "previews/pools/work/desired", { count: 1 });
    expect(previews).toMatchObject([{ park: 0 }]);
    await ok("PUT", `pools/work/desired?expect=${token}`, { count: 1 });
    await advance(5 * MINUTE);
    expect((await pool.status()).held).toMatchObject([{ reason: "AwaitingIdle" }]);
  });

  test("surge nodes stay while an upgrade is unfinished, whatever the budget", async () => {
    const { azure, cluster, pool, advance } = await kubeWorld({
      aks: true,
      running: 5,
      properties: { orchestratorVersion: "1.32", upgradeSettings: { maxSurge: "2" } },
    });
    cluster.run({ ...web, replicas: 5 });
    cluster.setBudget("web", 5);
    await advance(MINUTE);
    // Faults strike only calls that come through the front door.
    const url = `${pool.resourceId}?api-version=2026-04-01`;
    const { properties } = JSON.parse(azure.handle({ method: "GET", url }).body);
    const upgrade = () => {
      const { count, vmSize, mode, upgradeSettings } = properties;
      const body = JSON.stringify({
        properties: { count, vmSize, mode, upgradeSettings, orchestratorVersion: "1.33" },
      });
      azure.handle({ method: "PUT", url, body, caller: "operator" });
    };
    azure.faults.aim("operationFails", { code: "PodDrainFailure" });
    upgrade();
    await advance(25 * MINUTE);
    expect([pool.machines().running, cluster.audit.writes, cluster.audit.stops.length]).toEqual([7, [], 0]);
    upgrade();
    await advance(20 * MINUTE);
    expect(pool.machines().running).toBe(5);
    expect(azure.audit.writes().map(({ caller }) => caller)).toEqual(["operator", "operator"]);
  });
});

test("no pod is moved to a warming node, which would then stay at work and call for the next one", async () => {
  const spec = autoscaled({ unneededTime: "2m" }, { scaleDownMode: "Delete", parked: { min: 1 } });
  const { cluster, pool, advance } = await kubeWorld({ running: 2, spec });
  cluster.run({ ...web, name: "large", cores: 3 }, pool.nodes[0]);
  cluster.run({ ...web, cores: 1.5 }, pool.nodes[1]);
  await advance(HOUR);
  expect(cluster.audit.evictions).toEqual([]);
  expect(pool.machines()).toMatchObject({ running: 2, parked: 1, everCreated: 1, everDeleted: 0 });
});

test("a light node is still drained once the warming one is parked", async () => {
  const spec = autoscaled({ unneededTime: "2m" }, { scaleDownMode: "Delete", parked: { min: 1 } });
  const { cluster, pool, advance } = await kubeWorld({ running: 2, spec });
  cluster.run({ ...web, name: "large", cores: 2.5 }, pool.nodes[0]);
  cluster.run(web, pool.nodes[1]);
  await advance(20 * MINUTE);
  expect(pool.machines()).toMatchObject({ running: 1, parked: 1, everCreated: 1, everDeleted: 1 });
});
