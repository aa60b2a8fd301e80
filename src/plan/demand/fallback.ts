import { sum } from "../../model/collections.ts";
import type { PoolSummary } from "../../model/record.ts";
import { listed, plural } from "../../model/wording.ts";
import { mayFallBack } from "../peers.ts";
import { type Step, step } from "../step.ts";
import type { Claim, DemandContext, DemandInput } from "./demand.ts";
import { desiredCount } from "./desired.ts";

type Shortfalls = { primaries: PoolSummary[]; refused: number };

/** The pools that fall back to this one, and how many machines Azure refuses them in all. */
export function shortfallsFor(pool: PoolSummary, { peers, now }: DemandContext): Shortfalls {
  const primaries = peers.filter((peer) => mayFallBack(peer, pool) && now < (peer.shortfall?.expiresAt ?? 0));
  return { primaries, refused: sum(primaries.map(({ shortfall }) => shortfall?.count ?? 0)) };
}

/** The pool's own count, plus the machines that Azure refuses the pools which fall back to it. */
export function fallbackShare(input: DemandInput): Step<Claim | undefined> {
  const { pool, limits } = input;
  const own = desiredCount(input).value;
  const { primaries, refused } = shortfallsFor(pool, input);
  const carried = Math.min(limits.max - own.count, refused);
  const names = listed(primaries.map(({ spec }) => spec.name));
  const beyondMaximum = `The maximum of ${limits.max} leaves no room for ${plural(refused - carried, "machine")} that Azure refuses ${names}.`;
  const details = { carrying: carried > 0 || undefined, ...(refused > carried && { beyondMaximum }) };
  const claim = { count: own.count + carried, reason: `${own.reason}, plus ${carried} for ${names}`, details };
  const expiries = primaries.map(({ shortfall }) => shortfall?.expiresAt);
  return step(refused > 0 ? claim : undefined, expiries);
}
