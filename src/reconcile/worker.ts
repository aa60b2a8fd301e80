import type { NonEmpty } from "../model/collections.ts";
import { InputError, messageOf, unlessUnreadable } from "../model/errors.ts";
import { type Look, readLookMessage } from "../model/look.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolSummary } from "../model/record.ts";
import type { PoolId } from "../model/resource-id.ts";
import { SECOND } from "../model/time.ts";
import { sweptPoolOf } from "../plan/kinds/swept-pool.ts";
import { safetyReadOf } from "../plan/sweep/turns.ts";
import { checkMachines, confirmAtRest } from "./check.ts";
import { type PassOptions, runPass } from "./pass.ts";
import { pollOperations } from "./poll.ts";
import { putOff } from "./put-off.ts";
import { discover } from "./tagged-pools.ts";

const BUSY_RETRY = 2 * SECOND;

/** Handles one queue message. If it throws, the message comes again, and in the end goes to the poison queue. */
export async function handleLook(services: Services, raw: unknown): Promise<void> {
  const message = readLookMessage(raw);
  if (!(await services.store.looks.take(message))) return;
  // Another try would meet the same row. The sweep reports it, and health shows it.
  await runLook(services, message.look).catch(unlessUnreadable);
}

async function runLook(services: Services, look: Look): Promise<void> {
  if (look.kind === "discover") {
    await discover(services, look.resourceId);
    return;
  }
  const summary = await services.store.pools.summary(look.pool);
  if (!summary) return;
  if (look.kind !== "poll") await lookAtPool(services, look, summary);
  else if (await pollOperations(services, summary)) await services.store.looks.request({ ...look, kind: "pass" });
}

/** Runs a check or a pass, or queues it again if Azure's buckets are low or the pool is busy. */
export async function lookAtPool(
  services: Services,
  look: Look,
  summary: PoolSummary,
  options?: PassOptions,
): Promise<void> {
  const { store, clock } = services;
  const pool = sweptPoolOf(summary);
  const reads = look.kind === "check" ? safetyReadOf(pool, clock.now()) : "everything";
  if (reads === "nothing") return;
  const set = pool.set ?? pool.resource;
  const resources: NonEmpty<PoolId> = reads === "machines" ? [set] : [pool.resource, set];
  if (await putOff(services, look, resources, summary)) return;
  if (reads === "machines") return checkMachines(services, pool);
  if (look.kind === "check" && (await confirmAtRest(services, pool))) return;
  const result = await runPass(services, pool.name, options);
  if (result.kind === "busy") await store.looks.request(look, { at: Math.min(result.until, clock.now() + BUSY_RETRY) });
}

/** Nothing is lost with a poisoned message: the pool's record still says that a look is due, and the sweep queues it. */
export async function handlePoison({ store, clock, log }: Services, raw: unknown): Promise<void> {
  const { pool, message } = describePoisoned(raw);
  // A table that fails is the likeliest cause, and must not keep the record from the log.
  const summary = pool === undefined ? undefined : await store.pools.summary(pool).catch(() => undefined);
  const poisoned = { pool, owner: summary?.spec.owner, message };
  log({ event: "poisoned", ...poisoned });
  await store.fleet
    .recordPoisoned({ alert: "message-poisoned", since: clock.now(), ...poisoned })
    .catch((error: unknown) => {
      log({ event: "warning", pool, message: `Health will not show the poisoned message. ${messageOf(error)}` });
    });
}

function describePoisoned(raw: unknown): { pool?: string; message: string } {
  try {
    const { look } = readLookMessage(raw);
    const message = `A ${look.kind} failed on every try. The errors are in the worker's log.`;
    return { pool: "pool" in look ? look.pool : undefined, message };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { message: `Dropped a malformed queue message: ${messageOf(error)}` };
  }
}
