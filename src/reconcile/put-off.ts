import type { NonEmpty } from "../model/collections.ts";
import type { Look } from "../model/look.ts";
import { machineTotal } from "../model/machine.ts";
import { momentOf, type Services } from "../model/ports/services.ts";
import type { PoolSummary } from "../model/record.ts";
import type { PoolId } from "../model/resource-id.ts";
import { heldByPacing, withPassPutOff } from "../plan/status/put-off.ts";
import { comebackAt, urgencyOf } from "../plan/sweep/queueing.ts";

/** When Azure's buckets are low, the look is queued for later. Sleeping would hold a worker, and perhaps a lease. */
export async function putOff(
  services: Services,
  look: Look,
  reads: NonEmpty<PoolId>,
  pool?: PoolSummary,
): Promise<boolean> {
  const { azure, store, clock } = services;
  const urgency = urgencyOf(look, pool, clock.now());
  const roomAt = await azure.roomAt(reads, urgency, pool && machineTotal(pool.report.counts));
  if (roomAt <= clock.now()) return false;
  const at = comebackAt(roomAt, urgency, pool, momentOf(services));
  await store.looks.request(look, { at, paced: true });
  if (look.kind === "pass" && pool && heldByPacing(pool, at, clock.now()))
    await store.pools.change(look.pool, (record) => ({
      record: record && withPassPutOff(record, at, momentOf(services)),
      result: undefined,
    }));
  return true;
}
