import { heldByBackoff, isWaiting } from "../../backoff.ts";
import { type Guard, holdBack } from "../removal.ts";

/** A removal whose call failed waits out its backoff, or the retries would get the subscription throttled. */
export const retry: Guard = ({ now }, removals) =>
  holdBack(
    removals,
    ({ entry }) => isWaiting(entry.retry, now),
    (names, stopped) => {
      const [soonest] = stopped.flatMap(({ entry }) => entry.retry ?? []).sort((a, b) => a.until - b.until);
      return soonest && heldByBackoff(`remove ${names}`, soonest);
    },
  );
