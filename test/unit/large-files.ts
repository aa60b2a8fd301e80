// Files that cost a careless reader far more than their size, each with what its refusal must say.

const numbers = `[${Array(4000).fill(1)}]`;
const lines = (count: number, line: (index: number) => string): string =>
  Array.from({ length: count }, (_, index) => `${line(index)}\n`).join("");

function bomb(seed: string, wrap: (aliases: string[]) => string, levels = 12): string {
  return `- &a0 ${seed}\n${lines(levels, (level) => `- &a${level + 1} ${wrap(Array(9).fill(`*a${level}`))}`)}`;
}

const listBomb = (seed: string, levels?: number): string => bomb(seed, (aliases) => `[${aliases}]`, levels);

/** Those that repeat a piece are about `bytes` long. */
export function costlyFiles(bytes: number): [name: string, text: () => string, refusal: string][] {
  const filled = (piece: string): string => piece.repeat(Math.floor(bytes / piece.length));
  return [
    ["too many bytes", () => "x".repeat(5_000_000), "4 MiB"],
    ["nested lists", () => filled("["), "32 levels"],
    ["nested blocks", () => filled("- "), "32 levels"],
    ["nesting through aliases", () => `- &a0 x\n${lines(40, (i) => `- &a${i + 1} [*a${i}]`)}`, "32 levels"],
    ["an alias bomb", () => listBomb("x"), "aliases written out"],
    ["a bomb of empty maps that merge", () => bomb("{}", (aliases) => `{<<: [${aliases}]}`), "aliases written out"],
    ["a bomb of nested lists", () => listBomb("[[[[]]]]", 6), "aliases written out"],
    ["a bomb in each document", () => `${listBomb("xxxxxxxx", 5)}---\n`.repeat(4000), "aliases written out"],
    [
      "one long text under many aliases",
      () => `owner: [&a ${"x".repeat(100_000)}, ${Array(4000).fill("*a")}]`,
      "aliases written out",
    ],
    ["an alias inside its own anchor", () => "&a {<<: *a}", "after the whole of its anchor"],
    ["many items", () => filled("- a\n"), "limit is 5000"],
    ["many JSON items", () => `[${filled("1,")}1]`, "limit is 5000"],
    ["many documents", () => filled("---\n"), "limit is 5000"],
    [
      "lists of numbers for pools",
      () => `pools:\n${filled(`- ${numbers}\n`)}`,
      "line 2: pools[0]: must be a set of fields",
    ],
    ["lists of numbers in pools", () => `[${filled(`{"a":${numbers}},`)}]`, "[0].a: is an unknown field"],
    [
      "lists of numbers in documents",
      () => filled(`---\na: ${numbers}\nresourceId: x\n`),
      "line 2: a: is an unknown field",
    ],
    ["lists of numbers in one pool", () => `- a: [${filled(`${numbers},`)}]`, "128 KiB"],
    ["block lists in one pool", () => `a:\n${filled(`-\n${" - 1\n".repeat(4000)}`)}`, "128 KiB"],
    [
      "wide maps in one pool",
      () => lines(100, (i) => `k${i}: {${Array.from({ length: 4000 }, (_, key) => `k${key}`)}}`),
      "128 KiB",
    ],
    ["many syntax errors", () => filled("]"), "line 1: Not valid YAML or JSON"],
    ["many commas", () => `[${filled(",")}]`, "128 KiB"],
    ["many errors in each document", () => filled(`---\n[${",".repeat(100_000)}]\n`), "line 2: Not valid YAML or JSON"],
    ["many bad escapes", () => filled(`- "${"\\q".repeat(100_000)}"\n`), "line 1: Not valid YAML or JSON"],
    ["many unknown tags", () => filled(`- [${"!t a,".repeat(4000)}]\n`), "must be a set of fields"],
    ["many directives", () => filled("%A\n"), "128 KiB"],
    ["one long quoted text", () => `owner: "${filled("x")}"`, "128 KiB"],
    ["one text of many lines", () => `owner: |\n${filled(" x\n")}`, "128 KiB"],
    ["many blank lines", () => `${filled("\n")}nam: x`, `line ${bytes + 1}: nam: is an unknown field`],
    ["many comments", () => `name: x\n${filled("  #\n")}nam: x`, `line ${bytes / 4 + 2}: nam: is an unknown field`],
  ];
}
