import { Composer, type CST, type Document, isMap, isNode, isScalar, isSeq, LineCounter, visit } from "yaml";
import { InputError, messageOf } from "../errors.ts";
import { quoted } from "../wording.ts";
import { AliasResolver } from "./aliases.ts";
import { withoutPasteMarks } from "./pasted.ts";
import { type Part, tokensOf } from "./syntax.ts";
import { decodeText } from "./text.ts";

export type Path = readonly PropertyKey[];

export interface SourceDocument {
  value: unknown;
  /** The line of the value at a path, or of its nearest parent that is in the file. */
  lineOf(path: Path): number;
}

type Refuse = (offset: number | undefined, message: string) => InputError;

/** Reads YAML or JSON into its non-empty documents. */
export function readDocuments(bytes: Uint8Array): SourceDocument[] {
  return [...readParts(bytes)];
}

/** The same, as far as the caller goes on asking, and with a long list in parts; see `tokensOf`. */
export function* readParts(bytes: Uint8Array, listKey?: string): Generator<SourceDocument & Part> {
  const lines = new LineCounter();
  const lineAt = (offset: number | undefined): number => lines.linePos(offset ?? 0).line;
  const refuse: Refuse = (offset, message) =>
    new InputError([{ path: "", line: lineAt(offset), message: `Not valid YAML or JSON: ${message}` }]);
  const aliases = new AliasResolver((name, offset) =>
    refuse(offset, `the alias ${quoted(name)} must come after the whole of its anchor`),
  );
  const tokens = tokensOf(withoutPasteMarks(decodeText(bytes)), lines, listKey);
  for (const [document, part] of composed(tokens, refuse)) {
    checkKeysAndKeepNumbers(document, refuse);
    aliases.resolve(document.contents, part.continued);
    const value = contentOf(document, refuse);
    if (value !== null) yield { ...part, value, lineOf: (path) => lineAt(offsetOf(document.contents, path)) };
  }
}

function* composed(tokens: Iterable<[CST.Token, Part]>, refuse: Refuse): Generator<[Document.Parsed, Part]> {
  // The library's own check for repeated keys is quadratic.
  const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: "silent" });
  stopAtFirstError(composer, refuse);
  // The composer gives a document only once it has the next.
  const waiting: Part[] = [];
  function* noting(): Generator<CST.Token> {
    for (const [token, part] of tokens) {
      if (token.type === "document") waiting.push(part);
      yield token;
    }
  }
  for (const document of composer.compose(noting())) yield [document, waiting.shift() as Part];
}

type OnError = (source: unknown, code: string, message: string, isWarning?: boolean) => void;

/** The composer keeps an `Error` with its stack for every mistake and warning, and has no option against that. */
function stopAtFirstError(composer: Composer, refuse: Refuse): void {
  const keep: OnError = Reflect.get(composer, "onError");
  const onError: OnError = (source, code, message, isWarning) => {
    if (isWarning) return;
    keep(source, code, message);
    const [first] = composer.streamInfo().errors;
    throw refuse(first?.pos[0], first?.message ?? message);
  };
  Object.assign(composer, { onError });
}

function checkKeysAndKeepNumbers(document: Document.Parsed, refuse: Refuse): void {
  const [error] = document.errors;
  if (error) throw refuse(error.pos[0], error.message);
  visit(document, {
    Map(_, map) {
      const keys = new Set<unknown>();
      for (const { key } of map.items) {
        if (!isScalar(key)) throw refuse(map.range?.[0], "a key must be text");
        if (keys.has(key.value)) throw refuse(key.range?.[0], `the key ${quoted(key.value)} appears twice`);
        keys.add(key.value);
      }
    },
    Scalar(_, scalar) {
      // Version 1.30 is not 1.3. Numeric fields read text too, so keeping the spelling loses nothing.
      if (typeof scalar.value === "number" && String(scalar.value) !== scalar.source) scalar.value = scalar.source;
    },
  });
}

function contentOf(document: Document.Parsed, refuse: Refuse): unknown {
  try {
    return document.toJS();
  } catch (cause) {
    throw refuse(document.range[0], messageOf(cause));
  }
}

function offsetOf(node: unknown, [step, ...rest]: Path): number | undefined {
  if (isSeq(node) && typeof step === "number") return offsetOf(node.items[step], rest) ?? node.range?.[0];
  if (isMap(node) && step !== undefined) {
    const name = String(step).toLowerCase();
    const pair = node.items.find(({ key }) => isScalar(key) && String(key.value).toLowerCase() === name);
    if (pair) return (rest.length > 0 ? offsetOf(pair.value, rest) : undefined) ?? offsetOf(pair.key, []);
  }
  return isNode(node) ? node.range?.[0] : undefined;
}
