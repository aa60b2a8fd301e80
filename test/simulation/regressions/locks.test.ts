import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../../support/world.ts";
import { getsThere } from "../checkers/gets-there.ts";
import { story } from "../story.ts";

test.each(["refused", "fails"] as const)(
  "a lock keeps its own VM and no other, when the batch is %s",
  async (lockedVmInSetDelete) => {
    const { sim, pool, scaleTo, broken } = await story({
      switches: { lockedVmInSetDelete },
      set: { mode: "Flexible", running: 4, machines: [{ locked: true }] },
      spec: { scaleDownMode: "Delete" },
    });
    await scaleTo(0);
    await getsThere(sim);
    expect([broken(), pool.truth().all]).toMatchObject([[], [{ locked: true }]]);
  },
);

test.each([
  ["failed without a power state", { provisioning: "Failed", power: undefined }],
  ["stopped", { power: "stopped" }],
])("the removal of a locked machine that is %s backs off, and the pool says why", async (_, state) => {
  const { sim, writes, api } = await story({
    switches: { lockedVmInSetDelete: "fails" },
    set: { mode: "Flexible", running: 3, machines: [{ locked: true, ...state }] },
    spec: { scaleDownMode: "Delete", capacity: { desired: 2 } },
  });
  await sim.run(3 * HOUR);
  const { body } = await api("GET", "pools/red");
  expect(body.status.held).toContainEqual(expect.objectContaining({ reason: "Forbidden" }));
  expect(writes.filter((name) => name === "scaleSet.deleteInstances").length).toBeLessThan(15);
});

test("removals that fail for different reasons are each reported with their own", async () => {
  const { sim, azure, api } = await story({
    switches: { lockedVmInSetDelete: "refused" },
    set: { mode: "Flexible", running: 2, machines: [{ locked: true }] },
    spec: { scaleDownMode: "Delete" },
  });
  const [locked, other] = [true, false].map((isLocked) =>
    azure.machines("red").all.find((each) => !!each.locked === isLocked),
  );
  await api("POST", "pools/red/removals", { instances: [locked.name] });
  await sim.run(50 * MINUTE);
  azure.faults.aim("conflict", { times: 8 });
  await api("POST", "pools/red/removals", { instances: [other.name] });
  await sim.run(MINUTE);
  expect((await api("GET", "pools/red")).body.status.held).toMatchObject([
    { reason: "Forbidden", message: expect.stringContaining(`remove ${locked.name}.`) },
    { reason: "WriteFailed", message: expect.stringContaining(`remove ${other.name}.`) },
  ]);
});
