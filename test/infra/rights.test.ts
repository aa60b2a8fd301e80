import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { LINKED_RIGHTS } from "../../src/model/agent-pool/linked-resources.ts";
import { allows, FURTHER_RIGHTS, RIGHTS } from "../../src/model/rights.ts";
import { clusterWorld } from "../kubernetes/scenarios/kube-world.ts";
import { ALL_RIGHTS, MINUTE, world } from "../support/world.ts";

const SETS = "Microsoft.Compute/virtualMachineScaleSets";
const MACHINES = "Microsoft.Compute/virtualMachines";
const CLUSTERS = "Microsoft.ContainerService/managedClusters";

const scaled = (set, desired, scaleDownMode) => async (allowedActions) => {
  const spec = { capacity: { desired }, scaleDownMode };
  const { azure, advance } = await world({ ...set, spec, options: { sandbox: { allowedActions } } });
  await advance(10 * MINUTE);
  return azure.machines("runners").running === desired;
};

const scaledAgentPool = (running, desired) => async (allowedActions) => {
  const { azure, advance, addPool } = clusterWorld({ aks: true });
  azure.setAllowedActions(allowedActions);
  await addPool({ running, spec: { capacity: { desired } } });
  await advance(15 * MINUTE);
  return azure.machines("work").running === desired;
};

/** For each right that is not a read, something that users ask for. Each says whether it came true. */
const STORIES = {
  [`${SETS}/write`]: scaled({ running: 1 }, 2, "Delete"),
  [`${SETS}/start/action`]: scaled({ parked: 1 }, 1, "Deallocate"),
  [`${SETS}/deallocate/action`]: scaled({ running: 2 }, 1, "Deallocate"),
  [`${SETS}/delete/action`]: scaled({ running: 2 }, 1, "Delete"),
  [`${MACHINES}/start/action`]: scaled({ mode: "Flexible", parked: 1 }, 1, "Deallocate"),
  [`${MACHINES}/deallocate/action`]: scaled({ mode: "Flexible", running: 2 }, 1, "Deallocate"),
  [`${CLUSTERS}/agentPools/write`]: scaledAgentPool(1, 2),
  [`${CLUSTERS}/agentPools/deleteMachines/action`]: scaledAgentPool(2, 1),
  [`${CLUSTERS}/listClusterUserCredential/action`]: scaledAgentPool(2, 1),
};

test.each(ALL_RIGHTS.filter((action) => !action.endsWith("/read")))("%s is needed", async (action) => {
  expect(await STORIES[action](ALL_RIGHTS)).toBe(true);
  expect(await STORIES[action](ALL_RIGHTS.filter((other) => other !== action))).toBe(false);
});

test("the scenarios run under the role, so a call outside it is refused", async () => {
  const { azure, scaleSet } = await world({ running: 1 });
  expect(azure.handle({ method: "DELETE", url: `${scaleSet.id}?api-version=2026-04-01` }).status).toBe(403);
});

test("observing takes read rights alone", async () => {
  const options = {
    settings: { observeOnly: true },
    sandbox: { allowedActions: [...RIGHTS.read, ...RIGHTS.subscription] },
  };
  const { azure, advance, pool } = await world({ running: 2, spec: { capacity: { desired: 5 } }, options });
  await advance(30 * MINUTE);
  expect(await pool.status()).toMatchObject({ target: 5, counts: { running: 2 } });
  expect(azure.audit.calls.filter(({ status }) => status === 403)).toEqual([]);
});

test("the manual explains every action", () => {
  const manual = readFileSync("docs/rights.md", "utf8");
  expect(new Set(manual.match(/(?<=^\| `)Microsoft\.[^`]+/gm))).toEqual(
    new Set([...ALL_RIGHTS, ...FURTHER_RIGHTS.flexible, ...Object.values(LINKED_RIGHTS).map(({ action }) => action)]),
  );
});

test("permissions are read as ARM reads them: wildcards, any case, and exclusions within one role only", () => {
  const role = (actions, notActions = []) => ({ actions, notActions });
  const write = `${SETS}/write`;
  expect(allows([role(["microsoft.compute/*"])], write)).toBe(true);
  expect(allows([role(["*/read"]), role([`${MACHINES}/*`])], write)).toBe(false);
  expect(allows([role(["*"], ["*/Write"])], write)).toBe(false);
  expect(allows([role(["*"], ["*/Write"]), role([write])], write)).toBe(true);
});
