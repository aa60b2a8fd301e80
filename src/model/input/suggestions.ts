// What a user may have meant by a name that is not known. A wrong guess misleads, so a far one is not made.
import { distance } from "fastest-levenshtein";

/** A name without its letter case and separators, so that `max_age` and `maxAge` are the same. */
export function bareName(name: string): string {
  return name
    .slice(0, 128)
    .toLowerCase()
    .replace(/[\s._-]/g, "");
}

/** The known name that is a slip of the hand away: a third of its letters at most, or two that changed places. */
export function nearName(written: string, known: readonly string[]): string | undefined {
  const name = bareName(written);
  const letters = (text: string): string => [...text].sort().join("");
  const near = known.flatMap((candidate) => {
    const other = bareName(candidate);
    const edits = distance(name, other);
    const isNear = edits <= other.length / 3 || (edits === 2 && letters(name) === letters(other));
    return isNear ? [{ candidate, edits }] : [];
  });
  return near.sort((a, b) => a.edits - b.edits)[0]?.candidate;
}

/** Ends a sentence about an unknown name, with a question if there is anything to suggest. */
export function didYouMean(...names: (string | undefined)[]): string {
  const guesses = names.filter((name) => name !== undefined);
  return guesses.length > 0 ? `. Did you mean ${guesses.join(" or ")}?` : "";
}
