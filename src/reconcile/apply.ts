import { alreadyManaged, InputError, Refusal } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { cycleMessage } from "../model/pool-file.ts";
import { momentOf, type Services } from "../model/ports/services.ts";
import type { PoolRecord, PoolSummary } from "../model/record.ts";
import { claimsOf } from "../model/relations.ts";
import { resourceOf } from "../model/resource-id.ts";
import { findCycle, linksOf } from "../model/spec/links.ts";
import type { PoolSpec } from "../model/spec/schema.ts";
import { isEnabledByTag } from "../model/tags.ts";
import { beginForgetting, canBeForgotten } from "../plan/forgetting.ts";
import { bindReplaced } from "../plan/peers.ts";
import { declare, refuseOtherResource } from "../plan/requests/declare.ts";
import { refuseForgettingWithMarks } from "../plan/requests/suspension.ts";
import { archive } from "./archiving.ts";
import { changePool, checkPrecondition, fleetState, requirePool } from "./changes.ts";
import type { Effects } from "./effects.ts";
import { nudge } from "./follow-up.ts";
import type { Previewer } from "./previews.ts";
import { isManageable, refuseOutOfScope } from "./scopes.ts";

/** Throws what storing these specs would throw, and stores nothing. */
export async function checkSpecs(
  services: Services,
  specs: readonly PoolSpec[],
  stored: readonly PoolSummary[],
): Promise<void> {
  const byName = new Map(stored.map((pool) => [pool.spec.name, pool]));
  const managers = new Map(stored.flatMap((pool) => claimsOf(pool).map((key) => [key, pool] as const)));
  const after = new Map([...stored.map(({ spec }) => spec), ...specs].map((spec) => [spec.name, spec]));
  if (after.size > LIMITS.pools && after.size > stored.length) {
    throw new InputError(
      [{ path: "", message: `That would make ${after.size} pools, and the limit is ${LIMITS.pools}.` }],
      "LimitExceeded",
    );
  }
  for (const spec of specs) {
    await refuseOutOfScope(services, spec);
    refuseOtherResource(byName.get(spec.name), spec);
    const manager = managers.get(resourceOf(spec).key);
    if (manager && manager.spec.name !== spec.name && manager.source !== "tags")
      throw alreadyManaged(spec.resourceId, manager.spec.name);
    const cycle = findCycle(spec, after);
    if (cycle) throw new InputError([{ path: spec.name, message: cycleMessage(cycle) }]);
  }
}

export interface Application {
  by: string;
  ifMatch?: string;
  previewer: Previewer;
}

/** Checks a spec. Gives the pool that has its resource now, and what the spec makes of that pool's record. */
async function prepare(
  services: Services,
  spec: PoolSpec,
  { by, ifMatch }: Application,
): Promise<{ manager?: string; declareOn(stored: PoolRecord | undefined): PoolRecord }> {
  const manager = await services.store.pools.managerOf(resourceOf(spec).key);
  const others = await poolsBearingOn(services, spec, manager);
  await checkSpecs(services, [spec], others);
  const declareOn = (stored: PoolRecord | undefined): PoolRecord => {
    const own = stored?.spec.name === spec.name ? stored : undefined;
    checkPrecondition(own, ifMatch);
    // An applied spec wins over tags, and takes over the tagged pool's count and open work.
    if (stored && !own && stored.source !== "tags") throw alreadyManaged(spec.resourceId, stored.spec.name);
    return bindReplaced(declare(stored, { spec, source: "applied", by }, momentOf(services)), others);
  };
  return { manager, declareOn };
}

export async function effectsOfSpec(services: Services, spec: PoolSpec, application: Application): Promise<Effects> {
  const { manager, declareOn } = await prepare(services, spec, application);
  const before = await services.store.pools.read(manager ?? spec.name);
  return { changes: [{ before, after: declareOn(before) }] };
}

/** Stores one pool's spec and queues a pass. Without a token it makes no ARM call, so it works while Azure is down. */
export async function applySpec(
  services: Services,
  spec: PoolSpec,
  application: Application,
): Promise<{ record: PoolRecord; created: boolean }> {
  const { manager, declareOn } = await prepare(services, spec, application);
  const applied = await services.store.pools.change(
    spec.name,
    async (before) => {
      const record = declareOn(before);
      await application.previewer.check({ changes: [{ before, after: record }] });
      return { record, result: { record, created: before?.spec.name !== spec.name, changed: record !== before } };
    },
    { renamedFrom: manager === spec.name ? undefined : manager },
  );
  if (applied.changed) await nudge(services, spec.name);
  return applied;
}

/** All pools only when the answer can depend on all of them. */
async function poolsBearingOn(
  { store }: Services,
  spec: PoolSpec,
  manager: string | undefined,
): Promise<PoolSummary[]> {
  const nearLimit = !manager && ((await store.fleet.lastSweep())?.pools ?? 0) >= LIMITS.pools / 2;
  if (linksOf(spec).length > 0 || nearLimit) return store.pools.summaries();
  const found = await Promise.all(
    [...new Set([spec.name, manager ?? spec.name])].map((name) => store.pools.summary(name)),
  );
  return found.filter((pool) => pool !== undefined);
}

/** Throws what forgetting the pool would throw. */
export async function effectsOfForgetting(services: Services, name: string): Promise<Effects> {
  const pool = await requirePool(services, name);
  if (await tagWouldBringItBack(services, pool)) {
    throw new Refusal(
      "ManagedByTag",
      `The scale set's tag poolkeeper-enabled would bring "${name}" back. Take the tag off first.`,
    );
  }
  refuseForgettingWithMarks(pool, await fleetState(services));
  return { changes: [{ before: pool }] };
}

/** Stops managing a pool. True if it is gone at once; otherwise it goes when its last calls have ended. */
export async function forgetPool(services: Services, name: string, by: string, previewer: Previewer): Promise<boolean> {
  await effectsOfForgetting(services, name);
  const record = await changePool(services, name, async (before, moment) => {
    await previewer.check({ changes: [{ before }] });
    return beginForgetting(before, by, "The pool is no longer managed.", moment);
  });
  if (!canBeForgotten(record, services.clock.now()) || record.ledger.some(({ finishedAt }) => !finishedAt))
    return false;
  await archive(services, record);
  return services.store.pools.change(name, (stored) => {
    const appliedAgain = stored !== undefined && stored.forgettingSince === undefined;
    return stored && !appliedAgain ? { record: null, result: true } : { result: !appliedAgain };
  });
}

async function tagWouldBringItBack(services: Services, { spec, source, fingerprints }: PoolSummary): Promise<boolean> {
  const resource = resourceOf(spec);
  if (resource.kind !== "scaleSet" || !(await isManageable(services, resource))) return false;
  const set = await services.azure.readScaleSet(resource);
  if (set.ok) return isEnabledByTag(set.value.tags);
  return set.failure.kind !== "notFound" && (source === "tags" || fingerprints?.tagged === true);
}
