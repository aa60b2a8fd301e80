import type { PoolRecord } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import { RECENT_READ } from "../timing.ts";
import type { Facts } from "./facts.ts";

/** As it was read, so that facts can be gathered from it again. A cluster's other pools are nothing to this one. */
export function lastReadOf({ observation: found, readAt }: Facts): PoolRecord["lastRead"] {
  if (found.kind !== "found") return undefined;
  const agentPool = found.agentPool && { ...found.agentPool, cluster: { ...found.agentPool.cluster, pools: [] } };
  return { found: { ...found, agentPool }, readAt };
}

export function recentRead({ lastRead }: PoolRecord, now: Instant): PoolRecord["lastRead"] {
  return lastRead && now < lastRead.readAt + RECENT_READ ? lastRead : undefined;
}
