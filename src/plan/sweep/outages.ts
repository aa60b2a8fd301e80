// A pool that could not be read for an hour waits half an hour for its next try. One list shows that it need not.
import type { CloudFailure } from "../../model/failure.ts";
import { isInScope, type Scope } from "../../model/resource-id.ts";
import type { GraphPause } from "../../model/sweep.ts";
import type { SweptPool } from "../kinds/swept-pool.ts";
import { passOf, type Wanted } from "./queueing.ts";

function isUnreadable({ summary }: SweptPool): boolean {
  return summary.report.held.some(({ reason }) => reason === "AzureUnreadable");
}

/** Resource Graph may answer all through an outage of a provider, so only ARM's own list can show its end. */
export function hasUnreadablePools(scope: Scope, pools: readonly SweptPool[]): boolean {
  return pools.some((pool) => isUnreadable(pool) && isInScope(pool.resource, [scope]));
}

export interface Outages {
  outages?: string[];
  /** The subscriptions that answer again. */
  ended: string[];
}

/** A pool that fails while the lists succeed has a fault of its own, and keeps its backoff. */
export function outagesAfter(
  earlier: readonly string[] = [],
  made: readonly { listing: { scope: Scope }; failure?: CloudFailure }[],
): Outages {
  const subscriptionsOf = (lists: typeof made): string[] => lists.map(({ listing }) => listing.scope.subscription);
  const outages = [...new Set(subscriptionsOf(made.filter(({ failure }) => failure?.kind === "transient")))].sort();
  const answered = subscriptionsOf(made.filter(({ failure }) => !failure));
  const ended = earlier.filter((subscription) => answered.includes(subscription) && !outages.includes(subscription));
  return { outages: outages.length > 0 ? outages : undefined, ended };
}

export function passesAfterOutage({ ended }: Outages, pools: readonly SweptPool[]): Wanted[] {
  return pools
    .filter((pool) => ended.includes(pool.resource.subscription) && isUnreadable(pool))
    .map((pool) => passOf(pool));
}

export function pauseAfterOutage({ ended }: Outages, pause: GraphPause | undefined): GraphPause | undefined {
  return ended.length > 0 && pause?.isPassing ? undefined : pause;
}
