import { MARK } from "../../../src/kubernetes/nodes.ts";
import type { PoolSpec } from "../../../src/model/spec/schema.ts";
import { CLOCK_SKEW } from "../../../src/model/time.ts";
import type { CallRecord } from "../../../src/sandbox/audit.ts";
import { cordonTaint } from "../../../src/sandbox/kubernetes/manifests.ts";
import type { SimulatedNode, SimulatedPod } from "../../../src/sandbox/kubernetes/state.ts";
import { startTimeoutOf } from "../declared.ts";
import { type Checker, type Commit, type PlannedWrite, stopsMachines } from "../events.ts";
import { describeMachine } from "../trace.ts";
import { isActive, isUp, looksDown, type ShownMachine, stalledMs } from "../view.ts";
import { wasShownDown } from "./no-misreading.ts";

const mustStay = ({ workload }: SimulatedPod, { kubernetes }: PoolSpec): boolean =>
  workload.protected === true || workload.kind === "Pod" || kubernetes?.drain === "WhenIdle";

function othersKeys({ labels, taints, annotations }: SimulatedNode): string {
  return JSON.stringify([
    labels,
    taints,
    Object.entries(annotations).filter(([key]) => !key.startsWith("poolkeeper/")),
  ]);
}

/** The races that no client can win: the pod, or its whole Node, came after the last look before the call. */
function cameTooLate(
  { view, pool }: PlannedWrite,
  shown: ShownMachine,
  { workload, boundAt = Infinity }: SimulatedPod,
) {
  const node = pool.nodeOf(shown);
  if (!node) return false;
  const lastLookAt = view.cluster?.lastLookAt.get(shown.node ? node.name : "") ?? Infinity;
  if (!shown.node) return node.readyChangedAt >= lastLookAt;
  return workload.tolerates?.includes(cordonTaint) && boundAt >= lastLookAt && lastLookAt < Infinity;
}

/** The autoscaler's count takes in the parked nodes, which no read can tell, and so seems to cover one that it does not. */
export function hidesNode({ pool, view: { machines, agentPool } }: PlannedWrite): boolean {
  if (!agentPool?.properties.enableAutoScaling || !pool.sim.azure.world.switches.autoscalerCountsParked) return false;
  const beyondCount = machines.filter(isActive).length - agentPool.properties.count;
  return beyondCount > 0 && beyondCount <= machines.filter(({ phase }) => phase === "parked").length;
}

/** No pod that must stay is evicted, by us or by AKS at our word, and none is left on a machine that we stop. */
export const gentleWithPods: Checker = ({ sim, fail }) => {
  const writes = new WeakMap<CallRecord, PlannedWrite>();
  /** By ledger entry and cordon, since a drain begins anew on a Node that has lost its cordon. */
  const firstEvictedAt = new Map<string, number>();

  /** The pod was made well after this drain's first eviction, and came to the cordoned Node all the same. */
  function hasComeBack({ after }: Commit, pod: SimulatedPod): boolean {
    const entry = after?.ledger.findLast(
      ({ machine, state }) => state === "draining" && machine.nodeName === pod.nodeName,
    );
    if (!entry) return false;
    const drain = `${entry.id} ${sim.kubernetes?.findNode(pod.nodeName ?? "")?.annotations[MARK]}`;
    const first = firstEvictedAt.get(drain) ?? sim.now;
    firstEvictedAt.set(drain, first);
    return pod.createdAt > first + 2 * CLOCK_SKEW;
  }

  return {
    wroteToCluster({ commit, request: { method, path }, node, pod }) {
      const patched = method === "PATCH" && node && sim.kubernetes?.findNode(node.name);
      // A pool's last pass removes its row before it publishes the Events of what it has committed.
      if (commit && !commit.after && path.endsWith("/events")) return;
      if (!commit?.after) fail(undefined, `${method} ${path} was sent although nothing was committed.`);
      else if (pod && mustStay(pod, commit.after.spec)) fail(commit.pool, `The pod ${pod.name} was evicted.`);
      else if (pod && hasComeBack(commit, pod))
        fail(commit.pool, `The pod ${pod.name} came back, and was evicted again.`);
      else if (method === "DELETE" && node?.alive && node.ready)
        fail(commit.pool, `The Node ${node.name} of a working machine was deleted.`);
      else if (patched && othersKeys(patched) !== othersKeys(node))
        fail(commit.pool, `Someone else's labels, taints or annotations on ${node.name} were changed.`);
    },

    wroteAsPlanned(write) {
      const { pool, kind, named, stored, commit, call } = write;
      if (!stored.spec.kubernetes) return;
      writes.set(call, write);
      const mayJoin = (machine: ShownMachine): boolean =>
        isUp(machine) &&
        !looksDown(machine) &&
        !machine.node &&
        !machine.entry?.skipDrain &&
        stalledMs(machine, commit.at) + CLOCK_SKEW < startTimeoutOf(stored.spec);
      const isOpenToPods = (machine: ShownMachine): boolean => {
        const node = pool.nodeOf(machine);
        const wasReady = node?.ready === true && node.readyChangedAt < write.view.readAt;
        return wasReady && node.alive && !node.cordoned && isUp(machine) && !machine.entry?.skipDrain;
      };
      const open = stopsMachines(kind) && named.find(isOpenToPods);
      if (open) fail(pool, `${describeMachine(open)} was stopped with its Node Ready and not cordoned.`);
      const joining = stopsMachines(kind) && named.find(mayJoin);
      if (joining) fail(pool, `${describeMachine(joining)} was stopped while it might still join and take a pod.`);
    },

    changed(pool, { before, after, cause }) {
      const write = cause.call && writes.get(cause.call);
      const wasAtWork = before?.power === "running" || pool.lifeOf(after).isRebooting;
      const stops = after.power !== before?.power || after.provisioning === "Deleting";
      if (!write || !before || before.provisioning === "Deleting" || !wasAtWork || !stops || after.power === "starting")
        return;
      const { stored, view, named } = write;
      const shown = named.find(({ vmId }) => vmId === after.vmId);
      const mayHoldPods = shown && (looksDown(shown) ? !wasShownDown(shown) : isUp(shown));
      const isHarmed = (pod: SimulatedPod) =>
        cause.by === "aksChoice"
          ? // Where AKS picks, a pod may arrive between our read and its choice.
            mustStay(pod, stored.spec) &&
            view.cluster?.pods.includes(pod) &&
            pool.meddledAt < view.asOf &&
            !hidesNode(write)
          : write.kind !== "start" && mayHoldPods && !shown.entry?.skipDrain && !cameTooLate(write, shown, pod);
      const pod = pool.podsOn(after).find(isHarmed);
      if (pod) fail(pool, `${describeMachine(before)} was stopped under the pod ${pod.name}.`);
    },
  };
};
