// After the commit, and just before a call that stops machines: has a pod or a Node arrived since the drain?
import type { CloudFailure } from "../../model/failure.ts";
import type { ClusterResult, Failed } from "../../model/kubernetes/cluster.ts";
import { type Node, type Pod, podName } from "../../model/kubernetes/objects.ts";
import type { Instant } from "../../model/time.ts";
import { drainVerdict } from "../scheduling/drain-verdict.ts";

function clusterUnreadable({ failure }: Failed): CloudFailure {
  return { kind: "transient", code: "ClusterUnreadable", message: failure.message };
}

/** For the pods on drained Nodes. A list that failed is not an empty one. */
export function objectionToStopping(lists: readonly ClusterResult<Pod[]>[], readAt: Instant): CloudFailure | undefined {
  for (const list of lists) {
    if (list.kind === "failed") return clusterUnreadable(list);
    const pod = list.value.find((each) => drainVerdict(each, { budgets: [], readAt }).kind !== "ignore");
    if (pod)
      return { kind: "conflict", code: "PodArrived", message: `Pod ${podName(pod)} came to the node after its drain` };
  }
  return undefined;
}

/** For machines that had no Node, named by their keys. */
export function objectionToUnjoined(list: ClusterResult<Node[]>, keys: readonly string[]): CloudFailure | undefined {
  if (list.kind === "failed") return clusterUnreadable(list);
  const node = list.value.find(({ machineKey = "" }) => keys.includes(machineKey));
  return (
    node && {
      kind: "conflict",
      code: "NodeJoined",
      message: `It has joined as the Node ${node.name}, so it is drained first`,
    }
  );
}
