// Nobody documents whether `sku.capacity` counts a standby pool's machines, so each set is watched for its answer.
import { type Found, isLargeGap } from "../../model/observation.ts";
import type { Pacing } from "../../model/pacing.ts";
import type { PlanInput } from "../../model/plan.ts";
import { NO_EFFECT } from "../operations.ts";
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
  // The growth that tested the guess has brought every machine.
  const wasWrong = pacing.countsStandby === "guessed" && operations.at(-1)?.growth?.capacity === machines.length;
  const isRefuted = wasWrong || (isAtRest && pacing.countsStandby);
  if (gap < standby.length) return isRefuted ? undefined : pacing.countsStandby;
  // The gap may also be a failed growth's, unless it has outlasted a growth that Azure accepted and found no fault with.
  const hasOutlastedGrowth = !isMoving && pacing.backoffs.grow?.failure.code === NO_EFFECT;
  if (hasOutlastedGrowth && pacing.countsStandby !== false) return true;
  return pacing.countsStandby ?? (isListingBelieved(input, found) ? "guessed" : undefined);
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
