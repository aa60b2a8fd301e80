import type { RawProperties } from "../../model/agent-pool/field.ts";
import { isSpot } from "../../model/agent-pool/traits.ts";
import { isObject } from "../../model/collections.ts";
import type { ScaleSet } from "../../model/observation.ts";
import type { AgentPoolId, ScaleSetId } from "../../model/resource-id.ts";
import type { AutoscaleSettingRow, PowerCounts } from "../../model/sweep.ts";
import { isAksOwned, readTags, scalerByTag, type Tags } from "../../model/tags.ts";
import { parkingWarningsOf } from "../../plan/status/warnings.ts";
import { agentPoolParking, scaleSetParking } from "./parking.ts";
import type { CurrentScaler, DiscoveredPool } from "./pool.ts";

/** What is known of a scale set beyond its own model. */
export interface SetSurroundings {
  power?: PowerCounts;
  autoscaleSettings: readonly AutoscaleSettingRow[];
  /** Whether a setting would have been seen, if there were one. */
  seesAllSettings: boolean;
}

export const NO_SURROUNDINGS: SetSurroundings = { autoscaleSettings: [], seesAllSettings: false };

const NOTHING_FOUND: CurrentScaler = { kind: "nothingFound", description: "nothing found" };
const UNKNOWN: CurrentScaler = { kind: "unknown", description: "unknown" };

export function describeScaleSet(set: ScaleSet, around: SetSurroundings): DiscoveredPool {
  const { resource, tags } = set;
  const tagged = readTags(resource, tags);
  const parking = scaleSetParking(set);
  const aks: CurrentScaler | undefined = isAksOwned(tags) ? { kind: "aks", description: "AKS" } : undefined;
  const other = rivalOn(tags, around) ?? aks;
  const ours: CurrentScaler | undefined = tagged?.spec.capacity && {
    kind: "poolkeeper",
    description: `poolkeeper, by its tags, as "${tagged.spec.name}"`,
  };
  return {
    name: resource.name,
    kind: "scaleSet",
    resourceId: resource.id,
    orchestration: set.orchestration,
    vmSize: set.sku.name || null,
    spot: set.spot,
    size: set.capacity,
    ...powerOf(around),
    scaledBy: other ?? ours ?? (around.seesAllSettings ? NOTHING_FOUND : UNKNOWN),
    ...parking,
    notes: [
      ...(parking.canPark === false ? [] : parkingWarningsOf(set).map(({ message }) => message)),
      ...(set.mixedSizes ? [`It mixes the sizes ${set.mixedSizes.join(", ")}.`] : []),
      ...(tagged?.problem ? [`Its poolkeeper tags are wrong: ${tagged.problem}.`] : []),
      ...(other && ours ? ["Its tags give the size to poolkeeper too, and a pool has one owner of its size."] : []),
      ...around.autoscaleSettings.flatMap(({ name, enabled }) =>
        enabled ? [] : `The autoscale setting "${name}" is turned off.`,
      ),
    ],
  };
}

/** A Flexible set without a profile is only a name that machines are attached to. */
export function describeSetWithoutSize({ name, id }: ScaleSetId): DiscoveredPool {
  return {
    name,
    kind: "scaleSet",
    resourceId: id,
    orchestration: null,
    vmSize: null,
    spot: null,
    size: null,
    ...powerOf(NO_SURROUNDINGS),
    scaledBy: UNKNOWN,
    canPark: false,
    whyNot: "It has no sku.capacity, so it cannot be a pool. A Flexible set needs a virtual machine profile for that.",
    notes: [],
  };
}

/** `set` is absent if the pool has none, or its node group could not be read. */
export function describeAgentPool(
  { resource, properties }: { resource: AgentPoolId; properties: RawProperties },
  set: ScaleSet | undefined,
  around: SetSurroundings,
): DiscoveredPool {
  const { count, vmSize, enableAutoScaling, minCount, maxCount, powerState } = properties;
  const tags = { ...set?.tags, ...(isObject(properties.tags) && (properties.tags as Tags)) };
  const byAks: CurrentScaler = { kind: "aksAutoscaler", description: `AKS's autoscaler, ${minCount} to ${maxCount}` };
  const otherwise = around.seesAllSettings ? NOTHING_FOUND : UNKNOWN;
  return {
    name: resource.name,
    kind: "agentPool",
    resourceId: resource.id,
    scaleSetId: set?.resource.id ?? null,
    orchestration: set?.orchestration ?? null,
    vmSize: typeof vmSize === "string" ? vmSize : null,
    spot: isSpot(properties),
    size: typeof count === "number" ? count : null,
    ...powerOf(around),
    scaledBy: enableAutoScaling === true ? byAks : (rivalOn(tags, around) ?? otherwise),
    ...agentPoolParking(resource, properties),
    notes: isObject(powerState) && powerState.code === "Stopped" ? ["It is stopped."] : [],
  };
}

function rivalOn(tags: Tags, { autoscaleSettings }: SetSurroundings): CurrentScaler | undefined {
  const setting = autoscaleSettings.find(({ enabled }) => enabled);
  if (setting) return { kind: "autoscaleSetting", description: `Azure Monitor autoscale setting "${setting.name}"` };
  const byTag = scalerByTag(tags);
  return byTag ? { kind: "tag", description: byTag } : undefined;
}

function powerOf({ power }: SetSurroundings): Pick<DiscoveredPool, "running" | "parked"> {
  return { running: power?.running ?? null, parked: power?.deallocated ?? null };
}
