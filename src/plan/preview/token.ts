// A token stands for a request, and for the most machines that its preview said each pool would stop.
import { digest } from "../../model/digest.ts";
import { NO_CALLS, type Stops, stopsMore } from "../../model/tally.ts";

/** A token must fit in a URL. Past this many pools it has only a digest of their stops, which must then be the same. */
const MOST_POOLS_SPELLED_OUT = 150;

type PoolStops = Stops & { readonly name: string };

const shortNameOf = ({ name }: PoolStops): string => digest(name).slice(0, 8);

/** `request`: all that must be the same when the token is used. */
export function tokenFor(request: unknown, pools: readonly PoolStops[]): string {
  const stopping = pools.filter((pool) => stopsMore(pool, NO_CALLS));
  const parts = stopping.map((pool) => `${shortNameOf(pool)}-${pool.park}-${pool.delete}`).sort();
  return [digest(request), ...(parts.length > MOST_POOLS_SPELLED_OUT ? [digest(parts)] : parts)].join(".");
}

/** Why the token does not cover the request as it would go now, if it does not. */
export function changeSince(token: string, request: unknown, pools: readonly PoolStops[]): string | undefined {
  if (token === tokenFor(request, pools)) return undefined;
  const [asked, ...parts] = token.split(".");
  if (asked !== digest(request)) return "The request, the spec or the desired count is not the one that was previewed.";
  const shown = new Map(
    parts.map((part) => {
      const [name, park, deleted] = part.split("-");
      return [name, { park: Number(park) || 0, delete: Number(deleted) || 0 }];
    }),
  );
  const more = pools.find((pool) => stopsMore(pool, shown.get(shortNameOf(pool)) ?? NO_CALLS));
  return more && `"${more.name}" would now park or delete more machines than the preview showed.`;
}
