import { compareText } from "../../model/collections.ts";
import { digest } from "../../model/digest.ts";
import { type ClusterSnapshot, type Node, type Pod, podName } from "../../model/kubernetes/objects.ts";
import type { PoolOffer } from "../../model/kubernetes/offer.ts";
import type { KubernetesSpec } from "../../model/kubernetes/schema.ts";
import { GPU } from "../facts/derived-template.ts";
import { COMES_BACK, drainVerdict, wouldComeBack } from "./drain-verdict.ts";
import { inPackingOrder, inRounds, isExpendable, isPending, Layout, takesPods } from "./layout.ts";
import { longWaiting } from "./long-waiting.ts";
import { podsByNode } from "./pods-by-node.ts";
import { type Slot, slotOfNode } from "./slot.ts";

export interface RemovalQuestion {
  snapshot: ClusterSnapshot;
  /** Node names. Among equally empty nodes, the earlier goes first. */
  candidates: readonly string[];
  threshold: number;
  /** Why a node that is below the threshold and has pods may not go, if none may. */
  keepsBusy?: string;
  /** Nodes of any pool that are on their way out, or whose machines are gone: their pods need room too. */
  leaving: readonly string[];
  /** Those of `leaving` whose pods are left to end where they are. */
  lingering?: readonly string[];
  /** Nodes of any pool that are not at work yet. They may be parked at any moment, so pods try them last. */
  arriving?: readonly string[];
}

export interface RemovableNodes {
  /** Emptiest first. All of them can go together, and so can any first few. */
  removable: { name: string; utilization: number; idle: boolean }[];
  /** The candidates that run only their own daemons, and that no waiting pod is about to use. */
  idle: string[];
  /** `looksUnneeded`: it is idle, or below the threshold. */
  kept: { name: string; reason: string; looksUnneeded: boolean }[];
}

interface Tenancy {
  node: Node;
  slot: Slot;
  /** The pods that a drain would have to deal with. */
  pods: Pod[];
  /** With its daemons. */
  all: readonly Pod[];
  utilization: number;
}

/** The largest share that pods ask for of what the daemons leave. On a node with GPUs only those count. */
function utilizationOf(node: Node, pods: readonly Pod[]): number {
  const shares = (node.allocatable[GPU] ? [GPU] : ["cpu", "memory"]).map((name) => {
    let room = node.allocatable[name] ?? 0;
    let asked = 0;
    for (const pod of pods) {
      if (pod.nodeBound) room -= pod.needs.requests[name] ?? 0;
      else if (!isExpendable(pod)) asked += pod.needs.requests[name] ?? 0;
    }
    return asked === 0 ? 0 : asked / Math.max(room, asked);
  });
  return Math.max(...shares);
}

/** Which of the candidates the cluster can do without. */
export function removableNodes({
  snapshot,
  candidates,
  threshold,
  keepsBusy,
  leaving,
  lingering = [],
  arriving = [],
}: RemovalQuestion): RemovableNodes {
  const gone = new Set(leaving);
  const podsOn = podsByNode(snapshot.pods);
  const nodes = new Map(snapshot.nodes.map((node) => [node.name, node]));
  const tenancyOf = (node: Node): Tenancy => {
    const all = podsOn.get(node.name) ?? [];
    const pods = all.filter((pod) => !pod.nodeBound && (pod.goneBy === undefined || !isIgnored(pod, snapshot)));
    const slot = slotOfNode(node, takesPods(node) && !gone.has(node.name));
    return { node, slot, pods, all, utilization: utilizationOf(node, all) };
  };
  const named = (names: Iterable<string>): Tenancy[] =>
    [...names].flatMap((name) => nodes.get(name) ?? []).map(tenancyOf);
  const emptiestFirst = named(new Set(candidates).values())
    .filter(({ node }) => !gone.has(node.name))
    .sort((a, b) => a.utilization - b.utilization || a.pods.length - b.pods.length);
  const isLight = ({ pods, utilization }: Tenancy): boolean => pods.length === 0 || utilization < threshold;
  const light = emptiestFirst.filter((each) => (keepsBusy ? each.pods.length === 0 : isLight(each)));
  const moved = [...gone].filter((name) => !lingering.includes(name));
  // Where these pods land matters only to a node that could go.
  const homeless = light.length > 0 ? [...named(moved).flatMap(movingPods), ...snapshot.pods.filter(isPending)] : [];
  const toPlace = [...homeless, ...light.flatMap(movingPods)];
  const layout = new Layout(toPlace, toPlace.length > 0 ? snapshot.pods : []);

  // Laying out a large cluster is most of a plan's cost, and most plans have no pod to place.
  if (toPlace.length > 0) {
    // Pods move to nodes that stay in any case, and then to the candidates that are least likely to go.
    const isCandidate = new Set(emptiestFirst.map(({ node }) => node.name));
    const others = named([...nodes.keys()].filter((name) => !isCandidate.has(name)).sort(compareText));
    const isArriving = new Set(arriving);
    const staying = others.filter(({ node }) => !isArriving.has(node.name));
    const notAtWork = others.filter(({ node }) => isArriving.has(node.name));
    for (const { slot } of [...staying, ...emptiestFirst.toReversed(), ...notAtWork]) {
      layout.add(slot);
      if (!gone.has(slot.name)) for (const pod of podsOn.get(slot.name) ?? []) layout.put(pod, slot);
    }
  }
  const receiving = new Set(
    inPackingOrder(homeless).map((pod) => (pod.needs.obstacle ? undefined : layout.place(pod))),
  );

  const idle = emptiestFirst.filter(({ pods, slot }) => pods.length === 0 && !receiving.has(slot));
  const result: RemovableNodes = { removable: [], idle: idle.map(({ node }) => node.name), kept: [] };
  for (const tenancy of emptiestFirst) {
    const { node, slot, pods, utilization } = tenancy;
    const reason =
      (node.scaleDownDisabled ? "it is annotated to stay" : undefined) ??
      (isLight(tenancy) ? undefined : `its pods ask for ${Math.round(utilization * 100)}% of it`) ??
      (keepsBusy && pods[0] ? `it runs pod ${podName(pods[0])}, and ${keepsBusy}` : undefined) ??
      (receiving.has(slot) ? "pods from elsewhere need its room" : undefined) ??
      firstBlock(pods, snapshot) ??
      rehouse(tenancy, layout, receiving);
    if (reason) result.kept.push({ name: node.name, reason, looksUnneeded: isLight(tenancy) });
    else result.removable.push({ name: node.name, utilization, idle: pods.length === 0 });
  }
  return result;
}

function isIgnored(pod: Pod, snapshot: ClusterSnapshot): boolean {
  return drainVerdict(pod, snapshot).kind === "ignore";
}

function movingPods({ pods }: Tenancy): Pod[] {
  return pods.filter((pod) => pod.goneBy === undefined && !isExpendable(pod));
}

function firstBlock(pods: readonly Pod[], snapshot: ClusterSnapshot): string | undefined {
  for (const pod of pods) {
    const verdict = drainVerdict(pod, snapshot);
    if (verdict.kind === "blocks") return `pod ${podName(pod)} ${verdict.message}`;
    if (wouldComeBack(pod)) return `pod ${podName(pod)} ${COMES_BACK}`;
    if (verdict.kind === "evict" && verdict.heldBy)
      return `disruption budget ${verdict.heldBy} holds pod ${podName(pod)}`;
  }
  return undefined;
}

/** Moves all of a node's pods elsewhere, or none of them and says why. */
function rehouse(tenancy: Tenancy, layout: Layout, receiving: Set<Slot | undefined>): string | undefined {
  return layout.attempt(() => {
    layout.vacate(tenancy.slot, tenancy.all);
    const homes: Slot[] = [];
    // Only affinity and spread can come to hold as others move. Any other pod without a home settles the matter.
    let hopeless: Pod | undefined;
    const staysHomeless = (pod: Pod): boolean => {
      if (hopeless) return true;
      const { obstacle, affinity, spread } = pod.needs;
      const home = obstacle ? undefined : layout.place(pod);
      if (home) homes.push(home);
      else if (affinity.length + spread.length === 0) hopeless = pod;
      return !home;
    };
    const [left] = inRounds(inPackingOrder(movingPods(tenancy)), (pods) => pods.filter(staysHomeless));
    const stuck = hopeless ?? left;
    if (stuck) return `pod ${podName(stuck)} fits on no other node`;
    for (const home of homes) receiving.add(home);
    return undefined;
  });
}

/** One pool's nodes that are not at work: those that take no pods, and those that are still arriving. */
export interface NodesAway {
  readonly kubernetes?: KubernetesSpec;
  readonly unavailable: readonly string[];
  readonly offer: Pick<PoolOffer, "arriving">;
}

/** The removable nodes of one pool, under its spec and beside the other pools of its cluster. */
export function unneededAmong(
  snapshot: ClusterSnapshot,
  spec: KubernetesSpec,
  candidates: string[],
  pools: readonly NodesAway[],
): RemovableNodes {
  // The scheduler would move evicted pods to a spare, and the drained node would be needed as the next spare, for ever.
  const forSpares = spec.spareNodes ? "with spareNodes only an idle node goes" : undefined;
  const keepsBusy = spec.drain === "WhenIdle" ? "under WhenIdle only an idle node goes" : forSpares;
  const threshold = spec.utilizationThreshold ?? 0.5;
  const leaving = pools.flatMap(({ unavailable }) => unavailable);
  const lingering = pools.flatMap(({ kubernetes, unavailable }) =>
    kubernetes?.drain === "WhenIdle" ? unavailable : [],
  );
  const arriving = pools.flatMap(({ offer }) => offer.arriving.flatMap(({ nodeName }) => nodeName ?? []));
  return removableNodes({ snapshot, candidates, threshold, keepsBusy, leaving, lingering, arriving });
}

/** Changes when the status would name other kept nodes or waiting pods. */
export function explanationDigest(snapshot: ClusterSnapshot, { kept }: RemovableNodes): string {
  const nodes = kept.filter(({ looksUnneeded }) => looksUnneeded).map(({ name, reason }) => `${name} ${reason}`);
  return digest([nodes.sort(), longWaiting(snapshot).map(({ uid }) => uid)]);
}
