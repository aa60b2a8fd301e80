import { type Entry, isUnsent } from "../../model/ledger.ts";
import type { Instant } from "../../model/time.ts";
import type { Facts, Machine } from "./facts.ts";

export function isProtectedFrom({ seen }: Machine, removal: Pick<Entry, "ignoreProtection">): boolean {
  return seen.protected === true && !removal.ignoreProtection;
}

/** Protection lasts until a person lifts it, so nothing else waits for the removal that it holds. */
export function isHeldByProtection(machine: Machine): boolean {
  return machine.entry !== undefined && isUnsent(machine.entry) && isProtectedFrom(machine, machine.entry);
}

/** The machines that are parked or on their way there. */
export function warmPool({ machines }: Facts): Machine[] {
  return machines.filter((machine) => {
    const { entry, state, seen } = machine;
    if (!entry) return state === "parked" || state === "parking" || machine.warm;
    // Azure may refuse a call that ignores protection.
    const mayNeverPark = seen.power === "running" && (isHeldByProtection(machine) || (seen.protected && entry.retry));
    return entry.action === "Deallocate" && state !== "deleting" && !mayNeverPark;
  });
}

/** When a parked machine passes `parked.maxAge`. */
export function agedAt({ policy, now }: Facts, { parkedAt = now }: Machine): Instant {
  return parkedAt + policy.parkedMaxAgeMs;
}
