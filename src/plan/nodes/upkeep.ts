import { podName } from "../../model/kubernetes/objects.ts";
import { formatTaint, setupTaints } from "../../model/kubernetes/taints.ts";
import { isPoweredOn, type MachineRecord } from "../../model/machine.ts";
import { HOUR, MINUTE } from "../../model/time.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import { machinesInDoubt } from "../rules/calls.ts";
import { listingInDoubt } from "../survey/listing.ts";
import { mayHoldPods } from "../survey/trouble.ts";
import { joinDoubt } from "./drain.ts";
import type { NodeView } from "./node-view.ts";

const MOST_NODE_ACTIONS = 500;
/** Long enough for any Node of a deleted machine to turn unready. */
const ORPHAN_MEMORY = HOUR;

/** Remembers the Nodes of machines that are gone, unless a new machine has taken over the id. */
export function trackOrphans(draft: Draft, view: NodeView, remembered: ReadonlyMap<string, MachineRecord>): void {
  const listed = new Set(draft.machines.map(({ vmId }) => vmId));
  const joined = new Set(draft.machines.map(({ node }) => node?.name));
  const existing = new Set(view.snapshot.nodes.map(({ name }) => name));
  const gone = [...remembered.values()].flatMap(({ vmId, nodeName }) =>
    nodeName && !listed.has(vmId) ? [{ name: nodeName, since: draft.now }] : [],
  );
  draft.orphans = [...(draft.record.nodes?.orphans ?? []), ...gone].filter(
    ({ name, since }) => existing.has(name) && !joined.has(name) && draft.now < since + ORPHAN_MEMORY,
  );
}

/** Marks follow the ledger. A parked machine keeps ours, since its Node goes on looking Ready for a while. */
export function tendMarks(draft: Draft, view: NodeView): void {
  const managed = draft.spec.kubernetes !== undefined && draft.record.forgettingSince === undefined;
  // A removal is over once its machine is seen parked, while its call may still land on a machine that was started again.
  const mayBeParked = machinesInDoubt(draft, "deallocate");
  for (const machine of draft.machines) {
    const { node, stage } = machine;
    if (!node) continue;
    const entry = draft.entryOf(machine);
    const leaving = entry !== undefined || mayBeParked.has(machine.vmId);
    const atWork = isPoweredOn(machine.seen) && stage !== "parking" && stage !== "deleting";
    if (managed && atWork && entry?.state === "sent" && !entry.skipDrain && !node.mark) {
      draft.nodeActions.push({ kind: "mark", node, reason: "It joined while the call to remove it was on its way." });
    } else if (managed && draft.retiredBy) {
      const reason = `The pool is replaced by "${draft.retiredBy}".`;
      if (atWork && !leaving && !(node.mark && node.unschedulable))
        draft.nodeActions.push({ kind: "mark", node, reason });
    } else if (node.mark && (managed ? atWork && !leaving : !leaving)) {
      draft.nodeActions.push({
        kind: "unmark",
        node,
        reason: managed ? "Its machine stays at work." : "Its Node is no longer managed.",
      });
    }
  }
  if (managed) deleteOrphans(draft, view);
}

function deleteOrphans(draft: Draft, view: NodeView): void {
  if (draft.orphans.length === 0) return;
  draft.lookAgainAt(draft.now + MINUTE);
  const doubt = joinDoubt(draft, view);
  if (doubt) draft.hold("NodeUnmatched", `The Nodes of deleted machines are not cleaned up. ${doubt}`);
  if (doubt || listingInDoubt(draft)) return;
  const names = new Set(draft.orphans.map(({ name }) => name));
  // A Node that still reports belongs to a machine, whatever a listing says.
  for (const node of view.snapshot.nodes.filter(({ name, ready }) => names.has(name) && !ready)) {
    draft.nodeActions.push({ kind: "deleteNode", node, reason: "Its machine is gone." });
  }
}

/** What a person should know about the pool's Nodes. */
export function reportNodes(draft: Draft): void {
  const { cluster } = draft.input;
  const view = draft.nodes;
  if (cluster?.snapshot.kind === "failed") {
    const message = `Cannot read the cluster, so no machine is drained or taken for broken. ${cluster.snapshot.failure.message}`;
    draft.hold("ClusterUnreadable", message, draft.now + MINUTE);
  }
  if (!view) return;
  for (const machine of draft.machines) {
    const { node, stage, name } = machine;
    const taints = node?.ready && stage === "failed" ? setupTaints(node, view.spec.startupTaints ?? []) : [];
    if (taints.length > 0) {
      draft.hold(
        "NodeNotSetUp",
        `${node?.name} is Ready, and after startTimeout still has the taint ${taints.map(formatTaint).join(", ")}. Mend it, or remove it by name.`,
      );
    }
    const [stranded] = mayHoldPods(machine) || node?.mark ? [] : view.tenantsOf(node);
    if (stranded)
      draft.hold("PodStranded", `Pod ${podName(stranded.pod)} is still bound to ${name}, which is not running.`);
  }
}

/** Bounds a plan's calls to the cluster, and holds them all after a failure. */
export function paceNodeActions(draft: Draft): void {
  const failed = draft.pacing.backoffs.nodes;
  if (draft.nodeActions.length === 0) return;
  const waits = isWaiting(failed, draft.now);
  if (waits) draft.held.push(heldByBackoff("change Nodes or evict pods", failed, "NodeWriteFailed"));
  draft.nodeActions.length = waits ? 0 : Math.min(draft.nodeActions.length, MOST_NODE_ACTIONS);
}
