// The syntax tree of a YAML file takes a hundred times the file's size. So the parser is fed token by token, input past a
// limit is refused at once, and a long list is handed on in parts, of which only one is held at a time.
import { CST, Lexer, type LineCounter, Parser } from "yaml";
import { InputError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { takeFinishedItems } from "./list-parts.ts";
import { nestingError } from "./nesting.ts";

/** Small enough that a part's tree dies young, when it is cheap to collect. */
const PART_WEIGHT = 1024;
/** Lighter items are no pools. Their list stays whole, and so meets the limit on its length. */
const LEAST_ITEM_WEIGHT = 16;
/** A part's weight and that of the largest pool, however that is spelt, stay below this. */
const MOST_PART_WEIGHT = 2 * LIMITS.specBytes;
/** Of each run of blank lines and comments. The rest of a run can only move a syntax error to the run's other end. */
const BLANK_LINES_KEPT = 3;
/** So many more blanks are kept in a file, which leaves all but huge files as they are. */
const SPARE_BLANKS = 30_000;
const BLANKS = new Set<string | null>(["space", "comment", "newline"]);

/** A document, or a part of one: a document of the same shape with some of its list's items. */
export interface Part {
  /** The part before this one has the list's earlier items. */
  continued: boolean;
  /** What it costs to read: its characters without blanks and comments, and at least two for each token. */
  weight: number;
}

/**
 * Tokens for the composer, and a `Part` with each document among them. Given `listKey`, it divides a list that is the
 * whole document or lies under that key, and refuses anything else that is far larger than a pool.
 */
export function* tokensOf(text: string, lines: LineCounter, listKey?: string): Generator<[CST.Token, Part]> {
  const parser = new Parser(lines.addNewLine);
  const refuse = (message: string): InputError =>
    new InputError([{ path: "", line: lines.lineStarts.length, message }], "LimitExceeded");
  let part: Part = { continued: false, weight: 0 };
  let directives: CST.Token[] = [];
  let documents = 0;
  lines.addNewLine(0);
  reading: for (const [lexeme, weight] of weighedLexemes(text, parser, lines)) {
    for (const token of parser.next(lexeme)) {
      yield [token, part];
      // Only the first error is reported, and there may be one in each character that follows.
      if (token.type === "error") break reading;
      if (token.type === "directive") directives.push(token);
      if (token.type !== "document") continue;
      documents++;
      directives = [];
      part = { continued: false, weight: 0 };
    }
    if (parser.stack.length > LIMITS.nesting + 2) throw nestingError();
    const open = parser.stack.at(-1);
    const items = open && "items" in open ? open.items.length : 0;
    // One spare, for the item that a trailing comma or comment begins.
    if (Math.max(documents, items) > LIMITS.pools + 1)
      throw refuse(`There are too many pools, items or fields in one place: the limit is ${LIMITS.pools}.`);
    part.weight += weight;
    if (listKey === undefined || part.weight < PART_WEIGHT) continue;
    if (part.weight > MOST_PART_WEIGHT)
      throw refuse("The value here is larger than the limit of 128 KiB for one pool.");
    const finished = part.weight >= items * LEAST_ITEM_WEIGHT && takeFinishedItems(parser, listKey);
    if (!finished) continue;
    yield [finished, part];
    part = { continued: true, weight: 0 };
    // A directive holds for one document only.
    for (const directive of directives) yield [directive, part];
  }
  for (const token of parser.end()) yield [token, part];
}

/** The parser keeps an object for each blank, so it is moved past long runs of them. */
function* weighedLexemes(text: string, parser: Parser, lines: LineCounter): Generator<[string, weight: number]> {
  let [blankLines, spare] = [0, SPARE_BLANKS];
  /** The latest line break and what follows it. The last of a run is kept, since a key is measured from there. */
  const held: string[] = [];
  let isScalar = false;
  for (const lexeme of new Lexer().lex(text)) {
    const isBlank = !isScalar && BLANKS.has(CST.tokenType(lexeme));
    isScalar = !isScalar && lexeme === CST.SCALAR;
    if (!isBlank) {
      if (held.length > 0) for (const blank of held.splice(0)) yield [blank, 0];
      blankLines = 0;
      yield [lexeme, isScalar ? 0 : Math.max(2, lexeme.length)];
    } else if (blankLines <= BLANK_LINES_KEPT || spare-- > 0) {
      if (lexeme === "\n") blankLines++;
      yield [lexeme, 0];
    } else {
      if (lexeme === "\n") {
        if (held[0] === "\n") lines.addNewLine(parser.offset + 1);
        for (const skipped of held.splice(0)) parser.offset += skipped.length;
      }
      held.push(lexeme);
    }
  }
}
