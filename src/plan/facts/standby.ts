// Nobody documents whether `sku.capacity` counts a standby pool's machines. If it does, a capacity that left them out
// would make Azure remove members, so they are taken to explain a gap until the set has been seen without one.
import { clamp } from "../../model/collections.ts";
import type { Found } from "../../model/observation.ts";
import type { PoolRecord } from "../../model/record.ts";
import type { Observed } from "./facts.ts";

export function standbyInCapacityOf({ set, machines, standby = [] }: Found, { pacing }: PoolRecord): number {
  return pacing.leavesOutStandby ? 0 : clamp(set.capacity - machines.length, 0, standby.length);
}

/** Only a pool at rest can show that, since a capacity that lags could agree with the listing by chance. */
export function leavesOutStandby({ found, record, standbyInCapacity }: Observed): boolean | undefined {
  const { set, machines, standby } = found;
  const isAtRest = record.operations.length === 0 && (record.pacing.lastCapacity ?? set.capacity) === set.capacity;
  const agrees = standby !== undefined && standbyInCapacity === 0 && set.capacity === machines.length;
  return record.pacing.leavesOutStandby || (isAtRest && agrees) || undefined;
}
