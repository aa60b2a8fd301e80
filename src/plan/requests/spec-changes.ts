import { isObject, sameJson } from "../../model/collections.ts";
import type { PoolSpec } from "../../model/spec/schema.ts";
import type { SpecChangeView } from "../../model/views.ts";

import { listed, quoted } from "../../model/wording.ts";

const MOST_CHANGES_DESCRIBED = 20;

export function specChanges(from: PoolSpec | undefined, to: PoolSpec): SpecChangeView[] {
  const respelled = from?.resourceId.toLowerCase() === to.resourceId.toLowerCase();
  return changesAt([], respelled ? { ...from, resourceId: to.resourceId } : (from ?? {}), to);
}

/** For the history, which must fit in the pool's row until it is archived. */
export function describeChanges(changes: readonly SpecChangeView[]): string {
  const each = changes.map(({ field, from, to }) => `${field} from ${quoted(from)} to ${quoted(to)}`);
  return listed(each, MOST_CHANGES_DESCRIBED);
}

function changesAt(path: string[], from: unknown, to: unknown): SpecChangeView[] {
  if (isObject(from) && isObject(to)) {
    return [...new Set([...Object.keys(to), ...Object.keys(from)])].flatMap((key) =>
      changesAt([...path, key], from[key], to[key]),
    );
  }
  return sameJson(from, to) ? [] : [{ field: path.join("."), from, to }];
}
