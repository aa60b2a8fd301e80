import type { Breaker, Difference } from "./agent-pool/difference.ts";
import type { AppliedKeys } from "./agent-pool/keys.ts";
import type { Backoff, CloudFailure } from "./failure.ts";
import type { Held } from "./held.ts";
import type { HistoryEntry } from "./history.ts";
import type { PoolOffer, VmSize } from "./kubernetes/offer.ts";
import type { Entry } from "./ledger.ts";
import type { MachineCounts, MachineName, MachineRecord } from "./machine.ts";
import type { Orchestration } from "./observation.ts";
import type { Operation } from "./operation.ts";
import type { PoolSpec } from "./spec/schema.ts";
import type { Streak } from "./streak.ts";
import type { Instant } from "./time.ts";

export interface Suspension {
  by: string;
  reason: string;
  since: Instant;
  /** `resume` cannot lift it. */
  fixed?: boolean;
}

export interface Condition {
  type: "Ready" | "InSync" | "Blocked";
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  since: Instant;
}

/** What the last pass made of the pool. */
export interface Report {
  observedAt?: Instant;
  target?: number;
  targetReason: string;
  counts: MachineCounts;
  conditions: Condition[];
  held: Held[];
  diff?: Difference[];
  unplaceable?: { pod: string; reason: string }[];
  schedule?: { inForce?: string; nextChangeAt?: Instant; next?: string };
}

export interface BootTimes {
  count: number;
  totalMs: number;
}

export interface Savings {
  parkedMs: number;
  started: BootTimes;
  created: BootTimes;
}

/** Machines that Azure refuses this pool, for its fallback to carry. */
export interface Shortfall {
  count: number;
  expiresAt: Instant;
}

/** What the sweep compares with, so that it needs no read of its own for a pool that has not changed. */
export interface Fingerprints {
  orchestration: Orchestration;
  agentPool?: string;
  set: string;
  machines: string;
  /** See `powerFingerprint`. Absent while a machine's power is unknown. */
  power?: string;
  /** When a read last found the pool changed. */
  changedAt?: Instant;
  /** Our latest writes whose effect has been seen, so that their echoes need no look. */
  seenWrites?: string[];
  /** Its tags would make it a pool even without a spec. */
  tagged: boolean;
  /** What its peers offered it; see `offersTo`. */
  offers: string;
}

/** The part of a pool that lists, sweeps and other pools read. */
export interface PoolSummary {
  spec: PoolSpec;
  source: "applied" | "tags";
  declaredAt: Instant;
  /** Tells this pool from earlier and later ones of its name. Format 1 began without it. */
  declarationId?: string;
  /** The `declarationId` of the pool that had the name in `spec.replaces` when that was written; see `bindReplaced`. */
  replacedId?: string;
  tagProblem?: string;
  /** Absent until the pool is first seen, and when someone else owns the count. */
  desired?: number;
  /** It was adopted while the count was not ours to set, and follows the pool until it is. */
  desiredIsProvisional?: boolean;
  /** Nobody has stated it, so it is provisional again whenever an autoscaler turns out to have the pool. */
  desiredIsAdopted?: boolean;
  suspension?: Suspension;
  /** The `since` of the fleet's suspension that this pool alone was resumed from. */
  resumedFrom?: Instant;
  forgettingSince?: Instant;
  nextLookAt?: Instant;
  report: Report;
  savings: Savings;
  shortfall?: Shortfall;
  /** The scale set behind an agent pool. */
  scaleSetId?: string;
  /** The pool that this one replaces, once this one has shown a working machine. */
  retires?: string;
  nodes?: NodesSummary;
  fingerprints?: Fingerprints;
}

/** Changes of size that were not ours. */
export interface Rivalry {
  lastCorrection?: { direction: "up" | "down"; at: Instant };
  reversals: Instant[];
  yieldUntil?: Instant;
}

export interface PoolDetail {
  machines: MachineRecord[];
  /** Recently gone, so that a stale listing cannot bring them back. */
  departed: (MachineName & { at: Instant })[];
  operations: Operation[];
  /** Open entries, and finished ones until a pass has archived them. */
  ledger: Entry[];
  /** Entries wait here until a pass has archived them. */
  history: HistoryEntry[];
  pacing: Pacing;
  aks?: AksMemory;
}

/** The clocks and counters that keep the pool from acting too soon or too often. */
export interface Pacing {
  backoffs: Partial<Record<"read" | "start" | "grow" | "eviction" | "update" | "nodes", Backoff>>;
  /** The most machines that the next growth may ask for, after the quota refused more. */
  growthStep?: { size: number; failure: CloudFailure };
  growthWaitingSince?: Instant;
  /** By how much `sku.capacity` is above the listing, and how much of that may be machines that we cannot see. */
  gap?: { size: number; unexplained: number; believedAt: Instant };
  /** Machines that a recent listing lacked. If another shows one again, its id may be a new machine's by now. */
  missed?: { vmId: string; at: Instant }[];
  /** `sku.capacity` at the last read. */
  lastCapacity?: number;
  /** Machines that the last listings lacked, while nothing else says that they are gone. */
  unlisted?: { machine: MachineRecord; missing: Streak }[];
  /** The reads in which `sku.capacity` and the listing disagreed in the same way. */
  disagreement?: Streak;
  /** A Cluster Autoscaler was seen to manage the pool. `gone` has the reads since then that did not show it. */
  autoscaler?: { cluster?: string; gone?: Streak };
  upgrading?: boolean;
  /** The reads that found no such resource. */
  absent?: Streak;
  /** It has grown for another pool, and has not yet handed all of that back. */
  carrying?: boolean;
  /** When each automatic removal of the last hour was sent. */
  removals: Instant[];
  rivalry: Rivalry;
}

/** Everything stored about one pool. It is read and written whole, so no change is ever half made. */
export interface PoolRecord extends PoolSummary, PoolDetail {}

export interface AksMemory {
  applied: AppliedKeys;
  breaker: Breaker;
  /** When AKS's allowance of pool PUTs is whole again. */
  putsRestoredAt?: Instant;
  /** The pool has not been seen healthy since our last PUT, so a failed state is ours to retry. */
  ownsOutcome?: boolean;
  busySince?: Instant;
  /** Nobody documents whether deleting a parked node lowers `count`, so we watch. */
  parkedDeletes?: { countBefore?: number; verdict?: "harmless" | "moveCount" };
}

/** What a pool with Nodes shows to the other pools of its cluster, and to the look for pending pods. */
export interface NodesSummary {
  cluster: string;
  /** The name that Cluster Autoscaler would know it by. */
  scaleSet: string;
  offer: PoolOffer;
  /** Nodes that may still look Ready, and whose machines are stopped or on their way out. */
  unavailable: string[];
  /** A digest of the Nodes that the last pass found unneeded. */
  unneeded?: string;
  /** How many Nodes carry our mark. */
  marked: number;
  /** One of its machines has been a Node of this cluster, so the spec names the right one. */
  joined?: boolean;
  /** A few Nodes of other pools, by which the cluster is known again while this pool has none. */
  landmarks?: string[];
  /** Nodes whose machines are gone, until they are cleaned up. */
  orphans: { name: string; since: Instant }[];
  size?: SizeLookup;
}

export interface SizeLookup {
  vmSize: string;
  at: Instant;
  found?: VmSize;
}
