import { describeFailure } from "../../../model/failure.ts";
import { DETAILS_MARK } from "../../../model/held.ts";
import { namesOf } from "../../../model/wording.ts";
import type { Facts, Machine } from "../../facts/facts.ts";
import { hold, step, type Wait } from "../../step.ts";
import { cordonSettlesMs, RECHECK, shortestPollMs } from "../../timing.ts";
import { type Guard, holdBack, type Removal } from "../removal.ts";
import { needsDrain } from "./drain.ts";

/** A machine whose protection is unknown is neither cordoned nor stopped. The pass reads it, and plans again. */
export const memberRead: Guard = (facts, removals, { when }) => {
  if (when !== "sending") return step(removals);
  const unknown = removals.filter(
    (removal) =>
      removal.machine.seen.protected === undefined && !removal.entry.ignoreProtection && !awaitsPods(facts, removal),
  );
  const unread = unknown.flatMap(({ machine }) => (machine.seen.protectionFailure ? [] : machine));
  const passed = holdBack(removals, unknown, () => [heldByFailedRead(facts, unknown), heldForRead(facts, unread)]);
  return { ...passed, unread };
};

/** It was read before its cordon and is read again before its call. A drain can take hours, and needs no read in between. */
function awaitsPods(facts: Facts, removal: Removal): boolean {
  const { nodes, now, leaseMs } = facts;
  const { entry, node, cordonedAt = now } = removal.machine;
  if (!nodes || !node || entry?.state !== "draining" || !needsDrain(facts, removal)) return false;
  return !nodes.isIdle(node) || nodes.snapshot.readAt < cordonedAt + cordonSettlesMs(leaseMs);
}

function heldForRead({ suspension, machines, now, leaseMs }: Facts, unread: readonly Machine[]): Wait {
  if (unread.length === 0) return undefined;
  const names = namesOf(unread);
  const later = `The instance protection of ${names} is read only once the pool is resumed. Any that have it will stay.`;
  if (suspension) return hold("NotReadAfresh", later);
  // A read that fails has a wait of its own.
  const isFailing = machines.some(({ seen }) => seen.protectionFailure);
  const message = `${names} must be read first, since no list shows whether they are protected.`;
  return hold("OperationInProgress", message, now + (isFailing ? RECHECK.later : shortestPollMs(leaseMs)));
}

function heldByFailedRead({ now }: Facts, unknown: readonly Removal[]): Wait {
  const failed = unknown.map(({ machine }) => machine).filter(({ seen }) => seen.protectionFailure);
  const failure = failed[0]?.seen.protectionFailure;
  if (!failure) return undefined;
  const message = `It is not known whether ${namesOf(failed)} may be stopped, since their instance protection could not be read. If that lasts, check poolkeeper's rights, or name them with ignoreProtection.`;
  const lookAgainAt = failure.retryAt ?? now + (failure.kind === "forbidden" ? RECHECK.later : RECHECK.soon);
  return hold("ProtectionUnknown", `${message}${DETAILS_MARK}${describeFailure(failure)}`, lookAgainAt);
}
