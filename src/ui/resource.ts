import { resourceOf } from "../model/resource-id.ts";
import type { PoolSpec } from "../model/spec/schema.ts";

export function placeOf(spec: PoolSpec): string {
  if (!spec.resourceId) return "Resource unknown";
  const resource = resourceOf(spec);
  return resource.kind === "scaleSet" ? `Scale set in ${resource.group}` : `Agent pool of ${resource.cluster.name}`;
}
