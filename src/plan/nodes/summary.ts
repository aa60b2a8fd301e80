import { isObject } from "../../model/collections.ts";
import { digest } from "../../model/digest.ts";
import type { NodeTemplate } from "../../model/kubernetes/objects.ts";
import type { PoolOffer } from "../../model/kubernetes/offer.ts";
import { kubernetesSchema } from "../../model/kubernetes/schema.ts";
import { templateFromTags } from "../../model/kubernetes/template-tags.ts";
import type { NodesSummary, PoolSummary } from "../../model/record.ts";
import { clusterOf } from "../../model/spec/policy.ts";
import { agentPoolNameOf } from "../../model/tags.ts";
import { type Instant, MINUTE } from "../../model/time.ts";
import { isWaiting } from "../backoff.ts";
import type { Draft, Machine } from "../draft.ts";
import { mayFallBack } from "../peers.ts";
import { otherScaler, refusalOf } from "../rules/refusals.ts";
import { awaited } from "../rules/supply.ts";
import type { MachineSettings } from "../scheduling/derived-template.ts";
import { nodeTemplate } from "../scheduling/node-template.ts";
import { isCapacityFarTooLow } from "../survey/listing.ts";
import type { NodeView } from "./node-view.ts";
import { hasJoined, landmarksOf } from "./right-cluster.ts";

export const SIZE_RETRY = 10 * MINUTE;

/** A cluster that the spec has dropped is still read while it holds marks of ours. */
export function clusterToRead({ spec, nodes }: PoolSummary): string | undefined {
  return clusterOf(spec) ?? (nodes?.marked ? nodes.cluster : undefined);
}

export function needsSize({ spec, nodes }: PoolSummary, vmSize: string, now: Instant): boolean {
  const known = nodes?.size;
  return (
    spec.kubernetes?.autoscale === true && (known?.vmSize !== vmSize || (!known.found && now >= known.at + SIZE_RETRY))
  );
}

function machineSettings({ found: { set, agentPool } }: Draft): MachineSettings {
  const live = agentPool?.properties ?? {};
  const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
  const name = agentPool?.resource.name.toLowerCase() ?? agentPoolNameOf(set.tags);
  return {
    location: set.location,
    vmSize: set.sku.name ?? "",
    osType: text(live.osType) ?? set.osDisk.osType,
    osDiskSizeGB: Number(live.osDiskSizeGB) || set.osDisk.sizeGB,
    scaleSetPriority: set.spot ? "Spot" : undefined,
    agentPool:
      name === undefined
        ? undefined
        : {
            name,
            mode: text(live.mode),
            osSKU: text(live.osSKU),
            osDiskType: text(live.osDiskType),
            maxPods: Number(live.maxPods) || undefined,
            nodeLabels: isObject(live.nodeLabels)
              ? Object.fromEntries(Object.entries(live.nodeLabels).map(([key, value]) => [key, String(value)]))
              : undefined,
            nodeTaints: Array.isArray(live.nodeTaints) ? live.nodeTaints.map(String).sort() : undefined,
          },
  };
}

export function templateOf(draft: Draft, { snapshot, spec }: NodeView): NodeTemplate | undefined {
  if (!spec.autoscale) return undefined;
  const tagged = (): typeof spec.template =>
    kubernetesSchema.safeParse({ template: templateFromTags(draft.found.set.tags) }).data?.template;
  return nodeTemplate({
    snapshot,
    nodes: draft.inState("running").flatMap(({ node }) => node ?? []),
    remembered: draft.record.nodes?.offer.template,
    machine: machineSettings(draft),
    size: draft.input.cluster?.size?.found,
    declared: spec.template ?? tagged(),
    startupTaints: spec.startupTaints ?? [],
  });
}

/** What the pool could add for waiting pods if nothing but its maximum stood in the way. */
export function offerOf(draft: Draft, max: number): PoolOffer {
  const { spec, found, abilities, now } = draft;
  const offered = ({ zone, node }: Machine): { zone?: string; nodeName?: string } => ({ zone, nodeName: node?.name });
  const running = draft.inState("running").map(offered);
  const arriving = [
    ...draft.inState("starting", "warming").map(offered),
    ...Array.from({ length: awaited(draft, false) }, () => ({})),
  ];
  const parked = draft.inState("parked").filter(({ failedStart }) => !isWaiting(failedStart, now));
  return {
    name: spec.name,
    priority: spec.kubernetes?.priority ?? 0,
    template: draft.template,
    zones: found.set.zones,
    headroom: Math.max(0, max - running.length - arriving.length),
    startupTaints: spec.kubernetes?.startupTaints ?? [],
    running,
    arriving,
    parked: parked.map(({ zone }) => (abilities.namesPower ? { zone } : {})),
    after: draft.input.peers.find((peer) => mayFallBack(peer, draft.record))?.spec.name,
  };
}

/** Why the pool adds no machine for any pod, if it does not. */
export function growthBar(draft: Draft): string | undefined {
  if (!draft.spec.kubernetes?.autoscale) return "it does not autoscale";
  if (draft.retiredBy || draft.record.forgettingSince !== undefined) return "it is being retired";
  return (refusalOf(draft) ?? otherScaler(draft)) ? "it is blocked" : undefined;
}

export function unavailableNodes(draft: Draft): string[] {
  const gone = draft.orphans.map(({ name }) => name);
  const away = draft.machines.filter(({ state }) => state !== "running" && state !== "starting" && state !== "warming");
  return [...gone, ...away.flatMap(({ node }) => node?.name ?? [])];
}

/** The other pools are told what really holds, so that a pod which this one cannot get a machine for goes to them. */
function publishedOffer(draft: Draft, max: number): PoolOffer {
  const offer = offerOf(draft, max);
  const { agentPool, upgrading } = draft.found;
  const unable = agentPool?.stopped || (agentPool && upgrading) ? "it is stopped or upgrading" : undefined;
  const limitedBy = growthBar(draft) ?? (draft.input.suspension ? "it is suspended" : unable);
  if (limitedBy) return { ...offer, headroom: 0, limitedBy };
  if (isCapacityFarTooLow(draft)) return { ...offer, headroom: 0, limitedBy: "its capacity cannot be believed" };
  const { grow } = draft.pacing.backoffs;
  if (!grow || draft.hasCome(grow.until)) return offer;
  const startable = draft.abilities.namesPower ? offer.parked.length : 0;
  return {
    ...offer,
    headroom: Math.min(offer.headroom, startable),
    limitedBy: `Azure refuses it machines (${grow.failure.code})`,
  };
}

export function digestOfNames(nodes: readonly { name: string }[]): string {
  return digest(nodes.map(({ name }) => name).sort());
}

export function summarizeNodes(draft: Draft, max: number): NodesSummary | undefined {
  const { cluster } = draft.input;
  if (!cluster) return undefined;
  const scaleSet = draft.found.set.resource.name.toLowerCase();
  const before = draft.record.nodes;
  const known = {
    cluster: cluster.name,
    scaleSet,
    size: cluster.size,
    joined: hasJoined(draft),
    landmarks: landmarksOf(draft),
  };
  // Unknown is not empty: what we last saw of the Nodes stands.
  if (!draft.nodes)
    return {
      unavailable: [],
      marked: 0,
      orphans: [],
      ...before,
      ...known,
      offer: before?.offer ?? { ...offerOf(draft, max), headroom: 0 },
    };
  const marking = draft.nodeActions.filter(({ kind }) => kind === "mark").length;
  const marked = marking + draft.machines.filter(({ node }) => node?.mark).length;
  return {
    ...known,
    offer: publishedOffer(draft, max),
    unavailable: unavailableNodes(draft),
    unneeded: digestOfNames(
      draft.inState("running").flatMap(({ node, unneededSince }) => (node && unneededSince ? node : [])),
    ),
    marked,
    orphans: draft.orphans,
  };
}
