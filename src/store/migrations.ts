// Format 1 to format 2. A row is migrated when it is read, and stored in format 2 by its next write.
import type { ClusterWatch } from "../model/ports/store.ts";
import type { PoolSummary } from "../model/record.ts";
import type { SweepMemory } from "../model/sweep.ts";

/** `T` as format 1 stored it, with the field `Now` called `Then`. */
type Renamed<T, Now extends keyof T, Then extends string> = Omit<T, Now> & Record<Then, T[Now]>;

export function summaryFromFormat1(
  stored: Renamed<PoolSummary, "fingerprints", "sighting"> | null,
): PoolSummary | null {
  if (!stored) return null;
  const { sighting: fingerprints, ...summary } = stored;
  return { ...summary, fingerprints };
}

export function sweepMemoryFromFormat1(stored: Renamed<SweepMemory, "mismatches", "disputes">): SweepMemory {
  const { disputes: mismatches, ...memory } = stored;
  return { ...memory, mismatches };
}

export function clusterWatchFromFormat1(stored: Renamed<ClusterWatch, "digests", "outlooks">): ClusterWatch {
  const { outlooks: digests, ...watch } = stored;
  return { ...watch, digests };
}
