import type { SeenMachine } from "../../model/machine.ts";
import type { ScaleSet } from "../../model/observation.ts";
import { isAksOwned, readTags, scalerByTag } from "../../model/tags.ts";
import type { ImportedSpec } from "./draft.ts";
import type { ListedScaleSet } from "./scale-set-list.ts";

export function draftListedScaleSet({ resource, set }: ListedScaleSet): ImportedSpec {
  if (set) return draftScaleSet(set, undefined);
  const reason = "it has no sku.capacity, and poolkeeper manages only scale sets that have a size of their own";
  return { resource, leftOut: [{ field: "the pool", reason }] };
}

/** `machines` is absent where the source shows the set alone. */
export function draftScaleSet(set: ScaleSet, machines: readonly SeenMachine[] | undefined): ImportedSpec {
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
  const capacity = { min: 0, max: Math.max(set.capacity, machines?.length ?? 0, 1) };
  if (!machines) {
    const reason = "the input does not show whether machines are parked. State Deallocate if scale-in is to park them";
    const mayHaveParked = set.capacity > 0 && !set.ephemeralDisk;
    return { resource, spec: { capacity }, leftOut: mayHaveParked ? [{ field: "scaleDownMode", reason }] : [] };
  }
  const parks = !set.ephemeralDisk && machines.some(({ power }) => power === "deallocated");
  return { resource, spec: { capacity, ...(parks && { scaleDownMode: "Deallocate" }) }, leftOut: [] };
}
