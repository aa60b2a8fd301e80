import { clamp, take } from "../../model/collections.ts";
import type { PoolOffer } from "../../model/kubernetes/offer.ts";
import { awaited, counted, inState } from "../facts/counts.ts";
import { scaleUp } from "../scheduling/scale-up.ts";
import { type Step, soonestAhead, step } from "../step.ts";
import { SIZE_LOOKUP_RETRY } from "../timing.ts";
import type { Claim, DemandInput, PodDemand } from "./demand.ts";
import { desiredCount } from "./desired.ts";
import { fallbackShare } from "./fallback.ts";
import { growthBar, offerOf, unavailableNodes } from "./offer.ts";
import { probingOffer } from "./probe.ts";
import { trackUnneeded } from "./unneeded.ts";

const reason = "what the pods need";
const UNSEEN: PodDemand = { zones: [], unneeded: [], unplaceable: [], placements: [], growsFor: [] };

/** The machines at work, more for pods that wait and for spares, less the unneeded. */
export function podNeeds(input: DemandInput): Step<Claim | undefined> {
  const { read, limits } = input;
  if (!read?.facts.spec.kubernetes?.autoscale) return step(undefined);
  const { facts, authority } = read;
  const { nodes: view, cluster } = facts;
  const present = counted(facts).length + awaited(facts, "work");
  if (!view) return step({ count: present, reason, details: { pods: UNSEEN } });

  const peers = facts.peers.flatMap(({ nodes, spec: { kubernetes } }) =>
    nodes && nodes.cluster === cluster?.name ? [{ ...nodes, kubernetes }] : [],
  );
  const limitedBy = growthBar(facts, authority);
  const own = { ...offerOf(facts, limits.max), ...(limitedBy && { headroom: 0, limitedBy }) };
  const away = [{ kubernetes: view.spec, unavailable: unavailableNodes(facts), offer: own }, ...peers];
  const unavailable = away.flatMap((pool) => pool.unavailable);
  const growthWith = (offer: PoolOffer): ReturnType<typeof scaleUp> =>
    scaleUp({ snapshot: view.snapshot, pools: [offer, ...peers.map((peer) => peer.offer)], unavailable });
  const believed = growthWith(own);
  const probing = believed.unplaceable.length > 0 && !believed.pools[own.name]?.extra && probingOffer(facts, own);
  const probed = probing && growthWith(probing);
  const probes = probed && probed.unplaceable.length < believed.unplaceable.length;
  const { pools, unplaceable, placements } = probes ? probed : believed;
  const { extra = 0, zones = [], awaited: spokenFor = 0, zoneStep } = pools[own.name] ?? {};

  const arriving = inState(facts, "starting").length + awaited(facts, "work");
  const busyWarming = inState(facts, "warming").filter(({ node }) => !view.isIdle(node)).length;
  const fromWarming = Math.max(busyWarming, spokenFor - arriving);
  const tracked = trackUnneeded(facts, view, away);
  const { due, idle, unneededSince, explained } = tracked.value;
  const { spareNodes = 0 } = view.spec;
  const spare = idle.size + Math.max(0, arriving - spokenFor) - spareNodes;
  const idleDue = due.filter((machine) => idle.has(machine));
  const keptAsSpares = new Set(idleDue.slice(take(idleDue, Math.min(spare, idle.size - spareNodes)).length));
  const isFull = extra >= own.headroom && !limitedBy && unplaceable.length > 0;
  const withRoom = isFull ? growthWith({ ...own, headroom: extra + 1 }).pools[own.name] : undefined;
  const wanted = withRoom?.extra ?? extra;
  // At the maximum, a node that left would be called back at once, unless the room is wanted for another zone.
  const wantsOtherZone = withRoom && (withRoom.zoneStep || withRoom.zones.length > zones.length);
  const grows = (wantsOtherZone ? extra : wanted) > 0;
  const beyondMaximum = `Pods wait for a node, and the pool is at its maximum of ${limits.max}.`;
  const going = grows || spare < 0 ? [] : due.filter((machine) => !keptAsSpares.has(machine));
  const count = present + extra + fromWarming + Math.max(0, -spare) - going.length;
  const waitingToGo = [...idle].filter((machine) => unneededSince.has(machine.vmId) && !going.includes(machine));
  const floor = (fallbackShare(input).value ?? desiredCount(input).value).count;
  const goingLater = clamp(spare - idle.size + waitingToGo.length, 0, Math.max(0, count - floor));
  const stayReason = grows ? "the pool has pods waiting for a node" : `it is a spare (spareNodes is ${spareNodes})`;
  const staying = due.filter((machine) => !going.includes(machine));
  const kept = new Map([...tracked.value.kept, ...staying.map(({ vmId }) => [vmId, stayReason] as const)]);
  const growsFor = placements.flatMap((each) => (each.on === "added" && each.pool === own.name ? each.pod : []));
  const shrinking = { unneeded: going.map(({ vmId }) => vmId), unneededSince, goingLater, kept, explained };
  const pods = {
    ...shrinking,
    zones,
    zoneStep,
    mustBeNew: probes ? extra : zoneStep?.size,
    unplaceable,
    placements,
    growsFor,
  };
  // Nothing in the cluster changes when a failed lookup of the VM size would succeed, so no watch brings us back.
  const failedLookup = !facts.template && unplaceable.length > 0 ? cluster?.size : undefined;
  const details = { pods, ...(wanted > extra && { beyondMaximum }) };
  const nextZoneStepAt = unplaceable.length > 0 && soonestAhead([facts.pacing.zoneStep?.until ?? 0], facts.now);
  return step({ count, reason, details }, tracked, nextZoneStepAt, failedLookup && failedLookup.at + SIZE_LOOKUP_RETRY);
}
