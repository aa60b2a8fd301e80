import type { Services } from "../model/ports/services.ts";
import { LeaseLost } from "../model/ports/store.ts";
import type { PoolSummary } from "../model/record.ts";
import { resourceOf } from "../model/resource-id.ts";
import { SECOND } from "../model/time.ts";
import { afterPolls } from "../plan/operations.ts";
import { queuePoll } from "./follow-up.ts";
import { pollsOf } from "./observe.ts";
import { resourceOutOfScope } from "./scopes.ts";

/** The pass that has the lease queues the next poll itself, unless it dies. */
const BUSY_RETRY = 10 * SECOND;

/** Asks how a pool's operations are going, and reads nothing else. True if one has ended, which calls for a pass. */
export async function pollOperations(services: Services, { spec, nextPollAt }: PoolSummary): Promise<boolean> {
  const { store, clock, settings } = services;
  const { name } = spec;
  if (nextPollAt === undefined || (await resourceOutOfScope(services, spec))) return false;
  // Without the lease, a pass could join these outcomes with a read from before them.
  const grant = nextPollAt <= clock.now() ? await store.leases.acquire(resourceOf(spec).key) : undefined;
  if (!grant || "busyUntil" in grant) {
    await queuePoll(services, name, grant ? clock.now() + BUSY_RETRY : nextPollAt);
    return false;
  }
  try {
    const reports = await pollsOf(services, (await store.pools.read(name))?.operations ?? [], "due");
    const polled = await store.pools.change(
      name,
      (record) => {
        const isSame = record && resourceOf(record.spec).key === resourceOf(spec).key;
        const result = isSame
          ? afterPolls({ record, reports, now: clock.now(), leaseMs: settings.leaseMs })
          : undefined;
        return { record: result?.record, result, release: true };
      },
      { lease: grant.lease },
    );
    await queuePoll(services, name, polled?.record.nextPollAt);
    return polled?.hasNews ?? false;
  } catch (error) {
    if (error instanceof LeaseLost) return false;
    throw error;
  } finally {
    await store.leases.release(grant.lease);
  }
}
