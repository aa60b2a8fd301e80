import { expect, test } from "vitest";
import { inventedFields } from "./shapes.ts";

const recorded = [{ value: [{ name: "a", zones: [null] }] }, { value: [], nextLink: "next" }];

test.each([
  ["fewer fields", { value: [{ name: "b" }] }, []],
  ["the fields of two recordings", { value: [{ name: "b", zones: ["1"] }], nextLink: "next" }, []],
  ["a field on one item", { value: [{}, { properties: { vmId: "x" } }] }, ["value[].properties: in no recorded reply"]],
  ["an empty object", { value: [{ tags: {} }] }, ["value[].tags: in no recorded reply"]],
  ["a field at another depth", { name: "b" }, ["name: in no recorded reply"]],
  ["another type", { value: [{ name: 1 }] }, ["value[].name: served as number, recorded as string"]],
])("a reply with %s", (_, served, findings) => {
  expect(inventedFields([served], recorded)).toEqual(findings);
});

test("an exception covers its own field alone, and is reported once nothing needs it", () => {
  const served = [{ sku: { name: "a" }, skuProfile: {} }];
  expect(inventedFields(served, recorded, { sku: "documented", nextLink: "documented" })).toEqual([
    "skuProfile: in no recorded reply",
    "nextLink: a needless exception",
  ]);
});

test("a comparison with nothing does not pass", () => {
  expect([inventedFields([], recorded), inventedFields([{}], [])].flat()).toHaveLength(2);
});
