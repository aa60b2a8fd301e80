import { describe, expect, onTestFinished, test } from "vitest";
import { SimulatedAzure } from "../../src/sandbox/azure.ts";
import { serveSandbox } from "../../src/sandbox/server.ts";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { poolkeeper } from "./run.ts";

const scope = `/subscriptions/${sandboxDefaults.subscription}`;

function listed(name, { osDisk = { osType: "Linux", diffDiskSettings: null }, ...fields } = {}) {
  return {
    id: `${scope}/resourceGroups/CI/providers/Microsoft.Compute/virtualMachineScaleSets/${name}`,
    name,
    location: "westeurope",
    orchestrationMode: "Uniform",
    sku: { name: "Standard_D4s_v5", capacity: 3, tier: "Standard" },
    tags: null,
    virtualMachineProfile: { storageProfile: { osDisk } },
    ...fields,
  };
}

test("a subscription is shown as a table, read with the user's own login, and nothing is written", async () => {
  const azure = new SimulatedAzure({ now: Date.now, seed: 1 });
  const web = azure.addScaleSet({ name: "web", running: 3, parked: 1 });
  azure.autoscale.add({ target: web, name: "by-cpu\u001b[2J", min: 1, max: 5, isOld: true });
  azure.addScaleSet({ name: "quick", ephemeral: true, running: 2 });
  azure.addCluster({ name: "prod" });
  const server = await serveSandbox(azure);
  onTestFinished(server.close);
  const env = { ...server.identityEnvironment, POOLKEEPER_ARM_ENDPOINT: server.url, POOLKEEPER_ARM_CA: server.ca };

  const { code, stdout, stderr } = await poolkeeper(["discover", scope], { env });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(/^web +sandbox +Uniform +Standard_D4s_v5 +4 +3 +1 +yes +Azure Monitor .* "by-cpu"$/m);
  expect(stdout).toMatch(/^prod\/system +sandbox +agent pool .* yes +nothing found$/m);
  expect(stdout).toMatch(/^quick: Cannot park. Machines with ephemeral OS disks/m);
  expect(stdout).toContain("2 of 3 pools can park.");
  expect(azure.audit.writes()).toEqual([]);
});

describe.concurrent("the output of az vmss list", () => {
  const sets = JSON.stringify([
    listed("agents", { tags: { __AzureDevOpsElasticPool: "linux" } }),
    listed("aks-work-1-vmss", { tags: { "aks-managed-poolName": "work" } }),
    listed("bare", { orchestrationMode: "Flexible", sku: null, virtualMachineProfile: null }),
    listed("cut-down", { virtualMachineProfile: null }),
    listed("quick", { osDisk: { osType: "Linux", diffDiskSettings: { option: "Local" } } }),
    listed("web"),
  ]);

  test.each([
    ["as az prints it", sets],
    ["as PowerShell saves it", Buffer.from(`\ufeff${sets}\r\n`, "utf16le")],
  ])("is read %s, and what it does not show is unknown", async (_, input) => {
    const { code, stdout } = await poolkeeper(["discover", "-f", "-", "-o", "json"], { input });
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      pools: [
        { name: "agents", canPark: true, scaledBy: { description: expect.stringContaining("Azure DevOps") } },
        { name: "aks-work-1-vmss", canPark: false, scaledBy: { kind: "aks" } },
        { name: "bare", size: null, canPark: false, whyNot: expect.stringContaining("profile") },
        { name: "cut-down", canPark: null },
        { name: "quick", canPark: false, whyNot: expect.stringContaining("ephemeral") },
        { name: "web", size: 3, running: null, parked: null, canPark: true, scaledBy: { kind: "unknown" } },
      ],
      unknown: [expect.stringContaining("no autoscale settings")],
    });
  });

  test.each([
    [[], "", "either a subscription or resource group, or -f"],
    [[scope, "-f", "-"], "", "either a subscription or resource group, or -f"],
    [["sets.json"], "", "For a file, use -f"],
    [["-f", "missing.json"], "", "no such file"],
    [["-f", "-"], "", "is empty"],
    [["-f", "-"], "name: runners", "not a scale set"],
  ])("refuses bad input %# with its cause", async (args, input, cause) => {
    const result = await poolkeeper(["discover", ...args], { input });
    expect(result).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  });
});
