import { compareText, isNonEmpty, type NonEmpty } from "../../model/collections.ts";
import { digest } from "../../model/digest.ts";
import type { ClusterSnapshot, Node, NodeTemplate, Pod, Resources } from "../../model/kubernetes/objects.ts";
import type { VmSize } from "../../model/kubernetes/offer.ts";
import { totalOf } from "../../model/kubernetes/quantity.ts";
import type { DeclaredTemplate } from "../../model/kubernetes/schema.ts";
import { formatTaint, isPassingTaint, isSetUp } from "../../model/kubernetes/taints.ts";
import type { Instant } from "../../model/time.ts";
import { ACCELERATOR, deriveNode, GPU, type MachineSettings, REGION, regionOf } from "../facts/derived-template.ts";
import { GPUS_ARRIVE_WITHIN, LABELS_ARRIVE_WITHIN } from "../timing.ts";

export const HOSTNAME = "kubernetes.io/hostname";

export interface TemplateSources {
  snapshot: ClusterSnapshot;
  /** The Nodes of the pool's running machines. */
  nodes: readonly Node[];
  /** What this function last returned for the pool. */
  remembered?: NodeTemplate;
  machine: MachineSettings;
  size?: VmSize;
  declared?: DeclaredTemplate;
  startupTaints: readonly string[];
}

/** Whether a Node has had the time to get the labels and devices that daemons add after it turns Ready. */
export function isSettled(node: Node, startupTaints: readonly string[], now: Instant): boolean {
  const awaitsGpus = ACCELERATOR in node.labels && !node.allocatable[GPU];
  const wait = awaitsGpus ? GPUS_ARRIVE_WITHIN : LABELS_ARRIVE_WITHIN;
  return isSetUp(node, startupTaints) && now - node.readyChangedAt >= wait;
}

/**
 * What the pool's next node will be like. Real nodes outrank what was declared, so a wrong declaration costs one round
 * of growth and no more. Without nodes, what they last showed holds until the settings change.
 */
export function nodeTemplate(sources: TemplateSources): NodeTemplate | undefined {
  const { snapshot, nodes, remembered, machine, size, declared, startupTaints } = sources;
  // A pool never changes its group, and templates were stored before the group was among the settings.
  const { nodeGroup: _, ...settings } = machine;
  const basis = digest([settings, declared, startupTaints]).slice(0, 16);
  const sameSize = nodes.filter((node) =>
    (machine.mixedSizes ?? [machine.vmSize]).some((size) => isOfSize(node, size)),
  );
  const settled = sameSize.filter((node) => isSettled(node, startupTaints, snapshot.readAt));
  if (isNonEmpty(settled)) return { ...commonTo(settled, sources), basis };
  if (remembered?.basis === basis) return remembered;
  const derived = deriveNode(machine, size, declared);
  if (!derived) return undefined;
  const taints = derived.taints.filter((taint) => !isPassingTaint(taint, startupTaints));
  return { ...derived, taints, daemons: {}, overhead: {}, basis };
}

function isOfSize(node: Node, vmSize: string): boolean {
  return (node.labels["node.kubernetes.io/instance-type"] ?? vmSize).toLowerCase() === vmSize.toLowerCase();
}

/** Only what all nodes share: a label or taint that someone put on one of them will not be on the next. */
function commonTo(nodes: NonEmpty<Node>, sources: TemplateSources): Omit<NodeTemplate, "basis"> {
  const sample = nodes.reduce((a, b) => (compareText(a.name, b.name) <= 0 ? a : b));
  const labels = Object.entries(sample.labels).filter(
    ([key, value]) => key !== HOSTNAME && nodes.every((node) => key in node.labels && agrees(key, node, value)),
  );
  const taints = sample.taints.filter(
    (taint) =>
      !isPassingTaint(taint, sources.startupTaints) &&
      nodes.every((node) => node.taints.some((other) => formatTaint(other) === formatTaint(taint))),
  );
  const allocatable = Object.keys(sample.allocatable).map((name) => [
    name,
    Math.min(...nodes.map((node) => node.allocatable[name] ?? 0)),
  ]);
  return {
    labels: { [REGION]: regionOf(sources.machine), ...Object.fromEntries(labels) },
    taints,
    allocatable: Object.fromEntries(allocatable),
    ...ownPods(sources.snapshot.pods.filter((pod) => pod.nodeBound && pod.nodeName === sample.name)),
  };
}

/** Every node has a zone label, though not the same one. */
function agrees(key: string, node: Node, value: string): boolean {
  return node.labels[key] === value || key.endsWith("/zone");
}

function ownPods(pods: readonly Pod[]): Pick<NodeTemplate, "daemons" | "overhead"> {
  const daemons: Record<string, Resources> = {};
  const others: Resources[] = [];
  for (const { controller, namespace, needs } of pods) {
    if (controller?.kind === "DaemonSet") daemons[`${namespace}/${controller.name}`] = needs.requests;
    else others.push(needs.requests);
  }
  return { daemons, overhead: totalOf(others) };
}
