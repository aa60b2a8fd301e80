// The last pass's read, which the record keeps for the requests that come before the next one.
import type { PlanInput } from "../../model/plan.ts";
import type { PoolRecord } from "../../model/record.ts";
import { tagsThatMatter } from "../../model/tags.ts";
import type { Instant } from "../../model/time.ts";
import { RECENT_READ } from "../timing.ts";
import type { Facts } from "./facts.ts";

/** Without other people's tags, which may hold anything, and without the other pools of its cluster. */
export function lastReadOf({ observation: found, readAt }: Facts): PoolRecord["lastRead"] {
  if (found.kind !== "found") return undefined;
  const agentPool = found.agentPool && {
    ...found.agentPool,
    properties: { ...found.agentPool.properties, tags: undefined },
    cluster: { ...found.agentPool.cluster, pools: [] },
  };
  return { found: { ...found, set: { ...found.set, tags: tagsThatMatter(found.set.tags) }, agentPool }, readAt };
}

export function recentRead({ lastRead }: PoolRecord, now: Instant): PoolRecord["lastRead"] {
  return lastRead && now < lastRead.readAt + RECENT_READ ? lastRead : undefined;
}

/** Joined with the present time, a stored read would show every call that has ended since as having had no effect. */
export function asOfRead(input: PlanInput): PlanInput {
  return input.storedAt === undefined ? input : { ...input, now: input.storedAt };
}
