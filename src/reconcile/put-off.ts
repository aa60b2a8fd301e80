import type { NonEmpty } from "../model/collections.ts";
import type { Look } from "../model/look.ts";
import { momentOf, type Services } from "../model/ports/services.ts";
import type { PoolId } from "../model/resource-id.ts";
import type { Urgency } from "../model/sweep.ts";
import { comebackAt } from "../plan/sweep/queueing.ts";

/** When Azure's buckets are low, the look is queued for later. Sleeping would hold a worker, and perhaps a lease. */
export async function putOff(
  services: Services,
  look: Look,
  reads: NonEmpty<PoolId>,
  urgency: Urgency,
): Promise<boolean> {
  const { azure, store, clock } = services;
  const roomAt = await azure.roomAt(reads, urgency);
  if (roomAt <= clock.now()) return false;
  await store.looks.request(look, { at: comebackAt(roomAt, urgency, momentOf(services)), paced: true });
  return true;
}
