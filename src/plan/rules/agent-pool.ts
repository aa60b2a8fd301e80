import { type ChangeKind, type Difference, describeDifference } from "../../model/agent-pool/difference.ts";
import { wantedProperties } from "../../model/agent-pool/rules.ts";
import { clamp } from "../../model/collections.ts";
import type { BlockingReason, Held } from "../../model/held.ts";
import type { AgentPool } from "../../model/observation.ts";
import { type Instant, MINUTE, timeOfDay } from "../../model/time.ts";
import { listed } from "../../model/wording.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import { objectionToAksEviction } from "../nodes/drain.ts";
import { updateBody } from "../settings/body.ts";
import { disruptsNodes, writable } from "../settings/diff.ts";
import {
  activeNodes,
  aksMemoryOf,
  hasFailedState,
  isBusy,
  rememberAks,
  settingsOf,
  unresolvedPoolCalls,
} from "../survey/agent-pool.ts";
import { describeGap, listingInDoubt, pollInterval, unexplainedGap } from "../survey/listing.ts";
import type { Target } from "../target.ts";
import { isStuck } from "./stuck.ts";

/** AKS allows 20 PUTs at once and one more each minute. We leave half of the 20 to the pool's other writers. */
const PUT_BURST = 10;

const UNWRITTEN: Partial<Record<ChangeKind, BlockingReason>> = {
  NeedsNewPool: "NeedsNewPool",
  Downgrade: "VersionRefused",
  AheadOfControlPlane: "VersionRefused",
  GivenUp: "DifferencePersists",
};

export function describeDifferences(differences: readonly Difference[]): string {
  return `${listed(differences.map(describeDifference))}.`;
}

export function noteUnwritten(draft: Draft): void {
  for (const reason of new Set(Object.values(UNWRITTEN))) {
    const differences = draft.differences.filter(({ change }) => UNWRITTEN[change] === reason);
    if (differences.length > 0) draft.hold(reason, describeDifferences(differences));
  }
}

/** Why AKS can take no call on this pool now. It runs one operation at a time, and a PUT always carries a count. */
export function aksWait(draft: Draft, pool: AgentPool): Held | undefined {
  const { busySince = draft.now, ownsOutcome } = aksMemoryOf(draft.record);
  const [call] = unresolvedPoolCalls(draft);
  const lookAgainAt = draft.now + pollInterval(draft, busySince);
  const busy = [pool, pool.cluster].find(isBusy);
  if (pool.cluster.stopped) return { reason: "PoolStopped", message: "The cluster is stopped. Start it to go on." };
  if (draft.found.upgrading && (busy || !ownsOutcome)) {
    const message = busy
      ? "AKS is upgrading, and nothing is changed until it ends."
      : "An upgrade of the pool failed halfway. Nothing is changed until it is run again and ends.";
    return { reason: "UpgradeInProgress", message, lookAgainAt };
  }
  if (busy) {
    const message = `AKS is at work on the ${busy === pool ? "pool" : "cluster"} (${busy.provisioningState}), since ${timeOfDay(busySince)}.`;
    return { reason: isStuck(draft, busySince) ? "OperationStuck" : "OperationInProgress", message, lookAgainAt };
  }
  if (call?.phase === "unanswered") {
    const message = `A call to AKS got no answer and may still take effect, so the next waits until ${timeOfDay(call.expiresAt)}.`;
    return { reason: "OutcomeUnknown", message, lookAgainAt: call.expiresAt };
  }
  return (
    call && {
      reason: "OperationInProgress",
      message: "Waiting for AKS to finish our last call.",
      lookAgainAt: draft.now + pollInterval(draft, call.sentAt),
    }
  );
}

export function noteStopped(draft: Draft): void {
  if (wantedProperties(draft.spec).powerState?.code === undefined)
    draft.hold("PoolStopped", "The pool is stopped. Start it to go on.");
}

/** A stopped pool takes only the write that starts it. */
export function mayWriteSettings(draft: Draft, pool: AgentPool): boolean {
  return !pool.stopped || writable(draft.differences).some(({ field }) => field === "powerState.code");
}

/** One PUT for the count and every setting that can change in place. */
export function writeAgentPool(draft: Draft, pool: AgentPool, owned: Target | undefined): void {
  const { countChange, pacing, now } = draft;
  const memory = aksMemoryOf(draft.record);
  const differences = harmless(draft, writable(draft.differences));
  const retries = hasFailedState(pool) && memory.ownsOutcome === true;
  if (draft.found.upgrading && holdsForPods(draft, "Resuming the upgrade")) return;
  const mendsCount = owned && memory.parkedDeletes?.verdict === "moveCount" && pool.count < activeNodes(draft);
  const hasWork = countChange || differences.length > 0 || retries || mendsCount;
  // Whoever added those nodes may be using them, and a count below them would make AKS take them away.
  if (!mendsCount && grewBehindAks(draft, pool) && (!hasWork || (countChange?.by ?? 0) < 0)) {
    draft.held.push(countMismatch(draft, pool));
    return;
  }
  if (!hasWork) return;

  const keepsCount = !owned || pool.stopped || draft.found.upgrading;
  const count = keepsCount ? keptCount(draft, pool, owned) : activeNodes(draft) + (countChange?.by ?? 0);
  const failed = [pacing.backoffs.update, retries ? pacing.backoffs.grow : undefined].find((backoff) =>
    isWaiting(backoff, now),
  );
  const held =
    failed && !countChange?.growth ? heldByBackoff("update the pool", failed) : putWait(draft, pool, keepsCount);
  if (held) {
    draft.held.push(held);
    return;
  }
  // A setting that AKS refused must not take the count down with it. The mode decides what a lower count does.
  const mended = differences.filter(
    ({ field }) => !(countChange && pacing.backoffs.update) || field === "scaleDownMode",
  );
  const properties = updateBody({ ...settingsOf(draft.record, pool), differences: mended, count });
  const why = retries ? "Our last write left the pool failed." : "Deleting a parked node lowered AKS's count.";
  const reason =
    [countChange?.reason, mended.length > 0 && describeDifferences(mended)].filter(Boolean).join(" ") || why;
  const lowers = (countChange?.by ?? 0) < 0;
  draft.write(
    {
      kind: "putPool",
      pool: pool.resource,
      properties,
      count: properties.count,
      from: pool,
      fields: mended.map(({ field }) => field),
    },
    reason,
    { growth: countChange?.growth, put: { count: properties.count, lowers, etag: pool.etag, differences: mended } },
  );
  rememberAks(draft, { ownsOutcome: true, putsRestoredAt: afterPut(memory.putsRestoredAt, now) });
  if (!countChange) return;
  pacing.rivalry.lastCorrection = { direction: lowers ? "down" : "up", at: now };
  if (lowers && draft.policy.maxRemovalsPerHour < Infinity)
    pacing.removals.push(...Array<Instant>(-countChange.by).fill(now));
}

/** AKS's own count, unless resuming an upgrade with it would take the pool out of its bounds. */
function keptCount(draft: Draft, pool: AgentPool, owned: Target | undefined): number {
  if (!owned || pool.stopped) return pool.count;
  const nodes = activeNodes(draft);
  return clamp(pool.count, Math.min(nodes, owned.min), Math.max(nodes, owned.max));
}

/** Leaves out the settings that make AKS evict, while a node holds a pod that must stay. */
function harmless(draft: Draft, differences: Difference[]): Difference[] {
  const disruptive = differences.filter((difference) => difference.disruptive);
  const waits =
    disruptsNodes(differences) && holdsForPods(draft, `Changing ${listed(disruptive.map(({ field }) => field))}`);
  return waits ? differences.filter((difference) => !difference.disruptive) : differences;
}

function holdsForPods(draft: Draft, what: string): boolean {
  const objection = objectionToAksEviction(draft);
  if (objection)
    draft.hold(objection.reason, `${what} makes AKS evict pods, so it waits. ${objection.message}`, draft.now + MINUTE);
  return objection !== undefined;
}

export function afterPut(putsRestoredAt: Instant | undefined, now: Instant): Instant {
  return Math.max(putsRestoredAt ?? now, now) + MINUTE;
}

function putWait(draft: Draft, pool: AgentPool, keepsCount: boolean): Held | undefined {
  const { now } = draft;
  const allowedAt = (aksMemoryOf(draft.record).putsRestoredAt ?? 0) - (PUT_BURST - 1) * MINUTE;
  const waiting = (message: string, lookAgainAt?: Instant): Held => ({
    reason: "OperationInProgress",
    message,
    lookAgainAt,
  });
  if (allowedAt > now) return waiting("AKS allows one update of a pool a minute.", allowedAt);
  if (
    draft.actions.length > 0 ||
    draft.operations.some(({ kind }) => kind === "start" || kind === "deallocate" || kind === "grow") ||
    draft.inState("parking", "deleting").some(({ stageSince }) => !isStuck(draft, stageSince))
  ) {
    return waiting("The pool's update carries a count, so it waits until the machines that are changing have settled.");
  }
  if (unexplainedGap(draft) > 0 && !listingInDoubt(draft))
    return { reason: "CapacityMismatch", message: `Cannot update the pool yet. ${describeGap(draft)}` };
  if (listingInDoubt(draft))
    return waiting("The pool's update waits until its scale set's capacity and listing agree.");

  // AKS forces the scale set to the count that a PUT carries. Under its autoscaler, a count above the nodes is only lag.
  const nodes = activeNodes(draft);
  const enforces = pool.properties.enableAutoScaling === true ? pool.count < nodes : pool.count !== nodes;
  return keepsCount && enforces && !pool.stopped && !draft.found.upgrading ? countMismatch(draft, pool) : undefined;
}

/** The scale set has more nodes than AKS knows of, and no write of ours can be the cause. */
function grewBehindAks(draft: Draft, pool: AgentPool): boolean {
  const mayBeOurs = draft.abilities.namesPower || aksMemoryOf(draft.record).ownsOutcome || draft.pacing.backoffs.update;
  const mayBeLag = pool.properties.enableAutoScaling === true || pool.stopped || listingInDoubt(draft);
  return pool.count < activeNodes(draft) && !mayBeOurs && !mayBeLag;
}

function countMismatch(draft: Draft, pool: AgentPool): Held {
  const { now, record } = draft;
  const since = record.report.conditions.find(({ type, status }) => type === "Blocked" && status === "True")?.since;
  return {
    reason: "CountMismatch",
    message: `AKS's count is ${pool.count} and the scale set has ${activeNodes(draft)} nodes, so any update would resize it. Scale the pool through AKS to the size that you want.`,
    lookAgainAt: now + pollInterval(draft, since ?? now),
  };
}
