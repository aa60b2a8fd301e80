// What one new spec has to be checked against, found without a list of all pools.
import { unlessUnreadable } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import type { Store } from "../model/ports/store.ts";
import type { PoolSummary } from "../model/record.ts";
import { poolLink } from "../model/relations.ts";
import { linksOf } from "../model/spec/links.ts";
import type { PoolSpec } from "../model/spec/schema.ts";

/** One list of all pools costs less than following more links than this, one after the other. */
const MOST_LINKS_FOLLOWED = 100;

/** The pools that a spec names, and as many behind them as it takes to tell whether it closes a cycle. */
export async function poolsReachedBy({ pools }: Store, spec: PoolSpec): Promise<PoolSummary[]> {
  if (linksOf(spec).length === 0) return [];
  // A cycle needs a pool that names this one.
  const isNamed = (await pools.namesLinkedTo(poolLink(spec.name))).length > 0;
  const names = new Set([spec.name, ...linksOf(spec)]);
  const reached: PoolSummary[] = [];
  for (const name of names) {
    if (names.size > MOST_LINKS_FOLLOWED) return pools.summaries();
    const pool = name === spec.name ? undefined : await pools.summary(name).catch(unlessUnreadable);
    if (pool) reached.push(pool);
    if (pool && isNamed) for (const link of linksOf(pool.spec)) names.add(link);
  }
  return reached;
}

export interface PoolCount {
  /** Never fewer than there are, in a fleet that is anywhere near the limit. */
  atMost: number;
  /** To be called once a pool has been added. */
  raise(): Promise<void>;
}

/** The last sweep's count, with the pools added since. They are listed only if that leaves no room for another. */
export async function countPools({ fleet, pools }: Store): Promise<PoolCount> {
  const swept = (await fleet.lastSweep())?.pools ?? 0;
  if (swept < LIMITS.pools / 2) return { atMost: swept, raise: async () => undefined };
  const estimate = Math.max(swept, (await fleet.poolsAtMost()) ?? 0);
  if (estimate < LIMITS.pools)
    return { atMost: estimate, raise: () => fleet.setPoolsAtMost((stored = 0) => Math.max(stored, swept) + 1) };
  const listing = await pools.list();
  const counted = listing.pools.length + listing.unreadable.length;
  return { atMost: counted, raise: () => fleet.setPoolsAtMost(() => counted + 1) };
}
