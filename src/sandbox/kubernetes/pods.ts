import { cordonTaint, demandOf } from "./manifests.ts";
import {
  allPods,
  type Controller,
  type KubernetesState,
  newUid,
  type SimulatedNode,
  type SimulatedPod,
} from "./state.ts";

// The workload controllers, the scheduler and the kubelet's handling of pods.

/** Lets the controllers and the scheduler take a turn shortly. */
export function wake(state: KubernetesState): void {
  if (state.isTurnDue) return;
  state.isTurnDue = true;
  state.world.timeline.after(state.timings.scheduleMs, () => takeTurn(state));
}

export function takeTurn(state: KubernetesState): void {
  state.isTurnDue = false;
  for (const workload of state.workloads.values()) {
    if (workload.kind === "DaemonSet") runOnEveryNode(state, workload);
    else keepReplicas(state, workload);
  }
  const full = new Set<Controller>();
  for (const pod of allPods(state).filter(({ nodeName, isBinding }) => !nodeName && !isBinding)) {
    const node = full.has(pod.workload) ? undefined : emptiestFit(state, pod.workload);
    const { bindMs } = state.timings;
    if (node) bindAfter(state, pod, node, bindMs && state.world.random.between(1, bindMs));
    else full.add(pod.workload);
    pod.unschedulable = !node;
  }
}

function create(state: KubernetesState, workload: Controller, suffix: string | number): SimulatedPod {
  const [name, createdAt] = [`${workload.name}-${suffix}`, state.world.now];
  const pod: SimulatedPod = {
    uid: newUid(state),
    name,
    workload,
    createdAt,
    phase: "Pending",
    unschedulable: false,
    runs: 0,
  };
  workload.created++;
  workload.pods.add(pod);
  return pod;
}

function runOnEveryNode(state: KubernetesState, workload: Controller): void {
  const served = new Set([...workload.pods].map(({ nodeName }) => nodeName));
  for (const node of state.nodes.values()) {
    if (!served.has(node.name) && hasLabels(node, workload))
      bind(state, create(state, workload, workload.created), node);
  }
}

export function keepReplicas(state: KubernetesState, workload: Controller): void {
  const { kind, replicas, pods } = workload;
  const active = [...pods].filter((pod) => pod.goneBy === undefined && pod.phase !== "Succeeded");
  for (const pod of active.slice(replicas)) terminate(state, pod);
  if (kind === "StatefulSet") {
    // A member comes back under its old name, and only once the old pod is gone.
    const names = new Set([...pods].map(({ name }) => name));
    for (let index = 0; index < replicas; index++) {
      if (!names.has(`${workload.name}-${index}`)) create(state, workload, index);
    }
    return;
  }
  const accountedFor = kind === "Pod" ? workload.created : active.length + workload.succeeded;
  for (let count = accountedFor; count < replicas; count++) create(state, workload, workload.created);
}

function hasLabels(node: SimulatedNode, { nodeSelector, disk }: Controller): boolean {
  return Object.entries({ ...nodeSelector, ...disk }).every(([key, value]) => node.labels[key] === value);
}

function emptiestFit(state: KubernetesState, workload: Controller): SimulatedNode | undefined {
  let best: { node: SimulatedNode; spareCpu: number } | undefined;
  for (const node of state.nodes.values()) {
    const tolerated = node.taints.every(
      ({ key, effect }) => effect === "PreferNoSchedule" || workload.tolerates?.includes(key),
    );
    const barred = node.cordoned && !workload.tolerates?.includes(cordonTaint);
    if (!node.ready || barred || !tolerated || !hasLabels(node, workload)) continue;
    const disks = [...node.pods, ...node.incoming].filter((pod) => pod.workload.disk).length;
    if (workload.disk && disks >= node.dataDisks) continue;
    const demands = [workload, ...[...node.pods, ...node.incoming].map((pod) => pod.workload)].map((each) => [
      ...demandOf(each),
      1,
    ]);
    const spare = ["cpu", "memory", "nvidia.com/gpu", "pods"].map((name, index) =>
      demands.reduce((left, demand) => left - (demand[index] ?? 0), Number.parseInt(node.allocatable[name] ?? "0", 10)),
    );
    const [spareCpu = 0] = spare;
    if (spare.every((left) => left >= 0) && spareCpu > (best?.spareCpu ?? -1)) best = { node, spareCpu };
  }
  return best?.node;
}

/** The scheduler does not look at the Node again, so a cordon that comes meanwhile does not keep the pod off. */
export function bindAfter(state: KubernetesState, pod: SimulatedPod, node: SimulatedNode, delayMs: number): void {
  if (delayMs === 0) {
    bind(state, pod, node);
    return;
  }
  pod.isBinding = true;
  node.incoming.add(pod);
  state.world.timeline.after(delayMs, () => {
    pod.isBinding = false;
    node.incoming.delete(pod);
    if (pod.workload.pods.has(pod) && state.nodes.get(node.name) === node) bind(state, pod, node);
    else wake(state);
  });
}

function bind(state: KubernetesState, pod: SimulatedPod, node: SimulatedNode): void {
  pod.nodeName = node.name;
  pod.boundAt = state.world.now;
  pod.unschedulable = false;
  node.pods.add(pod);
  if (node.alive) run(state, pod);
  if (!node.ready) evictUnlessBack(state, node);
}

/** Pods tolerate a Node that is not Ready for a while. */
export function evictUnlessBack(state: KubernetesState, node: SimulatedNode): void {
  const since = node.readyChangedAt;
  if (tenantsOf(node).length === 0) return;
  state.world.timeline.after(state.timings.strandedMs, () => {
    if (node.readyChangedAt === since) for (const pod of tenantsOf(node)) terminate(state, pod);
  });
}

/** Starts the pod's work from the beginning. */
export function run(state: KubernetesState, pod: SimulatedPod): void {
  const attempt = ++pod.runs;
  pod.phase = "Running";
  if (pod.workload.runMs === undefined) return;
  state.world.timeline.after(pod.workload.runMs, () => pod.runs === attempt && succeed(state, pod));
}

/** The pod stays listed, as a finished job's does. */
export function succeed(state: KubernetesState, pod: SimulatedPod): void {
  pod.runs++;
  pod.phase = "Succeeded";
  pod.succeededAt = state.world.now;
  pod.workload.succeeded++;
  state.nodes.get(pod.nodeName ?? "")?.pods.delete(pod);
  wake(state);
}

/** Only a live kubelet can confirm that a pod has ended. */
export function terminate(state: KubernetesState, pod: SimulatedPod): void {
  const node = state.nodes.get(pod.nodeName ?? "");
  const graceMs = pod.workload.graceMs ?? state.timings.graceMs;
  if (!node || pod.phase === "Succeeded") removePod(state, pod);
  else if (pod.goneBy === undefined) {
    pod.runs++;
    pod.goneBy = state.world.now + graceMs;
    state.world.timeline.after(graceMs, () => node.alive && removePod(state, pod));
    wake(state);
  }
}

export function removePod(state: KubernetesState, pod: SimulatedPod): void {
  pod.runs++;
  pod.workload.pods.delete(pod);
  state.nodes.get(pod.nodeName ?? "")?.pods.delete(pod);
  wake(state);
}

export function tenantsOf(node: SimulatedNode): SimulatedPod[] {
  return [...node.pods].filter(({ workload }) => workload.kind !== "DaemonSet");
}
