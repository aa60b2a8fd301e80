// What is done about an agent pool whose count is below its nodes: it is raised to them, or its owner is told.
import type { Difference } from "../../model/agent-pool/difference.ts";
import type { Held } from "../../model/held.ts";
import type { AgentPool } from "../../model/observation.ts";
import type { Target } from "../demand/demand.ts";
import { activeNodes, parkedDeleteVerdict } from "../facts/agent-pool.ts";
import { hasBusyNodesPast, hasCountStayedBehind, isCountBehind } from "../facts/aks-count.ts";
import type { Facts } from "../facts/facts.ts";
import { listingInDoubt } from "../facts/listing.ts";
import { hold, type Step, step } from "../step.ts";
import { nextPollAt } from "../timing.ts";

/**
 * Why a PUT should raise the count to the nodes now, if it should. Where this holds instead, no PUT may lower the count.
 * `target` is absent unless the count is ours: another scaler could add a node between our read and the write.
 */
export function countMending(facts: Facts, pool: AgentPool, target: Target | undefined): Step<string | undefined> {
  if (!isCountBehind(facts) || listingInDoubt(facts)) return step(undefined);
  if (target && parkedDeleteVerdict(facts) === "moveCount") return step("Deleting a parked node lowered AKS's count.");
  const nodes = activeNodes(facts);
  const hasStayed = hasCountStayedBehind(facts);
  const mayBeOurs = facts.abilities.namesPower || facts.aks?.ownsOutcome || facts.pacing.backoffs.update;
  if (!target) return step(undefined, (hasStayed || !mayBeOurs) && countMismatch(facts, pool));
  // Whoever added the nodes may be using them, and once the count is mended, scale-in would take them.
  if ((!mayBeOurs && nodes > target.max) || hasBusyNodesPast(target.max, facts))
    return step(undefined, countMismatch(facts, pool, `Raise capacity.max to ${nodes}`));
  if (!mayBeOurs && nodes > target.count && !facts.spec.kubernetes)
    return step(undefined, countMismatch(facts, pool, "Add kubernetes to the spec so that busy nodes can be told"));
  const reason = `${describeCount(facts, pool)}, so AKS's next update would take nodes away.`;
  if (hasStayed) return step(reason);
  const watching = `${reason} The count is raised to ${nodes} once that has lasted two minutes.`;
  return step(undefined, !mayBeOurs && hold("OperationInProgress", watching));
}

export function countMismatch(facts: Facts, pool: AgentPool, remedy?: string): Held {
  const advice = `${remedy ? `${remedy}, or scale` : "Scale"} the pool through AKS to the size that you want.`;
  const message = `${describeCount(facts, pool)}, so any update would resize it. ${advice}`;
  return mismatch(facts, message);
}

/** Under AKS's autoscaler any PUT takes the pool down to `maxCount`. Only a change of that setting is meant to. */
export function heldByMaxCount(facts: Facts, pool: AgentPool, written: readonly Difference[]): Held | undefined {
  const { enableAutoScaling, maxCount } = pool.properties;
  const nodes = activeNodes(facts);
  const isMeant = written.some(({ field }) => ["enableAutoScaling", "maxCount", "powerState.code"].includes(field));
  if (enableAutoScaling !== true || nodes <= Number(maxCount) || isMeant || facts.found.upgrading) return undefined;
  const message = `The pool has ${nodes} nodes and a maxCount of ${maxCount}, so any update would make AKS take some away. Raise maxCount, or remove nodes.`;
  return mismatch(facts, message);
}

function mismatch(facts: Facts, message: string): Held {
  const blocked = facts.record.report.conditions.find(({ type, status }) => type === "Blocked" && status === "True");
  return hold("CountMismatch", message, nextPollAt(facts, blocked?.since ?? facts.now));
}

function describeCount(facts: Facts, pool: AgentPool): string {
  return `AKS's count is ${pool.count} and the scale set has ${activeNodes(facts)} nodes`;
}
