import { take } from "../../model/collections.ts";
import { type Entry, isUnsent } from "../../model/ledger.ts";
import { HOUR } from "../../model/time.ts";
import { listed, plural } from "../../model/wording.ts";
import type { Draft, Leaving, Machine } from "../draft.ts";

/** Parking a machine that was created for it takes no work away. A retry was counted when it was first sent. */
export function countsAgainstBrake({ cause, sentAt }: Entry): boolean {
  return cause !== "request" && cause !== "warmedUp" && sentAt === undefined;
}

/** As many of these automatic removals as `maxRemovalsPerHour` still allows. */
export function withinBrake(draft: Draft, victims: readonly Machine[]): Machine[] {
  const reserved = draft.openEntries().filter((entry) => isUnsent(entry) && countsAgainstBrake(entry)).length;
  return braked(draft, victims, reserved);
}

/** The brake may have been tightened since these entries were made. */
export function pastBrake(draft: Draft, ready: Leaving[]): Leaving[] {
  const automatic = ready.filter(({ entry }) => countsAgainstBrake(entry));
  const held = new Set(automatic.slice(braked(draft, automatic, 0).length));
  return ready.filter((leaving) => !held.has(leaving));
}

function braked<T>(draft: Draft, victims: readonly T[], reserved: number): T[] {
  const limit = draft.policy.maxRemovalsPerHour;
  const { removals } = draft.pacing;
  const allowed = take(victims, limit - removals.length - reserved);
  if (allowed.length < victims.length) {
    const message = `maxRemovalsPerHour (${limit}) holds back the removal of ${plural(victims.length - allowed.length, "machine")}. Wait, raise it, or name the machines.`;
    draft.hold("RemovalRateLimited", message, limit > 0 ? (removals[0] ?? draft.now) + HOUR : undefined);
  }
  return allowed;
}

export function isHeldByProtection({ entry, machine }: Leaving): boolean {
  return isUnsent(entry) && machine.seen.protected && !entry.ignoreProtection;
}

/** Azure's own protection does not stop a call that names the machine, so we honour it here. */
export function unprotected(draft: Draft, machines: readonly Machine[], wanted = machines.length): Machine[] {
  const free = machines.filter(({ seen }) => !seen.protected);
  const names = machines.filter(({ seen }) => seen.protected).map(({ name }) => name);
  if (names.length > 0 && free.length < wanted) {
    draft.hold(
      "InstanceProtected",
      `Instance protection keeps ${listed(names)}. Lift it, or name them with ignoreProtection.`,
    );
  }
  return free;
}
