import { groupBy } from "../../model/collections.ts";
import type { Pod } from "../../model/kubernetes/objects.ts";

type PodsByNode = ReadonlyMap<string | undefined, readonly Pod[]>;

const indexes = new WeakMap<readonly Pod[], PodsByNode>();

/** By the Node that each pod is bound to or nominated for. Every pool of a cluster asks this of the same list. */
export function podsByNode(pods: readonly Pod[]): PodsByNode {
  const index = indexes.get(pods) ?? groupBy(pods, (pod) => pod.nodeName ?? pod.nominatedNode);
  indexes.set(pods, index);
  return index;
}
