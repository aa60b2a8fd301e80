import type { Difference } from "../../../model/agent-pool/difference.ts";
import { collectionOf, entriesOf, KEYED_COLLECTIONS } from "../../../model/agent-pool/keys.ts";
import { isObject } from "../../../model/collections.ts";
import { type Keys, keyDifferences } from "./owned-keys.ts";

/** A difference outside the keyed collections, with the value that mends it and where that goes. */
export interface Edit {
  difference: Difference;
  path: string[];
  value: unknown;
}

/** The live pool with those of the `chosen` fields mended that change in place. */
export function editedPool(pool: Keys, edits: readonly Edit[], chosen: ReadonlySet<string>): Record<string, unknown> {
  const isChosen = ({ difference }: { difference: Difference }): boolean =>
    difference.change === "InPlace" && chosen.has(difference.field);
  let edited = { ...pool.live };
  for (const { path, value } of edits.filter(isChosen)) edited = withField(edited, path, value);
  for (const collection of KEYED_COLLECTIONS) {
    const keyEdits = keyDifferences(collection, pool).filter(isChosen);
    const entries = entriesOf(collection, pool.live[collection]);
    for (const { key, entry } of keyEdits) {
      if (entry) entries.set(key, entry);
      else entries.delete(key);
    }
    // Present even when empty: AKS keeps a collection that a PUT leaves out.
    if (keyEdits.length > 0) edited[collection] = collectionOf(collection, entries.values());
  }
  return edited;
}

function withField(parent: unknown, [name = "", ...rest]: string[], value: unknown): Record<string, unknown> {
  const siblings = isObject(parent) ? parent : {};
  return { ...siblings, [name]: rest.length === 0 ? value : withField(siblings[name], rest, value) };
}
