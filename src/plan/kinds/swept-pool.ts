import type { PoolSummary } from "../../model/record.ts";
import type { PoolId, ScaleSetId, Scope } from "../../model/resource-id.ts";
import { isInScope, parsePoolId, resourceOf } from "../../model/resource-id.ts";

/** A pool with its ids parsed, since a sweep asks several questions about each of thousands. */
export interface SweptPool {
  name: string;
  summary: PoolSummary;
  resource: PoolId;
  /** The set that holds its machines, once that is known. */
  set?: ScaleSetId;
  /** A pool that cannot be read is tried again by its own backoff, and no hint may shorten that. */
  visibility: "seen" | "absent" | "waiting";
}

export function sweptPoolOf(summary: PoolSummary): SweptPool {
  const resource = resourceOf(summary.spec);
  const set = resource.kind === "scaleSet" ? resource : parsePoolId(summary.scaleSetId ?? "");
  return {
    name: summary.spec.name,
    summary,
    resource,
    set: set?.kind === "scaleSet" ? set : undefined,
    visibility: visibilityOf(summary),
  };
}

/** An agent pool's settings come with the list of the clusters in its scope. */
export function needsClusterList({ resource }: SweptPool, scopes: readonly Scope[]): boolean {
  return resource.kind === "agentPool" && isInScope(resource, scopes);
}

/** Its plan rests on its scale set and that set's machines alone. */
export function isPlainScaleSet({ resource, summary }: SweptPool): boolean {
  return resource.kind === "scaleSet" && !summary.spec.kubernetes;
}

function visibilityOf({ report, fingerprints, nextLookAt }: PoolSummary): SweptPool["visibility"] {
  const ready = report.conditions.find(({ type }) => type === "Ready");
  if (ready?.reason === "ResourceNotFound") return "absent";
  return !fingerprints || (ready?.status === "Unknown" && nextLookAt !== undefined) ? "waiting" : "seen";
}
