import type { CloudFailure } from "../../model/failure.ts";
import type { ClusterResult } from "../../model/kubernetes/cluster.ts";
import { type Node, type Pod, podName } from "../../model/kubernetes/objects.ts";
import type { Entry } from "../../model/ledger.ts";
import { type Instant, MINUTE } from "../../model/time.ts";
import { plural } from "../../model/wording.ts";
import type { Draft, Machine } from "../draft.ts";
import { drainVerdict } from "../scheduling/drain-verdict.ts";
import { isPastGrace, mayHoldPods } from "../survey/trouble.ts";
import type { NodeView, Tenant } from "./node-view.ts";
import { hasJoined } from "./right-cluster.ts";

/** A drain that has taken this long is reported, whatever holds it. */
const SLOW_DRAIN = 10 * MINUTE;

export function describeTenant({ pod, verdict }: Tenant): string {
  if (verdict.kind === "blocks") return `Pod ${podName(pod)} ${verdict.message}`;
  if (verdict.kind === "evict" && verdict.heldBy)
    return `The disruption budget ${verdict.heldBy} allows no eviction of pod ${podName(pod)}`;
  return `Pod ${podName(pod)} is still there`;
}

/** Why a machine that seems to have no Node may have one all the same. */
export function joinDoubt(draft: Draft, view: NodeView, machine?: Machine): string | undefined {
  if (machine && (machine.node || !mayHoldPods(machine))) return undefined;
  const [unmatched] = view.unmatched;
  if (unmatched)
    return `The Node ${unmatched.name} has no provider id that names a machine, so it might be any machine's. Give it one, or delete the Node.`;
  // A machine that has run may be a Node of another cluster, even if we created it.
  const trusted = !machine || machine.newborn || hasJoined(draft);
  return trusted ? undefined : "No machine of this pool has been a Node of the cluster. Check kubernetes.cluster.";
}

export function needsDrain({ spec }: Draft, machine: Machine, entry: Entry): boolean {
  return (spec.kubernetes !== undefined || entry.mustDrain === true) && !entry.skipDrain && mayHoldPods(machine);
}

/** No progress can be seen in a machine whose state is unknown, so its owner's word has to do. */
function isGivenUp(draft: Draft, { stage, stageSince }: Machine, { cause }: Entry): boolean {
  return cause === "request" && stage === "unknown" && draft.hasCome(stageSince + draft.policy.startTimeoutMs);
}

/** Takes one machine's drain a step further, and says whether it is over. It can resume from any step. */
export function drain(draft: Draft, machine: Machine, entry: Entry): boolean {
  if (!needsDrain(draft, machine, entry)) return true;
  const view = draft.nodes;
  const { node } = machine;
  if (!draft.spec.kubernetes) {
    draft.hold(
      "DrainBlocked",
      `Nothing can drain ${machine.name}. Add kubernetes to the spec, ask again with skipDrain, or cancel the removal.`,
    );
    return false;
  }
  if (!view) return false;
  if (!node) {
    const doubt = joinDoubt(draft, view, machine);
    if (doubt) draft.hold("NodeUnmatched", `The removal of ${machine.name} waits. ${doubt}`);
    // It could join and be given a pod before our call lands, and nothing would have cordoned it.
    const mayJoin = !isPastGrace(draft, machine) && !isGivenUp(draft, machine, entry);
    if (mayJoin && !doubt)
      draft.hold(
        "Draining",
        `${machine.name} is cordoned once it has joined, or goes once it has stopped making progress.`,
      );
    return !doubt && !mayJoin;
  }
  draft.advance(entry, { type: "drain" }, machine);
  // The scheduler may bind a pod that it had placed before it heard of the cordon.
  const settleMs = draft.input.leaseMs / 6;
  if (!node.mark || !node.unschedulable) {
    draft.nodeActions.push({ kind: "mark", node, reason: entry.reason });
    draft.lookAgainAt(draft.now + settleMs);
    return false;
  }
  const settledAt = (machine.cordonedAt ?? draft.now) + settleMs;
  if (view.snapshot.readAt < settledAt) {
    draft.lookAgainAt(Math.max(draft.now, settledAt));
    return false;
  }
  const tenants = view.tenantsOf(node);
  if (tenants.length > 0) moveOut(draft, view, { name: node.name, since: node.mark.at }, tenants);
  return tenants.length === 0;
}

function moveOut(draft: Draft, view: NodeView, node: { name: string; since: Instant }, tenants: Tenant[]): void {
  const blocker = tenants.find(({ verdict }) => verdict.kind === "blocks");
  const budgeted = tenants.find(({ verdict }) => verdict.kind === "evict" && verdict.heldBy);
  const [first] = tenants;
  if (!first) return;
  if (view.waitsForIdle) {
    draft.hold(
      "AwaitingIdle",
      `${node.name} is cordoned, and goes when its ${plural(tenants.length, "pod")} end, ${podName(first.pod)} among them.`,
    );
    return;
  }
  // With a pod that must stay, evicting the others would disturb them for nothing.
  for (const { pod, verdict } of blocker ? [] : tenants) {
    if (verdict.kind === "evict" && !verdict.heldBy)
      draft.nodeActions.push({ kind: "evict", pod, reason: `${node.name} is being drained.` });
  }
  const stuck = blocker ?? budgeted ?? (draft.hasCome(node.since + SLOW_DRAIN) ? first : undefined);
  if (stuck)
    draft.hold(
      "DrainBlocked",
      `The drain of ${node.name} cannot end. ${describeTenant(stuck)}. Wait, move the pod, name the machine with skipDrain, or cancel the removal.`,
    );
  else draft.hold("Draining", `${node.name} has ${plural(tenants.length, "pod")} left.`);
}

/** The verdict on the last look at drained Nodes. A list that failed is not an empty one. */
export function objectionToStopping(
  readings: readonly ClusterResult<Pod[]>[],
  readAt: Instant,
): CloudFailure | undefined {
  for (const reading of readings) {
    if (reading.kind === "failed")
      return { kind: "transient", code: "ClusterUnreadable", message: reading.failure.message };
    const pod = reading.value.find((each) => drainVerdict(each, { budgets: [], readAt }).kind !== "ignore");
    if (pod)
      return { kind: "conflict", code: "PodArrived", message: `Pod ${podName(pod)} came to the node after its drain` };
  }
  return undefined;
}

/** The verdict on the last look for the Nodes of machines that had none. */
export function objectionToStoppingUnjoined(
  reading: ClusterResult<Node[]>,
  keys: readonly string[],
): CloudFailure | undefined {
  if (reading.kind === "failed")
    return { kind: "transient", code: "ClusterUnreadable", message: reading.failure.message };
  const node = reading.value.find(({ machineKey = "" }) => keys.includes(machineKey));
  return node && { kind: "conflict", code: "NodeJoined", message: `${node.name} has joined, so it is drained first` };
}

/** Why AKS may not be let loose on the pool's nodes, since it evicts from whichever it likes. */
export function objectionToAksEviction(
  draft: Draft,
): { reason: "DrainBlocked" | "AwaitingIdle" | "ClusterUnreadable"; message: string } | undefined {
  const view = draft.nodes;
  if (!draft.spec.kubernetes) return undefined;
  if (!view) return { reason: "ClusterUnreadable", message: "The pods cannot be seen." };
  const reason = view.waitsForIdle ? "AwaitingIdle" : "DrainBlocked";
  for (const machine of draft.machines.filter(mayHoldPods)) {
    const tenant = view.immovableOn(machine.node);
    if (tenant) return { reason, message: `${describeTenant(tenant)}.` };
    const doubt = joinDoubt(draft, view, machine);
    if (doubt) return { reason, message: `The pods of ${machine.name} cannot be told. ${doubt}` };
  }
  return undefined;
}

/** A Job that AKS evicts starts again, and calls back the machine that went, without end. */
export function objectionToAksChoice({
  spec,
  nodes: view,
  machines,
}: Draft): { reason: "AwaitingIdle"; message: string } | undefined {
  if (!spec.kubernetes?.autoscale || !view) return undefined;
  const job = machines.flatMap(({ node }) => view.tenantsOf(node)).find(({ pod }) => pod.controller?.kind === "Job");
  return (
    job && { reason: "AwaitingIdle", message: `Pod ${podName(job.pod)} belongs to a Job, which would start again.` }
  );
}
