// Nobody documents whether `sku.capacity` counts a standby pool's machines, so each set is watched for its answer.
import type { Found } from "../../model/observation.ts";
import type { PlanInput } from "../../model/plan.ts";
import type { Pacing } from "../../model/record.ts";
import { extendStreak, hasLasted } from "../streak.ts";
import { LISTING_SETTLES } from "../timing.ts";
import { pairOf } from "./listing.ts";

export function countsStandby(input: PlanInput, found: Found): Pacing["countsStandby"] {
  const { operations, pacing } = input.record;
  const { set, machines, standby } = found;
  if (!standby) return pacing.countsStandby;
  const gap = set.capacity - machines.length;
  // A capacity that lags could agree with the listing by chance.
  const isAtRest = operations.length === 0 && (pacing.lastCapacity ?? set.capacity) === set.capacity;
  if (gap === 0 && isAtRest) return false;
  if (pacing.countsStandby !== undefined || gap < standby.length) return pacing.countsStandby;
  // The gap may also be a failed growth's. Then a few machines too many are created, which is better than Azure's picking victims.
  return (
    hasLasted(extendStreak(pacing.disagreement, pairOf({ found }), LISTING_SETTLES, input), LISTING_SETTLES) ||
    undefined
  );
}
