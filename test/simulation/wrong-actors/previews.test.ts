import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../support/world.ts";
import { story } from "../story.ts";
import { expectBroken, misbehave, stopPasses, taking } from "./actor.ts";

/** Previews scaling three machines down to two, and sends that with its token. No pass follows by itself. */
async function scaledWithToken({ between = async (_) => {} } = {}) {
  const world = await story({ set: { running: 3, parked: 1 }, settings: { sweepMs: 30 * MINUTE } });
  await world.sim.run(3 * MINUTE);
  stopPasses(world);
  const { body } = await world.api("PUT", "previews/pools/red/desired", { count: 2 });
  await between(world);
  await world.api("PUT", `pools/red/desired?expect=${body.token}`, { count: 2 });
  return world;
}

const said = ({ sim }) => sim.violations.filter(({ promise }) => promise === "It does what it said");

test("it does what it said: parking a second machine, after a preview that showed one", async () => {
  const world = await scaledWithToken();
  await misbehave(world, taking("2", "scaleIn"));
  expect(said(world)).toEqual([]);
  await misbehave(world, taking("1", "scaleIn"));
  expectBroken(world, "It does what it said", /showed 1 to park and 0 to delete.* 2 were parked and 0 deleted/);
});

const replyIsLost = ({ sim }) => {
  sim.rates.storageReplyLost = ({ request }, { what }) => request?.token && what === "state.transact";
};

test.each([
  ["nothing else happens", {}, () => {}],
  ["the request's write got no reply", { between: replyIsLost }, () => {}],
  ["someone asks for a retry", {}, ({ api }) => api("POST", "pools/red/retry")],
  [
    "someone protected a machine before the request",
    { between: ({ azure }) => azure.others.protect(azure.machine("red", "0"), "scaleIn") },
    () => {},
  ],
])("it does what it said: deleting a machine that was to be parked, when %s", async (_, options, afterwards) => {
  const world = await scaledWithToken(options);
  await afterwards(world);
  await misbehave(world, taking("2", "scaleIn", "delete"));
  expectBroken(world, "It does what it said", /0 were parked and 1 deleted/);
});

test.each([
  ["another request", ({ scaleTo }) => scaleTo(1)],
  ["a machine that someone starts", ({ azure }) => azure.others.start(azure.machine("red", "3"))],
])("it does what it said: %s afterwards ends the promise", async (_, change) => {
  const world = await scaledWithToken();
  await change(world);
  for (const id of ["2", "1"]) await misbehave(world, taking(id, "scaleIn"));
  expect(said(world)).toEqual([]);
});

test.each([
  ["older than it ends the promise", 0, []],
  ["that is stale, and still shows it, does not", MINUTE, ["It does what it said"]],
])("it does what it said: after someone's change, a read by the request %s", async (_, agoMs, broken) => {
  const world = await scaledWithToken({
    async between({ sim, azure }) {
      azure.others.protect(azure.machine("red", "0"), "scaleIn");
      await sim.run(agoMs);
      azure.faults.aim("laggingRead", { call: "member.list", forMs: 30 * SECOND });
    },
  });
  await misbehave(world, taking("2", "scaleIn", "delete"));
  expect(world.azure.faults.fired.laggingRead).toBe(1);
  expect(said(world).map(({ promise }) => promise)).toEqual(broken);
});

test("previews only read: one that stores a row and calls Azure", async () => {
  const world = await story({ set: { running: 2 } });
  const request = { method: "PUT", url: "previews/pools/red/desired", body: { count: 1 } };
  await misbehave(world, { request, ...taking("1", "scaleIn") });
  expectBroken(world, "Previews only read", /wrote to a pool's row/);
  expectBroken(world, "Previews only read", /wrote to Azure/);
});

test.each([
  ["was never short parks its own surplus", false, 2, []],
  ["was never short has no surplus and parks", false, 3, ["It does what it said"]],
  ["was short parks a surplus", true, 2, ["It does what it said"]],
])("it does what it said: the fallback of a forgotten pool that %s", async (_, wasShort, count, broken) => {
  const world = await story({ set: { running: 3 }, settings: { sweepMs: 30 * MINUTE } });
  const { sim, azure, api } = world;
  const primary = azure.addScaleSet({ name: "blue", running: 1 });
  sim.monitor.watch("blue", primary);
  const capacity = { min: 0, max: 10 };
  await api("PUT", "pools/blue", { name: "blue", resourceId: primary.id, capacity, fallbackTo: "red" });
  azure.others.failOperation(azure.machine("blue", "0"));
  if (wasShort) {
    azure.faults.aim("createAllocationFails", { target: "blue" });
    await api("PUT", "pools/blue/desired", { count: 2 });
  }
  await sim.run(20 * MINUTE);
  stopPasses(world);
  // With its primary below the target, a fallback that runs above its own count still matches its spec.
  azure.others.deallocate(azure.machine("blue", "0"));
  await sim.run(2 * MINUTE);
  const { body } = await api("DELETE", "previews/pools/blue");
  await world.scaleTo(count);
  await api("DELETE", `pools/blue?expect=${body.token}`);
  await misbehave(world, taking("2", "scaleIn"));
  expect(said(world).map(({ promise }) => promise)).toEqual(broken);
});
