// Keeps our marks on Nodes in step with the ledger, and cleans up the Nodes of deleted machines.
import { take } from "../../model/collections.ts";
import { awaitsReplacement } from "../../model/ledger.ts";
import { isPoweredOn } from "../../model/machine.ts";
import type { NodeAction } from "../../model/plan.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import { joinDoubt } from "../facts/cluster.ts";
import { machinesInDoubt } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { listingInDoubt } from "../facts/listing.ts";
import { hold, type Step, step } from "../step.ts";
import { RECHECK } from "../timing.ts";

const MOST_NODE_ACTIONS = 500;

/** A parked machine keeps our mark, since its Node goes on looking Ready for a while. */
export function tendMarks(facts: Facts): Step<NodeAction[]> {
  const { spec, record, retiredBy } = facts;
  const managed = spec.kubernetes !== undefined && record.forgettingSince === undefined;
  // A removal is over once its machine is seen parked, while its call may still land on a machine that was started again.
  const mayBeParked = machinesInDoubt(facts, "deallocate");
  const marks = facts.machines.flatMap(({ node, stage, entry, seen, vmId }): NodeAction | [] => {
    if (!node) return [];
    const stays = (!entry || awaitsReplacement(entry)) && !mayBeParked.has(vmId);
    const atWork = isPoweredOn(seen) && stage !== "parking" && stage !== "deleting";
    if (!managed) return node.mark && stays ? { kind: "unmark", node, reason: "Its Node is no longer managed." } : [];
    if (atWork && entry?.state === "sent" && !entry.skipDrain && !node.mark)
      return { kind: "mark", node, reason: "It joined while the call to remove it was on its way." };
    if (!atWork || !stays) return [];
    if (!retiredBy) return node.mark ? { kind: "unmark", node, reason: "Its machine stays at work." } : [];
    return node.mark && node.unschedulable
      ? []
      : { kind: "mark", node, reason: `The pool is replaced by "${retiredBy}".` };
  });
  const cleanUp = managed && facts.orphans.length > 0 ? deleteOrphans(facts) : step([]);
  return step([...marks, ...cleanUp.value], cleanUp);
}

function deleteOrphans(facts: Facts): Step<NodeAction[]> {
  const again = facts.now + RECHECK.soon;
  const doubt = joinDoubt(facts);
  if (doubt)
    return step([], again, hold("NodeUnmatched", `The Nodes of deleted machines are not cleaned up. ${doubt}`));
  const names = new Set(listingInDoubt(facts) ? [] : facts.orphans.map(({ name }) => name));
  // A Node that still reports belongs to a machine, whatever a listing says.
  const dead = (facts.nodes?.snapshot.nodes ?? []).filter(({ name, ready }) => names.has(name) && !ready);
  const actions = dead.map((node): NodeAction => ({ kind: "deleteNode", node, reason: "Its machine is gone." }));
  return step(actions, again);
}

/** Bounds a plan's calls to the cluster. A failure holds them all, and a refusal those for its own Node. */
export function paceNodeActions({ pacing, now }: Facts, actions: readonly NodeAction[]): Step<NodeAction[]> {
  const failed = pacing.backoffs.nodes;
  if (actions.length > 0 && isWaiting(failed, now))
    return step([], heldByBackoff("change Nodes or evict pods", failed, "NodeWriteFailed"));
  const named = new Set(actions.map(({ node }) => node.name));
  const refused = (pacing.refusedNodes ?? []).filter(({ name, backoff }) => named.has(name) && isWaiting(backoff, now));
  const held = new Set(refused.map(({ name }) => name));
  const free = actions.filter(({ node }) => !held.has(node.name));
  return step(
    take(free, MOST_NODE_ACTIONS),
    refused.map(({ name, backoff }) =>
      heldByBackoff(`change the Node ${name} or evict its pods`, backoff, "NodeWriteFailed"),
    ),
  );
}
