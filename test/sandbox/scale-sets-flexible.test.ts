import { describe, expect, test } from "vitest";
import { furtherRightsOfFlexibleSets } from "../../src/sandbox/compute/further-rights.ts";
import { minutes, rig } from "./rig.ts";

function flexible(setup, switches = {}) {
  const made = rig({ switches });
  const { azure, call } = made;
  const set = azure.addScaleSet({ name: "flex", mode: "Flexible", ...setup });
  const groupList = `${set.id.replace(/[^/]+\/flex$/, "virtualMachines")}?$expand=instanceView&$filter='virtualMachineScaleSet/id' eq '${set.id}'`;
  return {
    ...made,
    set,
    census: () => azure.machines(set),
    readSet: () => call("GET", set.id).body,
    resize: (capacity) => call("PATCH", set.id, { sku: { capacity } }),
    vms: () => call("GET", groupList).body.value,
    members: () => call("GET", `${set.id}/virtualMachines`).body.value,
    member: ({ name }) => call("GET", `${set.id}/virtualMachines/${name}`),
    deleteBatch: (machines) => call("POST", `${set.id}/delete`, { instanceIds: machines.map(({ name }) => name) }),
  };
}

test.each([true, false])("the member list with protectedMemberListedBare %s", (bare) => {
  const { members } = flexible(
    { running: 1, machines: [{ protection: "scaleIn" }] },
    { protectedMemberListedBare: bare },
  );
  expect(members().filter((member) => "properties" in member)).toHaveLength(bare ? 0 : 1);
});

describe("the read of one member", () => {
  test.each([true, false])("has its protection, and its model if flexibleMemberTellsModel is %s", (tells) => {
    const machines = [{ protection: "scaleIn", latestModelApplied: false }];
    const { census, member } = flexible({ machines }, { flexibleMemberTellsModel: tells });
    const { properties } = member(census().all[0]).body;
    expect(properties.protectionPolicy).toEqual({ protectFromScaleIn: true, protectFromScaleSetActions: false });
    expect(properties.latestModelApplied).toBe(tells ? false : undefined);
  });

  test("draws on a bucket of 36 for that member", () => {
    const { census, member } = flexible({ running: 2 });
    const [first, second] = census().all;
    expect(Array.from({ length: 37 }, () => member(first).status).indexOf(429)).toBe(36);
    expect(member(second).headers["x-ms-ratelimit-remaining-resource"]).toContain("GetVMScaleSetVMResource;35");
  });
});

describe("a standby pool", () => {
  const standbyPool = { size: 3, power: "deallocated" };

  test.each([
    ["listed", 5, 5, 2],
    ["listedAsVmsOnly", 5, 2, 2],
    ["unlisted", 2, 2, 2],
    ["listedAndCounted", 5, 5, 5],
  ])("%s: %i VMs, %i members and a capacity of %i", (standbyVms, inGroup, inSet, capacity) => {
    const { vms, members, readSet, census, resize, settle } = flexible({ running: 2, standbyPool }, { standbyVms });
    expect([vms().length, members().length, readSet().sku.capacity]).toEqual([inGroup, inSet, capacity]);
    expect(vms().filter(({ properties }) => !properties.instanceView.isVMInStandbyPool)).toHaveLength(2);
    resize(capacity + 1);
    settle();
    expect(census()).toMatchObject({ total: 3, running: 3, parked: 0, capacity: 3 });
  });

  test.each(["deallocated", "running"])("growth takes its %s VMs first, and it fills up again", (power) => {
    const { azure, census, resize, wait, settle } = flexible({ standbyPool: { size: 3, power } });
    const waiting = census().standby.map(({ vmId }) => vmId);
    resize(4);
    wait(minutes(1));
    expect(
      census()
        .all.filter((vm) => vm.power === "running")
        .map(({ vmId }) => vmId),
    ).toEqual(waiting);
    settle();
    expect(census()).toMatchObject({ running: 4, everCreated: 4, standby: Array(3).fill({ power }) });
    expect(azure.audit.writes()).toMatchObject([{ hit: [], created: { length: 4 } }]);
  });

  test("a write that names one of its VMs is noted, and the VM is replaced", () => {
    const { azure, census, deleteBatch, settle } = flexible({ running: 1, standbyPool });
    const [named] = census().standby;
    deleteBatch([named]);
    settle();
    expect(azure.audit.writes()).toMatchObject([{ standbyNamed: [named] }]);
    expect(census()).toMatchObject({ capacity: 1, everDeleted: 0, standby: { length: 3 } });
    expect(census().standby.map(({ vmId }) => vmId)).not.toContain(named.vmId);
  });
});

test("an instance mix names its sizes in its skuProfile, and each VM has one of them", () => {
  const vmSizes = ["Standard_D4s_v5", "Standard_D8s_v5"];
  const { readSet, vms, call, set, settle } = flexible({ running: 1, vmSizes });
  expect(readSet().sku).toEqual({ name: "Mix", capacity: 1 });
  expect(readSet().properties.skuProfile.vmSizes.map(({ name }) => name)).toEqual(vmSizes);
  call("PATCH", set.id, { sku: { name: "Mix", capacity: 2 } });
  settle();
  expect(
    vms()
      .map(({ properties }) => properties.hardwareProfile.vmSize)
      .sort(),
  ).toEqual(vmSizes);
});

test("a priority mix says Spot, and its regular VMs are never evicted", () => {
  const priorityMix = { baseRegularPriorityCount: 2, regularPriorityPercentageAboveBase: 25 };
  const { azure, readSet, vms, census } = flexible({ running: 6, spot: "Delete", priorityMix });
  expect(readSet().properties.virtualMachineProfile.priority).toBe("Spot");
  expect(vms().filter(({ properties }) => properties.priority === "Spot")).toHaveLength(3);
  for (const machine of census().all) azure.others.evict(machine);
  expect(census().all).toMatchObject(Array(3).fill({ priority: "Regular" }));
});

describe("the profile's time", () => {
  const tagsOf = (vms) => vms.map(({ tags }) => tags?.VirtualMachineProfileTimeCreated).sort();

  test("is tagged on each VM as it was when the VM was made, and not on one attached by hand", () => {
    const { azure, set, vms, readSet, resize, wait, settle } = flexible({ running: 1, machines: [{ attached: true }] });
    wait(minutes(13 * 60 + 5));
    azure.others.updateModel(set);
    resize(3);
    settle();
    expect(readSet().properties.virtualMachineProfile.timeCreated).toBe("2026-01-05T13:05:00.0000000+00:00");
    expect(tagsOf(vms())).toEqual(["1/5/2026 12:00:00 AM +00:00", "1/5/2026 1:05:00 PM +00:00", undefined]);
  });

  test.each([true, false])("moves with a resize if anyWriteRenewsProfileTime is %s", (renews) => {
    const { readSet, resize, wait } = flexible({}, { anyWriteRenewsProfileTime: renews });
    wait(minutes(1));
    resize(1);
    const { virtualMachineProfile, timeCreated } = readSet().properties;
    expect(virtualMachineProfile.timeCreated !== timeCreated).toBe(renews);
  });
});

test("a new image under `latest` shows only in the exactVersion of new machines", () => {
  const { azure, set, census, member, resize, settle } = flexible({ running: 1 });
  const [old] = census().all;
  azure.others.publishImage(set);
  resize(2);
  settle();
  const read = [old, census().all.find(({ vmId }) => vmId !== old.vmId)].map((vm) => member(vm).body.properties);
  expect(read).toMatchObject(
    ["1.0.0", "1.1.0"].map((exactVersion) => ({
      latestModelApplied: true,
      storageProfile: { imageReference: { version: "latest", exactVersion } },
    })),
  );
});

test.each([
  ["deleted", 202, 0],
  ["refused", 409, 2],
  ["fails", 202, 1],
])("a lock stops the VM's own delete; in the set's batch it is %s", (lockedVmInSetDelete, status, total) => {
  const { azure, call, census, deleteBatch, settle } = flexible({ running: 2 }, { lockedVmInSetDelete });
  const { all } = census();
  azure.others.lock(all[0]);
  expect(call("DELETE", all[0].id).body.error.code).toBe("ScopeLocked");
  expect(deleteBatch(all).status).toBe(status);
  settle();
  expect(census()).toMatchObject({ total, capacity: total });
});

test.each([
  [false, 200],
  [true, 403],
])(
  "a write of the profile needs further rights; with skuPatchNeedsFurtherRights %s growth gets %i",
  (needs, status) => {
    const { azure, set, call, resize } = flexible({}, { skuPatchNeedsFurtherRights: needs });
    const setRights = ["Microsoft.Compute/virtualMachineScaleSets/*"];
    azure.setAllowedActions(setRights);
    const ofProfile = call("PATCH", set.id, { properties: { virtualMachineProfile: {} } });
    expect([ofProfile.body.error.code, resize(1).status]).toEqual(["LinkedAuthorizationFailed", status]);
    azure.setAllowedActions([...setRights, ...furtherRightsOfFlexibleSets]);
    expect(resize(2).status).toBe(200);
  },
);

test("a set that Azure would not have is refused at set-up", () => {
  expect(() => flexible({ mode: "Uniform", vmSizes: ["Standard_D4s_v5"] })).toThrow(/only a Flexible set/);
  expect(() => flexible({ zoneRebalancing: true })).toThrow(/two zones/);
});
