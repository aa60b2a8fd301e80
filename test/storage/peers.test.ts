// A pool whose peer cannot be read must not take that peer for gone.
import { describe, expect, test } from "vitest";
import { clusterWorld } from "../kubernetes/scenarios/kube-world.ts";
import { blockedBy, blocker } from "../scenarios/probes.ts";
import { world } from "../scenarios/slow-timer.ts";
import { HOUR, MINUTE } from "../support/world.ts";
import { alter, damagesTo, laterFormat } from "./rows.ts";

describe.each([
  ["has lost its summary", damagesTo("summary")["does not parse"]],
  ["has lost its detail", damagesTo("detail")["does not parse"]],
  ["has a later format", laterFormat],
])("while the row of a peer %s", (_, change) => {
  const spoil = (w, name) => alter(w.storage.state, "state", `pool~${name}`, change);

  test("its fallback keeps what it carries, and can still grow", async () => {
    const spec = { capacity: { max: 10, desired: 5 }, fallbackTo: "spare" };
    const w = await world({ running: 2, spec: { fallbackTo: "spare" } });
    const { azure, pool, advance } = w;
    const spare = await w.manage(azure.addScaleSet({ name: "spare", vmSize: "Standard_DS2_v2" }), { capacity: {} });
    await advance(0);
    azure.setQuota(pool, 8);
    await pool.apply(spec);
    await advance(10 * MINUTE);
    expect(azure.machines(spare).running).toBe(3);

    await spoil(w, "runners");
    await advance(2 * HOUR);
    expect(azure.machines(spare)).toMatchObject({ running: 3, everDeleted: 0 });
    expect(await blocker(spare)).toEqual(blockedBy("PeerUnreadable", '"runners"'));
    if (change === laterFormat) {
      await spare.scaleTo(4);
      await advance(5 * MINUTE);
      expect(azure.machines(spare).running).toBe(4);
      return;
    }
    await pool.apply(spec);
    await advance(30 * MINUTE);
    expect(azure.machines(spare)).toMatchObject({ running: 3, everDeleted: 0 });
    azure.setQuota(pool, 100);
    await advance(HOUR);
    expect([azure.machines(pool).running, azure.machines(spare).running]).toEqual([5, 0]);
  });

  test("the pool that it has retired does not fill up again", async () => {
    const w = await world({ running: 2, spec: { scaleDownMode: "Delete" } });
    await w.manage(w.azure.addScaleSet({ name: "green", running: 2 }), { capacity: {}, replaces: "runners" });
    await w.advance(20 * MINUTE);
    expect(w.azure.machines(w.pool).total).toBe(0);
    await spoil(w, "green");
    await w.advance(8 * HOUR);
    expect(w.azure.machines(w.pool)).toMatchObject({ total: 0, everCreated: 0 });
  });

  test("a pool of its cluster parks an idle Node, and evicts no pod to make another so", async () => {
    const { world: w, addPool, cluster, advance } = clusterWorld();
    await addPool({ name: "peer", running: 1 });
    const pool = await addPool({ running: 2, spec: { kubernetes: { autoscale: true } } });
    cluster.run({ name: "small", cores: 0.1 }, pool.nodes[0]);
    await advance(MINUTE);
    await spoil(w, "peer");
    await advance(30 * MINUTE);
    expect([pool.machines().running, cluster.audit.evictions]).toEqual([1, []]);
  });
});
