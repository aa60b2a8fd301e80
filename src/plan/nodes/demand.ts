import { take } from "../../model/collections.ts";
import type { ClusterSnapshot } from "../../model/kubernetes/objects.ts";
import type { PoolOffer } from "../../model/kubernetes/offer.ts";
import type { KubernetesSpec } from "../../model/kubernetes/schema.ts";
import { durationOr } from "../../model/spec/policy.ts";
import { MINUTE } from "../../model/time.ts";
import type { Draft, Machine } from "../draft.ts";
import { awaited } from "../rules/supply.ts";
import { type RemovableNodes, removableNodes } from "../scheduling/removable-nodes.ts";
import { scaleUp, type Unplaceable } from "../scheduling/scale-up.ts";
import type { NodeView } from "./node-view.ts";
import { growthBar, offerOf, SIZE_RETRY, unavailableNodes } from "./summary.ts";

export interface PodDemand {
  count: number;
  /** The zones of the parked machines that waiting pods need. */
  zones: readonly string[];
  /** By `vmId`: unneeded for long enough to go, emptiest first. */
  unneeded: string[];
  unplaceable: Unplaceable[];
}

/** A pool's nodes that take no pods. */
interface Away {
  kubernetes?: KubernetesSpec;
  unavailable: string[];
}

export function unneededAmong(
  snapshot: ClusterSnapshot,
  spec: KubernetesSpec,
  candidates: string[],
  pools: readonly Away[],
): RemovableNodes {
  // The scheduler would move evicted pods to a spare, and the drained node would be needed as the next spare, for ever.
  const threshold = spec.drain === "WhenIdle" || spec.spareNodes ? 0 : (spec.utilizationThreshold ?? 0.5);
  const leaving = pools.flatMap(({ unavailable }) => unavailable);
  const lingering = pools.flatMap(({ kubernetes, unavailable }) =>
    kubernetes?.drain === "WhenIdle" ? unavailable : [],
  );
  return removableNodes({ snapshot, candidates, threshold, leaving, lingering });
}

/** How many machines the pods call for: those at work, more for pods that wait and for spares, less the unneeded. */
export function podDemand(draft: Draft, max: number): PodDemand | undefined {
  if (!draft.spec.kubernetes?.autoscale) return undefined;
  const present = draft.counted().length + awaited(draft, false);
  const view = draft.nodes;
  if (!view) return { count: present, zones: [], unneeded: [], unplaceable: [] };

  const peers = draft.input.peers.flatMap(({ nodes, spec: { kubernetes } }) =>
    nodes && nodes.cluster === draft.input.cluster?.name ? [{ ...nodes, kubernetes }] : [],
  );
  const away = [{ kubernetes: view.spec, unavailable: unavailableNodes(draft) }, ...peers];
  const unavailable = away.flatMap((pool) => pool.unavailable);
  const limitedBy = growthBar(draft);
  const own = { ...offerOf(draft, max), ...(limitedBy && { headroom: 0, limitedBy }) };
  const growthWith = (offer: PoolOffer): ReturnType<typeof scaleUp> =>
    scaleUp({ snapshot: view.snapshot, pools: [offer, ...peers.map((peer) => peer.offer)], unavailable });
  const { pools, unplaceable } = growthWith(own);
  // Nothing in the cluster changes when a failed lookup of the VM size would succeed, so no watch brings us back.
  const size = draft.input.cluster?.size;
  if (size && !draft.template && unplaceable.length > 0) draft.lookAgainAt(size.at + SIZE_RETRY);
  const { extra = 0, zones = [], awaited: spokenFor = 0 } = pools[own.name] ?? {};

  const arriving = draft.inState("starting").length + awaited(draft, false);
  const busyWarming = draft.inState("warming").filter(({ node }) => view.tenantsOf(node).length > 0).length;
  const fromWarming = Math.max(busyWarming, spokenFor - arriving);
  const { ripe, idle } = trackUnneeded(draft, view, away);
  const spare = idle.size + Math.max(0, arriving - spokenFor) - (view.spec.spareNodes ?? 0);
  const goingIdle = new Set(
    take(
      ripe.filter((machine) => idle.has(machine)),
      Math.min(spare, idle.size - (view.spec.spareNodes ?? 0)),
    ),
  );
  // At the maximum, a node that left would make room for a waiting pod, and be called back at once.
  const isCapped = own.headroom === 0 && !limitedBy && ripe.length > 0 && unplaceable.length > 0;
  const wanted = isCapped ? (growthWith({ ...own, headroom: 1 }).pools[own.name]?.extra ?? 0) : extra;
  const unneeded =
    wanted > 0 || spare < 0 ? [] : ripe.filter((machine) => !idle.has(machine) || goingIdle.has(machine));
  const count = present + extra + fromWarming + Math.max(0, -spare) - unneeded.length;
  return { count, zones, unneeded: unneeded.map(({ vmId }) => vmId), unplaceable };
}

/** The clock runs only while a machine is running and unneeded, so it starts afresh after each boot. */
function trackUnneeded(draft: Draft, view: NodeView, away: readonly Away[]): { ripe: Machine[]; idle: Set<Machine> } {
  const running = new Map(
    draft.inState("running").flatMap((machine) => (machine.node ? [[machine.node.name, machine] as const] : [])),
  );
  const { removable, idle } = unneededAmong(view.snapshot, view.spec, [...running.keys()], away);
  const unneeded = removable.flatMap(({ name }) => running.get(name) ?? []).filter(({ seen }) => !seen.protected);
  const since = new Map(unneeded.map((machine) => [machine, machine.unneededSince ?? draft.now]));
  for (const machine of draft.machines) machine.unneededSince = since.get(machine);
  const wait = durationOr(view.spec.unneededTime, 10 * MINUTE);
  const empty = new Set(idle.flatMap((name) => running.get(name) ?? []));
  const isRipe = (machine: Machine): boolean =>
    draft.hasCome((machine.unneededSince ?? draft.now) + wait + (empty.has(machine) ? 0 : warmingWaitMs(draft)));
  return { ripe: unneeded.filter(isRipe), idle: empty };
}

/** An evicted pod could land on a warming node and keep it at work, and the warm pool would call for the next, for ever. */
function warmingWaitMs(draft: Draft): number {
  const isWarming = draft.inState("warming").length + awaited(draft, true) > 0;
  return isWarming ? draft.policy.startTimeoutMs + draft.policy.warmUpMs : 0;
}
