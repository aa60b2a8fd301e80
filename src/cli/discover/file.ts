import { Failure } from "../failure.ts";
import { readScaleSetList } from "../import/scale-set-list.ts";
import { describeScaleSet, describeSetWithoutSize, NO_SURROUNDINGS } from "./describe.ts";
import type { Discovery } from "./pool.ts";

const NOT_IN_FILE =
  "The output of az vmss list shows no autoscale settings, power states or agent pools. poolkeeper discover SCOPE reads them.";

export function discoverInFile(bytes: Uint8Array): Discovery {
  // az prints [] for no sets, and nothing when it has failed.
  if (bytes.length === 0) throw new Failure("InvalidInput", "The input is empty. Give what az vmss list prints.");
  const pools = readScaleSetList(bytes).map(({ resource, set }) =>
    set ? describeScaleSet(set, NO_SURROUNDINGS) : describeSetWithoutSize(resource),
  );
  return { pools, unknown: [NOT_IN_FILE] };
}
