import { compareText } from "../../model/collections.ts";
import type { Needs, Node, Pod } from "../../model/kubernetes/objects.ts";
import { suits, takenPort } from "./matching.ts";
import { PodGroups } from "./pod-groups.ts";
import { occupy, type Slot, scarceResource } from "./slot.ts";

/** Cluster Autoscaler's cutoff: pods below it neither get a node added nor keep one. */
const LOWEST_PRIORITY_THAT_COUNTS = -10;

export function isExpendable(pod: Pod): boolean {
  return pod.priority < LOWEST_PRIORITY_THAT_COUNTS;
}

export function takesPods(node: Node): boolean {
  return node.ready && !node.unschedulable && !node.virtual;
}

export function isPending(pod: Pod): boolean {
  return !pod.nodeName && !pod.nominatedNode && !pod.nodeBound && pod.goneBy === undefined && !isExpendable(pod);
}

function constraintCount({ nodeRules, hostPorts, antiAffinity, spread }: Needs): number {
  return nodeRules.length + hostPorts.length + antiAffinity.length + spread.length;
}

/** The hardest to place first, in an order that does not depend on how the pods were listed. */
export function inPackingOrder(pods: readonly Pod[]): Pod[] {
  return pods.toSorted(
    (a, b) =>
      b.priority - a.priority ||
      a.needs.affinity.length - b.needs.affinity.length ||
      constraintCount(b.needs) - constraintCount(a.needs) ||
      (b.needs.requests.cpu ?? 0) - (a.needs.requests.cpu ?? 0) ||
      (b.needs.requests.memory ?? 0) - (a.needs.requests.memory ?? 0) ||
      compareText(a.namespace, b.namespace) ||
      compareText(a.name, b.name),
  );
}

/** A cluster on paper, on which pods are placed first-fit. */
export class Layout {
  readonly groups: PodGroups;
  private readonly slots: Slot[] = [];
  /** For each kind of pod, how many slots from the front are known not to take it. This keeps packing linear. */
  private readonly ruledOut = new Map<Needs, number>();
  private undo: (() => void)[] | undefined;

  constructor(toPlace: readonly Pod[], staying: readonly Pod[]) {
    this.groups = new PodGroups(toPlace, staying);
  }

  add(slot: Slot): void {
    this.slots.push(slot);
    this.groups.addNode(slot);
  }

  put(pod: Pod, slot: Slot): void {
    this.count(pod, slot, 1);
    this.undo?.push(() => this.count(pod, slot, -1));
  }

  /** Closes a slot and takes its pods off it. */
  vacate(slot: Slot, pods: readonly Pod[]): void {
    const { open } = slot;
    slot.open = false;
    for (const pod of pods) this.count(pod, slot, -1);
    this.undo?.push(() => {
      slot.open = open;
      for (const pod of pods) this.count(pod, slot, 1);
    });
  }

  /** Puts the pod on the first slot that takes it. */
  place(pod: Pod): Slot | undefined {
    const { needs } = pod;
    const objection = this.groups.objections(pod);
    const start = this.ruledOut.get(needs) ?? 0;
    let ruledOut = start;
    let found: Slot | undefined;
    for (let index = start; index < this.slots.length && !found; index++) {
      const slot = this.slots[index];
      if (slot && this.hasRoom(needs, slot)) found = objection(slot) ? undefined : slot;
      else if (ruledOut === index) ruledOut++;
    }
    this.ruledOut.set(needs, ruledOut);
    this.undo?.push(() => this.ruledOut.set(needs, start));
    if (found) this.put(pod, found);
    return found;
  }

  takes(pod: Pod, slot: Slot): boolean {
    return this.hasRoom(pod.needs, slot) && !this.groups.objections(pod)(slot);
  }

  /** Runs `change`, and takes all of it back if it finds a problem. */
  attempt<Problem>(change: () => Problem | undefined): Problem | undefined {
    const undo: (() => void)[] = [];
    this.undo = undo;
    const problem = change();
    this.undo = undefined;
    if (problem !== undefined) for (const step of undo.reverse()) step();
    return problem;
  }

  private hasRoom(needs: Needs, slot: Slot): boolean {
    return (
      slot.open &&
      !scarceResource(needs, slot) &&
      !takenPort(needs.hostPorts, slot.ports) &&
      !this.groups.repels(needs, slot) &&
      (slot.variants?.every((variant) => suits(needs, variant)) ?? suits(needs, slot))
    );
  }

  private count(pod: Pod, slot: Slot, by: 1 | -1): void {
    occupy(slot, pod.needs.requests, by);
    for (const port of pod.needs.hostPorts) {
      if (by > 0) slot.ports.push(port);
      else slot.ports.splice(slot.ports.indexOf(port), 1);
    }
    if (!pod.nodeBound) slot.load += by;
    this.groups.count(pod, slot, by);
  }
}
