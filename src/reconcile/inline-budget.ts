// How much of one process its inline passes may take. What does not fit goes to the worker, which so much work keeps awake.
import type { Look } from "../model/look.ts";
import type { Services } from "../model/ports/services.ts";
import { type Instant, MINUTE, SECOND } from "../model/time.ts";

/** The smallest instance takes four HTTP requests at once, and one must stay free while Azure hangs. */
const AT_ONCE = 3;
/** Callers are kept waiting for about this long in a minute, so applying a large file is not paced by ARM's latency. */
const TIME_PER_MINUTE = 20 * SECOND;
/** A scale set may be listed ten times a minute. On the queue, the rest of a burst collapses into one pass. */
const PER_POOL_PER_MINUTE = 5;

interface InlineRun {
  subject: string;
  startedAt: Instant;
  endedAt?: Instant;
}

export interface InlineSlot {
  end(): void;
  /** No pass ran after all. */
  cancel(): void;
}

const runsByHost = new WeakMap<Services, Set<InlineRun>>();

export function reserveInline(services: Services, look: Look): InlineSlot | undefined {
  const { clock } = services;
  const now = clock.now();
  const runs = runsByHost.get(services) ?? new Set<InlineRun>();
  runsByHost.set(services, runs);
  for (const run of runs) if (now >= run.startedAt + MINUTE) runs.delete(run);

  const run: InlineRun = { subject: "pool" in look ? look.pool : look.resourceId.toLowerCase(), startedAt: now };
  if (!hasRoom([...runs], run)) return undefined;
  runs.add(run);
  return { end: () => Object.assign(run, { endedAt: clock.now() }), cancel: () => runs.delete(run) };
}

function hasRoom(recent: readonly InlineRun[], { subject, startedAt: now }: InlineRun): boolean {
  const isRunning = ({ endedAt }: InlineRun): boolean => endedAt === undefined;
  const own = recent.filter((run) => run.subject === subject);
  const spentMs = recent.reduce((sum, { startedAt, endedAt = now }) => sum + endedAt - startedAt, 0);
  return (
    recent.filter(isRunning).length < AT_ONCE &&
    spentMs < TIME_PER_MINUTE &&
    own.length < PER_POOL_PER_MINUTE &&
    !own.some(isRunning)
  );
}
