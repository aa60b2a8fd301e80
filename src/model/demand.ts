// How much work a pool has, as its source says.
import { type GitHubSource, gitHubSourceOf } from "./github.ts";
import { type PipelinesSource, pipelinesSourceOf } from "./pipelines.ts";
import { parseQueueId, type QueueId } from "./queue-id.ts";
import type { PoolSpec } from "./spec/schema.ts";
import { type Instant, SECOND } from "./time.ts";

/** `key` is the same for pools that share a source. */
export type DemandSource = QueueId | GitHubSource | PipelinesSource | Readonly<{ kind: "push"; key: "push" }>;

export function demandSourceOf(spec: PoolSpec): DemandSource | undefined {
  if (spec.demand?.push) return { kind: "push", key: "push" };
  return queueOf(spec) ?? gitHubSourceOf(spec) ?? pipelinesSourceOf(spec);
}

export function queueOf({ demand }: PoolSpec): QueueId | undefined {
  return demand && parseQueueId(demand.storageQueue ?? demand.serviceBus ?? "");
}

/** Half the time between two reads. */
export const SOURCE_TIMEOUT = 5 * SECOND;
/** For a list whose pages each come within `SOURCE_TIMEOUT`. Cut off sooner, a long one would never be read. */
export const LISTED_SOURCE_TIMEOUT = 20 * SECOND;

/** Where ARM said that a storage account's queues are. */
export interface QueueEndpoint {
  readonly url: string;
  readonly askedAt: Instant;
}

export interface WorkReading {
  /** Pieces of work, waiting or running. */
  readonly work: number;
  readonly at: Instant;
  /** From then on it says nothing of the present. */
  readonly expiresAt: Instant;
  /** Why there may be more work than this, in whole sentences. The pool grows for such a count, and does not shrink. */
  readonly partialBecause?: string;
}

/** A missing or broken answer is a problem, and never a count of zero. */
export type SourceAnswer = WorkReading | { readonly problem: string };

/** A count that held until then, and is higher than every later one. */
export interface Peak {
  readonly count: number;
  readonly until: Instant;
}

/** The highest counts of the minute that begins `at`. */
export interface WorkSample {
  readonly at: Instant;
  /** Absent if it was unknown throughout. */
  readonly work?: number;
  readonly machines: number;
}

/** What a pool's source has said lately. It has a row of its own, so that a read does not rewrite the pool's. */
export interface DemandLog {
  /** The key of the source. */
  readonly source: string;
  /** The last good one. */
  readonly reading?: WorkReading;
  /** Why the latest read failed, if it did. */
  readonly problem?: string;
  /** Since when each reading has come before the last one expired. */
  readonly seenSince?: Instant;
  readonly workPeaks: readonly Peak[];
  /** How many machines say that they are busy. */
  readonly busy: number;
  readonly busyPeaks: readonly Peak[];
  /** The reads in a row that failed, and when the next may come. */
  readonly backoff?: Readonly<{ attempts: number; until: Instant }>;
  readonly endpoint?: QueueEndpoint;
  readonly history?: readonly WorkSample[];
}

export function freshReading({ reading }: DemandLog, now: Instant): WorkReading | undefined {
  return reading && now < reading.expiresAt ? reading : undefined;
}

/** What a pool's work calls for. */
export interface WorkCall {
  /** While the work is unknown, as many as the pool had of those that it last called for. */
  readonly machines: number;
  /** The part of them that Azure refuses the pools which fall back to this one. */
  readonly carried?: number;
  /** The pool may not shrink: the work is unknown, or has not been watched for a whole `idleTime`. */
  readonly isHeld?: boolean;
  readonly isUnknown?: boolean;
  /** There may be more work than was counted. */
  readonly isPartial?: boolean;
}
