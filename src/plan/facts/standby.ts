// Nobody documents whether `sku.capacity` counts a standby pool's machines, so each set is watched for its answer.
import { type Found, isLargeGap } from "../../model/observation.ts";
import type { Pacing } from "../../model/pacing.ts";
import type { PlanInput } from "../../model/plan.ts";
import { extendStreak, hasLasted } from "../streak.ts";
import { LISTING_SETTLES, UNEXPLAINED_GAP_WAIT } from "../timing.ts";
import { pairOf } from "./listing.ts";

export function countsStandby(input: PlanInput, found: Found): Pacing["countsStandby"] {
  const { operations, pacing, lastRead } = input.record;
  const { set, machines, standby } = found;
  if (!standby) return pacing.countsStandby;
  const gap = set.capacity - machines.length;
  // A capacity that lags, or has dropped for a machine that is still being deleted, could agree with the listing by chance.
  const isResizing = operations.some(({ kind }) => kind === "grow" || kind === "delete");
  const isMoving = isResizing || set.updating || machines.some(({ provisioning }) => provisioning === "Deleting");
  const isAtRest = !isMoving && (!lastRead || pairOf(lastRead) === pairOf({ found }));
  if (isAtRest && gap === 0) return false;
  if (gap < standby.length) return isAtRest && pacing.countsStandby ? undefined : pacing.countsStandby;
  // The gap may also be a failed growth's. Then a few machines too many are created, which is better than Azure's picking victims.
  return pacing.countsStandby ?? (isListingBelieved(input, found) || undefined);
}

/** As `listing.ts` is about to find. From then on a gap would be mended, by a lower capacity. */
function isListingBelieved(input: PlanInput, found: Found): boolean {
  const { disagreement, gap } = input.record.pacing;
  const isSmall = !isLargeGap(gap?.unexplained ?? 0, found.set.capacity);
  return (
    hasLasted(extendStreak(disagreement, pairOf({ found }), LISTING_SETTLES, input), LISTING_SETTLES) &&
    (isSmall || hasLasted(extendStreak(gap?.streak, "short", UNEXPLAINED_GAP_WAIT, input), UNEXPLAINED_GAP_WAIT))
  );
}
