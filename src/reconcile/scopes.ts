import { InputError } from "../model/errors.ts";
import type { ReadServices } from "../model/ports/services.ts";
import { isInScope, parseResourceId, type ResourceId, resourceOf } from "../model/resource-id.ts";
import type { PoolSpec } from "../model/spec/schema.ts";

export async function isManageable(
  { settings, store }: ReadServices,
  resource: { subscription: string; group: string },
): Promise<boolean> {
  return isInScope(resource, settings.scopes) || isInScope(resource, (await store.fleet.lastSweep())?.nodeGroups ?? []);
}

/** The pool's resource, or the AKS cluster that it names, if that is outside the scopes. */
export async function resourceOutOfScope(services: ReadServices, spec: PoolSpec): Promise<ResourceId | undefined> {
  for (const resource of [resourceOf(spec), parseResourceId(spec.kubernetes?.cluster ?? "")]) {
    if (resource && !(await isManageable(services, resource))) return resource;
  }
  return undefined;
}

export function outOfScopeMessage({ id }: ResourceId): string {
  return `${id} is out of scope. Add its subscription or resource group to POOLKEEPER_SCOPES`;
}

export async function refuseOutOfScope(services: ReadServices, spec: PoolSpec): Promise<void> {
  const outside = await resourceOutOfScope(services, spec);
  if (!outside) return;
  const path = `${spec.name}.${outside.kind === "cluster" ? "kubernetes.cluster" : "resourceId"}`;
  throw new InputError([{ path, message: `${outOfScopeMessage(outside)}.` }], "OutOfScope");
}
