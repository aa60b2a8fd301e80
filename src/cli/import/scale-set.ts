import type { SeenMachine } from "../../model/machine.ts";
import type { ScaleSet } from "../../model/observation.ts";
import { isAksOwned, readTags, scalerByTag } from "../../model/tags.ts";
import type { ImportedSpec } from "./draft.ts";

export function draftScaleSet(set: ScaleSet, machines: readonly SeenMachine[]): ImportedSpec {
  const { resource, tags } = set;
  const tagged = readTags(resource, tags);
  if (tagged) {
    return {
      resource,
      spec: tagged.spec,
      leftOut: tagged.problem ? [{ field: "its tags", reason: tagged.problem }] : [],
    };
  }
  const otherScaler = isAksOwned(tags) ? "AKS owns this scale set; import its agent pool instead" : scalerByTag(tags);
  if (otherScaler) return { resource, spec: {}, leftOut: [{ field: "capacity", reason: otherScaler }] };

  // No `desired`: poolkeeper then starts from what counts when it first looks, which sku.capacity does not tell.
  const capacity = { min: 0, max: Math.max(set.capacity, machines.length, 1) };
  const parks = !set.ephemeralDisk && machines.some(({ power }) => power === "deallocated");
  return { resource, spec: { capacity, ...(parks && { scaleDownMode: "Deallocate" }) }, leftOut: [] };
}
