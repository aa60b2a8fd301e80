import { clamp, sum } from "../model/collections.ts";
import type { PoolSummary } from "../model/record.ts";
import { type Bounds, policyOf } from "../model/spec/policy.ts";
import type { Instant } from "../model/time.ts";
import { listed } from "../model/wording.ts";
import type { PodDemand } from "./nodes/demand.ts";
import { mayFallBack, replacementOf } from "./peers.ts";
import { type ScheduleState, scheduleAt } from "./schedules.ts";

export interface Target extends Bounds {
  count: number;
  reason: string;
  parkedMin: number;
  /** How much of the count stands in for other pools. */
  carried: number;
  demand?: PodDemand;
  schedule: ScheduleState;
  /** When the target may change without anyone asking. */
  reviewAt: Instant;
}

export interface Demands {
  peers: readonly PoolSummary[];
  pods?: (max: number) => PodDemand | undefined;
}

/** Absent while someone else owns the count, or the pool has not been seen. */
export function targetOf(pool: PoolSummary, { peers, pods }: Demands, now: Instant): Target | undefined {
  const { spec, desired } = pool;
  const policy = policyOf(spec);
  if (!policy.bounds || desired === undefined) return undefined;
  const schedule = scheduleAt(spec.schedules ?? [], now);
  const {
    min = policy.bounds.min,
    max = policy.bounds.max,
    parkedMin = policy.parkedMin,
    name,
  } = schedule.inForce ?? {};
  const replacement = replacementOf(pool, peers, now);
  if (replacement)
    return {
      count: 0,
      reason: `replaced by "${replacement.name}"`,
      min: 0,
      max,
      parkedMin: 0,
      carried: 0,
      schedule: {},
      reviewAt: Infinity,
    };

  const own = clamp(desired, min, max);
  const under = name ? ` under the schedule "${name}"` : "";
  const ownReason = own === desired ? "the desired count" : `the ${own > desired ? "minimum" : "maximum"}${under}`;
  const primaries = peers.filter((peer) => mayFallBack(peer, pool) && now < (peer.shortfall?.expiresAt ?? 0));
  const carried = Math.min(max - own, sum(primaries.map(({ shortfall }) => shortfall?.count ?? 0)));
  const demand = pods?.(max);
  // Pod demand already counts the machines that are carried, so the two are not added.
  const claims = [
    {
      count: own + carried,
      reason:
        carried > 0
          ? `${ownReason}, plus ${carried} for ${listed(primaries.map((peer) => peer.spec.name))}`
          : ownReason,
    },
    { count: Math.min(max, demand?.count ?? 0), reason: "what the pods need" },
    {
      count: spec.replaces && pool.retires !== spec.replaces ? Math.min(max, 1) : 0,
      reason: `one machine must work before "${spec.replaces}" is retired`,
    },
  ];
  const expiries = primaries.map(({ shortfall }) => shortfall?.expiresAt ?? Infinity);
  return {
    ...claims.reduce((highest, claim) => (claim.count > highest.count ? claim : highest)),
    min,
    max,
    parkedMin,
    carried,
    demand,
    schedule,
    reviewAt: Math.min(schedule.nextChangeAt ?? Infinity, ...expiries),
  };
}

export function describeTarget({ count, reason }: Target): string {
  return `The target is ${count} (${reason})`;
}
