import { sum } from "../../model/collections.ts";
import { listed, plural } from "../../model/wording.ts";
import { mayFallBack } from "../peers.ts";
import { type Step, step } from "../step.ts";
import type { Claim, DemandInput } from "./demand.ts";
import { desiredCount } from "./desired.ts";

/** The pool's own count, plus the machines that Azure refuses the pools which fall back to it. */
export function fallbackShare(input: DemandInput): Step<Claim | undefined> {
  const { pool, peers, limits, now } = input;
  const own = desiredCount(input).value;
  const primaries = peers.filter((peer) => mayFallBack(peer, pool) && now < (peer.shortfall?.expiresAt ?? 0));
  const refused = sum(primaries.map(({ shortfall }) => shortfall?.count ?? 0));
  const carried = Math.min(limits.max - own.count, refused);
  const names = listed(primaries.map(({ spec }) => spec.name));
  const beyondMaximum = `The maximum of ${limits.max} leaves no room for ${plural(refused - carried, "machine")} that Azure refuses ${names}.`;
  const details = { carrying: carried > 0 || undefined, ...(refused > carried && { beyondMaximum }) };
  const claim = { count: own.count + carried, reason: `${own.reason}, plus ${carried} for ${names}`, details };
  const expiries = primaries.map(({ shortfall }) => shortfall?.expiresAt);
  return step(refused > 0 ? claim : undefined, expiries);
}
