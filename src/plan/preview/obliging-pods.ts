// What becomes of a cluster's pods in a preview.
import { groupBy, take } from "../../model/collections.ts";
import type { ClusterSnapshot, Node, Pod } from "../../model/kubernetes/objects.ts";
import type { PoolRecord } from "../../model/record.ts";
import { inPackingOrder, isPending, Layout, takesPods } from "../scheduling/layout.ts";
import { selects } from "../scheduling/matching.ts";
import { slotOfNode } from "../scheduling/slot.ts";

/** A surplus that only waits for Jobs goes when they end, so they end on as many nodes as it has. */
export function withJobsEnded(snapshot: ClusterSnapshot, { report, machines }: PoolRecord): ClusterSnapshot {
  const { held, counts, target = Infinity } = report;
  const waitsForPods = held.some(({ reason }) => reason === "DrainBlocked" || reason === "AwaitingIdle");
  if (!waitsForPods || counts.draining > 0) return snapshot;
  const isJob = ({ controller }: Pod): boolean => controller?.kind === "Job";
  const withJobs = new Set(snapshot.pods.filter(isJob).map(({ nodeName }) => nodeName));
  const busy = machines.flatMap(({ nodeName }) => (nodeName && withJobs.has(nodeName) ? nodeName : []));
  const freed = new Set<string | undefined>(take(busy, counts.running - target));
  const pods = snapshot.pods.filter((pod) => !(isJob(pod) && freed.has(pod.nodeName)));
  return freed.size > 0 ? { ...snapshot, pods } : snapshot;
}

/** Takes the pods off these Nodes. Unless they `runToTheirEnd`, their controllers make them again. */
export function withNodesEmptied(
  snapshot: ClusterSnapshot,
  names: ReadonlySet<string | undefined>,
  { runToTheirEnd }: { runToTheirEnd: boolean },
): ClusterSnapshot {
  const leaves = (pod: Pod): boolean => pod.goneBy !== undefined || (!pod.nodeBound && names.has(pod.nodeName));
  if (!snapshot.pods.some(leaves)) return snapshot;
  const moving = snapshot.pods.filter((pod) => leaves(pod) && pod.controller && !pod.goneBy && !runToTheirEnd);
  const pending = moving.map((pod) => ({ ...pod, nodeName: undefined, unschedulable: undefined }));
  return withBudgets({ ...snapshot, pods: [...snapshot.pods.filter((pod) => !leaves(pod)), ...pending] }, moving, -1);
}

/** A pod that was `ready` when it lost its node spends its budgets until it has another. */
function withBudgets(snapshot: ClusterSnapshot, pods: readonly Pod[], each: 1 | -1): ClusterSnapshot {
  const budgets = snapshot.budgets.map((budget) => {
    const covers = ({ ready, namespace, labels }: Pod): boolean =>
      ready === true && namespace === budget.namespace && selects(budget.selector, labels);
    return { ...budget, disruptionsAllowed: budget.disruptionsAllowed + each * pods.filter(covers).length };
  });
  return { ...snapshot, budgets };
}

/** Fills the fullest Nodes first, as the plan does when it looks for Nodes to do without. */
export function scheduled(snapshot: ClusterSnapshot): ClusterSnapshot {
  const pending = snapshot.pods.filter(isPending);
  if (pending.length === 0) return snapshot;
  const podsOn = groupBy(snapshot.pods, (pod) => pod.nodeName ?? pod.nominatedNode);
  const load = ({ name }: Node): number => podsOn.get(name)?.length ?? 0;
  const layout = new Layout(pending, snapshot.pods);
  for (const node of snapshot.nodes.toSorted((a, b) => load(b) - load(a))) {
    const slot = slotOfNode(node, takesPods(node));
    layout.add(slot);
    for (const pod of podsOn.get(node.name) ?? []) layout.put(pod, slot);
  }
  const changed = new Map<Pod, Pod>();
  for (const pod of inPackingOrder(pending)) {
    const nodeName = pod.needs.obstacle ? undefined : layout.place(pod)?.name;
    if (nodeName || !pod.unschedulable) changed.set(pod, { ...pod, nodeName, unschedulable: !nodeName });
  }
  if (changed.size === 0) return snapshot;
  const placed = [...changed.values()].filter(({ nodeName }) => nodeName);
  return withBudgets({ ...snapshot, pods: snapshot.pods.map((pod) => changed.get(pod) ?? pod) }, placed, 1);
}
