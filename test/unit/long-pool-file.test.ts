// A long list is read in parts, which must not show in the pools or in the errors.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { readParts } from "../../src/model/input/documents.ts";
import { readPoolFile } from "../../src/model/pool-file.ts";
import { cyclicGroups, findCycle } from "../../src/model/spec/links.ts";

const ID = "/subscriptions/s/resourceGroups/ci/providers/Microsoft.Compute/virtualMachineScaleSets/runners";
const poolsOf = (length, fields = (_index) => ({})) =>
  Array.from({ length }, (_, index) => ({ name: `p${index}`, resourceId: `${ID}${index}`, ...fields(index) }));
const pools = poolsOf(200, (index) => ({ capacity: { max: index + 1 } }));
const read = (text) => readPoolFile(Buffer.from(text));
const lineWith = (text, piece) => text.slice(0, text.indexOf(piece)).split("\n").length;

describe.each([
  ["a YAML list", stringify(pools), ""],
  ["YAML under a key", stringify({ $schema: "x", Pools: pools }), "pools"],
  ["a JSON list", JSON.stringify(pools, null, 1), ""],
  ["JSON under a key", JSON.stringify({ $schema: "x", pools }, null, 1), "pools"],
  [
    "a flow list in YAML",
    `pools: [\n${pools.map((pool) => `  ${JSON.stringify(pool)}, # one\n`).join("")}]\n`,
    "pools",
  ],
])("%s", (_, text, prefix) => {
  const atPool = (index, put) => text.replace(new RegExp(`(?<=max"?: ?)${index + 1}\\b`), put);

  test("is read in parts, and gives every pool in order", () => {
    expect([...readParts(Buffer.from(text), "pools")].length).toBeGreaterThan(5);
    expect(read(text)).toEqual(pools);
  });

  test("names a late mistake by its place in the whole file", () => {
    const wrong = atPool(190, "1.5");
    expect(() => read(wrong)).toThrow(`line ${lineWith(wrong, "1.5")}: ${prefix}[190].capacity.max: must be a whole`);
  });

  test("names the line of a late syntax error", () => {
    const wrong = atPool(190, "@");
    expect(() => read(wrong)).toThrow(`line ${lineWith(wrong, "@")}: Not valid YAML or JSON`);
  });
});

test("an alias finds the latest anchor of its name, in whichever part", () => {
  const sizes = { 0: "*size", 100: "&size {max: 2}" };
  const items = pools.map(
    ({ name, resourceId }, i) => `- {name: ${name}, resourceId: ${resourceId}, capacity: ${sizes[i] ?? "*size"}}`,
  );
  const specs = read(`$schema: &size {max: 1}\npools:\n${items.join("\n")}`);
  expect(specs.map(({ capacity }) => capacity.max)).toEqual(pools.map((_, index) => (index < 100 ? 1 : 2)));
});

test("a directive holds in every part, and an anchor in no later document", () => {
  const tagged = stringify(pools).replaceAll("max: ", "max: !y!int ");
  expect(read(`%TAG !y! tag:yaml.org,2002:\n---\n${tagged}`)).toEqual(pools);
  expect(() => read(`${stringify(pools).replace("max: ", "max: &one ")}---\nname: *one`)).toThrow('the alias "one"');
});

test("a key after the list is still checked", () => {
  expect(() => read(stringify({ pools, owner: "x" }))).toThrow('owner: is an unknown field beside "pools"');
  expect(() => read(`${stringify({ pools })}pools: []`)).toThrow('the key "pools" appears twice');
});

test("the pool that passes the limit is named by its line", () => {
  const text = poolsOf(5200).map((pool) => `- ${JSON.stringify(pool)}`);
  expect(() => read(text.join("\n"))).toThrow("line 5001: There are too many pools: the limit is 5000.");
});

test("a pool just within its own limit is read, also at the end of a part", () => {
  const labels = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`${index}`.padStart(19, "k"), "v"]));
  const large = { name: "large", resourceId: ID, kubernetes: { cluster: "c", template: { labels } } };
  expect(JSON.stringify(large).length).toBeGreaterThan(127 * 1024);
  expect(read(JSON.stringify([...pools.slice(0, 20), large])).at(-1)).toEqual(large);
});

describe("cycles", () => {
  test.each(["fallbackTo", "replaces"])("a long ring of %s is reported once, where it closes", (link) => {
    const ring = poolsOf(200, (index) => ({ capacity: {}, [link]: `p${(index + 1) % 200}` }));
    const text = ring.map((pool) => `- ${JSON.stringify(pool)}`);
    expect(() => read(text.join("\n"))).toThrow(/^line 200: \[199\]: .* form a cycle: p199, p0, p1, .* and 191 more$/);
    expect(read(text.slice(1).join("\n"))).toHaveLength(199);
  });

  test("the pools in groups are just those from which a chain leads back", () => {
    const link = fc.option(
      fc.nat(9).map((index) => `p${index}`),
      { nil: undefined, freq: 2 },
    );
    const holds = (links) => {
      const specs = new Map(poolsOf(links.length, (index) => links[index]).map((spec) => [spec.name, spec]));
      const onCycles = [...specs.keys()].filter((name) => findCycle(specs.get(name), specs));
      expect(cyclicGroups(specs).flat().sort()).toEqual(onCycles);
    };
    fc.assert(fc.property(fc.array(fc.record({ fallbackTo: link, replaces: link }), { maxLength: 9 }), holds), {
      seed: 3,
      numRuns: 500,
    });
  });
});
