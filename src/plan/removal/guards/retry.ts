import { groupBy } from "../../../model/collections.ts";
import { namesOf } from "../../../model/wording.ts";
import { heldByBackoff, isWaiting } from "../../backoff.ts";
import type { Wait } from "../../step.ts";
import { type Guard, holdBack, type Removal } from "../removal.ts";

/** A removal whose call failed waits out its backoff, or the retries would get the subscription throttled. */
export const retry: Guard = ({ now }, removals) => {
  const waiting = removals.filter(({ entry }) => isWaiting(entry.retry, now));
  const byFailure = groupBy(waiting, ({ entry }) => entry.retry?.failure.code);
  return holdBack(removals, waiting, () => [...byFailure.values()].map(heldUntilSoonest));
};

function heldUntilSoonest(alike: readonly Removal[]): Wait {
  const [soonest] = alike.flatMap(({ entry }) => entry.retry ?? []).sort((a, b) => a.until - b.until);
  return soonest && heldByBackoff(`remove ${namesOf(alike.map(({ machine }) => machine))}`, soonest);
}
