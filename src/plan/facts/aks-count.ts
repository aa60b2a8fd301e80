// AKS's count does not follow a machine that is added or started on the pool's scale set. At the next update of the pool
// or its cluster, AKS takes away as many nodes as the count leaves out, whatever runs on them.
import { isPoweredOn } from "../../model/machine.ts";
import { wasAccepted } from "../../model/operation.ts";
import type { Streak } from "../../model/streak.ts";
import { type Step, step } from "../step.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { COUNT_SETTLES } from "../timing.ts";
import { activeNodes, isBusy, isStopped, unresolvedPoolCalls } from "./agent-pool.ts";
import type { Tracked } from "./facts.ts";
import { listingInDoubt } from "./listing.ts";

/** As this one read shows it. AKS's own autoscaler keeps the count, so under it a difference is only lag. */
export function isCountBehind(facts: Tracked): boolean {
  const pool = facts.found.agentPool;
  if (!pool || pool.properties.enableAutoScaling === true || isStopped(facts.found)) return false;
  return pool.count < activeNodes(facts);
}

export function trackCountBehind(facts: Tracked): Step<Streak | undefined> {
  const pool = facts.found.agentPool;
  if (!pool || !isCountBehind(facts)) return step(undefined);
  const isChanging = isBusy(pool) || facts.found.upgrading || unresolvedPoolCalls(facts).length > 0;
  if (isChanging || listingInDoubt(facts)) return step(undefined);
  const streak = extendStreak(facts.pacing.countBehind, String(pool.count), COUNT_SETTLES, facts);
  return step(streak, nextReadAt(streak, COUNT_SETTLES, facts));
}

/** No stale listing explains it any more. */
export function hasCountStayedBehind({ pacing }: Tracked): boolean {
  return hasLasted(pacing.countBehind, COUNT_SETTLES);
}

/** AKS is scaling to another count than our last. Either the read is older than our write, or someone has written since. */
export function countAgainstOurs({ found, operations }: Tracked): { shown: number; sent: number } | undefined {
  const pool = found.agentPool;
  const sent = operations.findLast((each) => each.put && wasAccepted(each))?.put?.count;
  const differs = pool?.provisioningState === "Scaling" && sent !== undefined && pool.count !== sent;
  return differs ? { shown: pool.count, sent } : undefined;
}

/** Others have added more busy nodes than the maximum allows, as when the maximum was copied from AKS's count. */
export function hasBusyNodesPast(max: number, facts: Tracked): boolean {
  const { found, machines, nodes, spec } = facts;
  if (!spec.kubernetes || !isCountBehind(facts)) return false;
  const poweredOn = machines.filter(({ seen }) => isPoweredOn(seen));
  const ours = poweredOn.filter(({ boot }) => boot && boot.by !== "other").length;
  const busy = poweredOn.filter(({ node }) => !nodes?.isIdle(node)).length;
  return busy > max && activeNodes(facts) - ours > (found.agentPool?.count ?? 0);
}
