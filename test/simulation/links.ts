// Which pools may retire, or fall back to, which others: by what their users declared, and in which order.
import { phaseOf } from "../../src/sandbox/truth.ts";
import type { WatchedPool } from "./watched-pool.ts";

const groupOf = ({ resourceId }: WatchedPool): string => resourceId.split("/")[4];

function overreaches(from: WatchedPool, to: WatchedPool): boolean {
  return from.stored?.source === "tags" && (to.stored?.source !== "tags" || groupOf(from) !== groupOf(to));
}

/** `replaces` takes hold at some moment in a span, so an old pool that was declared within it may count or not. */
function hasConsent(newer: WatchedPool, old: WatchedPool, declaredBy: "from" | "to"): boolean {
  if (!old.stored || newer.stored?.spec.replaces !== old.name) return false;
  if (old.stored.spec.replacedBy === newer.resourceId) return true;
  return old.declaredAt <= newer.namedOld[declaredBy] && !overreaches(newer, old);
}

export function mayRetire(newer: WatchedPool, old: WatchedPool): boolean {
  return newer.hasWorked && hasConsent(newer, old, "to");
}

export function mustRetire(newer: WatchedPool, old: WatchedPool): boolean {
  const { spec, forgetting } = newer.stored ?? {};
  if (!spec || !hasConsent(newer, old, "from")) return false;
  if (forgetting || newer.mayBeSuspended() || newer.isLeftToAks() || newer.hasBadTags()) return false;
  if (newer.mayBeRetired()) return false;
  return newer
    .truth()
    .all.some(
      (machine) =>
        phaseOf(machine) === "running" &&
        machine.provisioning === "Succeeded" &&
        !newer.entryOf(machine) &&
        !newer.work.mayNotCount(machine, spec) &&
        (!spec.kubernetes || newer.isSetUp(machine)),
    );
}

export function mayFallBack(primary: WatchedPool, fallback: WatchedPool): boolean {
  if (!fallback.stored || primary.stored?.spec.fallbackTo !== fallback.name) return false;
  return !overreaches(primary, fallback) || fallback.stored.spec.fallbackFor?.includes(primary.resourceId) === true;
}
