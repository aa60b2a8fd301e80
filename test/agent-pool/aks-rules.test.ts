// Rules of AKS that only the live pool shows a spec to meet or break.
import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../support/world.ts";
import { clusterWorld } from "./cluster.ts";

const GATEWAY = "kubernetes.azure.com/mode=gateway:NoSchedule";
const statuses = (calls) => calls.map(({ status }) => status);

/** Lets schedules shrink a pool four times, with `meddle` after each. No person scales, which would clear any suspicion. */
async function seesRival(switches: object, meddle: (world: ReturnType<typeof clusterWorld>, round: number) => unknown) {
  const world = clusterWorld({ running: 6, switches });
  const { declare, advance, azure, pool } = world;
  const times = ["09:15", "09:30", "09:45", "10:00", "23:00"];
  const schedules = [5, 4, 3, 2].map((max, round) => ({
    name: `step${round}`,
    days: ["Mon"],
    from: times[round],
    to: times[round + 1],
    timeZone: "UTC",
    max,
  }));
  await declare({ capacity: { min: 0, max: 9 }, schedules });
  for (const [round, { from, max }] of schedules.entries()) {
    await advance(Date.parse(`2027-01-04T${from}Z`) + 3 * MINUTE - world.now);
    expect(azure.machines("batch").running).toBe(max);
    await meddle(world, round);
    if (await advance(7 * MINUTE, async () => (await pool.condition("Blocked")).reason === "OtherScaler")) return true;
  }
  return false;
}

test.each([
  [{ mode: "System" }, { nodeTaints: ["dedicated=db:NoSchedule"] }, "takes only the taint CriticalAddonsOnly"],
  [{ nodeTaints: ["theirs=db:NoSchedule"] }, { mode: "System" }, "not theirs=db:NoSchedule"],
  [{ nodeInitializationTaints: ["init=1:NoSchedule"] }, { mode: "System" }, "not init=1:NoSchedule"],
  [{ mode: "System" }, { upgradeSettings: { maxSurge: "0", maxUnavailable: "1" } }, "no maxUnavailable above 0"],
  [{ scaleSetPriority: "Spot" }, { upgradeSettings: { maxSurge: "1" } }, "a Spot pool takes no maxSurge"],
  [{}, { upgradeSettings: { maxSurge: "0" } }, "cannot both be 0"],
])("on a pool with %j, %j is reported and not sent, and the rest is written", async (properties, refused, rule) => {
  const { declare, passes, puts, live, pool } = clusterWorld({ properties });
  await declare({ capacity: { min: 1, max: 9, desired: 4 }, properties: { ...refused, nodeLabels: { team: "db" } } });
  await passes(5);
  expect(statuses(puts())).toEqual([200]);
  expect(live()).toMatchObject({ count: 4, nodeLabels: { team: "db" } });
  expect(await pool.condition("Blocked")).toMatchObject({
    reason: "SettingRefused",
    message: expect.stringContaining(rule),
  });
});

test("a pool that drops our taint becomes a system pool in the same write", async () => {
  const { declare, puts, live } = clusterWorld();
  await declare({ properties: { nodeTaints: ["dedicated=db:NoSchedule"] } });
  await declare({ properties: { mode: "System", nodeTaints: [] } });
  expect([statuses(puts()), live().mode, live().nodeTaints]).toEqual([[200, 200], "System", undefined]);
});

describe("the taint of a Gateway pool", () => {
  test("is never ours to remove, even after a spec has stated it", async () => {
    const { declare, passes, puts, live, pool, carelessness } = clusterWorld({ properties: { mode: "Gateway" } });
    await declare({ properties: { nodeTaints: [GATEWAY, "a=b:NoSchedule"] } });
    await declare({ properties: { nodeTaints: [] } });
    await passes(5);
    expect([statuses(puts()), live().nodeTaints, carelessness()]).toEqual([[200, 200], [GATEWAY], []]);
    expect((await pool.condition("InSync")).status).toBe("True");
  });

  test("is not written to another pool", async () => {
    const { declare, puts, pool } = clusterWorld();
    await declare({ properties: { nodeTaints: [GATEWAY] } });
    expect([puts(), (await pool.condition("Blocked")).reason]).toEqual([[], "NeedsNewPool"]);
  });
});

test("a count below a new minCount is raised once, whoever wrote the bound", async () => {
  const autoscaling = { enableAutoScaling: true, minCount: 0, maxCount: 5 };
  const { declare, passes, puts, azure, pool, settle } = clusterWorld({ running: 0, properties: autoscaling });
  await declare({ properties: { ...autoscaling, minCount: 1 } });
  await passes(5);
  expect([statuses(puts()), azure.machines("batch").running]).toEqual([[200], 1]);

  await declare({ properties: { nodeLabels: {} } });
  expect(azure.aks.updatePool("batch", { minCount: 3 })).toBe(true);
  await pool.apply({ properties: { nodeLabels: { team: "db" } } });
  await settle();
  await passes(5);
  expect([statuses(puts()), azure.machines("batch").running]).toEqual([[200, 200], 3]);
  expect((await pool.condition("Blocked")).status).toBe("False");
});

describe.each(["Upgrading", "Updating"])("a move to AzureContainerLinux that shows as %s", (osMoveState) => {
  test("takes one write, and its surge node is no surplus and no stranger's", async () => {
    const { declare, passes, puts, live, pool, plan, azure } = clusterWorld({ switches: { osMoveState } });
    const spec = { capacity: { min: 0, max: 9 }, properties: { osSKU: "AzureContainerLinux" } };
    expect((await plan(spec)).diff).toMatchObject([{ field: "osSKU", change: "InPlace", disruptive: true }]);
    await declare(spec);
    await passes(5);
    expect([statuses(azure.audit.writes()), puts().length, live().osSKU]).toEqual([[200], 1, "AzureContainerLinux"]);
    expect(azure.machines("batch")).toMatchObject({ running: 3, everCreated: 1 });
    expect((await pool.status()).desired).toBe(3);
    expect(JSON.stringify(await pool.history())).not.toContain("Someone else");
  });

  test("is no rival when someone else makes it after each of our resizes", async () => {
    const moves = ["AzureContainerLinux", "Ubuntu", "AzureLinux", "Ubuntu"];
    const move = ({ azure }, round) => expect(azure.aks.updatePool("batch", { osSKU: moves[round] })).toBe(true);
    expect(await seesRival({ osMoveState }, move)).toBe(false);
  });
});

describe.each([true, false])("a stopped pool (a start takes a count: %s)", (poolStartTakesCount) => {
  const switches = { poolStartTakesCount };
  const power = (code: string) => ({ powerState: { code } });

  test("is adopted at the count that its start restores, not at 0", async () => {
    const { declare, azure, pool, advance, live } = clusterWorld({ switches, properties: power("Stopped") });
    await declare({ capacity: { min: 0, max: 9 } });
    await advance(HOUR);
    expect([live().count, (await pool.condition("Blocked")).reason]).toEqual([0, "PoolStopped"]);
    azure.aks.updatePool("batch", power("Running"));
    await advance(HOUR);
    expect([(await pool.status()).desired, azure.machines("batch").running, azure.audit.writes()]).toEqual([3, 3, []]);
  });

  test.each([
    [undefined, 3],
    [1, 1],
    [5, 5],
  ])("is started by a spec that says Running, and with desired %s ends at %i", async (desired, running) => {
    const { declare, azure, pool, advance, puts } = clusterWorld({ switches, properties: power("Stopped") });
    await declare({ capacity: { min: 0, max: 9, desired }, properties: power("Running") });
    await advance(HOUR);
    expect(azure.machines("batch")).toMatchObject({ running, total: running });
    expect(statuses(puts())).toEqual(desired ? [200, 200] : [200]);
    expect((await pool.condition("Ready")).status).toBe("True");
    expect(JSON.stringify(await pool.history())).not.toContain("Someone else");
  });

  test("is stopped by its spec once, whatever count the spec states", async () => {
    const { declare, passes, puts, azure, pool } = clusterWorld({ switches });
    await declare({ properties: { ...power("Stopped"), count: 3 } });
    await passes(5);
    expect([statuses(puts()), azure.machines("batch").total]).toEqual([[200], 0]);
    expect((await pool.condition("InSync")).status).toBe("True");
  });

  test.each(["pool", "cluster"])("is no rival when its %s is restarted after each of our resizes", async (what) => {
    const restart = async ({ azure: { aks }, advance }) => {
      expect(what === "pool" ? aks.updatePool("batch", power("Stopped")) : aks.stopCluster("prod")).toBe(true);
      await advance(3 * MINUTE);
      expect(what === "pool" ? aks.updatePool("batch", power("Running")) : aks.startCluster("prod")).toBe(true);
    };
    expect(await seesRival(switches, restart)).toBe(false);
  });
});

test("someone who keeps putting the count back through AKS is still a rival", async () => {
  expect(await seesRival({}, ({ azure }) => azure.aks.updatePool("batch", { count: 6 }))).toBe(true);
});

test("a pool in a placement group names the right that it lacks, and grows once it has it", async () => {
  const group =
    "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shared/providers/Microsoft.Compute/proximityPlacementGroups/near";
  const right = "Microsoft.Compute/proximityPlacementGroups/write";
  const { declare, pool, azure, advance, puts } = clusterWorld({ properties: { proximityPlacementGroupID: group } });
  azure.setAllowedActions(["*/read", "Microsoft.ContainerService/*"]);
  await declare({ capacity: { min: 0, max: 9, desired: 4 } });
  await advance(HOUR);
  const { reason, message } = await pool.condition("Blocked");
  expect([reason, message.includes(right), message.includes(group)], message).toEqual(["Forbidden", true, true]);
  expect(puts().length).toBeLessThan(12);
  azure.grantOn(group, [right]);
  await advance(HOUR);
  expect(azure.machines("batch").running).toBe(4);
});

test("a move back from AzureContainerLinux that AKS refuses is reported, and the pool still scales", async () => {
  const { declare, advance, pool, azure, puts } = clusterWorld({
    properties: { osSKU: "AzureContainerLinux" },
    switches: { containerLinuxMovesFreely: false },
  });
  await declare({ capacity: { min: 0, max: 9, desired: 4 }, properties: { osSKU: "Ubuntu" } });
  await advance(2 * HOUR);
  expect((await pool.condition("Blocked")).message).toContain("PropertyChangeNotAllowed");
  expect(azure.machines("batch").running).toBe(4);
  expect(puts().length).toBeLessThan(20);
});

test("a pool in a locked node group grows and parks through AKS, without a write to its scale set", async () => {
  const { declare, pool, settle, azure, scaleSetWrites } = clusterWorld({
    lockedNodeGroup: true,
    properties: { scaleDownMode: "Deallocate" },
  });
  await declare({ capacity: { min: 0, max: 9, desired: 4 } });
  await pool.scaleTo(2);
  await settle();
  expect([azure.machines("batch"), scaleSetWrites()]).toMatchObject([{ running: 2, parked: 2 }, []]);
});
