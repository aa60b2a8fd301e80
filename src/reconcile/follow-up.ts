import type { Plan } from "../model/plan.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolSummary } from "../model/record.ts";
import { type Instant, MINUTE } from "../model/time.ts";
import { poolsToTell } from "../plan/peers.ts";
import type { Reading } from "./observe.ts";
import { followTaggedName } from "./tagged-pools.ts";

/** Later looks are left to the sweep, which queues each when its time is near. */
const FOLLOW_UP_HORIZON = 5 * MINUTE;

export async function followUp(
  services: Services,
  before: PoolSummary,
  { record, forgotten }: Plan,
  { observation }: Reading,
): Promise<void> {
  const { store, clock } = services;
  const { nextLookAt, spec } = record;
  for (const pool of poolsToTell(before, record)) await store.looks.request({ kind: "pass", pool });
  if (forgotten || (observation.kind === "found" && (await followTaggedName(services, record, observation.set))))
    return;
  if (nextLookAt !== undefined && nextLookAt <= clock.now() + FOLLOW_UP_HORIZON) {
    await store.looks.request({ kind: "pass", pool: spec.name }, { at: nextLookAt });
  }
  // A pass that comes first polls too.
  if ((record.nextPollAt ?? 0) < (nextLookAt ?? Infinity)) await queuePoll(services, spec.name, record.nextPollAt);
}

export async function queuePoll({ store }: Services, pool: string, at: Instant | undefined): Promise<void> {
  if (at !== undefined) await store.looks.request({ kind: "poll", pool }, { at });
}
