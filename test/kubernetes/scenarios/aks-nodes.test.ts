import { describe, expect, test } from "vitest";
import { autoscaled, clusterWorld, HOUR, KINDS, kubeWorld, MINUTE } from "./kube-world.ts";

const OUT_OF_SERVICE = "node.kubernetes.io/out-of-service";
const isOutOfService = ({ taints }) => taints.some(({ key }) => key === OUT_OF_SERVICE);

describe("an empty agent pool", () => {
  const selecting = async (labels: Record<string, string>) => {
    const made = await kubeWorld({ aks: true, running: 0, spec: autoscaled() });
    const nodeSelector = Object.entries(labels).map(([key, value]) => [`kubernetes.azure.com/${key}`, value]);
    made.cluster.run({ name: "build", nodeSelector: Object.fromEntries(nodeSelector) });
    await made.advance(10 * MINUTE);
    return [made.phases("build"), made.pool.machines().everCreated];
  };

  test("grows for a pod that selects the labels of AKS", async () => {
    const labels = {
      cluster: "MC_sandbox_prod_westeurope",
      managedby: "aks",
      "sku-cpu": "4",
      "sku-memory": "16384",
      "nodepool-type": "VirtualMachineScaleSets",
    };
    expect(await selecting(labels)).toEqual([["Running"], 1]);
  });

  test.each([{ cluster: "prod" }, { "sku-cpu": "8" }])("does not grow for one that selects %j", async (labels) => {
    expect(await selecting(labels)).toEqual([["Pending"], 0]);
  });
});

test("a parked node is started although it is out of service, and is waited for until it is back", async () => {
  const { addPool, cluster, advance, phases } = clusterWorld({ aks: true, timings: { backInServiceMs: 4 * MINUTE } });
  const pool = await addPool({ parked: 2, properties: { scaleDownMode: "Deallocate" }, spec: autoscaled() });
  expect(cluster.nodes().map(isOutOfService)).toEqual([true, true]);
  cluster.run({ name: "build", cores: 3 });
  await advance(10 * MINUTE, () => cluster.nodes().some(({ ready }) => ready));
  await advance(3 * MINUTE);
  expect([phases("build"), (await pool.status()).counts]).toMatchObject([["Pending"], { starting: 1, running: 0 }]);

  await advance(3 * MINUTE);
  expect([phases("build"), (await pool.status()).counts]).toMatchObject([["Running"], { running: 1, parked: 1 }]);
  cluster.run({ name: "more", cores: 3, replicas: 2 });
  await advance(15 * MINUTE);
  expect([phases("more"), pool.machines().everCreated]).toEqual([["Running", "Running"], 1]);
});

test("the out-of-service taint on a pool's only node is not expected of its next one", async () => {
  const { cluster, pool, advance, phases } = await kubeWorld({ aks: true, running: 1, spec: autoscaled() });
  await advance(MINUTE);
  cluster.editNode(pool.nodes[0], { taints: [{ key: OUT_OF_SERVICE, effect: "NoExecute" }] });
  cluster.run({ name: "build", cores: 3 });
  await advance(10 * MINUTE);
  expect(phases("build")).toEqual(["Running"]);
});

describe.each(KINDS)("a pod under two disruption budgets, in a $kind", ({ aks }) => {
  async function withCache(spec = {}) {
    const made = await kubeWorld({ aks, running: 3, spec });
    const { cluster, pool } = made;
    cluster.run({ name: "cache", kind: "Deployment", cores: 0.2 }, pool.nodes[0]);
    cluster.setBudget("cache", 0, "one");
    const evictions = () => cluster.audit.writes.filter(({ path }) => path.endsWith("/eviction"));
    return { ...made, evictions };
  }

  test("blocks the drain of its node by name, and no other", async () => {
    const { cluster, pool, advance, evictions } = await withCache();
    cluster.setBudget("cache", 0, "two");
    await advance(MINUTE);
    await pool.remove([pool.nodes[0]]);
    await advance(HOUR);
    expect(await pool.says()).toMatch(
      /DrainBlocked: .*default\/cache-0 is under more than one disruption budget \(one/,
    );
    await pool.remove([pool.nodes[2]]);
    await advance(5 * MINUTE);
    expect([pool.machines().running, evictions()]).toEqual([2, []]);

    cluster.deleteBudget("two");
    await advance(10 * MINUTE);
    expect(pool.machines().running).toBe(1);
  });

  test("is no failure of the cluster when the second budget comes just before the eviction", async () => {
    const { cluster, pool, advance, evictions } = await withCache();
    cluster.intercept = ({ path }) => void (path.endsWith("/eviction") && cluster.setBudget("cache", 0, "two"));
    await advance(MINUTE);
    await pool.remove([pool.nodes[0]]);
    const failed = await advance(10 * MINUTE, async () => (await pool.says()).includes("NodeWriteFailed"));
    expect([failed, evictions().map(({ status }) => status)]).toEqual([false, [500]]);
    expect(await pool.says()).toContain("more than one disruption budget");
  });

  test("keeps its node from being picked as unneeded", async () => {
    const { cluster, pool, advance, cordoned } = await withCache(autoscaled());
    cluster.setBudget("cache", 0, "two");
    cluster.run({ name: "anchor", cores: 3, protected: true }, pool.nodes[1]);
    expect(await advance(HOUR, () => cordoned().includes(pool.nodes[0]))).toBe(false);
    expect(pool.machines().running).toBe(2);
  });
});
