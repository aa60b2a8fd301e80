import { isAlias, isCollection, isNode, isPair, isScalar } from "yaml";
import { InputError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { nestingError } from "./nesting.ts";

/** A list or a map takes far more memory than its one character. In a pool there are more characters than this to each. */
const MOST_COLLECTIONS = LIMITS.inputBytes / 12;

interface Extent {
  /** The fewest characters that could spell it. */
  size: number;
  collections: number;
}

interface Expansion extends Extent {
  node: unknown;
  depth: number;
}

/**
 * Puts each alias's anchored node in its place. A few aliases can stand for a huge or endless value, so the result is
 * measured before anything walks it. The library's own guard misses empty maps that merge, and is quadratic.
 */
export class AliasResolver {
  readonly #anchors = new Map<string, Expansion>();
  readonly #file: Extent = { size: 0, collections: 0 };

  constructor(private readonly unresolved: (name: string, offset?: number) => Error) {}

  /** `continued`: it is a further part of the last document, and shares its anchors. */
  resolve(root: unknown, continued: boolean): void {
    if (!continued) this.#anchors.clear();
    grow(this.#file, this.#expand(root));
  }

  #expand(node: unknown): Expansion {
    if (isAlias(node)) {
      const anchored = this.#anchors.get(node.source);
      if (!anchored) throw this.unresolved(node.source, node.range?.[0]);
      return anchored;
    }
    const anchor = isNode(node) ? node.anchor : undefined;
    if (anchor) this.#anchors.delete(anchor);
    const own = isCollection(node) ? 1 : 0;
    const whole: Expansion = { node, size: 1, collections: own, depth: own };
    const include = (child: unknown): unknown => {
      const part = this.#expand(child);
      whole.depth = Math.max(whole.depth, part.depth + own);
      if (whole.depth > LIMITS.nesting) throw nestingError();
      grow(whole, part);
      return part.node;
    };
    if (isScalar(node)) whole.size = Math.max(1, node.source?.length ?? 0);
    else if (isPair(node)) Object.assign(node, { key: include(node.key), value: include(node.value) });
    else if (isCollection(node)) Object.assign(node, { items: node.items.map(include) });
    if (anchor) this.#anchors.set(anchor, whole);
    return whole;
  }
}

function grow(whole: Extent, { size, collections }: Extent): void {
  whole.size += size;
  whole.collections += collections;
  if (whole.size <= LIMITS.inputBytes && whole.collections <= MOST_COLLECTIONS) return;
  const limit = whole.size > LIMITS.inputBytes ? "the limit of 4 MiB" : "the limit on lists and maps";
  throw new InputError([{ path: "", message: `With its aliases written out, the input passes ${limit}.` }], "TooLarge");
}
