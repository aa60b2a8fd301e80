import { digest } from "../model/digest.ts";
import { poolNotFound, Refusal } from "../model/errors.ts";
import type { Moment } from "../model/plan.ts";
import { momentOf, type Services } from "../model/ports/services.ts";
import type { PoolRecord, PoolSummary } from "../model/record.ts";
import type { FleetState } from "../plan/requests/suspension.ts";

export function etagOf({ spec, desired }: PoolSummary): string {
  return `"${digest([spec, desired])}"`;
}

export function checkPrecondition(pool: PoolSummary | undefined, ifMatch: string | undefined): void {
  if (ifMatch === undefined) return;
  const accepted = ifMatch.split(",").map((etag) => `"${etag.trim().replace(/^W\//, "").replaceAll('"', "")}"`);
  if (pool && (accepted.includes('"*"') || accepted.includes(etagOf(pool)))) return;
  throw new Refusal(
    "PreconditionFailed",
    "If-Match does not match: the pool's spec or desired count has changed. Read it again.",
  );
}

export async function requirePool({ store }: Services, name: string): Promise<PoolRecord> {
  const record = await store.pools.read(name);
  if (!record) throw poolNotFound(name);
  return record;
}

export type PoolEdit = (record: PoolRecord, moment: Moment) => PoolRecord | Promise<PoolRecord>;

/** A user's change to a pool. It needs no lease, so a running pass never turns it away; that pass plans again. */
export function storeChange(services: Services, name: string, edit: PoolEdit): Promise<PoolRecord> {
  return services.store.pools.change(name, async (record) => {
    if (!record) throw poolNotFound(name);
    const next = await edit(record, momentOf(services));
    return { record: next, result: next };
  });
}

export async function fleetState({ store, settings }: Services): Promise<FleetState> {
  return { suspension: await store.fleet.suspension(), observeOnly: settings.observeOnly };
}
