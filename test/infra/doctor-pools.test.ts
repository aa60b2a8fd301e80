import { describe, expect, test } from "vitest";
import { FURTHER_RIGHTS, RIGHTS } from "../../src/model/rights.ts";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { ALL_RIGHTS, MINUTE, World, world } from "../support/world.ts";
import { complaints } from "./complaints.ts";

const { subscription } = sandboxDefaults;
const GROUP = `/subscriptions/${subscription}/resourceGroups/sandbox`;
const idOf = (path) => `${GROUP}/providers/Microsoft.${path}`;
const SUBNET = idOf("Network/virtualNetworks/hub/subnets/nodes");
const without = (actions) => ALL_RIGHTS.filter((action) => !actions.includes(action));
const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

/** A cluster whose agent pool "work" has one node, and is to have two. */
async function agentPoolWorld({ cluster = {}, properties = {}, spec = {}, options = {} } = {}) {
  const made = new World(options);
  const { nodeResourceGroup } = made.azure.addCluster({ name: "prod", entraId: true, ...cluster });
  const resource = made.azure.addAgentPool({ cluster: "prod", name: "work", running: 1, properties });
  const pool = await made.manage(resource, { capacity: { desired: 2 }, ...spec });
  await made.advance(2 * MINUTE);
  return Object.assign(made, { pool, nodeResourceGroup });
}

describe("what an agent pool names", () => {
  test.each([
    ["failed", SUBNET, (id) => ({ vnetSubnetID: id })],
    ["failed", SUBNET, (id) => ({ podSubnetID: id })],
    ["failed", idOf("Compute/proximityPlacementGroups/near"), (id) => ({ proximityPlacementGroupID: id })],
    ["warning", idOf("Compute/capacityReservationGroups/held"), (id) => ({ capacityReservationGroupID: id })],
    ["warning", idOf("Compute/hostGroups/ours"), (id) => ({ hostGroupID: id })],
    ["warning", idOf("Network/publicIPPrefixes/out"), (id) => ({ enableNodePublicIP: true, nodePublicIPPrefixID: id })],
    ["warning", idOf("ContainerService/snapshots/gold"), (id) => ({ creationData: { sourceResourceId: id } })],
    [
      "warning",
      idOf("Network/applicationSecurityGroups/web"),
      (id) => ({ networkProfile: { applicationSecurityGroups: [id] } }),
    ],
  ])("%s for %s, and the action that it names lets the pool grow", async (status, id, naming) => {
    const made = await agentPoolWorld({ properties: naming(id) });
    expect(await made.pool.condition("Blocked")).toMatchObject({ reason: "Forbidden" });
    const found = await complaints(made);
    expect(found).toEqual([expect.stringContaining(`${status} rights on ${id}: To write the agent pools`)]);

    made.azure.grantOn(id, [/it lacks (\S+)\./.exec(found[0])[1]]);
    await made.ok("POST", "pools/work/retry");
    await made.advance(10 * MINUTE);
    expect([made.azure.machines("work").running, await complaints(made)]).toEqual([2, []]);
  });

  test("a pool that is yet to be created is checked by its spec, and a shared id once", async () => {
    const made = await agentPoolWorld({ properties: { vnetSubnetID: SUBNET } });
    const properties = { vmSize: "Standard_D4s_v5", vnetSubnetID: SUBNET.replace("hub", "HUB") };
    await made.manage(
      { id: made.pool.resourceId.replace(/work$/, "next"), name: "next" },
      { create: true, properties },
    );
    expect(await complaints(made)).toEqual(matching(/^failed .*\((next, work|work, next)\).*POOLKEEPER_NODE_SUBNETS/));
  });

  test("rights that cannot be listed are unknown, and not missing", async () => {
    const made = await agentPoolWorld({ properties: { vnetSubnetID: SUBNET.replace("/sandbox/", "/gone/") } });
    expect(await complaints(made)).toEqual(matching(/^warning .*ResourceGroupNotFound.*is unknown.*pool's properties/));
  });

  test("an id that would lead elsewhere is named, and goes into no call", async () => {
    const applicationSecurityGroups = [`${SUBNET}/../../elsewhere/x`];
    const made = await agentPoolWorld({ spec: { properties: { networkProfile: { applicationSecurityGroups } } } });
    expect(await complaints(made)).toEqual(matching(/^warning pool work: .* is not the id of a resource/));
    expect(made.azure.audit.calls.filter(({ path }) => path.includes("elsewhere"))).toEqual([]);
  });

  test("clusters that cannot be listed leave a warning that it went unchecked", async () => {
    const made = await agentPoolWorld({ properties: { vnetSubnetID: SUBNET } });
    made.azure.setAllowedActions(without(["Microsoft.ContainerService/managedClusters/read"]));
    expect(await complaints(made)).toContainEqual(expect.stringMatching(/^warning AKS clusters in .*went unchecked/));
  });

  test("an app that only observes writes nothing, and needs none of it", async () => {
    const options = { settings: { observeOnly: true } };
    expect(await complaints(await agentPoolWorld({ properties: { vnetSubnetID: SUBNET }, options }))).toEqual([]);
  });
});

describe("a cluster without Entra ID", () => {
  const cluster = { entraId: false };

  test("fails for a pool that reads its Nodes", async () => {
    const made = await agentPoolWorld({ cluster, spec: { kubernetes: {} } });
    expect(await complaints(made)).toContainEqual(expect.stringMatching(/^failed cluster .*no Entra ID.*--enable-aad/));
  });

  test("is otherwise a warning, for as long as the identity may fetch its administrator's key", async () => {
    const made = await agentPoolWorld({ cluster });
    expect(await complaints(made)).toEqual(matching(/^warning .*prod: .*administrator's key.*CLUSTER_ACCESS=false/));
    made.azure.setAllowedActions(without(RIGHTS.clusterAccess));
    expect(await complaints(made)).toEqual([]);
  });
});

describe("a locked node group", () => {
  const cluster = { lockedNodeGroup: true };

  test("is no trouble for a pool that writes through AKS alone", async () => {
    expect(await complaints(await agentPoolWorld({ cluster }))).toEqual([]);
  });

  test("is a warning for an agent pool with allowAksManaged", async () => {
    const spec = { allowAksManaged: true };
    expect(await complaints(await agentPoolWorld({ cluster, spec }))).toEqual(matching(/^warning pool work: .*locked/));
    expect(await complaints(await agentPoolWorld({ spec }))).toEqual([]);
  });

  test("fails a pool that is one of its scale sets", async () => {
    const made = new World();
    made.azure.addCluster({ name: "prod", entraId: true, ...cluster });
    await made.manage(made.azure.scaleSets()[0], { name: "direct", allowAksManaged: true });
    await made.advance(2 * MINUTE);
    expect(await complaints(made)).toEqual(matching(/^failed pool direct: .*locked/));
  });

  test("that cannot be read is to get its role from the subscription", async () => {
    const made = await agentPoolWorld({
      cluster,
      options: { settings: { scopes: [{ subscription, group: "sandbox" }] } },
    });
    made.azure.setAllowedActions(without(["Microsoft.Compute/virtualMachineScaleSets/virtualMachines/read"]));
    expect(await complaints(made)).toContainEqual(
      expect.stringMatching(`^warning .*${made.nodeResourceGroup}: .*on the subscription.*leave it out of`),
    );
  });
});

test("a Flexible pool gets a warning without the further rights, and with them grows where Azure asks for them", async () => {
  const options = { sandbox: { switches: { skuPatchNeedsFurtherRights: true } } };
  const made = await world({ mode: "Flexible", running: 1, spec: { capacity: { desired: 2 } }, options });
  await made.advance(2 * MINUTE);
  expect(await made.pool.condition("Blocked")).toMatchObject({ reason: "Forbidden" });
  expect(await complaints(made)).toEqual(
    matching(/^warning .*\(runners\).*virtualMachines\/write.*FLEXIBLE_RIGHTS=true/),
  );

  made.azure.setAllowedActions([...ALL_RIGHTS, ...FURTHER_RIGHTS.flexible]);
  await made.ok("POST", "pools/runners/retry");
  await made.advance(10 * MINUTE);
  expect([made.azure.machines("runners").running, await complaints(made)]).toEqual([2, []]);
});

test("without the right to read autoscale settings, doctor warns and pools still scale", async () => {
  const options = { sandbox: { allowedActions: without(RIGHTS.autoscale) } };
  const made = await world({ running: 1, spec: { capacity: { desired: 2 } }, options });
  await made.advance(10 * MINUTE);
  expect(await complaints(made)).toEqual(matching(/^warning .*it lacks Microsoft\.Insights\/autoscalesettings\/read/));
  expect(made.azure.machines("runners").running).toBe(2);
});

test("the manual's way out of observing writes to no pool until that pool is resumed", async () => {
  const made = await world({
    running: 1,
    spec: { capacity: { desired: 2 } },
    options: { settings: { observeOnly: true } },
  });
  await made.manage(made.azure.addScaleSet({ name: "later", running: 1 }), { capacity: { desired: 2 } });
  await made.ok("POST", "suspend", { reason: "first writes" });
  made.settings.observeOnly = false;
  made.restart();
  await made.advance(10 * MINUTE);
  expect(made.azure.audit.writes()).toEqual([]);
  await made.ok("POST", "pools/runners/resume");
  await made.advance(10 * MINUTE);
  expect(["runners", "later"].map((name) => made.azure.machines(name).running)).toEqual([2, 1]);
});
