// What must page nobody.
import { describe, expect, test, vi } from "vitest";
import { autoscaled, kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { HOUR, MINUTE, world } from "../support/world.ts";
import * as outage from "./outages.ts";
import { Pager } from "./pager.ts";

async function expectQuiet(made, ms, eachMinute = () => {}) {
  const pager = new Pager(made);
  await pager.listen(ms, async () => {
    await eachMinute();
    expect((await made.ok("GET", "health")).alerts).toEqual([]);
  });
  expect(pager.pages).toEqual([]);
}

async function failReadsBriefly({ azure, api }, { name }) {
  azure.faults.aim("serverError", { call: "member.list", times: 4 });
  await api("POST", `pools/${name}/reconcile`);
}

describe("a wait that the owner asked for, also after a failed read", () => {
  test("for machines to be named", async () => {
    const made = await world({ running: 4, spec: { scaleIn: "OnRequest" } });
    await made.pool.scaleTo(2);
    await expectQuiet(made, HOUR);
    await failReadsBriefly(made, made.pool);
    await expectQuiet(made, HOUR);
    expect(await made.pool.condition("Blocked")).toMatchObject({ reason: "AwaitingRequests" });
  });

  test("for a node to turn idle", async () => {
    const { world: made, cluster, pool } = await kubeWorld({ running: 2, spec: { kubernetes: { drain: "WhenIdle" } } });
    cluster.run({ name: "job" }, pool.nodes[0]);
    await made.advance(0);
    await pool.remove([pool.nodes[0]]);
    await expectQuiet(made, HOUR);
    await failReadsBriefly(made, pool);
    await expectQuiet(made, HOUR);
    expect(await pool.condition("Blocked")).toMatchObject({ reason: "AwaitingIdle" });
  });
});

describe.each([
  ["is refused machines", outage.noQuota],
  ["cannot be read", outage.unreadable],
  ["has pods waiting at its maximum", outage.podsBeyondMaximum(false)],
  ["has machines in creation", outage.hungGrowth],
  ["has passes that fail", outage.failingPasses],
])("a pool that %s", (_, stage) => {
  test.each(["by itself", "with all pools"])(
    "stops paging when it is suspended %s, and pages again when resumed",
    async (how) => {
      const { made, pool, begin } = await stage();
      const path = how === "by itself" ? `pools/${pool.name}/` : "";
      const pager = new Pager(made);
      await begin();
      await pager.listen(40 * MINUTE);
      expect(pager.firing).toHaveLength(1);

      await made.ok("POST", `${path}suspend`, { reason: "incident" });
      await pager.listen(HOUR, async () => expect((await made.ok("GET", "health")).alerts).toEqual([]));
      expect([pager.firing, pager.pages.length]).toEqual([[], 1]);

      await made.ok("POST", `${path}resume`, { confirm: true });
      await pager.listen(40 * MINUTE);
      expect(pager.firing.map(({ alert }) => alert)).toContain(pager.pages[0].rule);
    },
  );
});

test("a pool that grows for hours, with machines always in creation", async () => {
  const made = await world({ running: 1 });
  let count = 1;
  await expectQuiet(made, 90 * MINUTE, async () => {
    await made.pool.scaleTo(++count);
    if (count % 40 === 3) await failReadsBriefly(made, made.pool);
  });
  expect(made.azure.machines(made.pool).running).toBeGreaterThan(80);
});

test("refusals that each end in time do not add up", async () => {
  const { made, begin, end } = await outage.noRoom();
  for (let round = 0; round < 3; round++) {
    await begin();
    await expectQuiet(made, 20 * MINUTE);
    await end();
    await expectQuiet(made, 20 * MINUTE);
  }
});

test("a slow creation within the pool's startTimeout", async () => {
  const made = await world({ running: 2, spec: { startTimeout: "2h" } });
  made.azure.faults.aim("operationHangs", { forMs: 50 * MINUTE });
  await made.pool.scaleTo(4);
  await expectQuiet(made, 45 * MINUTE);
  expect((await made.pool.status()).counts).toMatchObject({ running: 2, starting: 2 });
  await expectQuiet(made, HOUR);
});

test("a full pool whose waiting pod would fit on no new node either", async () => {
  const {
    world: made,
    cluster,
    phases,
  } = await kubeWorld({ running: 2, spec: autoscaled({}, { capacity: { min: 2, max: 2 } }) });
  cluster.run({ name: "huge", cores: 64 });
  await expectQuiet(made, HOUR);
  expect(phases("huge")).toEqual(["Pending"]);
});

test("one lost message", async () => {
  const made = await world({ running: 2 });
  await made.whileBusy(made.pool, () => made.pool.scaleTo(3));
  made.storage.queue.messages.length = 0;
  await expectQuiet(made, HOUR);
  expect(made.azure.machines(made.pool).running).toBe(3);
});

test("a pass that is put off to spare Azure's buckets", async () => {
  const made = await world({ running: 2 });
  vi.spyOn(made.services.azure, "roomAt").mockResolvedValueOnce(made.now + 25 * MINUTE);
  await made.pool.scaleTo(3);
  await expectQuiet(made, 20 * MINUTE);
  expect(made.azure.machines(made.pool).running).toBe(2);
});

test("sweeps that have problems only now and then", async () => {
  const { made, begin, end } = await outage.failingLists();
  for (let round = 0; round < 4; round++) {
    begin();
    await expectQuiet(made, 10 * MINUTE);
    expect((await made.ok("GET", "health")).status).toBe("degraded");
    end();
    await expectQuiet(made, MINUTE);
  }
});

test("a read that failed once, while machines are slow to come", async () => {
  const made = await world({ running: 2, spec: { startTimeout: "2h" } });
  made.azure.faults.aim("operationHangs", { forMs: 50 * MINUTE });
  await made.pool.scaleTo(4);
  await expectQuiet(made, 2 * MINUTE);
  await failReadsBriefly(made, made.pool);
  await expectQuiet(made, 2 * HOUR);
});

test("a Spot pool that loses a machine now and then", async () => {
  const made = await world({ running: 4, spot: "Delete", spec: { scaleDownMode: "Delete" } });
  for (let eviction = 0; eviction < 5; eviction++) {
    made.azure.others.evict(made.azure.machines(made.pool).all[0]);
    await expectQuiet(made, 20 * MINUTE);
  }
});
