import type { Held } from "./held.ts";
import type { ClusterFailure, ClusterResult } from "./kubernetes/cluster.ts";
import type { ClusterSnapshot, Node, PodRef } from "./kubernetes/objects.ts";
import type { Observation } from "./observation.ts";
import type { OperationReport, Write, WriteOutcome } from "./operation.ts";
import type { PoolRecord, PoolSummary, SizeLookup, Suspension } from "./record.ts";
import type { Instant } from "./time.ts";

/** The time and the randomness of one change, passed in so that every rule is a pure function. */
export interface Moment {
  now: Instant;
  /** A fresh UUID, from which ids and jitter are derived. */
  nonce: string;
}

export interface PlanInput extends Moment {
  record: PoolRecord;
  observation: Observation;
  /** When the observation began. Several plans can be made from one. */
  readAt: Instant;
  /** What the operations that were polled answered, by operation id. */
  reports: ReadonlyMap<string, OperationReport>;
  cluster?: ClusterReading;
  /** The pools that name this one or are named by it, and the other pools of its cluster. */
  peers: readonly PoolSummary[];
  suspension?: Suspension;
  leaseMs: number;
  /** The observation says whether an upgrade is running. Without that, removals wait for the next pass. */
  upgradeChecked: boolean;
}

export interface Action {
  operationId: string;
  write: Write;
  reason: string;
  /** The drained Nodes of its machines. A pod found on one just before the call stops the call. */
  drained?: string[];
  /** The keys of its machines that have no Node. A Node found for one just before the call stops the call. */
  unjoined?: string[];
}

export interface Plan {
  /** To be committed before any action is taken. */
  record: PoolRecord;
  actions: Action[];
  nodeActions?: NodeAction[];
  held: Held[];
  /** Nothing is left to wait for, and the record can go. */
  forgotten?: boolean;
}

/** A write is sent within this long of the read that it rests on, or not at all. */
export function writeWindowMs(leaseMs: number): number {
  return leaseMs / 2;
}

export interface ClusterReading {
  /** See `clusterOf`. */
  name: string;
  snapshot: ClusterResult<ClusterSnapshot>;
  size?: SizeLookup;
}

export type NodeAction = { reason: string } & (
  | { kind: "mark" | "unmark" | "deleteNode"; node: Node }
  | { kind: "evict"; pod: PodRef }
);

export function hasWork({ actions, nodeActions = [] }: Plan): boolean {
  return actions.length + nodeActions.length > 0;
}

export interface Outcomes {
  /** By operation id. */
  writes: ReadonlyMap<string, WriteOutcome>;
  nodeFailure?: ClusterFailure;
  /** The names of the Nodes whose cordon the cluster confirmed. */
  cordoned?: readonly string[];
}
