import type { NodeRegistry } from "./kubelets.ts";
import type { NodeManifest } from "./manifests.ts";
import { evictUnlessBack, removePod, run, tenantsOf, wake } from "./pods.ts";
import { changeNode, type KubernetesState, newUid, recordOf, type SimulatedNode } from "./state.ts";

type Taints = NodeManifest["taints"];

export const absenceTaints: Taints = [
  { key: "node.kubernetes.io/unreachable", effect: "NoSchedule" },
  { key: "node.cloudprovider.kubernetes.io/shutdown", effect: "NoSchedule" },
];

/** Azure's cloud provider puts it on a Node whose machine is shut down. */
const outOfService = { key: "node.kubernetes.io/out-of-service", effect: "NoExecute" };

export function taintsWithout(taints: Taints, unwanted: readonly { key: string }[]): Taints {
  return taints.filter((taint) => !unwanted.some(({ key }) => key === taint.key));
}

export function nodeRegistry(state: KubernetesState): NodeRegistry {
  const { world, audit, nodes } = state;
  const change = (name: string, patch: (node: SimulatedNode) => Partial<SimulatedNode>): void => {
    const node = nodes.get(name);
    if (node) changeNode(state, node, patch(node));
    wake(state);
  };
  return {
    report(manifest, since, startup) {
      const known = nodes.get(manifest.name);
      const node = known ?? register(state, manifest);
      const setup = (known && !startup.evenIfKnown ? [] : startup.taints).map((key) => ({ key, effect: "NoSchedule" }));
      const own = [...manifest.taints, ...setup];
      const taints = [...taintsWithout(node.taints, [...absenceTaints, ...own]), ...own];
      const readyChangedAt = node.ready ? node.readyChangedAt : since;
      const labels = { ...node.labels, ...manifest.labels };
      change(node.name, () => ({
        ...manifest,
        labels,
        taints,
        ready: true,
        readyChangedAt,
        reportedAt: since,
        alive: true,
      }));
      for (const pod of [...node.pods]) (pod.goneBy === undefined ? run : removePod)(state, pod);
      if (taints.includes(outOfService)) {
        world.timeline.after(state.timings.backInServiceMs, () => {
          if (node.ready && node.readyChangedAt === readyChangedAt)
            change(node.name, (current) => ({ taints: taintsWithout(current.taints, [outOfService]) }));
        });
      }
    },
    reconfigure(before, after) {
      change(after.name, (node) => ({
        labels: {
          ...Object.fromEntries(Object.entries(node.labels).filter(([key]) => !(key in before.labels))),
          ...after.labels,
        },
        taints: [...taintsWithout(node.taints, before.taints), ...after.taints],
      }));
    },
    liftTaints(name, keys) {
      change(name, ({ taints }) => ({ taints: taints.filter(({ key }) => !keys.includes(key)) }));
    },
    fallSilent(name, machine, cause) {
      const node = nodes.get(name);
      if (!node) return;
      // AKS drains the nodes that it picks, whatever their pods' annotations say. Here that takes no time.
      for (const pod of cause.by === "aksChoice" ? tenantsOf(node) : []) {
        audit.evictions.push({ ...recordOf(pod), at: world.now, node: name, caller: "aks", cause });
        removePod(state, pod);
      }
      if (cause.by !== "setup")
        audit.stops.push({ at: world.now, node: name, machine, cause, pods: tenantsOf(node).map(recordOf) });
      for (const pod of node.pods) pod.runs++;
      Object.assign(node, { reportedAt: lastHeartbeat(state, node), alive: false });
    },
    markUnreachable(name) {
      const node = nodes.get(name);
      if (!node || node.alive) return;
      if (node.ready) turnUnready(state, node);
      if (!state.marksOutOfService) return;
      change(name, ({ taints }) => ({ taints: [...taintsWithout(taints, [outOfService]), outOfService] }));
      // The taint has its pods deleted by force, without a kubelet's word.
      for (const pod of tenantsOf(node)) removePod(state, pod);
    },
  };
}

function turnUnready(state: KubernetesState, node: SimulatedNode): void {
  const since = state.world.now;
  changeNode(state, node, { ready: false, readyChangedAt: since, taints: [...node.taints, ...absenceTaints] });
  wake(state);
  evictUnlessBack(state, node);
}

/** The control plane loses touch with a Node whose machine runs on. False if it was not Ready. */
export function flapNode(state: KubernetesState, node: SimulatedNode, forMs: number): boolean {
  if (!node.ready || !node.alive) return false;
  turnUnready(state, node);
  const { world } = state;
  const since = world.now;
  world.timeline.after(forMs, () => {
    if (!node.alive || node.readyChangedAt !== since) return;
    const taints = taintsWithout(node.taints, [...absenceTaints, outOfService]);
    changeNode(state, node, { ready: true, readyChangedAt: world.now, reportedAt: world.now, taints });
    wake(state);
  });
  return true;
}

function register(state: KubernetesState, manifest: NodeManifest): SimulatedNode {
  const blank = { annotations: {}, cordoned: false, ready: false, alive: false, readyChangedAt: 0, reportedAt: 0 };
  const node: SimulatedNode = {
    ...manifest,
    ...blank,
    uid: newUid(state),
    version: 0,
    pods: new Set(),
    incoming: new Set(),
  };
  state.nodes.set(node.name, node);
  return node;
}

const statusEveryMs = 300_000;

/** A kubelet with nothing new to say writes its status every five minutes. */
export function lastHeartbeat({ world }: KubernetesState, { alive, reportedAt }: SimulatedNode): number {
  return alive ? world.now - ((world.now - reportedAt) % statusEveryMs) : reportedAt;
}

/** Its pods go with it, and a running kubelet does not register again. */
export function deleteNode(state: KubernetesState, node: SimulatedNode): void {
  for (const pod of [...node.pods]) removePod(state, pod);
  state.nodes.delete(node.name);
}
