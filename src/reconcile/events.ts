import { InputError, unlessUnreadable } from "../model/errors.ts";
import { type Hint, readEvent } from "../model/event.ts";
import type { Look } from "../model/look.ts";
import type { Services } from "../model/ports/services.ts";
import { clusterLink } from "../model/relations.ts";
import { scaleSetId } from "../model/resource-id.ts";
import { SECOND } from "../model/time.ts";
import { isOldEcho } from "../plan/facts/fingerprints.ts";
import { firstPass } from "./first-pass.ts";
import { isManageable } from "./scopes.ts";

/** However many events come, they cause at most one look at a pool in this long. */
const EVENT_SPACING = 5 * SECOND;

/** An event only names a pool to look at. Its content never decides anything. */
export async function handleEvent(services: Services, event: unknown): Promise<void> {
  const { log } = services;
  let hint: Hint | undefined;
  try {
    hint = readEvent(event);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Failing would make Event Grid send it, and the rest of its batch, again for a day.
    log({ event: "warning", message: `Dropped a malformed event: ${error.message}` });
  }
  const looks = hint && (await looksFor(services, hint).catch(unlessUnreadable));
  await firstPass(services, looks ?? [], { spacingMs: EVENT_SPACING });
}

async function looksFor(services: Services, hint: Hint): Promise<Look[]> {
  const { pools } = services.store;
  const { resource, correlationId, mayBeNewPool } = hint;
  if (!(await isManageable(services, resource))) return [];
  if (resource.kind === "cluster")
    return (await pools.linkedTo(clusterLink(resource.key))).map(({ spec }) => ({ kind: "pass", pool: spec.name }));
  const pool = await pools.managerOf(poolResourceKey(hint));
  if (!pool) return mayBeNewPool ? [{ kind: "discover", resourceId: resource.id }] : [];
  const summary = correlationId ? await pools.summary(pool) : undefined;
  return correlationId && summary && isOldEcho(summary, correlationId) ? [] : [{ kind: "pass", pool }];
}

function poolResourceKey({ resource }: Hint): string {
  if (resource.kind !== "virtualMachine") return resource.key;
  // A Flexible set's machines are ordinary VMs, named after the set.
  return scaleSetId(resource.subscription, resource.group, resource.name.replace(/_[^_]*$/, "")).key;
}
