import { describe, expect, test } from "vitest";
import { WITH_NODES } from "../../../src/model/relations.ts";
import { alter, damagesTo, edited } from "../../storage/rows.ts";
import { autoscaled, clusterWorld, kubeWorld, MINUTE, SECOND } from "./kube-world.ts";

describe("while the API server's cache hears of no write", () => {
  test("a pod that has been protected meanwhile is not evicted", async () => {
    const { cluster, pool, advance } = await kubeWorld({ running: 3 });
    const web = { name: "web", kind: "Deployment", replicas: 3 } as const;
    cluster.run(web, pool.nodes[0]);
    await advance(MINUTE);
    await pool.remove([pool.nodes[0]]);
    await advance(MINUTE, () => cluster.node(pool.nodes[0]).cordoned);
    await advance(5 * SECOND);
    await pool.reconcile();
    cluster.api.watchCache.stall();
    cluster.run({ ...web, protected: true });
    await advance(5 * MINUTE);
    expect(cluster.audit.evictions).toEqual([]);
    expect(await pool.says()).toContain("web-0");
  });

  test("an outdated Node is not cordoned for a replacement that has been cordoned since", async () => {
    const { cluster, pool, advance, world } = await kubeWorld({ running: 1 });
    const [old] = pool.nodes;
    await advance(MINUTE);
    await world.ok("POST", `pools/${pool.name}/roll`);
    const replacement = () => cluster.nodes().find(({ name, ready }) => name !== old && ready);
    await advance(MINUTE);
    await world.ok("POST", "suspend", {});
    await advance(10 * MINUTE);
    cluster.api.watchCache.stall();
    cluster.editNode(replacement().name, { cordoned: true });
    await world.ok("POST", "resume", { confirm: true });
    await advance(MINUTE);
    expect(cluster.node(old).cordoned).toBe(false);
  });

  test("a Node that has recovered is not repaired", async () => {
    const { cluster, pool, advance } = await kubeWorld({ running: 5 });
    await advance(MINUTE);
    cluster.flap(pool.nodes[0], 10 * MINUTE);
    await advance(5 * MINUTE);
    cluster.api.watchCache.stall();
    await advance(40 * MINUTE);
    expect([cluster.audit.stops, pool.machines().everCreated]).toEqual([[], 0]);
  });

  test("no spare node is added for a pod that has ended", async () => {
    const spec = autoscaled({ spareNodes: 1 }, { capacity: { min: 2, max: 2 } });
    const { cluster, pool, advance } = await kubeWorld({ running: 2, spec });
    cluster.run({ name: "agent", kind: "DaemonSet" });
    cluster.run({ name: "job", cores: 3, replicas: 2, runMs: 3 * MINUTE });
    await advance(2 * MINUTE);
    cluster.api.watchCache.stall();
    await advance(70 * SECOND);
    await pool.apply({ ...pool.spec, capacity: { min: 2, max: 5 } });
    await advance(5 * MINUTE);
    expect(pool.machines().everCreated).toBe(0);
  });

  test("the count that lets AKS pick is not lowered under a pod that must stay", async () => {
    const spec = autoscaled({ unneededTime: "5m" }, { scaleDownMode: "Deallocate", capacity: { min: 2, max: 5 } });
    const properties = { scaleDownMode: "Deallocate" };
    const { cluster, pool, advance } = await kubeWorld({ aks: true, running: 3, properties, spec });
    cluster.run({ name: "web", kind: "Deployment", replicas: 2 });
    await advance(3 * MINUTE);
    const resume = cluster.api.watchCache.stall();
    cluster.run({ name: "precious", protected: true }, pool.nodes[0]);
    await advance(15 * MINUTE);
    expect(pool.machines().running).toBe(3);
    resume();
    cluster.delete("precious");
    await advance(15 * MINUTE);
    expect(pool.machines().running).toBe(2);
  });
});

test.each([
  ["the role allows watches", true, true, false],
  ["the server's cache hears of no progress", true, false, false],
  ["the role allows no watch", false, true, true],
])("a pool grows for a pod when %s", async (_, allowsWatch, hearsOfProgress, listsAgain) => {
  const { cluster, pool, advance, phases } = await kubeWorld({ running: 2, spec: autoscaled() });
  cluster.run({ name: "web", kind: "Deployment", replicas: 2, cores: 3 });
  Object.assign(cluster.api, { allowsWatch });
  Object.assign(cluster.api.watchCache, { hearsOfProgress });
  await advance(MINUTE);
  let lists = 0;
  cluster.intercept = ({ path }) => void (path.includes("limit=250") && lists++);
  cluster.run({ name: "job", cores: 3 });
  await advance(8 * MINUTE);
  expect([phases("job"), pool.machines().running, lists > 0]).toEqual([["Running"], 3, listsAgain]);
});

test.each([true, false])(
  "a pod that comes between two ticks is answered before the next only with the live watch (%s)",
  async (liveWatch) => {
    const { world, azure, cluster, advance } = await kubeWorld({ running: 2, spec: autoscaled() });
    cluster.run({ name: "web", kind: "Deployment", replicas: 2, cores: 3 });
    await advance(5 * MINUTE);
    world.settings.liveWatch = liveWatch;
    const submit = () => cluster.run({ name: "job", cores: 3 });
    cluster.intercept = ({ path }) => void (/pods\?watch=1.*timeoutSeconds=10/.test(path) && submit());
    await advance(10 * SECOND);
    submit();
    expect(azure.audit.callCounts["scaleSet.update"] ?? 0).toBe(liveWatch ? 1 : 0);
    await advance(10 * SECOND);
    expect(azure.audit.callCounts["scaleSet.update"]).toBe(1);
  },
);

test("a cluster's pools are all found, whether or not other pools lie between them", async () => {
  const { world, azure, addPool, advance } = clusterWorld();
  const names = ["a", "b", "c", "d", "z"];
  for (const name of names) await addPool({ name, running: 0 });
  await advance(SECOND);
  const linked = async () => (await world.services.store.pools.linkedTo(WITH_NODES)).map(({ spec }) => spec.name);
  expect(await linked()).toEqual(names);
  for (let i = 0; i < 8; i++) await world.manage(azure.addScaleSet({ name: `m${i}` }), { capacity: { max: 1 } });
  expect(await linked()).toEqual(names);
});

test("a cluster's pool is decoded again only when its row has changed", async () => {
  const { world, addPool, advance } = clusterWorld();
  for (const name of ["a", "b", "c"]) await addPool({ name, running: 0 });
  await advance(SECOND);
  const linked = () => world.services.store.pools.linkedTo(WITH_NODES);
  const [a] = await linked();
  const change = (name, how) => alter(world.storage.state, "state", `pool~${name}`, how);
  await change(
    "b",
    edited("summary", (summary) => ({ ...summary, desired: 7 })),
  );
  await change("c", damagesTo("summary")["does not parse"]);
  const after = await linked();
  expect(after).toMatchObject([a, { desired: 7 }]);
  expect(after[0]).toBe(a);
});
