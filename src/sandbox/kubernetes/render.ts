import { annotationsOf, cordonTaint, podSpecOf } from "./manifests.ts";
import { lastHeartbeat } from "./nodes.ts";
import {
  type Controller,
  disruptionsAllowed,
  isHealthy,
  type KubernetesState,
  type SimulatedBudget,
  type SimulatedNode,
  type SimulatedPod,
} from "./state.ts";

/** Kubernetes keeps whole seconds. */
const timeOf = (instant: number): string => `${new Date(instant).toISOString().slice(0, 19)}Z`;

export function renderNode(state: KubernetesState, node: SimulatedNode): object {
  const { name, uid, labels, annotations, providerID, cordoned, allocatable } = node;
  const taints = [...node.taints, ...(cordoned ? [{ key: cordonTaint, effect: "NoSchedule" }] : [])];
  const ready = {
    type: "Ready",
    status: node.ready ? "True" : "Unknown",
    lastHeartbeatTime: timeOf(lastHeartbeat(state, node)),
    lastTransitionTime: timeOf(node.readyChangedAt),
  };
  return {
    metadata: { name, uid, labels, annotations },
    spec: { providerID, taints, unschedulable: cordoned || undefined },
    status: { allocatable, conditions: [ready] },
  };
}

export function renderPod(state: KubernetesState, pod: SimulatedPod): object {
  const { name, uid, workload, nodeName, phase, goneBy } = pod;
  const kind = workload.kind === "Deployment" ? "ReplicaSet" : workload.kind;
  const conditions = nodeName
    ? [{ type: "Ready", status: isHealthy(state, pod) ? "True" : "False" }]
    : [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }];
  return {
    metadata: {
      name,
      uid,
      namespace: workload.namespace,
      labels: { app: workload.name },
      annotations: annotationsOf(workload),
      ownerReferences: kind === "Pod" ? undefined : [{ kind, name: workload.name, controller: true }],
      deletionTimestamp: goneBy === undefined ? undefined : timeOf(goneBy),
    },
    spec: { ...podSpecOf(workload), nodeName },
    status: { phase, conditions: nodeName || pod.unschedulable ? conditions : [] },
  };
}

export function renderDaemonSet(workload: Controller): object {
  const { name, namespace } = workload;
  return { metadata: { name, namespace }, spec: { template: { spec: podSpecOf(workload) } } };
}

export function renderBudget(state: KubernetesState, budget: SimulatedBudget): object {
  return {
    metadata: { name: budget.name, namespace: state.workloads.get(budget.workload)?.namespace ?? "default" },
    spec: { minAvailable: budget.minAvailable, selector: { matchLabels: { app: budget.workload } } },
    status: { disruptionsAllowed: disruptionsAllowed(state, budget) },
  };
}

export function renderAutoscalerStatus(groups: string[], updatedAt: number): object {
  const time = timeOf(updatedAt).replace("T", " ").replace("Z", " +0000 UTC");
  return {
    metadata: { annotations: { "cluster-autoscaler.kubernetes.io/last-updated": time } },
    data: { status: `time: ${time}\nnodeGroups:\n${groups.map((name) => `- name: ${name}\n`).join("")}` },
  };
}
