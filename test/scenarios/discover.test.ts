import { expect, test } from "vitest";
import { discoverLive } from "../../src/cli/discover/live.ts";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { HOUR, World } from "../support/world.ts";

const { subscription } = sandboxDefaults;

function estate(allowedActions = ["*"]) {
  const made = new World({ sandbox: { allowedActions } });
  const { azure } = made;
  const web = azure.addScaleSet({ name: "web", mode: "Flexible", running: 3, parked: 1 });
  azure.autoscale.add({ target: web, name: "by-cpu", group: "monitoring", min: 1, max: 9, isOld: true });
  const calm = azure.addScaleSet({ name: "calm", running: 2 });
  azure.autoscale.add({ target: calm, name: "old", enabled: false, min: 1, max: 9, isOld: true });
  azure.addScaleSet({ name: "quick", ephemeral: true, running: 2 });
  azure.addScaleSet({ name: "agents", tags: { __AzureDevOpsElasticPool: "linux" } });
  azure.addScaleSet({ name: "ours", tags: { "poolkeeper-enabled": "true", "poolkeeper-max": "4" } });
  azure.addScaleSet({ name: "orphan", aksOwned: true, running: 2 });
  const cluster = azure.addCluster({ name: "prod" });
  const autoscaled = { enableAutoScaling: true, minCount: 1, maxCount: 6 };
  azure.addAgentPool({ cluster, name: "auto", running: 2, properties: autoscaled });
  azure.addAgentPool({ cluster, name: "local", running: 2, properties: { vmSize: "Standard_D8ds_v5" } });
  azure.addAgentPool({ cluster, name: "warm", running: 2, parked: 2, properties: { scaleDownMode: "Deallocate" } });
  const discover = async (scope = { subscription }) => {
    const { pools, unknown } = await discoverLive(made.services.azure, scope);
    return { pools: Object.fromEntries(pools.map((pool) => [pool.name, pool])), count: pools.length, unknown };
  };
  return Object.assign(made, { discover });
}

test.each([
  ["a subscription", { subscription }, 6],
  ["a resource group", { subscription, group: "sandbox" }, 7],
])("every pool of %s is found once, in a few calls", async (_, scope, calls) => {
  const { azure, discover } = estate();
  expect(await discover(scope)).toMatchObject({
    count: 10,
    unknown: [],
    pools: {
      web: { size: 4, running: 3, parked: 1, canPark: true, scaledBy: { kind: "autoscaleSetting" } },
      calm: { scaledBy: { kind: "nothingFound" }, notes: [expect.stringContaining('"old" is turned off')] },
      quick: { canPark: false, whyNot: expect.stringContaining("ephemeral") },
      agents: { size: 0, running: 0, scaledBy: { kind: "tag" } },
      ours: { scaledBy: { kind: "poolkeeper" } },
      orphan: { canPark: false, whyNot: expect.stringContaining("AKS owns"), scaledBy: { kind: "aks" } },
      auto: { kind: "agentPool", canPark: true, scaledBy: { description: "AKS's autoscaler, 1 to 6" } },
      local: { canPark: false, whyNot: expect.stringContaining("ephemeral") },
      warm: { size: 2, running: 2, parked: 2, scaleSetId: azure.scaleSet("warm").id },
    },
  });
  expect(azure.audit.calls).toHaveLength(calls);
  expect(azure.audit.writes()).toEqual([]);
});

test.each(["calm", "quick", "orphan", "local", "warm", "system"])(
  "what is said of parking %s is what poolkeeper then does",
  async (name) => {
    const { azure, discover, manage, advance } = estate();
    const { resourceId, canPark } = (await discover()).pools[name];
    const pool = await manage(
      { id: resourceId, name },
      { capacity: { min: 1, desired: 3 }, scaleDownMode: "Deallocate" },
    );
    await advance(HOUR);
    await pool.scaleTo(1);
    await advance(HOUR);
    expect(azure.machines(name).parked > 0).toBe(canPark);
  },
);

test("what works against parking is noted, and so are the sizes of a mix", async () => {
  const { azure, discover } = estate();
  azure.addScaleSet({ name: "mended", automaticRepairs: true });
  azure.addScaleSet({ name: "mixed", mode: "Flexible", vmSizes: ["Standard_D2s_v5", "Standard_D4s_v5"] });
  expect((await discover()).pools).toMatchObject({
    mended: { canPark: true, notes: [expect.stringContaining("automatic repairs")] },
    mixed: { vmSize: "Mix", notes: ["It mixes the sizes Standard_D2s_v5, Standard_D4s_v5."] },
  });
});

test("without the right to read autoscale settings, a set's scaler is unknown and not absent", async () => {
  const { discover } = estate(["Microsoft.Compute/*", "Microsoft.ContainerService/*", "Microsoft.Authorization/*"]);
  expect(await discover()).toMatchObject({
    pools: { web: { running: 3, scaledBy: { kind: "unknown" } }, agents: { scaledBy: { kind: "tag" } } },
    unknown: [expect.stringContaining("lacks Microsoft.Insights/autoscalesettings/read")],
  });
});

test("without Resource Graph the lists still tell the size and whether a pool can park", async () => {
  const { azure, discover } = estate();
  azure.graph.hidden.add(subscription);
  expect(await discover()).toMatchObject({
    pools: { web: { size: 4, running: null, parked: null, canPark: true, scaledBy: { kind: "unknown" } } },
    unknown: [expect.stringContaining("AccessDenied")],
  });
});

test("without the right to read clusters, their scale sets are shown as AKS's", async () => {
  const { azure, discover } = estate(["Microsoft.Compute/*", "Microsoft.Insights/*", "Microsoft.Authorization/*"]);
  const { pools, unknown } = await discover();
  expect(pools[azure.scaleSet("warm").name]).toMatchObject({ scaledBy: { kind: "aks" } });
  expect(unknown).toEqual([expect.stringMatching(/^The agent pools are unknown. AuthorizationFailed/)]);
});

test("a scope that cannot be read at all is an error, and no empty list", async () => {
  await expect(estate([]).discover()).rejects.toThrow(/Cannot read .*AuthorizationFailed/);
  await expect(estate().discover({ subscription, group: "typo" })).rejects.toThrow(/ResourceGroupNotFound/);
});

test("a set without a size of its own is listed with why it cannot be a pool", async () => {
  const { azure, discover } = estate();
  const calm = azure.scaleSet("calm");
  const id = calm.id.replace("calm", "bare");
  // The sandbox has no such set, so only Resource Graph is given its row.
  azure.graph.sets.set(id, { ...calm, id, capacity: undefined });
  expect((await discover()).pools.bare).toMatchObject({ size: null, canPark: false });
});
