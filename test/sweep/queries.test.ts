import { createRequire } from "node:module";
import { describe, expect, test } from "vitest";
import { powerQuery, resourcesQuery } from "../../src/azure/graph-queries.ts";
import { switchTable } from "../../src/sandbox/switches.ts";
import { sandboxDefaults } from "../../src/sandbox/world.ts";
import { World } from "../support/world.ts";

const require = createRequire(import.meta.url);
require("@kusto/language-service-next/bridge.js");
require("@kusto/language-service-next/Kusto.Language.Bridge.js");
const { GlobalState, KustoCode, Symbols } = globalThis.Kusto.Language;

/** Columns that Microsoft documents for every table of resources. */
const columns =
  "(id: string, type: string, subscriptionId: string, resourceGroup: string, sku: dynamic, properties: dynamic, tags: dynamic)";
const tables = ["resources", "computeresources"].map((name) => Symbols.TableSymbol.From(columns).WithName(name));
const globals = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("graph", tables));

function analyse(query) {
  const code = KustoCode.ParseAndAnalyze(query, globals);
  const items = (list) => Array.from({ length: list.Count }, (_, index) => list.getItem(index));
  return {
    problems: items(code.GetDiagnostics()).map(({ Message }) => Message),
    columns: items(code.ResultType.Columns).map(({ Name }) => Name),
  };
}

const { subscription } = sandboxDefaults;

test.each([
  ["a subscription", [{ subscription }]],
  ["resource groups", ["a", "grüppe_(1).x"].map((group) => ({ subscription, group }))],
  ["both", [{ subscription: "s" }, { subscription, group: "a" }]],
  ["a name that tries to end its quotes", [{ subscription, group: "a\\') | project secret //\n" }]],
])("the queries for %s pass Microsoft's parser", (_, scopes) => {
  expect(analyse(resourcesQuery(scopes))).toEqual({
    problems: [],
    columns: ["id", "capacity", "tags", "nodeGroup", "profiles", "target", "enabled"],
  });
  for (const [orchestration, after] of [["Uniform"], ["Flexible"], ["Uniform", "/a'b"], ["Flexible", "/a"]]) {
    expect(analyse(powerQuery(scopes, orchestration, after))).toEqual({
      problems: [],
      columns: ["id", "total", "running", "deallocated"],
    });
  }
});

test("the parser objects to a column that is not documented", () => {
  expect(analyse(resourcesQuery([{ subscription }]).replace("sku.", "size.")).problems).toHaveLength(1);
});

test("the sandbox refuses a query that it does not know", () => {
  const body = JSON.stringify({ subscriptions: [subscription], query: "resources | count" });
  const url = "/providers/Microsoft.ResourceGraph/resources?api-version=2024-04-01";
  expect(new World().azure.handle({ method: "POST", url, body }).status).toBe(400);
});

test("every page is read, of the scopes alone, waiting for the quota when it is spent", async () => {
  const made = new World();
  for (let index = 0; index < 1001; index++) made.azure.addScaleSet({ name: `set-${index}`, running: 1 });
  made.azure.addScaleSet({ name: "outside", group: "elsewhere", running: 1 });
  const { azure, clock } = made.services;
  clock.sleep = async (ms) => {
    made.now += ms;
  };
  for (let round = 0; round < 4; round++) {
    const { value } = await azure.readGraph([{ subscription, group: "sandbox" }], ["Uniform"]);
    expect([value.sets.length, value.power.Uniform.size]).toEqual([1001, 1001]);
  }
  expect(made.azure.audit.calls.map(({ status }) => status)).toEqual(Array(16).fill(200));
});

describe.each(switchTable.summaryPastFirstPage)("where a summary past its first page is %s", (summaryPastFirstPage) => {
  test.each([
    [999, 2],
    [1000, 2],
    [1001, 4],
    [2000, 4],
    [2001, 6],
  ])("the machines of all %i sets are counted in %i calls", async (sets, calls) => {
    const made = new World({ sandbox: { switches: { summaryPastFirstPage }, throttling: false } });
    const added = Array.from({ length: sets }, (_, index) =>
      made.azure.addScaleSet({ name: `Set-${index}`, running: 1, parked: index % 2 }),
    );
    const { value } = await made.services.azure.readGraph([{ subscription, group: "sandbox" }], ["Uniform"]);
    const counted = added.map(({ id }) => value.power.Uniform.get(id.toLowerCase())?.total);
    expect(counted).toEqual(added.map((_, index) => 1 + (index % 2)));
    expect(made.azure.audit.calls).toHaveLength(calls);
  });
});
