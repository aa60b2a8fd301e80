import { type Node, podName } from "../../../model/kubernetes/objects.ts";
import type { NodeAction } from "../../../model/plan.ts";
import { CLOCK_SKEW, type Instant } from "../../../model/time.ts";
import { plural } from "../../../model/wording.ts";
import { joinDoubt } from "../../facts/cluster.ts";
import type { Facts } from "../../facts/facts.ts";
import { describeTenant, type NodeView, type Tenant } from "../../facts/node-view.ts";
import { isPastGrace, mayHoldPods } from "../../facts/trouble.ts";
import { hold, type Step, step } from "../../step.ts";
import { cordonSettlesMs, DRAIN_REPORTED_AFTER, doubtWindowMs } from "../../timing.ts";
import { type Guard, holdBack, type Removal } from "../removal.ts";

/** How far one drain has come. `actions` is absent for a machine that has no Node to drain. */
type Progress = Step<{ isOver: boolean; actions?: NodeAction[] }>;

export function needsDrain({ spec }: Facts, { machine, entry }: Removal): boolean {
  return (spec.kubernetes !== undefined || entry.mustDrain === true) && !entry.skipDrain && mayHoldPods(machine);
}

/** No machine is stopped under its pods. A drain begins once the entry is stored, and can resume from any step. */
export const drain: Guard = (facts, removals, { when }) => {
  if (!facts.spec.kubernetes) {
    const advice = when === "sending" ? "ask again with skipDrain, or cancel the removal" : "or pass skipDrain";
    const undrained = removals.filter((removal) => needsDrain(facts, removal));
    return holdBack(removals, undrained, (names) =>
      hold("DrainBlocked", `Nothing can drain ${names}. Add kubernetes to the pool's spec, ${advice}.`),
    );
  }
  if (when !== "sending") return step(removals);
  const progress = removals.map((removal) => ({ removal, ...progressOf(facts, removal) }));
  const drained = progress.flatMap(({ removal, value }) => (value.isOver ? [removal] : []));
  const drains = progress.flatMap(({ removal, value: { actions } }) => (actions ? { removal, actions } : []));
  return { ...step(drained, progress), drains };
};

function progressOf(facts: Facts, removal: Removal): Progress {
  const { nodes: view, now, leaseMs } = facts;
  const { node, cordonedAt = now } = removal.machine;
  if (!needsDrain(facts, removal)) return step({ isOver: true });
  if (!view) return step({ isOver: false });
  if (!node) return withoutNode(facts, removal);
  if (!node.mark || !node.unschedulable) {
    const cordon: NodeAction = { kind: "mark", node, reason: removal.entry.reason };
    return step({ isOver: false, actions: [cordon] }, now + cordonSettlesMs(leaseMs));
  }
  const settledAt = cordonedAt + cordonSettlesMs(leaseMs);
  if (view.snapshot.readAt < settledAt) return step({ isOver: false, actions: [] }, Math.max(now, settledAt));
  // The record forgets when it cordoned a Node that it loses sight of. The mark came with the cordon, and tells.
  const closedAt = Math.min(cordonedAt, node.mark.at + doubtWindowMs(leaseMs));
  const isSlow = now >= node.mark.at + DRAIN_REPORTED_AFTER;
  return moveOut(view, removal.machine.name, node, { cordonedAt: closedAt, isSlow });
}

function withoutNode(facts: Facts, { machine, entry }: Removal): Progress {
  const { name, stage, stageSince } = machine;
  const doubt = joinDoubt(facts, machine);
  if (doubt) return step({ isOver: false }, hold("NodeUnmatched", `The removal of ${name} waits. ${doubt}`));
  // No progress can be seen in a machine whose state is unknown, so its owner's word has to do.
  const isGivenUp =
    entry.cause === "request" && stage === "unknown" && facts.now >= stageSince + facts.policy.startTimeoutMs;
  // Until then the machine could join and be given a pod before our call lands, and nothing would have cordoned it.
  const isOver = isPastGrace(facts, machine) || isGivenUp;
  const message = `${name} is cordoned once it has joined, or goes once it has stopped making progress.`;
  return step({ isOver }, !isOver && hold("Draining", message));
}

/** A pod that was made after the cordon tolerates it, or names its node. Evicting it would only bring the next. */
function pastCordon(tenant: Tenant, cordonedAt: Instant): Tenant {
  const { pod, verdict } = tenant;
  if (verdict.kind !== "evict" || (pod.createdAt ?? 0) <= cordonedAt + CLOCK_SKEW) return tenant;
  const message = "came to the Node in spite of the cordon, so evicting it does not help";
  return { pod, verdict: { kind: "blocks", reason: "IgnoresCordon", message } };
}

type DrainAge = { cordonedAt: Instant; isSlow: boolean };

function moveOut(view: NodeView, name: string, node: Node, { cordonedAt, isSlow }: DrainAge): Progress {
  const tenants = view.tenantsOf(node).map((tenant) => pastCordon(tenant, cordonedAt));
  const [first] = tenants;
  if (!first) return step({ isOver: true, actions: [] });
  const pods = plural(tenants.length, "pod");
  const idling = `${name} is cordoned, and goes after the end of its ${pods}, such as ${podName(first.pod)}.`;
  if (view.waitsForIdle) return step({ isOver: false, actions: [] }, hold("AwaitingIdle", idling));
  const blocker = tenants.find(({ verdict }) => verdict.kind === "blocks");
  const budgeted = tenants.find(({ verdict }) => verdict.kind === "evict" && verdict.heldBy);
  // With a pod that must stay, evicting the others would disturb them for nothing.
  const evictable = blocker ? [] : tenants.filter(({ verdict }) => verdict.kind === "evict" && !verdict.heldBy);
  const reason = `${name} is being drained.`;
  const actions = evictable.map(({ pod }): NodeAction => ({ kind: "evict", pod, node, reason }));
  const stuck = blocker ?? budgeted ?? (isSlow ? first : undefined);
  if (!stuck) return step({ isOver: false, actions }, hold("Draining", `${name} has ${pods} left.`));
  const message = `The drain of ${name} cannot end. ${describeTenant(stuck)}. Wait, move the pod, name the machine with skipDrain, or cancel the removal.`;
  const pod = { namespace: stuck.pod.namespace, name: stuck.pod.name, uid: stuck.pod.uid };
  const blocked = { ...hold("DrainBlocked", message), stuck: { node: { name: node.name, uid: node.uid }, pod } };
  return step({ isOver: false, actions }, blocked);
}
