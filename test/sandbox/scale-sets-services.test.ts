import { describe, expect, test } from "vitest";
import { minutes, rig } from "./rig.ts";

function setWith(setup, switches = {}) {
  const made = rig({ switches });
  const set = made.azure.addScaleSet({ name: "web", ...setup });
  const census = () => made.azure.machines(set);
  const policies = () => made.call("GET", set.id).body.properties;
  return {
    ...made,
    set,
    census,
    policies,
    zones: () =>
      census()
        .all.map(({ zone }) => zone)
        .sort()
        .join(""),
  };
}

describe("automatic repairs", () => {
  test("replace a stopped machine after the grace period, as someone else's change", () => {
    const { azure, census, policies, wait, settle } = setWith({ running: 2, automaticRepairs: true });
    expect(policies().automaticRepairsPolicy).toMatchObject({ enabled: true });
    wait(minutes(30));
    azure.others.shutDownGuest(census().all[0]);
    wait(minutes(9));
    expect(census()).toMatchObject({ running: 1, stopped: 1 });
    const causes = new Set();
    azure.onChange(({ cause }) => causes.add(cause.by));
    settle();
    expect(census()).toMatchObject({ running: 2, capacity: 2, everDeleted: 1, everCreated: 1 });
    expect([...causes]).toEqual(["other"]);
  });

  test.each([
    [true, { parked: 2, everDeleted: 0 }],
    [false, { running: 2, everDeleted: 2 }],
  ])("with repairsSpareDeallocated %s", (repairsSpareDeallocated, expected) => {
    const { census, settle } = setWith({ parked: 2, automaticRepairs: true }, { repairsSpareDeallocated });
    settle();
    expect(census()).toMatchObject(expected);
  });

  test("stop when they are turned off", () => {
    const { azure, set, census, policies, settle } = setWith({ stopped: 1, automaticRepairs: true });
    azure.others.turnOffRepairsAndRebalancing(set);
    settle();
    expect([census().stopped, policies().automaticRepairsPolicy]).toEqual([1, undefined]);
  });
});

describe("zone rebalancing", () => {
  const crowded = (count, machine = {}) => ({
    zones: ["1", "2"],
    zoneRebalancing: true,
    machines: Array(count).fill({ zone: "1", ...machine }),
  });

  test("creates a machine and then deletes one, after a quiet hour and then twice a day", () => {
    const { zones, policies, census, wait, settle } = setWith(crowded(4));
    expect(policies().resiliencyPolicy.automaticZoneRebalancingPolicy).toMatchObject({ enabled: true });
    const after = (count) => {
      wait(minutes(count));
      return zones();
    };
    expect([59, 2, 10, 11 * 60].map(after)).toEqual(["1111", "11112", "1112", "1112"]);
    settle();
    expect([zones(), census().capacity]).toEqual(["1122", 4]);
  });

  test.each([{ power: "deallocated" }, { protection: "scaleIn" }])("moves no machine with %o", (machine) => {
    const { zones, settle } = setWith(crowded(3, machine));
    settle();
    expect(zones()).toBe("111");
  });

  test("a resize in the middle cancels the delete", () => {
    const { azure, set, census, wait } = setWith(crowded(2));
    expect(azure.others.rebalanceZones(set)).toBe(true);
    azure.others.resize(set, 4);
    wait(minutes(10));
    expect(census()).toMatchObject({ running: 4, everDeleted: 0 });
  });
});
