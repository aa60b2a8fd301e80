import fc from "fast-check";
import * as z from "zod";
import type { Field, FieldTable } from "../../src/model/agent-pool/field.ts";
import { agentPoolFindings } from "../../src/model/agent-pool/rules.ts";
import { propertiesSchema } from "../../src/model/agent-pool/schema.ts";
import { PROPERTIES } from "../../src/model/agent-pool/table.ts";

// Drawn from the table, so that a field added there is covered here too.

const ids = ["a", "b"].map((name) => `/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/things/${name}`);
const SAMPLES = [
  ...["Standard_D4s_v5", "Standard_D8s_v5", "33%", "2", "aGVsbG8=", "32768 60999", "1024 65000", ...ids],
  ...[["1"], ["2", "3"], [], ids, ids.slice(1), 0.25, -1],
];

const words = fc.constantFrom("a", "b", "data", "7");
const keys = fc.constantFrom("team", "tier", "constructor", "example.com.gpu");
const effects = fc.constantFrom("NoSchedule", "NoExecute");

const SPECIAL: Record<string, fc.Arbitrary<unknown>> = {
  vmSize: fc.constantFrom("Standard_D4s_v5", "standard_ds2_v2"),
  count: fc.integer({ min: 1, max: 4 }),
  orchestratorVersion: fc.constantFrom("1.30", "1.30.9", "1.31"),
  nodeLabels: fc.dictionary(keys, words, { noNullPrototype: true }),
  tags: fc.dictionary(keys, words, { noNullPrototype: true }),
  nodeTaints: fc
    .uniqueArray(fc.tuple(keys, words, effects), { selector: ([key]) => key, maxLength: 3 })
    .map((taints) => taints.map(([key, value, effect]) => `${key}=${value}:${effect}`)),
};

export function valuesFor(schema: z.ZodType): unknown[] {
  const json = z.toJSONSchema(schema);
  if (json.enum) return json.enum;
  if (json.type === "boolean") return [true, false];
  if (json.type === "integer") return [Math.max(json.minimum ?? 1, 1), json.maximum];
  return SAMPLES.filter((sample) => typeof sample === (json.type === "array" ? "object" : json.type)).filter(
    (sample) => schema.safeParse(sample).success,
  );
}

function someOf(table: FieldTable, most: number): fc.Arbitrary<Record<string, unknown>> {
  const members = Object.entries(table).flatMap(([name, field]) => {
    const values = SPECIAL[name] ?? valuesOf(field);
    return values ? [{ weight: name in SPECIAL ? 6 : 1, arbitrary: values.map((value) => [name, value]) }] : [];
  });
  return fc.array(fc.oneof(...members), { maxLength: most }).map(Object.fromEntries);
}

function valuesOf(field: Field): fc.Arbitrary<unknown> | undefined {
  if (field.kind === "setting") return fc.constantFrom(...valuesFor(field.schema));
  if (field.kind === "group") return someOf(field.members, 3);
  if (field.kind === "namedGroups") return fc.record({ "cluster.local": someOf(field.members, 3) });
  if (field.kind === "groupList") {
    const members = Object.entries(field.members).map(([name, member]) => [name, valuesOf(member)]);
    return fc.array(fc.record(Object.fromEntries(members)), { maxLength: 2 });
  }
  return undefined;
}

const { enableAutoScaling: _on, minCount: _min, maxCount: _max, ...independent } = PROPERTIES;

const autoscaler = fc.constantFrom(
  {},
  { enableAutoScaling: false },
  { enableAutoScaling: true, minCount: 1, maxCount: 2 },
  { enableAutoScaling: true, minCount: 4, maxCount: 6 },
);

export const validProperties = fc
  .tuple(someOf(independent, 10), autoscaler)
  .map(([some, scaling]) => propertiesSchema.parse({ ...some, ...scaling }))
  .filter((properties) => agentPoolFindings({ poolName: "batch", properties }).length === 0);
