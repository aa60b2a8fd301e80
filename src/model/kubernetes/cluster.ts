import type { ClusterSnapshot, Node, Pod, PodRef } from "./objects.ts";

export interface ClusterFailure {
  readonly kind: "misconfigured" | "unreachable" | "unauthorized" | "forbidden" | "throttled" | "badReply";
  /** Fit for a status: it never holds a credential. */
  readonly message: string;
}

export type Failed = { readonly kind: "failed"; readonly failure: ClusterFailure };
export type ClusterResult<T> = { readonly kind: "read"; readonly value: T } | Failed;

/** `changed`: the object is no longer the one that was read, and nothing was written. */
type Missed = { kind: "changed" } | { kind: "gone" };

export type NodeWrite = { kind: "done"; node: Node } | Missed | Failed;
export type NodeDeletion = { kind: "done" } | Missed | Failed;
export type Eviction = { kind: "done" } | { kind: "refusedByBudget"; message: string } | Missed | Failed;

/** One Kubernetes cluster. No call throws, and none retries. */
export interface Cluster {
  /** Everything, or a failure: never a part. */
  read(signal: AbortSignal): Promise<ClusterResult<ClusterSnapshot>>;
  /** The sorted uids of the unschedulable pods, in one call. */
  pendingPods(signal: AbortSignal): Promise<ClusterResult<string[]>>;
  /** Every Node, read afresh for the last check before a machine without one stops. */
  nodes(signal: AbortSignal): Promise<ClusterResult<Node[]>>;
  /** The pods on one Node, read afresh for the last check before its machine stops. Volumes are not looked up. */
  podsOn(nodeName: string, signal: AbortSignal): Promise<ClusterResult<Pod[]>>;
  /** Cordons the Node and notes that we did. Makes no call if both hold already. */
  mark(node: Node, signal: AbortSignal): Promise<NodeWrite>;
  /** Takes off our note, and the cordon if it was ours. Makes no call for a Node without our note. */
  unmark(node: Node, signal: AbortSignal): Promise<NodeWrite>;
  evict(pod: PodRef, signal: AbortSignal): Promise<Eviction>;
  deleteNode(node: Node, signal: AbortSignal): Promise<NodeDeletion>;
}
