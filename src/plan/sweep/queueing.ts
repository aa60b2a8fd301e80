import { groupBy, sum } from "../../model/collections.ts";
import type { Look } from "../../model/look.ts";
import { countsTowardTarget, MACHINE_STATES } from "../../model/machine.ts";
import type { Moment } from "../../model/plan.ts";
import type { WaitingLook } from "../../model/ports/store.ts";
import type { PoolSummary } from "../../model/record.ts";
import { jitter } from "../../model/retry.ts";
import { linksOf } from "../../model/spec/links.ts";
import type { SetRow, Urgency } from "../../model/sweep.ts";
import { CLOCK_SKEW, type Instant, SECOND } from "../../model/time.ts";
import { stopCallsAllowedAt } from "../kinds/calls.ts";
import type { SweptPool } from "../kinds/swept-pool.ts";
import { linkOfferOf, offersTo } from "../peers.ts";
import { soonestAhead } from "../step.ts";
import { COMEBACK_SPREAD, LOOK_SPACING } from "../timing.ts";

/** A look that a sweep wants, at once unless it says when. */
export interface Wanted {
  look: Look;
  subscription: string;
  at?: Instant;
}

const LOOKS_AT_ONCE = 25;

export function passOf({ name, resource }: SweptPool, at?: Instant): Wanted {
  return { look: { kind: "pass", pool: name }, subscription: resource.subscription, at };
}

/** The looks that the table alone calls for: those that come due, those that missed an offer, and lost messages. */
export function dueLooks(pools: readonly SweptPool[], waiting: readonly WaitingLook[], nextSweepAt: Instant): Wanted[] {
  const summaries = pools.map(({ summary }) => summary);
  const byName = new Map(summaries.map((summary) => [summary.spec.name, summary]));
  const offers = summaries
    .filter(linkOfferOf)
    .flatMap((from) => [...new Set(linksOf(from.spec))].map((to) => ({ from, to })));
  const offersByName = groupBy(offers, ({ to }) => to);
  const peersOf = ({ name, summary }: SweptPool): PoolSummary[] => [
    ...(offersByName.get(name) ?? []).map(({ from }) => from),
    ...linksOf(summary.spec).flatMap((link) => byName.get(link) ?? []),
  ];
  const due = pools.flatMap((pool) => {
    const { fingerprints, nextLookAt = Infinity } = pool.summary;
    if (pool.visibility === "seen" && offersTo(pool.summary, peersOf(pool)) !== fingerprints?.offers)
      return passOf(pool);
    return nextLookAt <= nextSweepAt ? passOf(pool, nextLookAt) : [];
  });
  return [...waiting.filter(({ lost }) => lost).map(({ look }) => ({ look, subscription: "" })), ...due];
}

function keyOf(look: Look): string {
  return `${look.kind} ${"pool" in look ? look.pool : look.resourceId.toLowerCase()}`;
}

/** Leaves out what is on its way already, and spaces a crowd of looks in one subscription. */
export function looksToQueue(wanted: readonly Wanted[], onTheirWay: readonly Queued[], now: Instant): Queued[] {
  if (wanted.length === 0) return [];
  const coming = new Map(onTheirWay.map((queued) => [keyOf(queued.look), queued]));
  const crowds = new Map<string, number>();
  return wanted.flatMap(({ look, subscription, at = now }) => {
    const earlier = coming.get(keyOf(look));
    if (earlier && (earlier.paced || earlier.dueAt <= Math.max(at, now) + SECOND)) return [];
    const place = at > now ? 0 : (crowds.get(subscription) ?? 0) + 1;
    if (place > 0) crowds.set(subscription, place);
    const delayMs = Math.max(0, place - LOOKS_AT_ONCE) * LOOK_SPACING;
    const queued = { look, dueAt: Math.max(at, now) + delayMs, paced: delayMs > 0 || undefined };
    coming.set(keyOf(look), queued);
    return queued;
  });
}

export type Queued = Omit<WaitingLook, "lost">;

/** Work that has yet to begin goes before the watching of work that is under way. */
export function urgencyOf(look: Look, pool: PoolSummary | undefined, now: Instant): Urgency {
  if (look.kind === "check") return "safety";
  // While removals are gathered, their pass is at most seconds away, and does the rest too.
  if (!pool || stopCallsAllowedAt(pool) > now) return "routine";
  const { target = 0, counts, schedule, conditions } = pool.report;
  const isDue = (pool.nextLookAt ?? Infinity) <= now + CLOCK_SKEW;
  const isAskedFor = conditions.some(({ reason }) => reason === "PassPending");
  const hasOpened = (schedule?.nextChangeAt ?? Infinity) <= now + CLOCK_SKEW && (schedule?.nextTarget ?? 0) > target;
  const counted = sum(MACHINE_STATES.filter(countsTowardTarget).map((state) => counts[state]));
  const isShort = target > counted && (isAskedFor || pool.nextPollAt === undefined);
  return hasOpened || isShort || (isDue && counts.draining > 0) ? "urgent" : "routine";
}

/** A look that has taken the place of a later one must not outwait it, since that one may be more urgent. */
export function comebackAt(roomAt: Instant, urgency: Urgency, pool: PoolSummary | undefined, moment: Moment): Instant {
  const at = roomAt + Math.round(COMEBACK_SPREAD[urgency] * jitter(moment.nonce));
  const ahead = pool && urgency === "routine" ? [(pool.nextLookAt ?? 0) - CLOCK_SKEW, stopCallsAllowedAt(pool)] : [];
  return Math.min(at, soonestAhead(ahead, moment.now) ?? at);
}

/** A set that ARM's own list showed with its tags needs no read to confirm them. */
export function withoutDiscoveryOf(listed: readonly SetRow[], wanted: readonly Wanted[]): Wanted[] {
  const keys = new Set(listed.map(({ resource }) => resource.key));
  return wanted.filter(({ look }) => look.kind !== "discover" || !keys.has(look.resourceId.toLowerCase()));
}
