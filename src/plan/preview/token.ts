// A token stands for a request, and for the most machines that its preview said each pool would stop.
import { digest } from "../../model/digest.ts";
import { NO_CALLS, type Stops, stopsMore } from "../../model/tally.ts";

/** A token must fit in a URL. Past this many pools it has only a digest of their stops, which must then be the same. */
const MOST_POOLS_SPELLED_OUT = 150;

type PoolStops = Stops & { readonly name: string };

const shortNameOf = (name: string): string => digest(name).slice(0, 8);

/** `request`: all that must be the same when the token is used. */
export function tokenFor(request: unknown, pools: readonly PoolStops[]): string {
  const stopping = pools.filter((pool) => stopsMore(pool, NO_CALLS));
  const parts = stopping.map((pool) => `${shortNameOf(pool.name)}-${pool.park}-${pool.delete}`).sort();
  return [digest(request), ...(parts.length > MOST_POOLS_SPELLED_OUT ? [digest(parts)] : parts)].join(".");
}

/** Why the token does not cover the request as it would go now, if it does not. */
export function changeSince(token: string, request: unknown, pools: readonly PoolStops[]): string | undefined {
  if (token === tokenFor(request, pools)) return undefined;
  if (token.split(".")[0] !== digest(request))
    return "The request, the spec or the desired count is not the one that was previewed.";
  const more = pools.find((pool) => stopsMore(pool, spelledOut(token, pool.name) ?? NO_CALLS));
  return more && `"${more.name}" would now park or delete more machines than the preview showed.`;
}

/** What the preview showed for one pool, given a token that covers the `pools` as they would go now. */
export function stopsShown(token: string, pools: readonly PoolStops[], name: string): Stops {
  return spelledOut(token, name) ?? pools.find((pool) => pool.name === name) ?? NO_CALLS;
}

function spelledOut(token: string, name: string): Stops | undefined {
  const [, park, deleted] = new RegExp(`\\.${shortNameOf(name)}-(\\d+)-(\\d+)`).exec(token) ?? [];
  return park === undefined ? undefined : { park: Number(park), delete: Number(deleted) };
}
