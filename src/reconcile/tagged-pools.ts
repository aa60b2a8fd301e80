import { Refusal, unlessUnreadable } from "../model/errors.ts";
import { CONTROLLER } from "../model/history.ts";
import { momentOf, type Services } from "../model/ports/services.ts";
import type { PoolRecord } from "../model/record.ts";
import { parsePoolId, type ScaleSetId } from "../model/resource-id.ts";
import { distinctName, readTags, type Tags } from "../model/tags.ts";
import { declare, isNamedByTags } from "../plan/requests/declare.ts";
import { wasForgottenDamaged } from "./mending.ts";
import { putOff } from "./put-off.ts";
import { isManageable } from "./scopes.ts";

interface TaggedSet {
  resource: ScaleSetId;
  tags: Tags;
}

/** Makes a pool of a tagged set that has none, and gives its name. Its first pass reads the tags again before acting. */
export async function registerTagged(services: Services, { resource, tags }: TaggedSet): Promise<string | undefined> {
  const tagged = readTags(resource, tags);
  if (!tagged) return undefined;
  for (const name of [tagged.spec.name, distinctName(tagged.spec.name, resource)]) {
    const declaration = { spec: { ...tagged.spec, name }, source: "tags", by: CONTROLLER } as const;
    const adopts = tagged.spec.capacity?.desired !== undefined && (await wasForgottenDamaged(services, name));
    const resumption = adopts ? { adopt: true } : undefined;
    try {
      const created = await services.store.pools.change(name, (taken) =>
        taken
          ? { result: false }
          : { record: { ...declare(undefined, declaration, momentOf(services)), resumption }, result: true },
      );
      if (created) return name;
    } catch (error) {
      if (error instanceof Refusal && error.code === "ResourceAlreadyManaged") return undefined;
      // A pool that cannot be read keeps its name. If this is its set, its claim turns the other name away too.
      unlessUnreadable(error);
    }
  }
  return undefined;
}

/** Makes a pool of a set if its tags ask for one, queues its pass, and gives its name. */
export async function discover(services: Services, resourceId: string): Promise<string | undefined> {
  const { azure, store } = services;
  const resource = parsePoolId(resourceId);
  if (resource?.kind !== "scaleSet" || !(await isManageable(services, resource))) return undefined;
  if (await putOff(services, { kind: "discover", resourceId }, [resource])) return undefined;
  const set = await azure.readScaleSet(resource);
  const pool = set.ok ? await registerTagged(services, set.value) : undefined;
  if (pool) await store.looks.request({ kind: "pass", pool });
  return pool;
}

/** Moves a tagged pool, with its count and its open work, to the name that its tags now give it, if that is free. */
export async function followTaggedName(services: Services, record: PoolRecord, set: TaggedSet): Promise<boolean> {
  const tagged = record.source === "tags" ? readTags(set.resource, set.tags) : undefined;
  if (!tagged || tagged.problem || isNamedByTags(record.spec.name, tagged.spec, set)) return false;
  const renamedFrom = record.spec.name;
  const pool = tagged.spec.name;
  const moved = await services.store.pools
    .change(
      pool,
      (current) =>
        current?.spec.name === renamedFrom && current.source === "tags"
          ? {
              record: declare(current, { spec: tagged.spec, source: "tags", by: CONTROLLER }, momentOf(services)),
              result: true,
            }
          : { result: false },
      { renamedFrom },
    )
    .catch((error: unknown) => unlessUnreadable(error) ?? false);
  if (moved) await services.store.looks.request({ kind: "pass", pool });
  return moved;
}
