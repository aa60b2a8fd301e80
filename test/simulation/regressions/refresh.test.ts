import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../support/world.ts";
import { getsThere } from "../checkers/gets-there.ts";
import { gitHubStory } from "../ci-story.ts";
import { story } from "../story.ts";
import { aksCluster } from "../workload/agent-pools.ts";
import { installAgent } from "../workload/agents.ts";
import { joinCluster } from "../workload/kubernetes.ts";

test("a roll on a host whose clock is ahead does not take its own first replacement", async () => {
  const { sim, pool, api, broken } = await story({ hosts: 1, set: { running: 1 } });
  sim.platform.hosts[0].skewMs = 4000;
  await api("POST", "pools/red/roll");
  await getsThere(sim);
  expect([broken(), pool.truth().everDeleted]).toEqual([[], 1]);
});

test("an outdated machine that stops while Azure refuses its replacement is started again", async () => {
  const { sim, azure, pool, api } = await story({ set: { running: 1 } });
  azure.faults.aim("serverError", { call: "scaleSet.update", times: Infinity });
  await api("POST", "pools/red/roll");
  await sim.run(MINUTE);
  azure.others.powerOff(pool.truth().all[0]);
  await sim.run(15 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 1, total: 1 });
});

test("a refresh stops when the parked machine that it starts does not come to work, and tries no other", async () => {
  const { sim, pool, api, scaleTo, writes } = await story({
    set: { running: 1 },
    spec: (sim) => ({ startTimeout: "5m", kubernetes: { cluster: aksCluster(sim).id } }),
    prepare: (sim, pool) => joinCluster(sim, [pool]),
  });
  await api("POST", "suspend", {});
  await api("POST", "pools/red/roll");
  await sim.run(MINUTE);
  sim.azure.others.resize(pool.setId, 4);
  for (const { vmId } of pool.truth().all.slice(1)) pool.work.duds.add(vmId);
  await sim.run(3 * MINUTE);
  for (const machine of pool.truth().all.slice(1)) sim.azure.others.deallocate(machine);
  await sim.run(3 * MINUTE);
  await scaleTo(1);
  await api("POST", "resume", { confirm: true });
  await sim.run(60 * MINUTE);
  expect(writes.filter((name) => name === "scaleSet.start")).toHaveLength(1);
  expect((await api("GET", "pools/red")).body).toMatchObject({ status: { held: [{ reason: "RefreshHalted" }] } });
});

test("a replacement whose runner is still being registered is not yet at work", async () => {
  const { sim, pool, api, broken } = await gitHubStory({ set: { running: 1 } });
  const [old] = pool.truth().all;
  sim.holdUps.add((_, { link, writes }) => (link === "ci" && writes ? 4 * SECOND : 0));
  sim.rates.ciRequestLost = (_, { writes }) => writes === true;
  await api("POST", "pools/red/roll");
  await sim.runWhile(() => pool.truth().running < 2, SECOND);
  for (const machine of pool.truth().all) if (machine.vmId !== old?.vmId) installAgent(pool, machine).boot(0);
  for (let pass = 0; pass < 40; pass++) await api("POST", "pools/red/reconcile");
  expect([pool.stored?.ledger.map(({ state }) => state), broken()]).toEqual([["pending"], []]);
});

test("an outdated standby machine that shows as stopped while it warms keeps its place under the maximum", async () => {
  const { sim, azure, pool, api, broken } = await story({
    set: { mode: "Flexible", running: 1, parked: 1, standbyPool: { size: 3, power: "deallocated" } },
    spec: { capacity: { max: 2 } },
  });
  await sim.run(10 * MINUTE);
  azure.faults.aim("stoppedFlash", { forMs: MINUTE });
  await api("POST", "pools/red/roll");
  let most = 0;
  for (let second = 0; second < 120; second += 5) {
    await api("POST", "pools/red/reconcile");
    await sim.run(5000);
    most = Math.max(most, pool.truth().total);
  }
  expect([most, broken()]).toEqual([3, []]);
});

test("a roll that waits beside a spent, protected machine keeps no warmed machine running", async () => {
  const { sim, azure, pool, api } = await story({
    set: { running: 3 },
    spec: { capacity: { min: 3, max: 6 }, checkIn: {} },
    prepare(sim, pool) {
      for (const machine of pool.truth().all) installAgent(pool, machine).boot(0);
      sim.monitor.listeners.push({
        changed: (_, { before, after }) => void (before || installAgent(pool, after).boot(3 * MINUTE)),
      });
    },
  });
  await sim.run(MINUTE);
  const [spent] = pool.truth().all;
  azure.others.protect(spent, "scaleIn");
  pool.work.agents.get(spent.vmId).takeJob(MINUTE, { isItsLast: true });
  await sim.run(5 * MINUTE);
  await api("POST", "pools/red/roll");
  await sim.run(MINUTE);
  await api("PUT", "pools/red", { ...pool.stored.spec, parked: { min: 1 } });
  await sim.run(120 * MINUTE);
  expect(pool.truth()).toMatchObject({ running: 4, parked: 1 });
});
