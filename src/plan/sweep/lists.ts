import { type CloudFailure, describeFailure } from "../../model/failure.ts";
import { isInScope, parseScope, type Scope } from "../../model/resource-id.ts";
import type { ClusterRow, SweepMemory } from "../../model/sweep.ts";
import type { Instant } from "../../model/time.ts";
import { needsClusterList, type SweptPool } from "../kinds/swept-pool.ts";
import { NODE_GROUP_SEARCH_EVERY, SAFETY_LIST_EVERY } from "../timing.ts";
import { hasUnreadablePools } from "./outages.ts";

/** One of ARM's lists that a sweep makes. */
export interface ScopeListing {
  scope: Scope;
  /** The list's key in `SweepMemory.listedAt`, if the list is made because its turn has come. */
  turn?: string;
  /** Nobody asked us to watch what it lists, so we may well lack the right to. */
  optional: boolean;
}

export interface ListingNeeds {
  pools: readonly SweptPool[];
  configured: readonly Scope[];
  /** The scopes for which Resource Graph answered and is trusted. */
  hinted: readonly Scope[];
  listedAt: SweepMemory["listedAt"];
  /** A person asked for this sweep, and may have changed something a moment ago. */
  manual: boolean;
  now: Instant;
}

function scopeName({ subscription, group }: Scope): string {
  return group ? `${subscription}/${group}` : subscription;
}

function isWithin({ subscription, group = "" }: Scope, scopes: readonly Scope[]): boolean {
  return isInScope({ subscription, group }, scopes);
}

function turnOf(what: string, scope: Scope, everyMs: number, { listedAt, now }: ListingNeeds): string | undefined {
  const key = `${what} ${scopeName(scope)}`;
  return now >= (listedAt[key] ?? -Infinity) + everyMs ? key : undefined;
}

export function clusterListings(need: ListingNeeds): ScopeListing[] {
  return need.configured.flatMap((scope) => {
    const hinted = isWithin(scope, need.hinted);
    const watched = need.pools.some((pool) => needsClusterList(pool, [scope]));
    // A whole subscription holds its node groups already.
    const turn = scope.group && turnOf("clusters", scope, hinted ? SAFETY_LIST_EVERY : NODE_GROUP_SEARCH_EVERY, need);
    const needed =
      turn ||
      (watched && (!hinted || hasUnreadablePools(scope, need.pools))) ||
      (need.manual && (watched || scope.group));
    return needed ? { scope, turn, optional: !watched } : [];
  });
}

export function setListings(scopes: readonly Scope[], need: ListingNeeds): ScopeListing[] {
  return scopes.flatMap((scope) => {
    const turn = turnOf("sets", scope, SAFETY_LIST_EVERY, need);
    if (!turn && !need.manual && isWithin(scope, need.hinted) && !hasUnreadablePools(scope, need.pools)) return [];
    const optional = !isWithin(scope, need.configured) && !need.pools.some(({ set }) => set && isInScope(set, [scope]));
    return { scope, turn, optional };
  });
}

/** When the sets of this group were last listed for safety, unless the next such list is overdue. */
export function setsListedAt(
  { subscription, group }: Required<Scope>,
  listedAt: SweepMemory["listedAt"],
  now: Instant,
): Instant | undefined {
  return [{ subscription, group }, { subscription }]
    .map((scope) => listedAt[`sets ${scopeName(scope)}`])
    .find((at) => at !== undefined && now < at + SAFETY_LIST_EVERY);
}

export function problemOf({ scope, optional }: ScopeListing, failure: CloudFailure): string | undefined {
  return optional ? undefined : `${scope.group ?? scope.subscription}: ${describeFailure(failure)}`;
}

/** A list that failed keeps its turn, unless it would only fail again and nobody needs it. */
export function listedAtAfter(
  { listedAt, now }: ListingNeeds,
  made: readonly { listing: ScopeListing; failure?: CloudFailure }[],
): SweepMemory["listedAt"] {
  const done = made.filter(
    ({ listing, failure }) =>
      !failure || (listing.optional && failure.kind !== "transient" && failure.kind !== "throttled"),
  );
  const recent = Object.entries(listedAt).filter(([, at]) => now < at + SAFETY_LIST_EVERY);
  return Object.fromEntries([...recent, ...done.flatMap(({ listing: { turn } }) => (turn ? [[turn, now]] : []))]);
}

/** A cluster brings its node group. Only a whole list from ARM shows that one has gone. */
export function nodeGroupsAfter(
  earlier: SweepMemory["nodeGroups"],
  configured: readonly Scope[],
  clusters: readonly ClusterRow[],
  listedWhole: readonly Scope[],
): SweepMemory["nodeGroups"] {
  const entries = configured.map((scope): [string, Scope[]] => {
    const kept = listedWhole.includes(scope) ? [] : (earlier[scopeName(scope)] ?? []);
    const shown = clusters
      .filter(({ resource, nodeGroup }) => nodeGroup && isInScope(resource, [scope]))
      .flatMap(({ nodeGroup }) => parseScope(`/subscriptions/${scope.subscription}/resourceGroups/${nodeGroup}`) ?? []);
    return [scopeName(scope), distinct([...kept, ...shown]).filter((group) => !isWithin(group, configured))];
  });
  return Object.fromEntries(entries.filter(([, groups]) => groups.length > 0));
}

/** Those of scopes that are no longer configured do not count. */
export function nodeGroupsOf(nodeGroups: SweepMemory["nodeGroups"], configured: readonly Scope[]): Scope[] {
  return distinct(configured.flatMap((scope) => nodeGroups[scopeName(scope)] ?? []));
}

function distinct(scopes: readonly Scope[]): Scope[] {
  return [...new Map(scopes.map((scope) => [scopeName(scope), scope])).values()];
}
