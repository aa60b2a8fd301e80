import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { LOOK_FORMAT } from "../../src/model/look.ts";
import { handleEvent } from "../../src/reconcile/events.ts";
import { handlePoison } from "../../src/reconcile/worker.ts";
import { diagnosticsOf } from "../alerts/kql.ts";
import { HOUR, world } from "../support/world.ts";

const queries = readdirSync("infra/monitoring", { recursive: true })
  .filter((file) => file.endsWith(".kql"))
  .map((file) => ({ file, query: readFileSync(`infra/monitoring/${file}`, "utf8") }));

/** The lines that the app really writes, in a run that has a little of everything. */
const logged = [];

beforeAll(async () => {
  const made = await world({ running: 2, spec: { owner: "ci" } });
  const { clock, uuid } = made.services;
  made.restart({ runtime: { clock, uuid, log: (record) => logged.push(JSON.parse(JSON.stringify(record))) } });
  await made.pool.scaleTo(1);
  await made.settle();
  made.azure.setQuota(made.scaleSet, 8);
  await made.pool.scaleTo(5);
  await made.advance(HOUR);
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

test("the host samples no record away", () => {
  const { applicationInsights } = JSON.parse(readFileSync("host.json", "utf8")).logging;
  expect(applicationInsights.samplingSettings.isEnabled).toBe(false);
});
