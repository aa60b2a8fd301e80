import { expect, test } from "vitest";
import { compileQuery } from "./kql.ts";

test.each([
  "traces | take 1",
  "traces | where timestamp > ago(5m)",
  'traces | where message == "a" or message == "b"',
  "traces | extend size = strlen(message)",
  "traces | summarize latest = max(timestamp)",
  "traces | summarize arg_max(timestamp, message)",
  "traces | project tostring(message)",
  "let all = traces; all",
])("the evaluator refuses %s, before it sees a row", (query) => {
  expect(() => compileQuery(query)).toThrow("cannot evaluate");
});

test("it refuses a column that is not there", () => {
  expect(() => compileQuery("traces | project pool")).toThrow("pool");
});

test("a count of nothing is one row, and no row when it is grouped", () => {
  expect(compileQuery("traces | summarize lines = count()")([])).toEqual([{ lines: 0 }]);
  expect(compileQuery("traces | summarize lines = count() by message")([])).toEqual([]);
});

test("arg_max keeps the latest row of each group, and a missing field is empty text", () => {
  const query = `traces | extend record = parse_json(message)
    | summarize arg_max(timestamp, record) by pool = tostring(record.pool)
    | project pool, reason = tostring(record.reason)`;
  const rows = [
    { timestamp: 2, message: '{"pool":"a","reason":"late"}' },
    { timestamp: 1, message: '{"pool":"a","reason":"early"}' },
    { timestamp: 1, message: '{"pool":"b"}' },
  ];
  expect(compileQuery(query)(rows)).toEqual([
    { pool: "a", reason: "late" },
    { pool: "b", reason: "" },
  ]);
});
