import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { describe, expect, onTestFinished, test } from "vitest";
import { saveRecording } from "../../src/cli/verify/recording.ts";
import { redactExchanges } from "../../src/cli/verify/redaction.ts";
import { parseResourceId, parseResourcePath, scaleSetId } from "../../src/model/resource-id.ts";
import { load, recordings } from "../contract/recordings.ts";
import { World } from "../support/world.ts";
import { Bench, MODES, SCRATCH } from "./bench.ts";

const GUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;
const subscription = "5f1c9a52-7e34-4b0d-9c61-2a8d3e7f4b19";
const tenant = "c07d41aa-93b2-4f5e-8a16-6be09d2c7f33";
const group = "Contoso-Payments.EU";
const identity = `/subscriptions/${subscription}/resourcegroups/FABRIKAM-IDS/providers/Microsoft.ManagedIdentity/userAssignedIdentities/fabrikam-deployer`;

/** What real replies hold and the sandbox's do not. Each private word has "fabrikam" in it. */
function addPrivateFields(resource) {
  resource.identity = {
    tenantId: tenant,
    userAssignedIdentities: { [identity]: { principalId: tenant.toUpperCase() } },
  };
  Object.assign(resource.properties, {
    userData: "fabrikam-user-data",
    aFieldOfNextYear: { "fabrikam.example/key": ["fabrikam-value"] },
    diagnosticsProfile: { bootDiagnostics: { storageUri: "https://fabrikam.blob.example/?sig=fabrikam" } },
    extensions: [{ name: "fabrikam-agent", settings: { fabrikamKey: 1, type: "fabrikam" } }],
    osProfile: {
      ...resource.properties.osProfile,
      adminUsername: "fabrikamadmin",
      adminPassword: "123456",
      customData: "ZmFicmlrYW0=",
      ssh: {
        publicKeys: [
          { path: "/home/fabrikamadmin/.ssh/authorized_keys", keyData: "ssh-rsa AAAAB3 a@fabrikam.example" },
        ],
      },
    },
  });
  resource.properties.instanceView?.statuses.push({ code: "ComponentStatus/StdOut/succeeded", message: "fabrikam" });
}

async function recordedTrial(mode, prepare = (_) => {}) {
  const tags = { ...SCRATCH, fabrikamOwner: "ann@fabrikam.example", type: "fabrikam" };
  const bench = new Bench({ mode, subscription, group, name: "Northwind", tags }, { switches: { pageSize: 3 } });
  bench.azure.addScaleSet({ subscription, group, name: "fabrikam-neighbour", running: 1, tags });
  bench.wrap = (request, next) => {
    const reply = next(request);
    for (const each of reply.body?.value ?? [reply.body]) if (each?.properties) addPrivateFields(each);
    return reply;
  };
  prepare(bench);
  await bench.run();
  const folder = mkdtempSync(join(tmpdir(), "recording-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await saveRecording(join(folder, "trial.json"), bench.exchanges, parseResourceId(bench.set.id));
  return { bench, text: readFileSync(join(folder, "trial.json"), "utf8"), exchanges: load(folder)[0].exchanges };
}

function expectNothingPrivate(text) {
  const words =
    /contoso|payments|northwind|fabrikam|ZmFicmlrYW0|123456|azureuser|ssh-rsa|bearer|"authorization"|MIIH/gi;
  expect(text.match(words)).toBeNull();
  expect(text.match(GUID).filter((guid) => !guid.startsWith("00000000-0000-0000-0000-"))).toEqual([]);
}

describe.each(MODES)("the recording of a %s set", (mode) => {
  test("has every call, and nothing private", async () => {
    const { bench, text, exchanges } = await recordedTrial(mode);
    expect(JSON.stringify(bench.exchanges)).toMatch(/fabrikamadmin.*MIIH/);
    expectNothingPrivate(text);
    expect(exchanges.map(({ request, response }) => [request.method, response.status])).toEqual(
      bench.azure.audit.calls.map(({ method, status }) => [method, status]),
    );
    expect(exchanges.find(({ response }) => response.status === 412).request).toMatchObject({
      headers: { "if-match": '"1"' },
      body: { sku: { name: "Standard_D4s_v5", capacity: 4 } },
    });
  });

  test("still makes sense to the adapters", async () => {
    const { exchanges } = await recordedTrial(mode);
    const urlOf = ({ url }) => decodeURIComponent(url).split(/[?&]/).sort().join();
    const growth = exchanges.findIndex(({ request }) => request.method === "PATCH");
    const parking = exchanges.findIndex(({ request }) => request.url.includes("/deallocate"));
    const sendRequest = async (request) => {
      const { response } = exchanges.slice(0, parking).findLast((each) => urlOf(each.request) === urlOf(request));
      const headers = createHttpHeaders({ "content-type": "application/json", ...response.headers });
      return { request, status: response.status, headers, bodyAsText: JSON.stringify(response.body) };
    };
    const { azure } = new World().newHost({ httpClient: { sendRequest } });
    const set = scaleSetId("00000000-0000-0000-0000-000000000000", "group1", "set1");

    const found = await azure.readPool(set, { checkUpgrade: false });
    expect(found).toMatchObject({
      set: { orchestration: mode, capacity: 3, tags: SCRATCH },
      machines: Array(3).fill({ power: "running", provisioning: "Succeeded", name: expect.stringMatching(/^set1_/) }),
    });
    expect(await azure.poll(exchanges[growth].response.headers["azure-asyncoperation"])).toEqual({ kind: "succeeded" });
    const deleted = exchanges.find(({ request }) => request.url.includes("/delete?")).request.body.instanceIds;
    expect(found.machines.map(({ id }) => id)).toEqual(expect.arrayContaining(deleted));
  });

  test("keeps Azure's errors private too", async () => {
    const allowed = ["*/read", "*/write", "*/deallocate/action"];
    const { text } = await recordedTrial(mode, ({ azure }) => azure.setAllowedActions(allowed));
    expect(text).toContain("AuthorizationFailed");
    expectNothingPrivate(text);
  });
});

test("a message that is kept loses its names, ids, addresses and links", () => {
  const set = scaleSetId(subscription, group, "Northwind");
  const message = `VM 'NORTHWIND_7' of ${set.id} in ${group} is busy for ann@fabrikam.example (${tenant}, 10.1.2.3). See https://x.example/#${subscription} now.`;
  const exchange = {
    request: { method: "GET", url: `https://arm.invalid${set.id}` },
    response: { status: 409, headers: {}, body: { error: { code: "OperationNotAllowed", message } } },
  };
  expect(redactExchanges([exchange], set)[0].response.body.error.message).toBe(
    "VM 'set1_7' of /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/group1/providers/Microsoft.Compute/virtualMachineScaleSets/set1 in group1 is busy for REMOVED (00000000-0000-0000-0000-000000000001, REMOVED). See REMOVED now.",
  );
});

const realStories = recordings.filter(({ name }) => name.startsWith("vmss-"));
test.skipIf(realStories.length === 0)("real traffic loses its names and GUIDs", () => {
  for (const { name, exchanges } of realStories) {
    const { resource } = exchanges.map(({ request }) => parseResourcePath(new URL(request.url).pathname)).find(Boolean);
    const text = JSON.stringify(redactExchanges(exchanges, resource));
    const admins = JSON.stringify(exchanges).match(/(?<="adminUsername":")[^"]+/g) ?? [];
    const left = [resource.group, resource.name, ...admins].filter((word) =>
      text.toLowerCase().includes(word.toLowerCase()),
    );
    expect(left, name).toEqual([]);
    expectNothingPrivate(text);
  }
});
