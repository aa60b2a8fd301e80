import { digest } from "../model/digest.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolRecord } from "../model/record.ts";
import { type Instant, MINUTE } from "../model/time.ts";
import { observeForRequest } from "./dry-run.ts";
import type { Reading } from "./observe.ts";

/** A scale set may be listed about ten times a minute, and its passes need their share. */
const FRESH_READS_PER_MINUTE = 8;

interface Recent {
  reading: Promise<Reading>;
  ended: boolean;
  startedAt: Instant[];
}

const recentByHost = new WeakMap<Services, Map<string, Recent>>();

export function burstSpacingMs({ settings }: Services): number {
  return settings.leaseMs / 4;
}

/**
 * A reading for a removal or a preview. Requests that overlap share one, and so do those of a burst, or they would get
 * their own pool throttled. That is safe: an entry names a vmId, and its pass checks everything again on a fresh read.
 */
export function sharedReading(services: Services, record: PoolRecord): { reading: Promise<Reading>; inBurst: boolean } {
  const now = services.clock.now();
  const byPool = recentByHost.get(services) ?? new Map<string, Recent>();
  recentByHost.set(services, byPool);
  for (const [key, { startedAt }] of byPool) if (startedAt.every((at) => now > at + MINUTE)) byPool.delete(key);

  const key = digest(record.spec);
  const last = byPool.get(key);
  const startedAt = last?.startedAt.filter((at) => now <= at + MINUTE) ?? [];
  const inBurst = startedAt.length >= FRESH_READS_PER_MINUTE;
  const recentEnough = now < (startedAt.at(-1) ?? 0) + burstSpacingMs(services);
  if (last && recentEnough && (!last.ended || inBurst)) return { reading: last.reading, inBurst };

  const recent: Recent = { reading: observeForRequest(services, record), ended: false, startedAt: [...startedAt, now] };
  byPool.set(key, recent);
  recent.reading.then(
    () => Object.assign(recent, { ended: true }),
    () => byPool.delete(key),
  );
  return { reading: recent.reading, inBurst };
}
