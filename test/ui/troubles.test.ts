// The troubles that need a cluster or an agent pool, on the virtual clock.
import { expect, test } from "vitest";
import { troubles } from "../../src/cli/demo/troubles.ts";
import { autoscaled, KINDS, kubeWorld, MINUTE } from "../kubernetes/scenarios/kube-world.ts";

const trouble = (name) => troubles.find(({ id }) => id === name);

test.each(KINDS)("added pods make an empty $kind grow by a node for each", async ({ aks }) => {
  const setup = aks ? { properties: { nodeTaints: ["team=data:NoSchedule"] } } : {};
  const scene = await kubeWorld({ aks, running: 0, spec: autoscaled(), ...setup });
  const spec = { ...scene.pool.spec, name: scene.pool.name, resourceId: scene.pool.resourceId };
  const [joined, alone] = [scene.cluster, undefined].map((cluster) => ({ ...scene, clusterFor: () => cluster }));
  expect([joined, alone].map((each) => trouble("pods").suits(each, spec))).toEqual([true, false]);

  trouble("pods").cause(joined, spec);
  await scene.advance(5 * MINUTE);
  expect(scene.pool.machines()).toMatchObject({ everCreated: 6 });
});

test("a label that was edited behind our back is put right", async () => {
  const spec = { properties: { nodeLabels: { team: "data" } } };
  const scene = await kubeWorld({ aks: true, running: 1, spec, ...spec });
  const labels = () => scene.azure.agentPool("work").properties.nodeLabels;
  await scene.advance(5 * MINUTE);

  trouble("change").cause(scene, { ...spec, name: "work", resourceId: scene.pool.resourceId });
  expect(labels()).toEqual({ team: "edited" });
  await scene.advance(10 * MINUTE);
  expect(labels()).toEqual({ team: "data" });
});
