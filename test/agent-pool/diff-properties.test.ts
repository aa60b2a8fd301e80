import fc from "fast-check";
import { expect, test } from "vitest";
import type { FieldTable } from "../../src/model/agent-pool/field.ts";
import { propertiesSchema } from "../../src/model/agent-pool/schema.ts";
import { PROPERTIES } from "../../src/model/agent-pool/table.ts";
import { diffSettings, writable } from "../../src/plan/facts/settings/diff.ts";
import { nextApplied } from "../../src/plan/facts/settings/owned-keys.ts";
import { createBody, updateBody } from "../../src/plan/kinds/aks-body.ts";
import { validProperties, valuesFor } from "./arbitraries.ts";
import { livePool } from "./pools.ts";

const seeded = { seed: 4, numRuns: 300 };

/** A pool that holds what it was sent. */
const echo = (body) => livePool({ ...body, currentOrchestratorVersion: undefined });

test("reading valid properties again changes nothing", () => {
  fc.assert(
    fc.property(validProperties, (wanted) => {
      expect(propertiesSchema.parse(JSON.parse(JSON.stringify(wanted)))).toEqual(wanted);
    }),
    seeded,
  );
});

test("from any spec to any other, one write leaves nothing to write, and what needs a new pool stays reported", () => {
  fc.assert(
    fc.property(validProperties, validProperties, (first, wanted) => {
      const live = echo(createBody({ wanted: first }));
      const before = {
        wanted,
        live: structuredClone(live),
        applied: nextApplied({ wanted: first, live, applied: {} }),
      };
      const differences = diffSettings(before);
      const body = updateBody({ ...before, differences, count: 3 });
      const after = diffSettings({ wanted, live: echo(body), applied: nextApplied(before) });

      expect(writable(after)).toEqual([]);
      expect(after).toEqual(differences.filter(({ change }) => change !== "InPlace"));
      expect(JSON.parse(JSON.stringify(differences))).toEqual(differences);
      expect(before.live).toEqual(live);
    }),
    seeded,
  );
});

/** For each setting in the table, two sets of properties that differ in it alone. */
function changesIn(table: FieldTable): { field: string; from: object; to: object }[] {
  return Object.entries(table).flatMap(([name, field]) => {
    if (field.kind === "setting") {
      const values = valuesFor(field.schema);
      expect(values.length, name).toBeGreaterThan(1);
      return [{ field: name, from: { [name]: values[0] }, to: { [name]: values.at(-1) } }];
    }
    if (!("members" in field)) return [];
    const wrap = (inner) => ({
      [name]: { group: inner, namedGroups: { zone: inner }, groupList: [inner] }[field.kind],
    });
    return changesIn(field.members).map((inner) => ({
      field: { group: `${name}.${inner.field}`, namedGroups: `${name}.zone.${inner.field}`, groupList: name }[
        field.kind
      ],
      from: wrap(inner.from),
      to: wrap(inner.to),
    }));
  });
}

test("a real change to any setting in the table is noticed, and only that", () => {
  const changes = changesIn(PROPERTIES);
  expect(changes.length).toBeGreaterThan(100);
  for (const { field, from, to } of changes) {
    const live = livePool({ scaleSetPriority: "Spot", ...from });
    const fieldsFor = (wanted) => diffSettings({ wanted, live, applied: {} }).map((difference) => difference.field);
    expect(fieldsFor(from)).toEqual([]);
    expect(fieldsFor(to)).toEqual([field]);
  }
});
