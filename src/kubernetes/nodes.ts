import type { V1Node } from "@kubernetes/client-node";
import type { Mark, Node } from "../model/kubernetes/objects.ts";
import { parseResources } from "../model/kubernetes/quantity.ts";
import { machineKey } from "../model/resource-id.ts";
import { type Instant, isoTime } from "../model/time.ts";
import type { Wire } from "./api.ts";
import { ClusterError } from "./transport.ts";

export const MARK = "poolkeeper/cordon";

export function parseInstant(text: string | undefined): Instant | undefined {
  return Date.parse(text ?? "") || undefined;
}

export function compactNode({ metadata = {}, spec = {}, status = {} }: Wire<V1Node>): Node {
  const { name, uid, resourceVersion, labels = {}, annotations = {} } = metadata;
  if (!name || !uid || !resourceVersion)
    throw new ClusterError("badReply", "The cluster sent a Node without identity.");
  const ready = status.conditions?.find(({ type }) => type === "Ready");
  return {
    name,
    uid,
    resourceVersion,
    machineKey: machineKey(spec.providerID ?? ""),
    virtual: labels.type === "virtual-kubelet",
    ready: ready?.status === "True",
    readyChangedAt: parseInstant(ready?.lastTransitionTime) ?? parseInstant(metadata.creationTimestamp) ?? 0,
    heartbeatAt: parseInstant(ready?.lastHeartbeatTime),
    unschedulable: spec.unschedulable === true,
    taints: (spec.taints ?? []).map(({ key, value, effect }) => ({ key, ...(value && { value }), effect })),
    labels,
    allocatable: parseResources(status.allocatable),
    scaleDownDisabled:
      annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"]?.toLowerCase() === "true" ||
      annotations["karpenter.sh/do-not-disrupt"]?.toLowerCase() === "true",
    mark: readMark(annotations[MARK]),
  };
}

export function writeMark({ at, foreignCordon }: Mark): string {
  return JSON.stringify({ version: 1, at: isoTime(at), foreignCordon });
}

/** A note that someone has garbled no longer proves that the cordon is ours. */
function readMark(text: string | undefined): Mark | undefined {
  if (text === undefined) return undefined;
  try {
    const { at, foreignCordon } = JSON.parse(text);
    return { at: parseInstant(at) ?? 0, foreignCordon: foreignCordon !== false };
  } catch {
    return { at: 0, foreignCordon: true };
  }
}
