import type { VmState } from "../../sandbox/compute/model.ts";
import type { Cause } from "../audit.ts";
import type { World } from "../world.ts";
import type { ClusterTimings } from "./kubelets.ts";
import type { NodeManifest, Workload } from "./manifests.ts";

/** A Node's labels, annotations and taints are replaced, never changed, so that replies can share them. */
export type SimulatedNode = NodeManifest & {
  uid: string;
  version: number;
  annotations: Record<string, string>;
  cordoned: boolean;
  ready: boolean;
  readyChangedAt: number;
  reportedAt: number;
  /** The truth, which `ready` trails. */
  alive: boolean;
  pods: Set<SimulatedPod>;
  /** Pods that the scheduler has chosen it for, and whose binding is on its way. */
  incoming: Set<SimulatedPod>;
};

export type SimulatedPod = {
  uid: string;
  name: string;
  workload: Controller;
  createdAt: number;
  nodeName?: string;
  /** Set while its binding is on its way. */
  isBinding?: boolean;
  boundAt?: number;
  phase: "Pending" | "Running" | "Succeeded";
  unschedulable: boolean;
  /** Set once it is being deleted. */
  goneBy?: number;
  succeededAt?: number;
  /** Counts its starts and interruptions. */
  runs: number;
};

export type Controller = Required<Pick<Workload, "kind" | "namespace" | "replicas">> &
  Workload & {
    pods: Set<SimulatedPod>;
    /** Counts the changes to its manifest. */
    version: number;
    created: number;
    succeeded: number;
  };

export type SimulatedBudget = { name: string; workload: string; minAvailable: number };

export type PodRecord = { name: string; uid: string; workload: string; kind: string; protected: boolean };

export type WrittenEvent = {
  metadata: { namespace: string; name: string };
  involvedObject: { kind: string; namespace?: string; name: string; uid: string };
  type: string;
  reason: string;
  message: string;
};

export type ClusterAudit = {
  /** Every eviction that was granted, by poolkeeper or by AKS in a scale-in of its own. */
  evictions: (PodRecord & { at: number; node: string | undefined; caller: string; cause?: Cause })[];
  /** Every stop of a Node's machine, with the pods other than daemons that were on it. */
  stops: { at: number; node: string; machine: VmState; cause: Cause; pods: PodRecord[] }[];
  /** Every request to create an event, also those that were refused. */
  events: { at: number; caller: string; status: number; event: WrittenEvent }[];
  /** Every other request that was not a read or a dry run. */
  writes: { at: number; caller: string; method: string; path: string; status: number }[];
  reads: number;
};

export type KubernetesState = {
  world: World;
  timings: ClusterTimings;
  marksOutOfService: boolean;
  nodes: Map<string, SimulatedNode>;
  workloads: Map<string, Controller>;
  budgets: Map<string, SimulatedBudget>;
  audit: ClusterAudit;
  autoscaler?: { groups: string[]; stoppedAt?: number };
  /** Numbers uids and changes. */
  serial: number;
  /** Among the sandbox's clusters, so that no two share a uid. */
  ordinal: number;
  isTurnDue: boolean;
};

export function allPods(state: KubernetesState): SimulatedPod[] {
  return [...state.workloads.values()].flatMap(({ pods }) => [...pods]);
}

export function newUid(state: KubernetesState): string {
  return `${String(state.ordinal).padStart(8, "0")}-0000-4000-8000-${String(++state.serial).padStart(12, "0")}`;
}

export function changeNode(state: KubernetesState, node: SimulatedNode, patch: Partial<SimulatedNode>): void {
  Object.assign(node, patch, { version: ++state.serial });
}

export function recordOf({ name, uid, workload }: SimulatedPod): PodRecord {
  return { name, uid, workload: workload.name, kind: workload.kind, protected: workload.protected === true };
}

export function isHealthy(state: KubernetesState, pod: SimulatedPod): boolean {
  return pod.phase === "Running" && pod.goneBy === undefined && state.nodes.get(pod.nodeName ?? "")?.ready === true;
}

export function disruptionsAllowed(state: KubernetesState, { workload, minAvailable }: SimulatedBudget): number {
  const pods = [...(state.workloads.get(workload)?.pods ?? [])];
  return Math.max(0, pods.filter((pod) => isHealthy(state, pod)).length - minAvailable);
}
