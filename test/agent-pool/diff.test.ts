import { describe, expect, test } from "vitest";
import { describeDifference } from "../../src/model/agent-pool/difference.ts";
import { propertiesSchema } from "../../src/model/agent-pool/schema.ts";
import { applyBreaker, countWrite, forgetMended } from "../../src/plan/facts/settings/breaker.ts";
import { diffSettings, disruptsNodes } from "../../src/plan/facts/settings/diff.ts";
import { nextApplied } from "../../src/plan/facts/settings/owned-keys.ts";
import { createBody, updateBody } from "../../src/plan/kinds/aks-body.ts";
import { livePool, SPOT_LABEL, SPOT_TAINT, spotPool } from "./pools.ts";

function compare(wanted, live = {}, applied = {}) {
  const settings = {
    wanted: propertiesSchema.parse(wanted),
    live: livePool(live),
    applied,
    controlPlaneVersion: "1.31.4",
  };
  const differences = diffSettings(settings);
  return { settings, differences, body: updateBody({ ...settings, differences, count: Number(settings.live.count) }) };
}

const liveSpot = {
  ...spotPool,
  spotMaxPrice: -1,
  scaleSetEvictionPolicy: "Delete",
  nodeLabels: { team: "data", ...SPOT_LABEL },
  nodeTaints: [SPOT_TAINT],
};
const http = { portStart: 80, portEnd: 80, protocol: "TCP" };
const dns = { portStart: 53, portEnd: 53, protocol: "UDP" };
const subnet = "/subscriptions/s/resourceGroups/Net/providers/Microsoft.Network/virtualNetworks/v/subnets/a";

test.each([
  ["a Spot pool with no maximum price", spotPool, liveSpot],
  ["a Spot pool that states what AKS adds", liveSpot, liveSpot],
  ["Spot marks that AKS does not echo", liveSpot, spotPool],
  ["empty collections on a Spot pool", { nodeLabels: {}, nodeTaints: [], tags: {} }, liveSpot],
  ["Spot settings that AKS drops from a regular pool", { scaleSetEvictionPolicy: "Deallocate", spotMaxPrice: 2 }, {}],
  ["defaults that AKS leaves out", { enableFIPS: false, scaleDownMode: "Delete", availabilityZones: [] }, {}],
  ["null in place of absent", { enableAutoScaling: false, tags: {} }, { enableAutoScaling: null, tags: null }],
  ["the default OS of a Windows pool", { osSKU: "Windows2022" }, { osType: "Windows", osSKU: undefined }],
  ["Azure Linux under its old name", { osSKU: "AzureLinux" }, { osSKU: "CBLMariner" }],
  ["letter case", { vmSize: "standard_d4s_V5", vnetSubnetID: subnet }, { vnetSubnetID: subnet.toLowerCase() }],
  ["a disk size of 0", { osDiskSizeGB: 0 }, {}],
  ["a price in single precision", { spotMaxPrice: 0.1 }, { ...liveSpot, spotMaxPrice: 0.10000000149 }],
  ["a minor version", { orchestratorVersion: "1.30" }, { orchestratorVersion: "1.30.9" }],
  ["the patch behind a minor version", { orchestratorVersion: "1.30.9" }, {}],
  ["an upgrade under way", { orchestratorVersion: "1.31" }, { orchestratorVersion: "1.31" }],
  ["the count", { count: 1 }, { count: 4 }],
  ["a tag that a policy adds", { tags: { team: "a" } }, { tags: { TEAM: "a", costCentre: "7" } }],
  ["a taint with no value", { nodeTaints: ["gpu:NoSchedule"] }, { nodeTaints: ["gpu=:NoSchedule"] }],
  [
    "order",
    {
      availabilityZones: [1, 2],
      nodeTaints: ["a=1:NoSchedule", "b=2:NoExecute"],
      networkProfile: { allowedHostPorts: [http, dns] },
    },
    {
      availabilityZones: ["2", "1"],
      nodeTaints: ["b=2:NoExecute", "a=1:NoSchedule"],
      networkProfile: { allowedHostPorts: [dns, { ...http, id: 1 }] },
    },
  ],
])("no difference comes of %s", (_, wanted, live) => {
  expect(compare(wanted, live).differences).toEqual([]);
});

test.each([
  ["vmSize", "NeedsNewPool", false, { vmSize: "Standard_D8s_v5" }, {}],
  ["availabilityZones", "NeedsNewPool", false, { availabilityZones: [] }, { availabilityZones: ["1"] }],
  [
    "linuxOSConfig.sysctls.vmSwappiness",
    "NeedsNewPool",
    false,
    { linuxOSConfig: { sysctls: { vmSwappiness: 0 } } },
    {},
  ],
  ["scaleDownMode", "NeedsNewPool", false, { scaleDownMode: "Deallocate" }, { osDiskType: "Ephemeral" }],
  ["scaleDownMode", "InPlace", false, { scaleDownMode: "Deallocate" }, {}],
  ["mode", "NeedsNewPool", false, { mode: "System" }, liveSpot],
  ["mode", "InPlace", false, { mode: "System" }, {}],
  ["osSKU", "InPlace", true, { osSKU: "AzureLinux" }, {}],
  ["osSKU", "NeedsNewPool", false, { osSKU: "Windows2025" }, { osType: "Windows", osSKU: "Windows2022" }],
  ["enableFIPS", "InPlace", true, { enableFIPS: true }, {}],
  ["powerState.code", "InPlace", true, { powerState: { code: "Stopped" } }, {}],
  ["maxCount", "InPlace", true, { ...spotPool, maxCount: 2 }, liveSpot],
  ["maxCount", "InPlace", false, { ...spotPool, maxCount: 3 }, liveSpot],
  ["orchestratorVersion", "InPlace", true, { orchestratorVersion: "1.30.10" }, {}],
  ["orchestratorVersion", "Downgrade", false, { orchestratorVersion: "1.29" }, {}],
  ["orchestratorVersion", "Downgrade", false, { orchestratorVersion: "1.30" }, { orchestratorVersion: "1.31" }],
  ["orchestratorVersion", "AheadOfControlPlane", false, { orchestratorVersion: "1.31.5" }, {}],
  ["tags.team", "InPlace", false, { tags: { team: "a" } }, { tags: { team: "A" } }],
  ["nodeLabels.constructor", "InPlace", false, { nodeLabels: { constructor: "" } }, {}],
  ["nodeTaints.a:NoSchedule", "InPlace", false, { nodeTaints: ["a=1:NoSchedule"] }, {}],
  ["nodeTaints.a:NoExecute", "InPlace", true, { nodeTaints: ["a=1:NoExecute"] }, {}],
  ["nodeLabels.kubernetes.azure.com/scalesetpriority", "NeedsNewPool", false, { nodeLabels: SPOT_LABEL }, {}],
])("a change of %s is %s (disruptive: %s)", (field, change, disruptive, wanted, live) => {
  const { differences } = compare(wanted, live);
  expect(differences).toMatchObject([{ field, change }]);
  expect(disruptsNodes(differences)).toBe(disruptive);
});

test("a difference reads as both values and what comes next", () => {
  expect(compare({ maxPods: 50, nodeLabels: { team: "data" } }).differences.map(describeDifference)).toEqual([
    "maxPods is 110 and should be 50 (cannot change on this pool: create a new one, or change the spec)",
    'nodeLabels.team is unset and should be "data" (changes in place)',
  ]);
});

describe("an update", () => {
  test("keeps the label and taint that AKS added", () => {
    const { body } = compare({ nodeLabels: { tier: "1" }, nodeTaints: [] }, liveSpot);
    expect(body.nodeLabels).toEqual({ team: "data", tier: "1", ...SPOT_LABEL });
    expect(body.nodeTaints).toEqual([SPOT_TAINT]);
  });

  test("keeps unknown fields at any depth and carries nothing read-only", () => {
    const { body } = compare(
      { upgradeSettings: { maxSurge: 2 }, networkProfile: { allowedHostPorts: [http, dns] } },
      {
        novelty: { deep: [1] },
        status: {},
        upgradeSettings: { novelty: 1 },
        localDNSProfile: { state: "Enabled", novelty: 1 },
        networkProfile: { allowedHostPorts: [{ ...http, novelty: 1 }] },
      },
    );
    expect(body.novelty).toEqual({ deep: [1] });
    expect(body.upgradeSettings).toEqual({ novelty: 1, maxSurge: "2" });
    expect(body.localDNSProfile).toEqual({ novelty: 1 });
    expect(body.networkProfile).toEqual({ allowedHostPorts: [{ ...http, novelty: 1 }, dns] });
    for (const name of ["status", "eTag", "provisioningState", "nodeImageVersion", "currentOrchestratorVersion"]) {
      expect(body).not.toHaveProperty(name);
    }
  });

  test("applies what it can, and leaves fixed fields and newer versions as they are", () => {
    expect(compare({ vmSize: "Standard_D8s_v5", orchestratorVersion: "1.29", tags: { a: "b" } }).body).toMatchObject({
      vmSize: "Standard_D4s_v5",
      orchestratorVersion: "1.30",
      tags: { a: "b" },
    });
  });

  test("does not resend a version that an automatic upgrade has passed", () => {
    expect(compare({}, { orchestratorVersion: "1.30.3" }).body.orchestratorVersion).toBe("1.30.9");
  });

  test("writes only the differences that it is given", () => {
    const { settings, differences } = compare({ enableFIPS: true, tags: { a: "b" } }, { enableFIPS: false });
    const gentle = differences.filter(({ disruptive }) => !disruptive);
    expect(updateBody({ ...settings, differences: gentle, count: 0 })).toMatchObject({
      count: 0,
      enableFIPS: false,
      enableAutoScaling: false,
      scaleDownMode: "Delete",
      tags: { a: "b" },
    });
  });

  test("carries the autoscaler's count, not the one at creation, and keeps it inside new bounds", () => {
    const live = { ...liveSpot, count: 4 };
    expect(compare({ ...spotPool, count: 1, nodeLabels: { team: "ml" } }, live).body.count).toBe(4);
    expect(compare({ ...spotPool, maxCount: 2 }, live).body.count).toBe(2);
    expect(compare({ ...spotPool, minCount: 5 }, live).body.count).toBe(5);
  });

  test("drops the bounds with the autoscaler", () => {
    const { body } = compare({ enableAutoScaling: false }, liveSpot);
    expect([body.enableAutoScaling, body.minCount, body.maxCount]).toEqual([false, undefined, undefined]);
  });
});

test("a new pool is a user pool that can do what its spec asks", () => {
  const wanted = propertiesSchema.parse({
    scaleDownMode: "Deallocate",
    scaleSetPriority: "Spot",
    nodeTaints: [SPOT_TAINT],
  });
  expect(createBody({ wanted, count: 0 })).toMatchObject({
    count: 0,
    mode: "User",
    osDiskType: "Managed",
    nodeTaints: [],
  });
  expect(createBody({ wanted: { count: 2 } }).count).toBe(2);
  expect(createBody({ wanted: { count: 2, enableAutoScaling: true, minCount: 3, maxCount: 5 } }).count).toBe(3);
});

describe("owned keys", () => {
  const applied = { nodeLabels: ["team"], nodeTaints: ["a:NoSchedule"], tags: ["team"] };
  const ours = { nodeLabels: { team: "a" }, nodeTaints: ["a=1:NoSchedule"], tags: { Team: "a" } };
  const none = { nodeLabels: {}, nodeTaints: [], tags: {} };

  test("the last one is removed by an explicit empty collection", () => {
    const { body } = compare(none, ours, applied);
    expect([body.nodeLabels, body.nodeTaints, body.tags]).toEqual([{}, [], {}]);
  });

  test("other people's stay", () => {
    expect(compare(none, { tags: { team: "a", costCentre: "7" } }, applied).body.tags).toEqual({ costCentre: "7" });
  });

  test("a dropped key is remembered until it is seen gone from a pool at rest", () => {
    const remembered = (live, writeUnresolved = false) =>
      nextApplied({ ...compare(none, live, applied).settings, writeUnresolved });
    expect(remembered(ours)).toEqual(applied);
    expect(remembered({ provisioningState: "Updating" })).toEqual(applied);
    expect(remembered({}, true)).toEqual(applied);
    expect(remembered({})).toEqual({ nodeLabels: [], nodeTaints: [], tags: [] });
  });

  test("omitting a collection stops managing it", () => {
    const { settings, differences } = compare({}, ours, applied);
    expect(differences).toEqual([]);
    expect(nextApplied(settings)).toEqual({});
  });

  test("stating the Spot marks does not make them ours", () => {
    expect(nextApplied(compare(liveSpot, liveSpot).settings)).toEqual({ nodeLabels: ["team"], nodeTaints: [] });
  });
});

describe("the breaker", () => {
  const overwritten = compare({ tags: { team: "ours" } }, { tags: { team: "theirs" } }).differences;
  const afterWrites = (writes: number, between = (breaker) => forgetMended(breaker, overwritten, livePool())) =>
    Array.from({ length: writes }).reduce((breaker) => between(countWrite(breaker, overwritten)), []);

  test("gives up on a difference that survives three writes, and keeps both values", () => {
    expect(applyBreaker(overwritten, afterWrites(2))).toMatchObject([{ change: "InPlace" }]);
    expect(applyBreaker(overwritten, afterWrites(3))).toMatchObject([
      { change: "GivenUp", wanted: "ours", live: "theirs" },
    ]);
  });

  test("lets other changes through, and tries again for a new wanted value", () => {
    const { differences } = compare({ tags: { team: "new", tier: "1" } }, { tags: { team: "theirs" } });
    expect(applyBreaker(differences, afterWrites(3)).map(({ change }) => change)).toEqual(["InPlace", "InPlace"]);
    expect(forgetMended(afterWrites(3), differences, livePool())).toEqual([]);
  });

  test("does not count a drift that each write mends", () => {
    const breaker = afterWrites(10, (counted) => forgetMended(counted, [], livePool()));
    expect(applyBreaker(overwritten, breaker)).toMatchObject([{ change: "InPlace" }]);
  });

  test("is not reset by a busy pool's echo", () => {
    const breaker = afterWrites(3, (counted) => forgetMended(counted, [], livePool({ provisioningState: "Updating" })));
    expect(applyBreaker(overwritten, breaker)).toMatchObject([{ change: "GivenUp" }]);
  });
});
