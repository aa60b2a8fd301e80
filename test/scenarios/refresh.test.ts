import { expect, test } from "vitest";
import { kubeWorld } from "../kubernetes/scenarios/kube-world.ts";
import { Agents, agentWorld } from "../support/agents.ts";
import { DAY, HOUR, MINUTE, world } from "../support/world.ts";
import { blockedBy, blocker, reached, refusal, watchRange, writes } from "./probes.ts";

const vmIdsOf = ({ azure, pool }) => azure.machines(pool).all.map(({ vmId }) => vmId);
const left = (made, old) => vmIdsOf(made).filter((vmId) => old.includes(vmId)).length;
const roll = (made) => made.ok("POST", `pools/${made.pool.name}/roll`);

test("a new model reaches 50 busy machines with no job cut short, and never fewer at work than the target", async () => {
  const made = await agentWorld({ running: 50, spec: { capacity: { min: 50, max: 50 }, refresh: { outdated: true } } });
  const { azure, pool, advance, agents } = made;
  const old = vmIdsOf(made);
  agents.queue = Array.from({ length: 1000 }, (_, i) => (2 + (i % 7)) * MINUTE);
  const machines = watchRange(azure, () => azure.machines(pool).total);
  let fewest = 50;
  azure.others.updateModel(pool);
  await advance(3 * HOUR, async () => {
    const { report } = await made.services.store.pools.summary("runners");
    fewest = Math.min(fewest, agents.atWork.length, report.counts.running);
    return left(made, old) === 0;
  });
  expect([left(made, old), agents.cutShort, fewest, machines.most]).toEqual([0, [], 50, 55]);
  expect(azure.machines(pool).everCreated).toBe(50);
});

test("parked machines go first, each after a new one is parked, and then idle ones before busy ones", async () => {
  const made = await agentWorld({ running: 2, parked: 2, spec: { refresh: { batch: 1 } } });
  const { azure, pool, advance, agents } = made;
  const old = vmIdsOf(made);
  agents.giveJob("1", 5 * HOUR);
  const fresh = [];
  azure.onCall(({ name }) => /delete/i.test(name) && fresh.push(azure.machines(pool).everCreated));
  await advance(MINUTE);
  await roll(made);
  await advance(HOUR);
  expect([reached(azure, /delete/i), fresh]).toEqual([
    ["3", "2", "0"],
    [1, 2, 2],
  ]);
  await advance(5 * HOUR);
  expect([left(made, old), agents.cutShort, agents.atWork.length]).toEqual([0, [], 2]);
});

test("a machine that is older than checkIn takes no other's place before it has been told to work", async () => {
  const made = await world({ running: 2, spec: { checkIn: {} } });
  const { azure, pool, advance } = made;
  const agents = new Agents(made, pool);
  agents.isMute = ({ instanceId }) => instanceId === "1";
  await advance(2 * MINUTE);
  await roll(made);
  await advance(10 * MINUTE);
  expect([reached(azure, /delete/i), agents.atWork]).toEqual([[], ["0", "2"]]);
});

test("a parked replacement stands in for an old machine even after a start of it has failed", async () => {
  const made = await world({ parked: 2, spec: { refresh: { batch: 2 }, warmUp: "0m" } });
  const { azure, pool, advance } = made;
  const old = vmIdsOf(made);
  await advance(MINUTE);
  await roll(made);
  await advance(HOUR, () => azure.machines(pool).parking === 2);
  await made.whileBusy(pool, async () => {
    await advance(HOUR, () => azure.machines(pool).parked === 4);
    azure.faults.aim("startFails");
    azure.others.start(azure.machine(pool, "2"));
    await advance(2 * MINUTE);
  });
  expect(azure.machine(pool, "2")).toMatchObject({ provisioning: "Failed", power: "deallocated" });
  await advance(HOUR);
  expect([left(made, old), azure.machines(pool).everCreated]).toEqual([0, 2]);
});

test("an outdated parked machine is started if work comes before its replacement is ready", async () => {
  const made = await world({ parked: 1 });
  await roll(made);
  await made.pool.scaleTo(2);
  expect(reached(made.azure, /start/i)).toEqual(["0"]);
});

test("when new machines do not become ready, it stops, keeps the old ones and says so, until a retry", async () => {
  const made = await agentWorld({ running: 4, spec: { refresh: { batch: "50%" } } });
  const { azure, pool, advance, agents } = made;
  const old = vmIdsOf(made);
  agents.isMute = ({ vmId }) => !old.includes(vmId);
  await roll(made);
  await advance(4 * HOUR);
  expect([left(made, old), agents.atWork.length, await blocker(pool)]).toEqual([4, 4, blockedBy("RefreshHalted")]);
  expect(azure.machines(pool)).toMatchObject({ total: 4, everCreated: 2 });
  agents.isMute = () => false;
  await made.ok("POST", "pools/runners/retry");
  await advance(HOUR);
  expect([left(made, old), await blocker(pool)]).toEqual([0, undefined]);
});

test("maxLifetime replaces running and parked machines, and is quiet until then", async () => {
  const made = await world({ running: 2, parked: 1, spec: { parked: { min: 1 }, refresh: { maxLifetime: "2d" } } });
  const old = vmIdsOf(made);
  const bornAt = made.azure.machine(made.pool, "0").createdAt;
  await made.advance(bornAt + 2 * DAY - MINUTE - made.now);
  expect(writes(made.azure)).toEqual([]);
  await made.advance(2 * HOUR);
  expect([left(made, old), made.azure.machines(made.pool)]).toMatchObject([0, { running: 2, parked: 1, total: 3 }]);
});

test("a machine on a newer version of a latest image shows that the others are outdated", async () => {
  const made = await world({ running: 2, spec: { refresh: { outdated: true } } });
  await made.advance(MINUTE);
  made.azure.others.publishImage(made.pool);
  await made.pool.scaleTo(3);
  await made.advance(HOUR);
  const versions = made.azure.machines(made.pool).all.map(({ image }) => image.exactVersion);
  expect(versions).toEqual(Array(3).fill("1.1.0"));
});

test.each([false, true])(
  "a Flexible set is replaced once for a new model, and not for a resize (which renews its profile's time: %s)",
  async (anyWriteRenewsProfileTime) => {
    const spec = { refresh: { outdated: true } };
    const options = { sandbox: { switches: { anyWriteRenewsProfileTime } } };
    const made = await world({ running: 2, mode: "Flexible", options, spec });
    const { azure, pool, advance } = made;
    await advance(MINUTE);
    await pool.scaleTo(3);
    await advance(30 * MINUTE);
    expect(azure.machines(pool)).toMatchObject({ running: 3, everCreated: 1 });
    azure.others.updateModel(pool);
    await advance(2 * HOUR);
    expect(azure.machines(pool)).toMatchObject({ total: 3, everCreated: 4, everDeleted: 3 });
  },
);

test("without refresh.outdated, a new model replaces nothing", async () => {
  const { azure, pool, advance } = await world({ running: 2, spec: { refresh: { maxLifetime: "1000d" } } });
  azure.others.updateModel(pool);
  await advance(DAY);
  expect(writes(azure)).toEqual([]);
});

test("with neither kubernetes nor checkIn, OnRequest protects the running machines", async () => {
  const made = await world({ running: 2, parked: 1, spec: { scaleIn: "OnRequest" } });
  await roll(made);
  await made.advance(HOUR);
  expect([reached(made.azure), await blocker(made.pool)]).toEqual([["2"], blockedBy("AwaitingRequests")]);
});

test.each([false, true])("Nodes are drained once their replacements are Ready (autoscale: %s)", async (autoscale) => {
  const made = await kubeWorld({ running: 3, spec: { kubernetes: { autoscale, unneededTime: "1d" } } });
  const { azure, pool, advance, world } = made;
  await advance(MINUTE);
  const old = vmIdsOf(made);
  const running = watchRange(azure, () => azure.machines(pool).running);
  await world.ok("POST", `pools/${pool.name}/roll`);
  await advance(HOUR);
  expect([left(made, old), running, azure.machines(pool).total]).toEqual([0, { least: 3, most: 4 }, 3]);
});

test("a roll's preview counts every machine, and its token lets it through", async () => {
  const made = await agentWorld({ running: 6, parked: 2, spec: { refresh: { batch: 2 } } });
  const old = vmIdsOf(made);
  const { token, previews } = await made.ok("POST", "previews/pools/runners/roll");
  expect(previews).toMatchObject([{ create: 6, park: 2, start: 2, delete: 8 }]);
  await made.ok("POST", `pools/runners/roll?expect=${token}`);
  await made.advance(2 * HOUR);
  expect([left(made, old), await blocker(made.pool)]).toEqual([0, undefined]);
});

test("a roll needs capacity", async () => {
  const made = await world({ running: 1, spec: { capacity: undefined } });
  expect(await made.api("POST", "pools/runners/roll")).toMatchObject(refusal(409, "CapacityNotManaged"));
});

test("a resume that adopts keeps the outdated machines whose replacements Azure has refused", async () => {
  const made = await world({ running: 4, spec: { refresh: { batch: 2 } } });
  made.azure.setQuota(made.pool, 16);
  await roll(made);
  await made.advance(5 * MINUTE);
  await made.ok("POST", "pools/runners/suspend");
  await made.ok("POST", "pools/runners/resume", { adopt: true });
  await made.advance(HOUR);
  expect([made.azure.machines(made.pool).running, (await made.pool.status()).desired]).toEqual([4, 4]);
});

test("a roll of a warm pool parks no more than its preview showed, however long the jobs take", async () => {
  const made = await agentWorld({ running: 3, parked: 1, spec: { parked: { min: 1 }, refresh: { batch: 1 } } });
  const old = vmIdsOf(made);
  made.agents.queue = [15, 25, 35].map((minutes) => minutes * MINUTE);
  await made.advance(MINUTE);
  const { token, previews } = await made.ok("POST", "previews/pools/runners/roll");
  await made.ok("POST", `pools/runners/roll?expect=${token}`);
  await made.advance(HOUR);
  expect([left(made, old), await blocker(made.pool)]).toEqual([0, undefined]);
  expect([reached(made.azure, /deallocate/i).length, made.azure.machines(made.pool).parked]).toEqual([
    previews[0].park,
    1,
  ]);
});

test("a new spec does not inherit the target that a batch began with", async () => {
  const made = await world({ running: 4, spec: { refresh: { batch: 1 } } });
  const { azure, pool, advance } = made;
  azure.setQuota(pool, 0);
  await roll(made);
  for (const id of ["0", "1"]) azure.others.delete(azure.machine(pool, id));
  await advance(10 * MINUTE);
  azure.setQuota(pool, 400);
  const running = watchRange(azure, () => azure.machines(pool).running);
  await pool.apply({ capacity: { max: 100 }, demand: { push: true }, refresh: { batch: 1 } });
  await advance(10 * MINUTE);
  expect(running.most).toBeLessThanOrEqual(3);
});

test("a machine that waited in a standby pool before the batch began counts as a replacement", async () => {
  const spec = { scaleDownMode: "Deallocate", warmUp: "0m", refresh: { maxLifetime: "2d", batch: 1 } };
  const made = await world({ mode: "Flexible", parked: 1, standbyPool: { size: 1, power: "running" }, spec });
  const { azure, pool, advance } = made;
  const old = vmIdsOf(made);
  await advance(DAY);
  // The standby pool refills, so its machine is then a day younger than the parked one.
  await pool.scaleTo(2);
  await advance(10 * MINUTE);
  await pool.remove([azure.machines(pool).all.at(-1).instanceId], { action: "Delete" });
  await pool.scaleTo(0);
  await advance(DAY + HOUR);
  expect([left(made, old), azure.machines(pool).total]).toEqual([0, 1]);
});

test("a protected, broken machine in the last place under the maximum does not hold a roll", async () => {
  const spec = { capacity: { max: 3 }, checkIn: { timeout: "2m" } };
  const { azure, pool, advance, agents, ok } = await agentWorld({ running: 3, parked: 1, spec });
  const { vmId } = azure.machines(pool).all.find(({ power }) => power === "deallocated");
  const [mute] = agents.atWork;
  azure.others.protect(azure.machine(pool, mute), "scaleIn");
  agents.isMute = ({ instanceId }) => instanceId === mute;
  await advance(10 * MINUTE);
  await pool.scaleTo(2);
  await ok("POST", "pools/runners/roll");
  await advance(20 * MINUTE);
  expect(azure.machine(pool, vmId)).toBeUndefined();
});
