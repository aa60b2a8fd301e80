import { digest } from "../../model/digest.ts";
import { setFingerprint } from "../../model/observation.ts";
import type { Mismatch, SetRow } from "../../model/sweep.ts";
import type { Instant } from "../../model/time.ts";
import { compareWithLastRead, type Inventory } from "../facts/inventory.ts";
import type { SweptPool } from "../kinds/swept-pool.ts";
import { GRAPH, RECHECK } from "../timing.ts";
import { passOf, type Wanted } from "./queueing.ts";

/** How far an inventory may be behind the truth. */
export interface Tolerance {
  /** For this long after a direct read found a change, a row that differs is taken for old. */
  lagMs: number;
  /** The first wait before a row that goes on differing leads to another read. Each later wait is twice as long. */
  againMs: number;
}

export const LISTS_TOLERANCE: Tolerance = { lagMs: 0, againMs: RECHECK.soon };

export function graphTolerance(sweepMs: number): Tolerance {
  return { lagMs: Math.min(GRAPH.lagMs, 2 * sweepMs), againMs: GRAPH.againMs };
}

export interface Mismatches {
  wanted: Wanted[];
  mismatches: Record<string, Mismatch>;
  /** Pools whose row has stayed wrong for too long to be only late. */
  missed: SweptPool[];
}

export interface MismatchSearch {
  pools: readonly SweptPool[];
  /** Tagged sets that only a direct read may make into pools. */
  unmanaged: readonly SetRow[];
  earlier: Readonly<Record<string, Mismatch>>;
  tolerance: Tolerance;
  now: Instant;
  sweepMs: number;
}

/**
 * A row that differs from the last direct read leads to one more read. While it goes on differing it would hide a change
 * back to what it shows, so the pool is read again, ever less often.
 */
export function findMismatches(inventory: Inventory, search: MismatchSearch): Mismatches {
  const { pools, unmanaged, earlier, tolerance, now, sweepMs } = search;
  const found: Mismatches = { wanted: [], mismatches: {}, missed: [] };
  const earlierByKey = new Map(Object.entries(earlier));
  const mismatchOf = (key: string, row: string): Mismatch => {
    const mismatch = earlierByKey.get(key);
    return mismatch?.row === row ? mismatch : { row, since: now };
  };

  for (const pool of pools) {
    const { name, summary } = pool;
    const comparison = pool.visibility === "waiting" ? undefined : compareWithLastRead(inventory, pool);
    const undecided = comparison ? undefined : earlierByKey.get(name);
    if (undecided) found.mismatches[name] = undecided;
    if (!comparison?.differs) continue;
    const mismatch = mismatchOf(name, comparison.row);
    const { observedAt = 0 } = summary.report;
    const changedAt = summary.fingerprints?.changedAt ?? 0;
    const hasOwnLook = (summary.nextLookAt ?? Infinity) <= now + sweepMs / 2;
    const ask =
      !hasOwnLook && now >= changedAt + tolerance.lagMs && now >= askAt(mismatch, tolerance, observedAt, changedAt);
    found.mismatches[name] = ask ? { ...mismatch, askedAt: now } : mismatch;
    if (ask) found.wanted.push(passOf(pool));
    // An agent pool's entry in its cluster may differ from the pool's own reply for good, so it proves no miss.
    const confirmed = comparison.differs === "machines" && observedAt >= mismatch.since + tolerance.againMs;
    if (confirmed && now >= mismatch.since + GRAPH.missedAfterMs) found.missed.push(pool);
  }

  for (const set of unmanaged) {
    const { id, key, subscription } = set.resource;
    const name = `set ${digest(key).slice(0, 12)}`;
    const mismatch = mismatchOf(name, setFingerprint(set).slice(0, 12));
    const ask = now >= askAt(mismatch, tolerance);
    found.mismatches[name] = ask ? { ...mismatch, askedAt: now } : mismatch;
    if (ask) found.wanted.push({ look: { kind: "discover", resourceId: id }, subscription });
  }
  return found;
}

function askAt({ since, askedAt }: Mismatch, { againMs }: Tolerance, observedAt = 0, changedAt = 0): Instant {
  if (askedAt === undefined && observedAt <= since) return since;
  const lastRead = Math.max(observedAt, askedAt ?? 0);
  return lastRead + Math.max(againMs, lastRead - Math.max(since, changedAt));
}
