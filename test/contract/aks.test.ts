import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { describe, expect, test } from "vitest";
import { newSpecFindings, refusedSettings } from "../../src/model/agent-pool/refusals.ts";
import { propertiesSchema } from "../../src/model/agent-pool/schema.ts";
import { parseResourcePath } from "../../src/model/resource-id.ts";
import { diffSettings } from "../../src/plan/facts/settings/diff.ts";
import { rig } from "../sandbox/rig.ts";
import { World } from "../support/world.ts";
import { type Exchange, excerpts, recordedCalls, recording, sayIfSkipped } from "./recordings.ts";
import { inventedFields } from "./shapes.ts";

sayIfSkipped();

const CLUSTER = /managedClusters\/[^/]+$/i;
const POOLS = /agentPools$/i;
const POOL = /agentPools\/[^/]+$/i;
const stories = excerpts.filter(({ name }) => name.startsWith("aks-"));
const pathOf = ({ request }: Exchange) => new URL(request.url, "https://127.0.0.1").pathname;
const succeeded = ({ response }: Exchange) => response.status < 300;

/** The exchanges that an excerpt leaves out and that changed its pool, as the next recorded read shows them. */
const GAPS = { "aks-system-pool-taints": { before: 27, changed: ["nodeTaints", "nodeInitializationTaints"] } };

/** Plays an excerpt's pool calls against a cluster like the one that its first list shows. */
function replayed({ name, exchanges }) {
  const { azure, call, settle } = rig();
  const list = exchanges.find((each) => POOLS.test(pathOf(each)));
  const [{ name: first, properties }] = list.response.body.value;
  const [, , , , group, , , , resource] = pathOf(list).split("/");
  const cluster = azure.addCluster({
    name: resource,
    group,
    version: properties.orchestratorVersion,
    defaultMaxPods: properties.maxPods,
    systemPool: false,
  });
  // The sandbox has few VM sizes, and nothing here depends on the size.
  const sized = (pool) => ({ ...pool, vmSize: "Standard_DS2_v2" });
  azure.addAgentPool({ cluster, name: first, properties: sized(properties) });

  const calls = exchanges.filter((each) => each.request.method === "GET" || POOL.test(pathOf(each)));
  return calls.map(({ index, request, response }) => {
    settle();
    if (GAPS[name]?.before === index) {
      const changes = GAPS[name].changed.map((field) => [field, response.body.properties[field]]);
      azure.aks.updatePool(response.body.name, Object.fromEntries(changes));
      settle();
    }
    const body = request.body && { properties: sized(request.body.properties) };
    return { index, recorded: response, served: call(request.method, request.url, body) };
  });
}

const TELLING = ["count", "minCount", "maxCount", "provisioningState", "powerState", "mode", "nodeTaints"];

function gistOf({ status, body }) {
  const pools = body.value ?? body.properties?.agentPoolProfiles ?? (body.properties ? [body] : []);
  const gists = pools.map((pool) => [pool.name, TELLING.map((field) => (pool.properties ?? pool)[field])]);
  return { status, code: body.code, target: body.target, pools: Object.fromEntries(gists) };
}

test.for(stories)("the sandbox tells $name as Azure did", (story) => {
  for (const { index, recorded, served } of replayed(story))
    expect(gistOf(served), `exchange ${index}`).toEqual(gistOf(recorded));
});

/** Our adapter, with `answer` giving Azure's recorded reply to each call. */
function answering(answer: (path: string) => Partial<Exchange["response"]>) {
  const sendRequest = async (request) => {
    const { status = 200, headers, body } = answer(new URL(request.url).pathname);
    const json = { "content-type": "application/json", ...headers };
    return { request, status, headers: createHttpHeaders(json), bodyAsText: JSON.stringify(body) };
  };
  return new World().newHost({ httpClient: { sendRequest } }).azure;
}

describe.runIf(stories.length > 0)("the sandbox's replies", () => {
  /** A cluster with a pool of each kind, in every state that adds a field. */
  function served() {
    const { azure, call, settle } = rig();
    const cluster = azure.addCluster({ name: "prod", entraId: true, lockedNodeGroup: true });
    const kinds = {
      plain: { availabilityZones: ["1"], nodeLabels: {}, scaleDownMode: "Deallocate" },
      spot: { scaleSetPriority: "Spot" },
      gateway: { mode: "Gateway" },
      scaling: { enableAutoScaling: true, minCount: 1, maxCount: 3 },
    };
    const ids = Object.keys(kinds).map((name) => `${cluster.id}/agentPools/${name}`);
    const puts = Object.values(kinds).map((properties, index) => call("PUT", ids[index], { properties }));
    settle();
    puts.push(call("PUT", ids[2], { properties: { powerState: { code: "Stopped" } } }));
    settle();
    const refused = call("PUT", ids[0], { properties: { mode: "System", nodeTaints: ["a=b:NoSchedule"] } });
    const replies = {
      put: puts,
      refused: [refused],
      pool: ids.map((id) => call("GET", id)),
      pools: [call("GET", `${cluster.id}/agentPools`)],
      cluster: [call("GET", cluster.id)],
      machines: [call("GET", `${ids[0]}/machines`)],
    };
    return Object.fromEntries(Object.entries(replies).map(([name, all]) => [name, all.map(({ body }) => body)]));
  }
  const recordedBodies = (method: string, path: RegExp, chosen = succeeded) =>
    recordedCalls(method, path).flatMap((each) => (chosen(each) ? [each.response.body] : []));
  /** A pool has the same properties wherever it is shown, and not every call was recorded for every kind of pool. */
  const shownElsewhere = (prefix: string, fields: string) =>
    Object.fromEntries(fields.split(" ").map((field) => [`${prefix}.${field}`, "another call's recorded pool has it"]));
  const OF_OTHER_KINDS =
    "scaleSetPriority scaleSetEvictionPolicy spotMaxPrice nodeLabels minCount maxCount availabilityZones";

  test.each([
    ["put", "PUT", POOL, shownElsewhere("properties", "upgradeSettings.maxSurge availabilityZones")],
    ["pool", "GET", POOL, shownElsewhere("properties", "upgradeSettings.maxSurge")],
    ["pools", "GET", POOLS, shownElsewhere("value[].properties", OF_OTHER_KINDS)],
    ["machines", "GET", /machines$/, {}],
    [
      "cluster",
      "GET",
      CLUSTER,
      {
        ...shownElsewhere("properties.agentPoolProfiles[]", `${OF_OTHER_KINDS} nodeTaints eTag`),
        "properties.aadProfile": "in the SDK's model, for a cluster with Entra ID",
        "properties.nodeResourceGroupProfile": "in the SDK's model, for a cluster with a locked node group",
      },
    ],
  ])("of the kind %s have no field that the recorded replies of that call lack", (kind, method, path, exceptions) => {
    expect(inventedFields(served()[kind], recordedBodies(method, path), exceptions)).toEqual([]);
  });

  test("show no property of a pool that is in no recording at all", () => {
    const poolsIn = (body) =>
      body.properties?.agentPoolProfiles?.map(({ name: _, ...properties }) => properties) ??
      (body.value ?? [body]).map(({ properties }) => properties);
    const { put, pool, pools, cluster } = served();
    const recorded = [POOL, POOLS, CLUSTER].flatMap((path) => recordedBodies("GET", path));
    expect(inventedFields([put, pool, pools, cluster].flat().flatMap(poolsIn), recorded.flatMap(poolsIn))).toEqual([]);
  });

  test("refuse a taint in the recorded shape, which has no wrapper", () => {
    const refusals = recordedBodies("PUT", POOL, (each) => !succeeded(each));
    expect(inventedFields(served().refused, refusals)).toEqual([]);
  });

  test("would be caught with a field of their own", () => {
    const [, pool] = served().pool;
    const padded = { ...pool, properties: { ...pool.properties, countBeforeStop: 2 } };
    expect(inventedFields([padded], recordedBodies("GET", POOL))).toEqual([
      "properties.countBeforeStop: in no recorded reply",
    ]);
  });
});

describe.runIf(stories.length > 0)("the adapter", () => {
  const resourceIn = (exchange: Exchange) => parseResourcePath(pathOf(exchange)).resource;
  const terms = { correlationId: "test", deadline: Number.MAX_SAFE_INTEGER };

  test("reads every recorded pool with its count, state and ETag", async () => {
    const cluster = recording("aks-pool-stop-start").exchanges.find(
      (each) => each.request.method === "GET" && CLUSTER.test(pathOf(each)),
    );
    const stopped = [];
    for (const read of recordedCalls("GET", POOL).filter(succeeded)) {
      const azure = answering((path) =>
        POOL.test(path) ? read.response : CLUSTER.test(path) ? cluster.response : { body: { value: [] } },
      );
      const { properties } = read.response.body;
      const { agentPool } = await azure.readPool(resourceIn(read), {});
      const { count, provisioningState, eTag: etag } = properties;
      expect(agentPool).toMatchObject({ count, provisioningState, etag, properties });
      expect(agentPool.cluster).toMatchObject({ hasEntraId: false, nodeGroupLocked: false, stopped: false });
      if (agentPool.stopped) stopped.push(count);
    }
    expect(stopped).toEqual([0]);
  });

  test("takes each recorded write as accepted or refused, as Azure answered", async () => {
    const refusals = [];
    for (const put of recordedCalls("PUT", POOL)) {
      const write = { kind: "putPool", pool: resourceIn(put), properties: put.request.body.properties };
      const outcome = await answering(() => put.response).send(write, terms);
      if (succeeded(put))
        expect(outcome).toMatchObject({ kind: "accepted", handle: put.response.headers["azure-asyncoperation"] });
      else refusals.push(outcome);
    }
    expect(refusals).toMatchObject([
      { kind: "refused", failure: { kind: "invalid", code: "SystemPoolHasRestrictedTaint" } },
    ]);
  });

  test("tells a cluster with Entra ID and a locked node group", async () => {
    const { azure, services } = new World();
    const cluster = azure.addCluster({ name: "prod", entraId: true, lockedNodeGroup: true });
    const { value } = await services.azure.listClusters(parseResourcePath(cluster.id).resource);
    expect(value).toMatchObject([{ hasEntraId: true, nodeGroupLocked: true }]);
  });
});

test.runIf(stories.length > 0)("our rules refuse the recorded writes that AKS refused, and no others", () => {
  const puts = recordedCalls("PUT", POOL);
  const verdicts = puts.map(({ request }) => refusedSettings(request.body.properties).length === 0);
  expect(verdicts).toEqual(puts.map(succeeded));
  expect(verdicts).toContain(false);
});

test.for(stories)("what was sent in $name is a valid spec, and the reply does not differ from it", ({ exchanges }) => {
  const puts = exchanges.filter((each) => each.request.method === "PUT" && POOL.test(pathOf(each)) && succeeded(each));
  expect(puts.length).toBeGreaterThan(0);
  for (const { request, response } of puts) {
    // Fields of the preview API, and the empty size that asks for AKS's choice, which a spec leaves out.
    const { enableCustomCATrust: _, nodeInitializationTaints: __, vmSize, ...sent } = request.body.properties;
    const wanted = propertiesSchema.parse({ ...sent, vmSize: vmSize || undefined });
    expect(newSpecFindings({ properties: wanted, create: true })).toEqual([]);
    expect(diffSettings({ wanted, live: response.body.properties, applied: {} })).toEqual([]);
  }
});
