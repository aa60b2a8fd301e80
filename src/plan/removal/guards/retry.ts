import { heldByBackoff, isWaiting } from "../../backoff.ts";
import { type Guard, holdBack } from "../removal.ts";

/** A removal whose call failed waits out its backoff, or the retries would get the subscription throttled. */
export const retry: Guard = ({ now }, removals) => {
  const waiting = removals.filter(({ entry }) => isWaiting(entry.retry, now));
  const [soonest] = waiting.flatMap(({ entry }) => entry.retry ?? []).sort((a, b) => a.until - b.until);
  return holdBack(removals, waiting, (names) => soonest && heldByBackoff(`remove ${names}`, soonest));
};
