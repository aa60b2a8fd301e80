import { MINUTE, type OnePoolWorld, world as worldWith } from "../support/world.ts";

/** A world whose timer fires every five minutes. Sweeps are most of what an hour costs, and few stories are about them. */
export function world({ options = {}, ...rest }: OnePoolWorld = {}) {
  return worldWith({ ...rest, options: { ...options, settings: { sweepMs: 5 * MINUTE, ...options.settings } } });
}
