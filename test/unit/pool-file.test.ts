import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { InputError } from "../../src/model/errors.ts";
import { readPoolFile } from "../../src/model/pool-file.ts";
import { costlyFiles } from "./large-files.ts";

const SEEDED = { seed: 3, numRuns: 400 };
const ID = "/subscriptions/s/resourceGroups/ci/providers/Microsoft.Compute/virtualMachineScaleSets/runners";
const spec = {
  name: "runners",
  resourceId: ID,
  owner: "Müller",
  suspended: false,
  capacity: { min: 0, max: 50 },
  scaleDownMode: "Deallocate",
  parked: { maxAge: "7d" },
  schedules: [{ name: "day", timeZone: "Europe/Berlin", days: ["Mon"], from: "07:30", min: 10 }],
};
const yaml = stringify({ pools: [spec] }, { lineWidth: 0 });
const json = JSON.stringify({ pools: [spec] }, null, "\t");

const read = (input) => readPoolFile(typeof input === "string" ? Buffer.from(input) : input);

function errorOf(input) {
  try {
    read(input);
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
  return undefined;
}

describe.each([
  ["YAML", yaml],
  ["JSON", json],
])("%s reads the same", (_, text) => {
  test.each([
    ["as it is", text],
    ["with a byte order mark", `\ufeff${text}`],
    ["with CRLF", text.replaceAll("\n", "\r\n")],
    ["as UTF-16LE", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["as UTF-16BE without a mark", Buffer.from(text, "utf16le").swap16()],
    ["with no-break spaces", text.replaceAll(" ", "\u00a0")],
    ["in a Markdown fence", `\n\`\`\`yaml\n${text}\n\`\`\`\n`],
    [
      "in other letter case",
      text.replace(/scaleDownMode|Deallocate|Mon|Europe|resourceGroups/g, (word) => word.toUpperCase()),
    ],
    ["with quoted numbers and flags", text.replace(/(?<=: )(50|10|false)/g, '"$1"')],
    ["with an ISO 8601 duration", text.replace("7d", "P1W")],
  ])("%s", (_, input) => expect(read(input)).toEqual([spec]));
});

test.each([
  ["one pool", stringify(spec)],
  ["a list", stringify([spec])],
  ["documents, some of them empty", `---\n# nothing\n---\n${stringify(spec)}---\npools: []\n`],
  ["JSON with comment lines", `// generated\n${json.replace("\n", "\n\t// the pools\n")}`],
])("a file may be %s", (_, text) => expect(read(text)).toEqual([spec]));

test("anchors, aliases and merge keys share settings between pools", () => {
  const text = `- &base {name: a, resourceId: ${ID}, capacity: &size {max: 3}}\n- {<<: *base, name: b, resourceId: ${ID}2, parked: *size}`;
  expect(read(text)[1]).toEqual({ name: "b", resourceId: `${ID}2`, capacity: { max: 3 }, parked: { max: 3 } });
});

test.each([
  [yaml.replace("max: 50", "mx: 50"), 'line 8: pools[0].capacity.mx: is an unknown field. Did you mean "max"?'],
  [`\`\`\`\n${yaml.replace("max: 50", "max: 1.5")}\`\`\``, "line 9: pools[0].capacity.max: must be a whole number"],
  [yaml.replace("min: 0", "max: 0"), 'line 8: Not valid YAML or JSON: the key "max" appears twice'],
  [yaml.replace("min: 0", "MAX: 0"), 'repeats "max"'],
  [yaml.replace("7d", "7"), "must be a duration"],
  [yaml.replace("Berlin", "Bonn"), "must be an IANA time zone"],
  [yaml.replace("pools", "pool"), 'Did you mean "pools"?'],
  [`${yaml}---\n${yaml}`, '"runners" is used twice'],
  [
    `${yaml}---\n${yaml.replace("name: runners", "name: b").replace("/ci/", "/CI/")}`,
    'already belongs to the pool "runners"',
  ],
  [`${yaml}    fallbackTo: runners`, "form a cycle"],
  [`${yaml}    __proto__: {suspended: true}`, "unknown field"],
  [`${json}]`, "Not valid YAML or JSON"],
  ["name: *missing", 'line 1: Not valid YAML or JSON: the alias "missing"'],
  [Buffer.from(yaml, "latin1"), "Save it as UTF-8"],
])("mistake %# is named", (input, message) => expect(errorOf(input)?.message).toContain(message));

describe("input past a limit is refused before it is built", () => {
  test.each(costlyFiles(400_000))("%s", (_, text, message) => expect(errorOf(text())?.message).toContain(message));

  test("and 5,000 pools that share an anchor are within it", () => {
    const pools = Array.from(
      { length: 5000 },
      (_, i) => `{name: p${i}, resourceId: ${ID}${i}, capacity: ${i ? "*c" : "&c {max: 3}"}},`,
    );
    expect(read(`pools: [${pools.join("\n  ")}]`)).toHaveLength(5000);
  });
});

describe("any input gives pools or a named error", () => {
  /** What is accepted must read back as itself, or applying what `get` prints would be a change. */
  function holds(input) {
    const error = errorOf(input);
    if (error) expect(error.message).toMatch(/^.{10,}/s);
    else expect(read(JSON.stringify({ pools: read(input) }))).toEqual(read(input));
  }

  test("bytes", () => fc.assert(fc.property(fc.uint8Array(), holds), SEEDED));

  test("a good file with pieces cut out and put in", () => {
    const piece = fc.constantFrom(
      ..."[]{}:,-#&*!|>'\"%@?\n\t ",
      "",
      "<<: ",
      "&a ",
      "*a",
      "!!binary ",
      "!!set ",
      "---\n",
      "null",
    );
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(12), piece), { minLength: 1, maxLength: 4 });
    const edit = (text, [at, length, put]) =>
      text.slice(0, at % text.length) + put + text.slice((at % text.length) + length);
    fc.assert(
      fc.property(fc.constantFrom(yaml, json), edits, (text, changes) => holds(changes.reduce(edit, text))),
      SEEDED,
    );
  });

  test("any value in any field", () => {
    const paths = [
      ...[
        "name",
        "resourceId",
        "owner",
        "suspended",
        "capacity",
        "scaleIn",
        "warmUp",
        "schedules",
        "fallbackTo",
        "properties",
        "kubernetes",
      ].map((field) => [field]),
      ...["min", "max", "desired"].map((field) => ["capacity", field]),
      ...["timeZone", "days", "from", "to", "start", "max"].map((field) => ["schedules", 0, field]),
    ];
    const check = (path, value) => {
      const changed = structuredClone(spec);
      path.slice(0, -1).reduce((inner, step) => inner[step], changed)[path.at(-1)] = value;
      holds(JSON.stringify(changed));
    };
    fc.assert(
      fc.property(
        fc.constantFrom(...paths),
        fc.oneof(fc.jsonValue(), fc.nat(60), fc.string({ unit: "binary" })),
        check,
      ),
      SEEDED,
    );
  });
});
