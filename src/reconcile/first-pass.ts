// Whoever learns that a pool needs a pass runs the first one, since the queue's worker may take a minute to wake.
import { chunks } from "../model/collections.ts";
import { messageOf, Refusal, StorageError } from "../model/errors.ts";
import type { Look, LookMessage } from "../model/look.ts";
import { machineTotal } from "../model/machine.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolRecord } from "../model/record.ts";
import { type Instant, SECOND } from "../model/time.ts";
import { type PoolEdit, storeChange } from "./changes.ts";
import { inlineBudgetOf } from "./inline-budget.ts";
import type { PassOptions } from "./pass.ts";
import { discover } from "./tagged-pools.ts";
import { lookAtPool } from "./worker.ts";

/** A pass that is still reading by then leaves the work to the worker, so that no call is begun after the reply. */
const COMMIT_WITHIN = 3 * SECOND;
/** The caller waits no longer. The host may then freeze the pass, which is as harmless as a crash. */
const DEADLINE = 4 * SECOND;
/** When the safety net comes. The lease of a pass that has committed nothing runs out at the same time. */
const SAFETY_NET = 5 * SECOND;
/** Four pages of a listing. A larger pool would miss the deadline, and be listed twice from a small bucket. */
const MOST_MACHINES = 200;
const WRITES_AT_ONCE = 16;

interface FirstPassOptions extends Pick<PassOptions, "admit"> {
  /** Keeps a look that long after the pool's last. */
  spacingMs?: number;
}

/**
 * Queues each look, and runs the first few here, within a deadline. Put the most urgent first.
 * Throws only if a look could not be queued.
 */
export async function firstPass(
  services: Services,
  looks: readonly Look[],
  { spacingMs = 0, admit }: FirstPassOptions = {},
): Promise<void> {
  const { store, clock } = services;
  const startedAt = clock.now();
  const budget = inlineBudgetOf(services);
  const passes: Promise<void>[] = [];
  const begin = async (look: Look): Promise<void> => {
    // A pass that has yet to read will see this hint's change too, as when events come in a batch.
    const earlier = budget.claimUnderWay(look);
    if (earlier && (await earlier.catch(() => undefined))) return;
    if (!budget.hasRoomFor(look)) return store.looks.request(look, { spacingMs });
    const claim = store.looks.claim(look, { spacingMs, safetyNetMs: SAFETY_NET });
    passes.push(
      budget.run(look, claim, (net) => runClaimed(services, net, startedAt, admit).catch(warnOfPass(services, look))),
    );
    await claim;
  };
  try {
    for (const batch of chunks(looks, WRITES_AT_ONCE)) {
      const failed = (await Promise.allSettled(batch.map(begin))).find((result) => result.status === "rejected");
      if (failed) throw failed.reason;
    }
  } finally {
    if (passes.length > 0) await waitForPass(services, Promise.all(passes), startedAt);
  }
}

/** `firstPass` for changes that are stored already. Their records say that a pass is due, so the sweep makes up for a failure. */
export async function nudge(services: Services, pools: string | readonly string[]): Promise<void> {
  const looks = [pools].flat().map((pool): Look => ({ kind: "pass", pool }));
  await firstPass(services, looks).catch((error: unknown) => {
    const pool = typeof pools === "string" ? pools : undefined;
    services.log({ event: "warning", pool, message: `Its pass waits for the next sweep. ${messageOf(error)}` });
  });
}

/** Stores a user's change and runs its first pass. Gives the record as it was stored, before that pass. */
export async function changePool(services: Services, name: string, edit: PoolEdit): Promise<PoolRecord> {
  const changed = await storeChange(services, name, edit);
  await nudge(services, name);
  return changed;
}

async function runClaimed(
  services: Services,
  safetyNet: LookMessage,
  startedAt: Instant,
  admit?: PassOptions["admit"],
): Promise<void> {
  const { store } = services;
  const { look } = safetyNet;
  if (look.kind === "discover") {
    const pool = await discover(services, look.resourceId);
    const next = pool && (await store.looks.claim({ kind: "pass", pool }, { spacingMs: 0, safetyNetMs: SAFETY_NET }));
    if (next) await runClaimed(services, next, startedAt);
  } else {
    const summary = await store.pools.summary(look.pool);
    const inline = { commitBy: startedAt + COMMIT_WITHIN, leaseMs: SAFETY_NET };
    if (summary && machineTotal(summary.report.counts) > MOST_MACHINES) await store.looks.request(look);
    else if (summary) await lookAtPool(services, look, summary, { inline, admit });
  }
  await store.looks.withdraw(safetyNet);
}

export function warnOfPass({ log }: Services, look: Look): (error: unknown) => void {
  return (error) => {
    const isBug = error instanceof Error && !(error instanceof StorageError || error instanceof Refusal);
    const message = isBug
      ? `A first pass failed: ${error.stack}`
      : `Its pass is left to the worker. ${messageOf(error)}`;
    log({ event: "warning", pool: "pool" in look ? look.pool : undefined, message });
  };
}

export async function waitForPass({ clock }: Services, pass: Promise<unknown>, startedAt = clock.now()): Promise<void> {
  await clock.within(Math.max(0, startedAt + DEADLINE - clock.now()), (signal) =>
    Promise.race([pass, new Promise((resolve) => signal.addEventListener("abort", resolve))]),
  );
}
