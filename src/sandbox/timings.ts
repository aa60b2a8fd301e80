/** Every duration here is an assumption, except where its comment says that it was recorded. */
export const assumedTimings = {
  createMs: 90_000,
  startMs: 45_000,
  /** Recorded: 17 s for two machines. */
  deallocateMs: 17_000,
  /** Recorded: 13 s for five machines. */
  powerOffMs: 13_000,
  deleteMs: 40_000,
  /** How long a rebooting machine shows `stopped`. */
  rebootMs: 20_000,
  /** The longest that a slow boot takes; the shortest takes a third of it. */
  slowBootMs: 840_000,
  /** A write that changes no machine. */
  updateMs: 3_000,
  /** Each machine's work takes its time above, give or take this share. */
  jitter: 0.2,
  maxReadLagMs: 45_000,
  /** The least time from one spell of short listings to the next. A spell lasts no longer than a read can lag. */
  shortListingsApartMs: 180_000,
  maxCapacityLagMs: 60_000,
  /** How long a change takes to reach Resource Graph. */
  graphLagMs: 30_000,
  eventLatencyMs: 2_000,
  maxLateEventMs: 600_000,
  /** The Retry-After of an accepted operation; ARM's documented least is 10 s. */
  pollAfterMs: 10_000,
  /** A drawn guest shutdown or eviction strikes within this time of the machine's boot. */
  mishapWithinMs: 1_800_000,
  /** How long automatic repairs wait after a machine's last change: the documented default. */
  repairGraceMs: 600_000,
  /** Zone rebalancing waits until the set has been left alone for this long, as documented. */
  rebalanceQuietMs: 3_600_000,
  /** The least time from one rebalancing to the next, as documented. */
  rebalanceApartMs: 43_200_000,
  /** How long a standby pool takes to notice that it is short. */
  standbyRefillMs: 30_000,
  /** AKS's own share of a pool operation, before machines change. Recorded: waking two nodes took 98 s in all. */
  poolOperationMs: 45_000,
  /** How long AKS, in Delete mode, takes to notice a deallocated machine. */
  aksCleanUpMs: 300_000,
};

export type Timings = typeof assumedTimings;

/** For a demo: every duration divided by `factor`. */
export function fasterTimings(factor: number): Timings {
  const shortened = Object.entries(assumedTimings).map(([name, ms]) => [name, Math.ceil(ms / factor)]);
  return { ...Object.fromEntries(shortened), jitter: assumedTimings.jitter };
}
