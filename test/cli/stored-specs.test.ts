import { expect, test } from "vitest";
import { readSpec } from "../../src/model/spec/rules.ts";
import { applySpec } from "../../src/reconcile/apply.ts";
import { Previewer } from "../../src/reconcile/previews.ts";
import { clusterWorld } from "../agent-pool/cluster.ts";
import { operatorOf } from "./operator.ts";

test("a file that AKS would refuse is planned and applied only while it is what the app has stored", async () => {
  const world = clusterWorld({ properties: { scaleSetPriority: "Spot" } });
  const { services, agentPool } = world;
  const { run, file } = await operatorOf(world);
  const properties = { scaleSetPriority: "Spot", upgradeSettings: { maxSurge: "10%" } };
  const written = { name: "batch", resourceId: agentPool.id, properties };
  const path = file(written);
  const refusal = "properties.upgradeSettings.maxSurge: is refused by AKS: a Spot pool takes no maxSurge";
  for (const command of ["validate", "plan", "apply"])
    expect(await run(`${command} -f ${path}`)).toMatchObject({ code: 1, stderr: expect.stringContaining(refusal) });

  const previewer = new Previewer(services, { asked: [] });
  await applySpec(services, readSpec(written).spec, { by: "an earlier release", previewer });
  expect((await run(`plan -f ${path}`)).code).toBe(0);
  expect(await run(`apply -f ${path}`)).toMatchObject({ code: 0, stdout: expect.stringContaining("unchanged") });
});
