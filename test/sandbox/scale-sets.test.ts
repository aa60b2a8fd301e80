import { describe, expect, test } from "vitest";
import { minutes, rig } from "./rig.ts";

function setRig(setup, switches = {}) {
  const world = rig({ switches });
  const set = world.azure.addScaleSet({ name: "ci", ...setup });
  return {
    ...world,
    set,
    post: (action, instanceIds?) => world.call("POST", `${set.id}/${action}`, instanceIds && { instanceIds }),
    resize: (capacity, headers?) => world.call("PATCH", set.id, { sku: { capacity } }, headers),
    census: () => world.azure.machines(set),
    ids: () => world.azure.machines(set).all.map((machine) => machine.instanceId),
    statuses: () =>
      world
        .call("GET", `${set.id}/virtualMachines?$expand=instanceView`)
        .body.value.map((vm) => vm.properties.instanceView?.statuses.map((status) => status.code).join(" ")),
  };
}

describe("targeting", () => {
  test.each([[undefined], [[]], [["*"]]])("deallocate with ids %j parks every machine", (ids) => {
    const { azure, post, settle, census } = setRig({ running: 3 });
    post("deallocate", ids);
    settle();
    expect(census()).toMatchObject({ parked: 3, capacity: 3 });
    expect(azure.audit.writes()[0].victims).toHaveLength(3);
  });

  test("a deleted machine's id goes to a new one, which a repeated delete then takes", () => {
    const { azure, post, resize, settle } = setRig({ running: 3 });
    post("delete", ["1"]);
    settle();
    resize(3);
    settle();
    post("delete", ["1"]);
    const [first, growth, second] = azure.audit.writes();
    expect(second.hit[0].vmId).toBe(growth.created[0]);
    expect(second.hit[0].vmId).not.toBe(first.hit[0].vmId);
  });

  test.each([
    [{}, 400, 0],
    [{ vanishedIdStatus: 404 }, 404, 0],
    [{ vanishedIdFailsBatch: false }, 202, 1],
  ])("a batch with a vanished id under %o", (switches, status, parked) => {
    const { post, settle, census } = setRig({ running: 2 }, switches);
    expect(post("deallocate", ["0", "9"]).status).toBe(status);
    settle();
    expect(census().parked).toBe(parked);
  });

  test("protection stops scale-in but not a delete by id", () => {
    const { post, resize, settle, ids } = setRig({ running: 1, machines: [{ protection: "scaleSetActions" }] });
    resize(0);
    settle();
    expect(ids()).toEqual(["1"]);
    post("delete", ["1"]);
    settle();
    expect(ids()).toEqual([]);
  });

  test("ephemeral disks, and a Flexible set's batch, refuse to deallocate", () => {
    expect(setRig({ running: 1, ephemeral: true }).post("deallocate", ["0"]).body.error.message).toMatch(/ephemeral/);
    const { post, ids } = setRig({ running: 1, mode: "Flexible" });
    expect(post("deallocate", ids()).body.error.message).toMatch(/Flexible/);
  });

  test.each([
    ["preempts", "Canceled", { running: 1 }],
    ["queues", "Succeeded", { running: 1 }],
    ["conflicts", "Succeeded", { parked: 1 }],
  ])("a start that %s during a deallocate", (overlappingWrite, status, expected) => {
    const { post, settle, census, operationOf } = setRig({ running: 1 }, { overlappingWrite });
    const parking = post("deallocate", ["0"]);
    post("start", ["0"]);
    settle();
    expect(operationOf(parking).status).toBe(status);
    expect(census()).toMatchObject(expected);
  });
});

describe("capacity", () => {
  test("lowering it takes from the fullest zone, running machines before parked ones if their ids are higher", () => {
    const machines = [{ zone: "1", power: "deallocated" }, { zone: "1" }, { zone: "2" }];
    const { azure, resize, settle, ids } = setRig({ zones: ["1", "2"], machines });
    resize(2);
    settle();
    expect(ids()).toEqual(["0", "2"]);
    expect(azure.audit.changes.find((change) => change.after.exists === false).cause.by).toBe("azureChoice");
  });

  test("it lags behind a delete, drops without a new ETag, and a stale write brings a machine back", () => {
    const { azure, call, set, post, resize, wait, settle, census } = setRig({ running: 3 });
    azure.faults.aim("laggingCapacity", { forMs: minutes(1) });
    post("delete", ["0"]);
    wait(50_000);
    const stale = call("GET", set.id).body;
    expect([stale.sku.capacity, census().total]).toEqual([3, 2]);
    settle();
    expect(census().capacity).toBe(2);
    expect(resize(3, { "If-Match": stale.etag }).status).toBe(200);
    expect(resize(3, { "If-Match": stale.etag }).status).toBe(412);
    expect(census().everCreated).toBe(1);
  });

  test("overprovisioned machines appear and vanish", () => {
    const { resize, settle, census } = setRig({ overprovision: true });
    resize(5);
    expect(census()).toMatchObject({ total: 6, capacity: 5 });
    settle();
    expect(census()).toMatchObject({ total: 5, running: 5, capacity: 5, everCreated: 5 });
  });

  test("parked machines hold quota", () => {
    const { azure, set, resize } = setRig({ running: 1, parked: 2 });
    azure.setQuota(set, 18);
    const { status, body } = resize(5);
    expect([status, body.error.code]).toEqual([409, "OperationNotAllowed"]);
    expect(body.error.message).toContain("Current Limit: 18, Current Usage: 12, Additional Required: 8,");
    expect(resize(4).status).toBe(200);
  });

  test("a full subnet refuses growth, or fails the machines that do not fit", () => {
    expect(setRig({ running: 1, subnetSize: 2 }).resize(4).body.error.code).toBe("SubnetIsFull");
    const { resize, settle, census } = setRig({ running: 1, subnetSize: 2 }, { fullSubnetFails: "late" });
    resize(4);
    settle();
    expect(census()).toMatchObject({ running: 2, failed: 2 });
  });

  test.each([
    ["failedMachine", { total: 2, failed: 1, capacity: 2 }],
    ["capacityOnly", { total: 1, capacity: 2 }],
    ["nothing", { total: 1, capacity: 1 }],
  ])("a create that finds no room leaves %s", (failedCreateLeaves, expected) => {
    const { azure, set, resize, settle, census, operationOf } = setRig({ running: 1 }, { failedCreateLeaves });
    azure.faults.aim("createAllocationFails");
    const reply = resize(2);
    settle();
    expect(operationOf(reply)).toMatchObject({ status: "Failed", error: { code: "AllocationFailed" } });
    expect(census()).toMatchObject(expected);
    expect(azure.scaleSet(set).provisioning).toBe("Failed");
  });
});

describe("machines", () => {
  test("an aimed start fails for that machine alone, and the next one works", () => {
    const { azure, post, settle, statuses, census } = setRig({ parked: 2 });
    azure.faults.aim("startAllocationFails", { target: "ci_1" });
    post("start", ["0", "1"]);
    settle();
    expect(statuses()).toEqual([
      "ProvisioningState/succeeded PowerState/running",
      "ProvisioningState/failed/AllocationFailed PowerState/deallocated",
    ]);
    post("start", ["1"]);
    settle();
    expect(census().running).toBe(2);
    expect(azure.faults.fired).toEqual({ startAllocationFails: 1 });
  });

  test("a new machine can flash stopped, and end Failed yet running", () => {
    const { azure, resize, wait, settle, statuses } = setRig({});
    azure.faults.setRates({ stoppedFlash: 1, extensionFails: 1 });
    resize(1);
    wait(20_000);
    expect(statuses()).toEqual(["ProvisioningState/creating PowerState/stopped"]);
    settle();
    expect(statuses()).toEqual(["ProvisioningState/failed/VMExtensionProvisioningError PowerState/running"]);
  });

  test("a reply can lack an instance view or a power state, and the log says whose", () => {
    const { azure, statuses } = setRig({ running: 2 });
    azure.faults.aim("missingInstanceView", { target: "ci_0" });
    azure.faults.aim("missingPowerState", { target: "ci_1" });
    expect(statuses()).toEqual([undefined, "ProvisioningState/succeeded"]);
    expect(azure.audit.calls[0].served.obscured).toHaveLength(2);
  });

  test("a lagging read shows a deleted machine as it was, but never more than 45 seconds back", () => {
    const { azure, post, wait, statuses, census } = setRig({ running: 1 });
    azure.faults.aim("laggingRead", { forMs: minutes(10), times: 2 });
    post("delete", ["0"]);
    wait(50_000);
    expect([census().total, statuses()]).toEqual([0, ["ProvisioningState/deleting PowerState/running"]]);
    wait(45_000);
    expect(statuses()).toEqual([]);
  });

  test.each([
    ["Deallocate", { parked: 1, capacity: 2 }],
    ["Delete", { total: 1, capacity: 1 }],
  ])("eviction by %s leaves the ETag alone", (spot, expected) => {
    const { azure, set, census } = setRig({ running: 2, spot });
    azure.others.evict(azure.machine(set, "0"));
    expect(census()).toMatchObject(expected);
    expect(azure.scaleSet(set).etag).toBe(set.etag);
  });

  test("a rolling upgrade shows while it runs, and brings machines to the latest model", () => {
    const { azure, set, call, settle, census } = setRig({ running: 1 });
    const code = () => call("GET", `${set.id}/rollingUpgrades/latest`).body.properties.runningStatus.code;
    azure.others.updateModel(set);
    azure.others.startRollingUpgrade(set, minutes(5));
    expect([code(), census().all[0].latestModelApplied]).toEqual(["RollingForward", false]);
    settle();
    expect([code(), census().all[0].latestModelApplied]).toEqual(["Completed", true]);
  });

  test("a rolling upgrade restarts the running machines, one at a time", () => {
    const { azure, set, settle, census } = setRig({ running: 3, parked: 1 });
    const stoppedAtOnce = [];
    azure.onChange(() => stoppedAtOnce.push(census().stopped));
    azure.others.startRollingUpgrade(set, minutes(5));
    settle();
    expect([Math.max(...stoppedAtOnce), census().all.map(({ boots }) => boots)]).toEqual([1, [2, 2, 2, 1]]);
  });

  test("a machine shows `stopped` while it reboots, and keeps a failed provisioning state", () => {
    const { azure, set, wait } = setRig({ running: 1 });
    azure.others.failOperation(azure.machine(set, "0"));
    azure.others.reboot(azure.machine(set, "0"));
    expect(azure.machine(set, "0")).toMatchObject({ power: "stopped", provisioning: "Failed" });
    wait(minutes(1));
    expect(azure.machine(set, "0")).toMatchObject({ power: "running", provisioning: "Failed" });
  });

  test("a short listing lacks machines without a word, for a while", () => {
    const { azure, set, call, wait } = setRig({ running: 3 });
    const listed = () => call("GET", `${set.id}/virtualMachines`).body.value.map(({ instanceId }) => instanceId);
    azure.faults.aim("shortListing", { instanceIds: ["1"], forMs: 30_000 });
    expect([listed(), listed()]).toEqual(Array(2).fill(["0", "2"]));
    wait(minutes(1));
    expect(listed()).toEqual(["0", "1", "2"]);
  });
});

describe("operations", () => {
  test.each(["stuckDelete", "operationHangs"])("%s lasts until faults are cleared", (fault) => {
    const { azure, post, wait, settle, census, operationOf } = setRig({ running: 1 });
    azure.faults.aim(fault);
    const reply = post("delete", ["0"]);
    wait(minutes(90));
    expect([operationOf(reply).status, census().deleting]).toEqual(["InProgress", 1]);
    azure.faults.clear();
    settle();
    expect([operationOf(reply).status, census().total]).toEqual(["Succeeded", 0]);
  });

  test("one can vanish, or its caller get an error, while the work is done", () => {
    const { azure, post, settle, census, operationOf } = setRig({ running: 2 });
    azure.faults.aim("operationVanishes");
    expect(operationOf(post("deallocate", ["0"])).error.code).toBe("NotFound");
    azure.faults.aim("errorAfterWrite", { status: 504 });
    post("deallocate", ["1"]);
    settle();
    expect(azure.audit.writes()[1]).toMatchObject({ status: 504, applied: true });
    expect(census().parked).toBe(2);
  });

  test("a delete that fails late leaves the machine running, and in the capacity", () => {
    const { azure, post, settle, census, operationOf } = setRig({ running: 1 }, { capacityDrops: "whenAccepted" });
    azure.faults.aim("operationFails");
    const reply = post("delete", ["0"]);
    expect(census().capacity).toBe(0);
    settle();
    expect(operationOf(reply).status).toBe("Failed");
    expect(census()).toMatchObject({ running: 1, capacity: 1 });
  });
});
