import { expect, test } from "vitest";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { HOUR, MINUTE, World } from "../support/world.ts";

const { subscription } = sandboxDefaults;

function scene(allowedActions = ["*"]) {
  const made = new World({ sandbox: { allowedActions } });
  made.sweeps = false;
  made.deliversEvents = false;
  const set = made.azure.addScaleSet({ name: "Web", running: 3 });
  const read = async (scope = { subscription }) => (await made.services.azure.readGraph([scope], [])).value;
  return Object.assign(made, { set, read });
}

test.each([
  [0, 2],
  [9, 5],
  [4, 4],
])("a setting of 2 to 5 turns a manual size of %i into %i within a minute", async (manual, bounded) => {
  const { azure, set, advance, settle } = scene();
  azure.autoscale.add({ target: set, min: 2, max: 5 });
  azure.others.resize(set, manual);
  await advance(MINUTE);
  expect(azure.scaleSet(set).capacity).toBe(bounded);
  expect(await settle()).toBe(true);
  expect(azure.machines(set).running).toBe(bounded);
  expect(azure.audit.otherCalls).toHaveLength(manual === bounded ? 1 : 2);
});

test.each(["disable", "remove"])("after %s, a setting leaves the size alone", async (verb) => {
  const { azure, set, advance } = scene();
  const setting = azure.autoscale.add({ target: set, min: 2, max: 5 });
  azure.others.resize(set, 9);
  azure.autoscale[verb](setting);
  await advance(HOUR);
  expect(azure.machines(set).running).toBe(9);
});

test("a setting outlives its set, and then does nothing", async () => {
  const { azure, set, settle } = scene();
  azure.autoscale.add({ target: set, min: 5, max: 5 });
  azure.others.deleteScaleSet(set);
  expect(await settle()).toBe(true);
  expect(azure.audit.otherCalls).toHaveLength(1);
});

test("Resource Graph shows each change to a setting after its lag", async () => {
  const { azure, set, advance, read } = scene();
  const setting = azure.autoscale.add({ target: set, name: "By-CPU", min: 2, max: 5 });
  const row = { id: setting.id, name: "By-CPU", target: set.id.toLowerCase(), enabled: true };
  expect((await read()).autoscaleSettings).toEqual([]);
  await advance(MINUTE);
  azure.autoscale.disable(setting);
  expect((await read()).autoscaleSettings).toEqual([row]);
  await advance(MINUTE);
  azure.autoscale.remove(setting);
  expect((await read()).autoscaleSettings).toEqual([{ ...row, enabled: false }]);
  await advance(MINUTE);
  expect((await read()).autoscaleSettings).toEqual([]);
});

test("one call finds the settings of a resource group's sets, wherever they lie, and no others", async () => {
  const { azure, set, read } = scene();
  const outside = azure.addScaleSet({ name: "outside", group: "elsewhere", running: 3 });
  azure.autoscale.add({ target: set, name: "ours", group: "monitoring", min: 2, max: 5, isOld: true });
  azure.autoscale.add({ target: outside, name: "theirs", group: "sandbox", min: 2, max: 5, isOld: true });
  const rows = await read({ subscription, group: "sandbox" });
  expect(rows).toMatchObject({ sets: [{ capacity: 3 }], autoscaleSettings: [{ name: "ours" }] });
  expect(azure.audit.calls).toHaveLength(1);
});

test("without the right to read settings, the sets still come", async () => {
  const { azure, set, read } = scene(["Microsoft.Compute/*"]);
  azure.autoscale.add({ target: set, min: 2, max: 5, isOld: true });
  expect(await read()).toMatchObject({ sets: [{ capacity: 3 }], autoscaleSettings: [] });
});
