import { expect, test } from "vitest";
import { _agentPoolPropertiesDeserializer } from "../../node_modules/@azure/arm-containerservice/dist/esm/models/models.js";
import type { FieldTable } from "../../src/model/agent-pool/field.ts";
import { PROPERTIES } from "../../src/model/agent-pool/table.ts";

/** Every path that the SDK reads from a reply, found by handing it one that has whatever it asks for. */
function pathsInSdk() {
  const paths = new Set<string>();
  const reply = (path: string[]): unknown =>
    new Proxy(
      {},
      {
        ownKeys: () => ["*"],
        getOwnPropertyDescriptor: () => ({ enumerable: true, configurable: true }),
        get(_, key) {
          if (key === "map") return (read) => [read(reply(path))];
          // An error's details are errors, without end.
          if (typeof key === "symbol" || path.length > 6) return undefined;
          paths.add([...path, key].join("."));
          return reply([...path, key]);
        },
      },
    );
  _agentPoolPropertiesDeserializer(reply([]));
  return [...paths];
}

function covers(table: FieldTable, [name, ...rest]: string[]): boolean {
  const field = table[name];
  if (!field) return false;
  if (rest.length === 0 || ["readOnly", "unsupported", "keys"].includes(field.kind)) return true;
  if (field.kind === "namedGroups") return rest.length === 1 || covers(field.members, rest.slice(1));
  return "members" in field && covers(field.members, rest);
}

function pathsIn(table: FieldTable): string[] {
  return Object.entries(table).flatMap(([name, field]) => {
    const prefix = field.kind === "namedGroups" ? `${name}.*` : name;
    return [name, ...("members" in field ? pathsIn(field.members).map((inner) => `${prefix}.${inner}`) : [])];
  });
}

const missingFrom = (table: FieldTable) => pathsInSdk().filter((path) => !covers(table, path.split(".")));

test("the table has every agent pool property of the installed SDK, at any depth", () => {
  expect(missingFrom(PROPERTIES)).toEqual([]);
});

test("the table has nothing that the SDK lacks", () => {
  const known = new Set(pathsInSdk());
  expect(pathsIn(PROPERTIES).filter((path) => !known.has(path))).toEqual([]);
});

test("a nested property that the table lacks is noticed", () => {
  const { enableVTPM: _, ...members } = PROPERTIES.securityProfile.members;
  expect(missingFrom({ ...PROPERTIES, securityProfile: { kind: "group", members } })).toEqual([
    "securityProfile.enableVTPM",
  ]);
});
