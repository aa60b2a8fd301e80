import { clamp, take } from "../../model/collections.ts";
import type { PoolOffer } from "../../model/kubernetes/offer.ts";
import { durationOr } from "../../model/spec/policy.ts";
import type { Instant } from "../../model/time.ts";
import { awaited, counted, inState } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import type { NodeView } from "../facts/node-view.ts";
import { type NodesAway, unneededAmong } from "../scheduling/removable-nodes.ts";
import { scaleUp } from "../scheduling/scale-up.ts";
import { type Step, soonestAhead, step } from "../step.ts";
import { DEFAULT_UNNEEDED_TIME, SIZE_LOOKUP_RETRY } from "../timing.ts";
import type { Claim, DemandInput } from "./demand.ts";
import { desiredCount } from "./desired.ts";
import { fallbackShare } from "./fallback.ts";
import { growthBar, offerOf, unavailableNodes } from "./offer.ts";

const reason = "what the pods need";

/** The machines at work, more for pods that wait and for spares, less the unneeded. */
export function podNeeds(input: DemandInput): Step<Claim | undefined> {
  const { read, limits } = input;
  if (!read?.facts.spec.kubernetes?.autoscale) return step(undefined);
  const { facts, authority } = read;
  const { nodes: view, cluster } = facts;
  const present = counted(facts).length + awaited(facts, "work");
  if (!view) return step({ count: present, reason, details: { pods: { zones: [], unneeded: [], unplaceable: [] } } });

  const peers = facts.peers.flatMap(({ nodes, spec: { kubernetes } }) =>
    nodes && nodes.cluster === cluster?.name ? [{ ...nodes, kubernetes }] : [],
  );
  const away = [{ kubernetes: view.spec, unavailable: unavailableNodes(facts) }, ...peers];
  const unavailable = away.flatMap((pool) => pool.unavailable);
  const limitedBy = growthBar(facts, authority);
  const own = { ...offerOf(facts, limits.max), ...(limitedBy && { headroom: 0, limitedBy }) };
  const growthWith = (offer: PoolOffer): ReturnType<typeof scaleUp> =>
    scaleUp({ snapshot: view.snapshot, pools: [offer, ...peers.map((peer) => peer.offer)], unavailable });
  const { pools, unplaceable } = growthWith(own);
  const { extra = 0, zones = [], awaited: spokenFor = 0 } = pools[own.name] ?? {};

  const arriving = inState(facts, "starting").length + awaited(facts, "work");
  const busyWarming = inState(facts, "warming").filter(({ node }) => !view.isIdle(node)).length;
  const fromWarming = Math.max(busyWarming, spokenFor - arriving);
  const tracked = trackUnneeded(facts, view, away);
  const { due, idle, unneededSince } = tracked.value;
  const { spareNodes = 0 } = view.spec;
  const spare = idle.size + Math.max(0, arriving - spokenFor) - spareNodes;
  const idleDue = due.filter((machine) => idle.has(machine));
  const keptAsSpares = new Set(idleDue.slice(take(idleDue, Math.min(spare, idle.size - spareNodes)).length));
  const isFull = extra >= own.headroom && !limitedBy && unplaceable.length > 0;
  // At the maximum, a node that left would make room for a waiting pod, and be called back at once.
  const wanted = isFull ? (growthWith({ ...own, headroom: extra + 1 }).pools[own.name]?.extra ?? 0) : extra;
  const beyondMaximum = `Pods wait for a node, and the pool is at its maximum of ${limits.max}.`;
  const going = wanted > 0 || spare < 0 ? [] : due.filter((machine) => !keptAsSpares.has(machine));
  const count = present + extra + fromWarming + Math.max(0, -spare) - going.length;
  const waitingToGo = [...idle].filter((machine) => unneededSince.has(machine.vmId) && !going.includes(machine));
  const floor = (fallbackShare(input).value ?? desiredCount(input).value).count;
  const goingLater = clamp(spare - idle.size + waitingToGo.length, 0, Math.max(0, count - floor));
  const pods = { zones, unneeded: going.map(({ vmId }) => vmId), unneededSince, goingLater, unplaceable };
  // Nothing in the cluster changes when a failed lookup of the VM size would succeed, so no watch brings us back.
  const failedLookup = !facts.template && unplaceable.length > 0 ? cluster?.size : undefined;
  const details = { pods, ...(wanted > extra && { beyondMaximum }) };
  return step({ count, reason, details }, tracked, failedLookup && failedLookup.at + SIZE_LOOKUP_RETRY);
}

type Unneeded = { due: Machine[]; idle: Set<Machine>; unneededSince: Map<string, Instant> };

/** The clock runs only while a machine is running and unneeded, so it starts afresh after each boot. */
function trackUnneeded(facts: Facts, view: NodeView, away: readonly NodesAway[]): Step<Unneeded> {
  const { now, policy } = facts;
  const running = new Map(inState(facts, "running").flatMap((each) => (each.node ? [[each.node.name, each]] : [])));
  const found = unneededAmong(view.snapshot, view.spec, [...running.keys()], away);
  const unneeded = found.removable.flatMap(({ name }) => running.get(name) ?? []).filter(({ seen }) => !seen.protected);
  const idle = new Set(found.idle.flatMap((name) => running.get(name) ?? []));
  const waitMs = durationOr(view.spec.unneededTime, DEFAULT_UNNEEDED_TIME);
  // An evicted pod could land on a warming node and keep it at work, and the warm pool would call for the next, for ever.
  const isWarming = inState(facts, "warming").length + awaited(facts, "parking") > 0;
  const warmingMs = isWarming ? policy.startTimeoutMs + policy.warmUpMs : 0;
  const dueAt = (machine: Machine): Instant =>
    (machine.unneededSince ?? now) + waitMs + (idle.has(machine) ? 0 : warmingMs);
  const due = unneeded.filter((machine) => now >= dueAt(machine));
  const unneededSince = new Map(unneeded.map((machine) => [machine.vmId, machine.unneededSince ?? now]));
  return step({ due, idle, unneededSince }, soonestAhead(unneeded.map(dueAt), now));
}
