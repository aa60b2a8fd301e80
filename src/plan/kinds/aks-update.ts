// The one PUT that carries an agent pool's count and every setting that can change in place.
import { describeDifferences } from "../../model/agent-pool/difference.ts";
import { clamp } from "../../model/collections.ts";
import type { Held } from "../../model/held.ts";
import type { AgentPool } from "../../model/observation.ts";
import type { Growth } from "../../model/operation.ts";
import type { AksMemory } from "../../model/record.ts";
import { type Instant, READ_LAG } from "../../model/time.ts";
import { listed, namesOf } from "../../model/wording.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import type { Target } from "../demand/demand.ts";
import { activeNodes, aksMemoryOf, hasFailedState, settingsOf } from "../facts/agent-pool.ts";
import { inState, newlyUntold } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { describeGap, listingInDoubt, unexplainedGap } from "../facts/listing.ts";
import { disruptsNodes, writable } from "../facts/settings/diff.ts";
import type { PlannedWrite } from "../operations.ts";
import { previewed } from "../removal/guards/previewed.ts";
import { hold, type Step, step } from "../step.ts";
import { AKS_PUT_REFILL, isStuck } from "../timing.ts";
import { updateBody } from "./aks-body.ts";
import { heldByEviction } from "./aks-eviction.ts";
import { countMending, countMismatch, heldByMaxCount } from "./aks-mending.ts";

/** AKS allows 20 PUTs at once and one more each minute. We leave half of the 20 to the pool's other writers. */
const PUT_BURST = 10;

export interface CountChange {
  readonly by: number;
  readonly reason: string;
  readonly growth?: Growth;
}

interface Update {
  /** Absent unless the count is ours. */
  readonly target?: Target;
  readonly change?: CountChange;
  readonly hasOtherCalls: boolean;
}

export function planUpdate(facts: Facts, pool: AgentPool, update: Update): Step<PlannedWrite | undefined> {
  const { target } = update;
  const { found, now } = facts;
  const { backoffs } = facts.pacing;
  const wanted = writable(facts.differences);
  // A stopped pool takes only the write that starts it.
  if (pool.stopped && !wanted.some(({ field }) => field === "powerState.code")) return step(undefined);
  const disruptive = wanted.filter((difference) => difference.disruptive).map(({ field }) => field);
  const postponed = disruptsNodes(wanted) && heldByEviction(facts, `Changing ${listed(disruptive)}`);
  const differences = wanted.filter((difference) => !(postponed && difference.disruptive));
  const unresumed = found.upgrading && heldByEviction(facts, "Resuming the upgrade");
  if (unresumed) return step(undefined, postponed, unresumed);

  const memory = aksMemoryOf(facts);
  const retries = hasFailedState(pool) && memory.ownsOutcome === true;
  const mending = countMending(facts, pool, target);
  const change = update.change ?? (mending.value ? { by: 0, reason: mending.value } : undefined);
  const hasWork = change || differences.length > 0 || retries;
  const lowersBy = Math.max(0, -(change?.by ?? 0));
  // Any PUT of an owned count mends it, and so would let scale-in take the nodes that `mending` holds for.
  const takesNodes = lowersBy > 0 || (target && activeNodes(facts) > target.max);
  if (!hasWork || (mending.held.length > 0 && takesNodes)) return step(undefined, postponed, mending);
  // A mended count asks for no room, and the removals that would free some wait for it.
  const ofGrowth = retries && !mending.value ? backoffs.grow : undefined;
  const failed = [backoffs.update, ofGrowth].find((backoff) => isWaiting(backoff, now));
  const waiting = failed && !change?.growth ? heldByBackoff("update the pool", failed) : putWait(facts, pool, update);
  const held = waiting ?? heldByMaxCount(facts, pool, differences);
  if (held) return step(undefined, postponed, held);

  // A setting that AKS refused must not take the count down with it. The mode decides what a lower count does.
  const mended = differences.filter(({ field }) => !(change && backoffs.update) || field === "scaleDownMode");
  const size = countToWrite(facts, pool, update);
  const properties = updateBody({ ...settingsOf(facts, pool), differences: mended, count: size });
  const endsParking = pool.properties.scaleDownMode === "Deallocate" && properties.scaleDownMode === "Delete";
  const unshown = endsParking && parkedBeyondPreview(facts);
  if (unshown) return step(undefined, postponed, unshown);
  const { count } = properties;
  const why = "Our last write left the pool failed.";
  const reason = [change?.reason, mended.length > 0 && describeDifferences(mended)].filter(Boolean).join(" ") || why;
  const fields = mended.map(({ field }) => field);
  const write = { kind: "putPool", pool: pool.resource, properties, count, from: pool, fields } as const;
  const put = { count, lowers: lowersBy > 0, etag: pool.etag, differences: mended };
  return step({ write, reason, growth: change?.growth, put, lowersBy }, postponed);
}

/** AKS deletes the parked nodes of a pool that it is told to stop parking. A preview may have had them started first. */
function parkedBeyondPreview(facts: Facts): Held | undefined {
  const entry = { action: "Delete", cause: "parkedLimit", reason: "The pool no longer parks." } as const;
  const doomed = inState(facts, "parked").map((machine) => ({ machine, entry }));
  return previewed(facts, doomed, { when: "chosen" }).held[0];
}

export function afterPut(memory: AksMemory, now: Instant): AksMemory {
  return { ...memory, ownsOutcome: true, putsRestoredAt: Math.max(memory.putsRestoredAt ?? now, now) + AKS_PUT_REFILL };
}

function countToWrite(facts: Facts, pool: AgentPool, { target, change }: Update): number {
  if (!target || pool.stopped) return pool.count;
  const nodes = activeNodes(facts);
  if (!facts.found.upgrading) return nodes + (change?.by ?? 0);
  // An upgrade is resumed with AKS's own count, unless that would take the pool out of its bounds.
  return clamp(pool.count, Math.min(nodes, target.min), Math.max(nodes, target.max));
}

function putWait(facts: Facts, pool: AgentPool, { target, hasOtherCalls }: Update): Held | undefined {
  const { now, operations } = facts;
  const allowedAt = (aksMemoryOf(facts).putsRestoredAt ?? 0) - (PUT_BURST - 1) * AKS_PUT_REFILL;
  if (allowedAt > now) return hold("OperationInProgress", "AKS allows one update of a pool a minute.", allowedAt);
  const isChanging =
    hasOtherCalls ||
    operations.some(({ kind }) => kind === "start" || kind === "deallocate" || kind === "grow") ||
    inState(facts, "parking", "deleting").some(({ stageSince }) => !isStuck(stageSince, now));
  const settling = "The pool's update carries a count, so it waits until the machines that are changing have settled.";
  if (isChanging) return hold("OperationInProgress", settling);
  if (listingInDoubt(facts))
    return hold("OperationInProgress", "The pool's update waits until its scale set's capacity and listing agree.");
  const doubt = countInDoubt(facts);
  if (doubt) return doubt;
  if (unexplainedGap(facts) > 0) return hold("CapacityMismatch", `Cannot update the pool yet. ${describeGap(facts)}`);
  // AKS forces the scale set to the count that a PUT carries. Under its autoscaler, a count above the nodes is only lag.
  const nodes = activeNodes(facts);
  const resizes = pool.properties.enableAutoScaling === true ? pool.count < nodes : pool.count !== nodes;
  // What a failed upgrade's count leaves out is its surge, unless another scaler may have added it.
  const mayBeOfRival = pool.count < nodes && (facts.pacing.autoscaler || facts.pacing.rivalry.rival);
  const isOfUpgrade = facts.found.upgrading && !mayBeOfRival;
  return !target && resizes && !pool.stopped && !isOfUpgrade ? countMismatch(facts, pool) : undefined;
}

/** AKS would take away a node that the count leaves out, and count a parked one that it takes for active. */
function countInDoubt(facts: Facts): Held | undefined {
  const { readAt, pacing } = facts;
  const untold = newlyUntold(facts);
  if (untold.length > 0)
    return hold("OperationInProgress", `The pool's update waits until Azure tells the state of ${namesOf(untold)}.`);
  const seen = pacing.previewLimit;
  if (!seen || readAt >= seen.readAt + READ_LAG || activeNodes(facts) >= seen.activeNodes) return undefined;
  const message = "The pool's update waits, since this read shows fewer nodes than the last request's did.";
  return hold("OperationInProgress", message, seen.readAt + READ_LAG);
}
