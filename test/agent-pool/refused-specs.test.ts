import { describe, expect, test } from "vitest";
import { importFile } from "../../src/cli/import/file.ts";
import { readPoolFile } from "../../src/model/pool-file.ts";
import { readSpec } from "../../src/model/spec/rules.ts";
import { applySpec } from "../../src/reconcile/apply.ts";
import { Previewer } from "../../src/reconcile/previews.ts";
import { clusterWorld } from "./cluster.ts";
import { CLUSTER, livePool } from "./pools.ts";

const GATEWAY = "kubernetes.azure.com/mode=gateway:NoSchedule";
const system = { mode: "System" };
const spot = { scaleSetPriority: "Spot" };
const upgrading = (upgradeSettings: object) => ({ upgradeSettings });

const REFUSED = [
  [{ ...system, nodeTaints: ["a=b:PreferNoSchedule", "dedicated=db:NoSchedule"] }, "nodeTaints[1]"],
  [{ ...system, nodeTaints: ["dedicated:NoExecute"] }, "nodeTaints[0]"],
  [{ ...system, ...upgrading({ maxUnavailable: "1" }) }, "upgradeSettings.maxUnavailable"],
  [{ ...system, ...upgrading({ maxSurge: "0" }) }, "upgradeSettings.maxSurge"],
  [{ ...spot, ...upgrading({ maxSurge: "10%" }) }, "upgradeSettings.maxSurge"],
  [{ ...spot, ...upgrading({ maxUnavailable: "1" }) }, "upgradeSettings.maxUnavailable"],
  [upgrading({ maxSurge: "0%", maxUnavailable: "0" }), "upgradeSettings.maxSurge"],
  [upgrading({ maxSurge: "0" }), "upgradeSettings.maxSurge"],
  [{ nodeTaints: [GATEWAY] }, "nodeTaints[0]"],
  [{ mode: "Gateway", nodeTaints: ["kubernetes.azure.com/mode=user:NoExecute"] }, "nodeTaints[0]"],
];
const ACCEPTED = [
  { ...system, nodeTaints: ["CriticalAddonsOnly=true:NoExecute", "a=b:PreferNoSchedule"] },
  { ...system, ...upgrading({ maxSurge: "10%", maxUnavailable: "0" }) },
  { ...spot, ...upgrading({ drainTimeoutInMinutes: 10 }) },
  upgrading({ maxSurge: "0", maxUnavailable: "2" }),
  { mode: "Gateway", nodeTaints: [GATEWAY, "a=b:NoSchedule"] },
];

describe("a spec for a new pool", () => {
  async function verdicts(settings: object) {
    const { azure, cluster, api } = clusterWorld();
    const properties = { vmSize: "Standard_D4s_v5", ...settings };
    const spec = { name: "fresh", resourceId: `${cluster.id}/agentPools/fresh`, create: true, properties };
    const replies = [await api("POST", "validate", spec), await api("POST", "plan", spec)];
    const ofAks = azure.others.call("PUT", spec.resourceId, { properties }).status;
    return { spec, ofAks, replies: [...replies, await api("PUT", "pools/fresh", spec)] };
  }

  test.each(REFUSED)("is refused where AKS refuses it: %j", async (settings, path) => {
    const { spec, ofAks, replies } = await verdicts(settings);
    expect([ofAks, ...replies.map(({ status }) => status)]).toEqual([400, 400, 400, 400]);
    const problem = `properties.${path}: is refused by AKS: `;
    for (const { body } of replies) expect(body.error.message).toContain(problem);
    expect(() => readPoolFile(Buffer.from(JSON.stringify(spec)))).toThrow(problem);
  });

  test.each(ACCEPTED)("is accepted where AKS accepts it: %j", async (settings) => {
    const { ofAks, replies } = await verdicts(settings);
    expect([ofAks, ...replies.map(({ status }) => status)]).toEqual([201, 200, 200, 201]);
  });
});

test.each([upgrading({ maxSurge: "0" }), { nodeTaints: [GATEWAY] }])(
  "a spec for an existing pool is not refused for what only that pool can tell: %j",
  (properties) => {
    const spec = { name: "batch", resourceId: `${CLUSTER}/agentPools/batch`, properties };
    expect(readPoolFile(Buffer.from(JSON.stringify(spec)))).toHaveLength(1);
  },
);

test("import leaves out what validate would refuse, and the taint that AKS gives a Gateway pool", () => {
  const imported = (changes: object) =>
    importFile(Buffer.from(JSON.stringify({ id: `${CLUSTER}/agentPools/batch`, properties: livePool(changes) })));
  const old = imported({ ...system, nodeTaints: ["dedicated=db:NoSchedule"] });
  expect(old.notes).toEqual([expect.stringMatching(/^batch: left out nodeTaints\[0\]: is refused by AKS/)]);
  expect(readPoolFile(Buffer.from(JSON.stringify(old.pools)))).toEqual(old.pools);

  const gateway = imported({ mode: "Gateway", nodeTaints: [GATEWAY, "a=b:NoSchedule"] });
  expect([gateway.pools[0].properties.nodeTaints, gateway.notes]).toEqual([["a=b:NoSchedule"], []]);
});

describe("a stored spec that a new one could not be", () => {
  async function stored() {
    const made = clusterWorld({ properties: system });
    const { services, agentPool } = made;
    const { spec } = readSpec({
      name: "batch",
      resourceId: agentPool.id,
      capacity: { min: 1, max: 9 },
      properties: { ...system, nodeTaints: ["dedicated=db:NoSchedule"] },
    });
    await applySpec(services, spec, { by: "an earlier release", previewer: new Previewer(services, { asked: [] }) });
    await made.settle();
    made.restart();
    return { ...made, spec };
  }

  test("opens, scales, is suspended and is forgotten", async () => {
    const { ok, api, pool, spec, azure, advance } = await stored();
    expect((await ok("GET", "pools/batch")).spec).toEqual(spec);
    for (const count of [5, 2]) {
      await pool.scaleTo(count);
      await advance(2 * 3_600_000, () => azure.machines("batch").total === count);
      expect(azure.machines("batch").total).toBe(count);
    }
    await ok("POST", "pools/batch/suspend", {});
    await ok("POST", "pools/batch/resume", {});
    await ok("DELETE", "pools/batch");
    await advance(3_600_000);
    expect((await api("GET", "pools/batch")).status).toBe(404);
  });

  test("is validated, planned and applied again while it is unchanged, and only then", async () => {
    const { api, spec } = await stored();
    const statuses = async (body: object) => [
      (await api("POST", "validate", body)).status,
      (await api("POST", "plan", body)).status,
      (await api("PUT", "pools/batch", body)).status,
    ];
    expect(await statuses(spec)).toEqual([200, 200, 200]);
    expect(await statuses({ ...spec, capacity: { min: 1, max: 10 } })).toEqual([400, 400, 400]);
    expect(await statuses({ ...spec, properties: system })).toEqual([200, 200, 200]);
    expect(await statuses(spec)).toEqual([400, 400, 400]);
  });
});
