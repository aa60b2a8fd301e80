import type { Instant } from "../time.ts";

// What poolkeeper keeps of a cluster's objects. All of it is plain JSON, and equal parts may be one shared object.

export type Labels = Readonly<Record<string, string>>;

/** Amounts by resource name: `cpu` in millicores, everything else in whole units. */
export type Resources = Readonly<Record<string, number>>;

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
}

export interface Requirement {
  key: string;
  operator: string;
  values?: readonly string[];
}

/** Every requirement must hold, so an empty selector matches everything. */
export type Selector = readonly Requirement[];

/** The key under which a selector asks for a Node's name instead of a label. No label can be spelled like this. */
export const NODE_NAME_FIELD = ":name";

export interface NodeRule {
  source: "node selector" | "node affinity" | "volume";
  anyOf: readonly Selector[];
}

/** The pods that an affinity or a spread constraint is about, and the label that says which nodes are one place. */
export interface PodTerm {
  selector: Selector;
  namespaces: readonly string[] | "all";
  topologyKey: string;
}

export interface Spread extends PodTerm {
  maxSkew: number;
  minDomains: number;
  honorsNodeRules: boolean;
  honorsTaints: boolean;
}

export interface HostPort {
  port: number;
  protocol: string;
  /** Absent when the port is bound on every address. */
  address?: string;
}

/** What a pod must have of a node. Preferences are left out: they never keep a pod pending. */
export interface Needs {
  requests: Resources;
  tolerations: readonly Toleration[];
  nodeRules: readonly NodeRule[];
  hostPorts: readonly HostPort[];
  affinity: readonly PodTerm[];
  antiAffinity: readonly PodTerm[];
  spread: readonly Spread[];
  /** Why another node would not help, such as a missing volume claim. */
  obstacle?: string;
}

export interface PodRef {
  uid: string;
  namespace: string;
  name: string;
}

/** A pod that has not finished. */
export interface Pod extends PodRef {
  labels: Labels;
  needs: Needs;
  priority: number;
  nodeName?: string;
  /** The scheduler has tried, and found no node. */
  unschedulable?: boolean;
  /** The node on which the scheduler is preempting others for it. */
  nominatedNode?: string;
  ready?: boolean;
  controller?: { kind: string; name: string };
  /** A DaemonSet or mirror pod, which comes and goes with its node. */
  nodeBound?: boolean;
  /** Set once it is being deleted: when its grace period ends. */
  goneBy?: Instant;
  safeToEvict?: boolean;
  doNotDisrupt?: boolean;
  /** A volume whose data an eviction would lose. */
  localVolume?: string;
}

/** Our note on a Node that is being drained or is parked. */
export interface Mark {
  at: Instant;
  /** Someone else had cordoned it first, so the cordon is not ours to lift. */
  foreignCordon: boolean;
}

export interface Node {
  name: string;
  uid: string;
  resourceVersion: string;
  /** Absent while the Node has no provider id, or one that names no Azure machine. */
  machineKey?: string;
  /** A virtual kubelet, which has no machine behind it. */
  virtual: boolean;
  ready: boolean;
  readyChangedAt: Instant;
  heartbeatAt?: Instant;
  unschedulable: boolean;
  taints: readonly Taint[];
  labels: Labels;
  allocatable: Resources;
  scaleDownDisabled: boolean;
  mark?: Mark;
}

export interface DaemonSet {
  namespace: string;
  name: string;
  needs: Needs;
}

export interface DisruptionBudget {
  namespace: string;
  name: string;
  selector: Selector;
  disruptionsAllowed: number;
}

/** A whole cluster. The pods were listed after the Nodes, so they are no older than any cordon seen here. */
export interface ClusterSnapshot {
  readAt: Instant;
  nodes: readonly Node[];
  pods: readonly Pod[];
  daemonSets: readonly DaemonSet[];
  budgets: readonly DisruptionBudget[];
  /** The scale sets, by name in lower case, that a live Cluster Autoscaler says it manages. */
  autoscalerGroups: readonly string[];
}

/** A pool's next node, without a name or a zone. */
export interface NodeTemplate {
  labels: Labels;
  taints: readonly Taint[];
  allocatable: Resources;
  /** What each DaemonSet's pod asked for on a real node, by `namespace/name`: admission can add to its template. */
  daemons: Readonly<Record<string, Resources>>;
  /** What the node's other own pods, such as static ones, asked for. */
  overhead: Resources;
  /** A digest of the settings that it was made under. */
  basis: string;
}

export function podName(pod: { namespace: string; name: string }): string {
  return `${pod.namespace}/${pod.name}`;
}
