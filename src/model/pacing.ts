// What a pool's record remembers so that it acts neither too soon nor too often.
import type { Backoff, CloudFailure } from "./failure.ts";
import type { MachineRecord } from "./machine.ts";
import type { AgentCall } from "./pipelines.ts";
import type { Streak } from "./streak.ts";
import type { Stops } from "./tally.ts";
import type { Instant } from "./time.ts";

/** Changes of size that were not ours. */
export interface Rivalry {
  readonly lastCorrection?: Readonly<{ direction: "up" | "down"; at: Instant }>;
  readonly reversals: readonly Instant[];
  /** What showed that the count is another scaler's. It stays theirs until a person takes it back. */
  readonly rival?: Readonly<{ sign: string; isDeclared?: boolean; isGone?: boolean }>;
  /** When a person last took the count back. */
  readonly reclaimedAt?: Instant;
}

export const UNNAMED_RIVAL: Rivalry["rival"] = { sign: "something else has undone this pool's size three times" };

/** A machine that a recent listing lacked. */
export interface Absence {
  readonly vmId: string;
  /** What we knew of the machine, for as long as it is not believed to be gone. */
  readonly machine?: MachineRecord;
  /** It was being deleted when it went, so a listing that shows it again is stale. */
  readonly deleted?: boolean;
  /** A read has shown the capacity without the deleted machine, so its delete explains no later gap. */
  readonly leftCapacity?: boolean;
  /** The latest reads in a row that showed it `missing`, or `listed` again. */
  readonly streak: Streak;
}

/** What a request that carried a preview's token may still stop. */
export interface PreviewLimit {
  /** Open entries are yet to be taken from it. `park` goes below zero if a machine is parked instead of deleted. */
  readonly left: Stops;
  /** The stops that are not counted again until each has ended: those sent before the request, and deletes that only parked. */
  readonly earlier?: readonly string[];
  /** Of the request's own read, or else of the next. The limit ends when a read shows one that is not among them. */
  readonly circumstances?: readonly string[];
  /** The machines that a pod kept in that read. The limit also ends when one of them is freed. */
  readonly pinned?: readonly string[];
  /** The request went by a stored read, so a read before this may lack a change that is older than the request. */
  readonly undatedUntil?: Instant;
  readonly readAt: Instant;
  readonly activeNodes: number;
  /** The request's read may have lacked machines that the capacity counts. */
  readonly hadGap?: boolean;
}

/** Our last growth for pods that need a certain zone, which Azure may have put elsewhere. */
export interface ZoneStep {
  readonly sentAt: Instant;
  /** One entry for each machine that was wanted. */
  readonly zones: readonly string[];
  /** The zones in which its machines have been seen. */
  readonly landed: readonly string[];
  /** Steps in a row, all but the last of which missed. */
  readonly attempts: number;
  /** If this one misses too, the next waits until then. */
  readonly until: Instant;
}

/** A refresh's new machines did not come up. */
export interface RefreshHalt {
  /** When their batch began. */
  readonly since: Instant;
  readonly machine: string;
  /** What they were made from. Another image is worth another try. */
  readonly image: string;
}

export interface Pacing {
  readonly backoffs: Readonly<Partial<Record<"read" | "start" | "grow" | "eviction" | "update" | "nodes", Backoff>>>;
  /** Nodes for which the cluster refused a call. Each waits by itself. */
  readonly refusedNodes?: readonly Readonly<{ name: string; backoff: Backoff }>[];
  readonly zoneStep?: ZoneStep;
  /** The most machines that the next growth may ask for, after the quota refused more. */
  readonly growthStep?: Readonly<{ size: number; failure: CloudFailure }>;
  readonly growthWaitingSince?: Instant;
  /** By how much `sku.capacity` is above the listing, and how much of that may be machines that we cannot see. */
  readonly gap?: Readonly<{ size: number; unexplained: number; streak?: Streak }>;
  readonly absences?: readonly Absence[];
  /** `sku.capacity` at the last read. */
  readonly lastCapacity?: number;
  /** Whether `sku.capacity` counts the machines of the set's standby pool, once that has been seen. A gap alone is a guess. */
  readonly countsStandby?: boolean | "guessed";
  /** The reads in which `sku.capacity` and the listing disagreed in the same way. */
  readonly disagreement?: Streak;
  /** The reads in which an agent pool's count was below its nodes. */
  readonly countBehind?: Streak;
  /** When each recent Kubernetes event was written, by its key. */
  readonly told?: Readonly<Record<string, Instant>>;
  /** A Cluster Autoscaler was seen to manage the pool. `gone` has the reads since then that did not show it. */
  readonly autoscaler?: Readonly<{ cluster?: string; gone?: Streak }>;
  readonly upgrading?: boolean;
  /** The reads that found no such resource. */
  readonly absent?: Streak;
  /** It has grown for another pool, and has not yet handed all of that back. */
  readonly carrying?: boolean;
  /** When each automatic removal of the last hour was sent. */
  readonly removals: readonly Instant[];
  readonly rivalry: Rivalry;
  readonly previewLimit?: PreviewLimit;
  readonly refreshHalt?: RefreshHalt;
  /** What a new machine got of this image, although a later version was listed. */
  readonly handedOut?: Readonly<{ image?: string; version: string; since: Instant }>;
  /** The target when the running machines that await their replacements were chosen. */
  readonly refreshTarget?: number;
  /** A Flexible set's profile as it was last read, and when it last truly changed. */
  readonly profile?: Readonly<{ createdAt: Instant; digest: string; changedAt: Instant }>;
  /** When a user last made every machine outdated. */
  readonly rolledAt?: Instant;
  /** When `checkIn` came into the spec. */
  readonly checkInSince?: Instant;
  /** The pool is older than its `checkIn`, and none of its machines has checked in yet. */
  readonly mayLackAgents?: boolean;
  /** A machine that had shown a wrong key by then may bind a new one. */
  readonly keysUnboundAt?: Instant;
  readonly agentCalls?: readonly AgentCall[];
}
