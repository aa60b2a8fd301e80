import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { beforeAll, expect, test } from "vitest";
import { ASKED_FOR } from "../../src/model/held.ts";
import { LOOK_FORMAT } from "../../src/model/look.ts";
import { handleEvent } from "../../src/reconcile/events.ts";
import { handlePoison } from "../../src/reconcile/worker.ts";
import { MINUTE, world } from "../support/world.ts";

const require = createRequire(import.meta.url);
require("@kusto/language-service-next/bridge.js");
require("@kusto/language-service-next/Kusto.Language.Bridge.js");
const { KustoCode, GlobalState, Symbols } = globalThis.Kusto.Language;

const queries = readdirSync("infra/monitoring", { recursive: true })
  .filter((file) => file.endsWith(".kql"))
  .map((file) => ({ file, query: readFileSync(`infra/monitoring/${file}`, "utf8") }));

const traces = Symbols.TableSymbol.From("(timestamp: datetime, message: string)").WithName("traces");
const database = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("insights", [traces]));

function diagnosticsOf(query) {
  const found = KustoCode.ParseAndAnalyze(query, database).GetDiagnostics();
  return Array.from({ length: found.Count }, (_, index) => found.getItem(index).Message);
}

/** The lines that the app really writes, in a run that has a little of everything. */
const logged = [];

beforeAll(async () => {
  const made = await world({ running: 2 });
  const { clock, uuid } = made.services;
  made.restart({ runtime: { clock, uuid, log: (record) => logged.push(JSON.parse(JSON.stringify(record))) } });
  await made.pool.scaleTo(1);
  await made.settle();
  made.azure.setQuota(made.scaleSet, 8);
  await made.pool.scaleTo(5);
  await made.advance(10 * MINUTE);
  await handleEvent(made.services, {});
  await handlePoison(made.services, { format: LOOK_FORMAT, token: "t", look: { kind: "pass", pool: "runners" } });
});

test("the check of queries finds bad syntax and unknown columns", () => {
  expect(diagnosticsOf("traces | where")).not.toEqual([]);
  expect(diagnosticsOf("traces | project pool")).toEqual([expect.stringContaining("pool")]);
});

test.each(queries)("$file is valid and reads only fields that its records have", ({ query }) => {
  expect(diagnosticsOf(query)).toEqual([]);
  const events = /record\.event\) (?:==|in) (.*)/.exec(query)[1].match(/\w+/g);
  const records = logged.filter(({ event }) => events.includes(event));
  expect(new Set(records.map(({ event }) => event))).toEqual(new Set(events));
  const fields = [...query.matchAll(/record(?:\.([\w.]+)|\["(\w+)"\])/g)].map(([, dotted, quoted]) => dotted ?? quoted);
  expect(fields.filter((field) => !records.some((record) => field in record))).toEqual([]);
});

test("a pool that waits on its owner raises no alert", () => {
  const { query } = queries.find(({ file }) => file.endsWith("pool-blocked.kql"));
  const exempt = /where reason !in (.*)/.exec(query)[1].match(/\w+/g);
  expect(exempt).toEqual(ASKED_FOR);
});

test("the host samples no record away", () => {
  const { logLevel, applicationInsights } = JSON.parse(readFileSync("host.json", "utf8")).logging;
  expect(applicationInsights.samplingSettings.isEnabled).toBe(false);
  expect(logLevel.default).toBe("Information");
});
