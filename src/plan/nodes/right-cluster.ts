// Whether the cluster that we read is the one that the pool's machines join. Its name may come to lead to another.
import type { Node } from "../../model/kubernetes/objects.ts";
import type { Draft } from "../draft.ts";

const LANDMARKS = 5;

const landmarkOf = ({ name, uid }: Node): string => `${name} ${uid}`;

/** The other pools' Nodes that have been Ready for longest, as those are likeliest to stay. */
export function landmarksOf({ nodes: view, machines, orphans, record }: Draft): string[] | undefined {
  if (!view) return record.nodes?.landmarks;
  const own = new Set([...machines.map(({ nodeName }) => nodeName), ...orphans.map(({ name }) => name)]);
  return view.snapshot.nodes
    .filter(({ name, ready }) => ready && !own.has(name))
    .sort((a, b) => a.readyChangedAt - b.readyChangedAt)
    .slice(0, LANDMARKS)
    .map(landmarkOf);
}

/** Something that the last read of the cluster showed should still be there, and is not. */
function looksLikeAnother({ nodes: view, machines, record }: Draft): boolean {
  if (!view) return false;
  const { landmarks = [] } = record.nodes ?? {};
  const lostLandmarks =
    landmarks.length > 0 && !view.snapshot.nodes.some((node) => landmarks.includes(landmarkOf(node)));
  return lostLandmarks || hasLostNodes(machines);
}

/** For a pool of which no machine has a Node now. */
export function hasLostNodes(machines: Draft["machines"]): boolean {
  return machines.some(({ stage, nodeName }) => stage === "running" && nodeName);
}

export function hasJoined(draft: Draft): boolean {
  const { nodes } = draft.record;
  if (draft.machines.some(({ node }) => node)) return true;
  return nodes?.joined === true && nodes.cluster === draft.input.cluster?.name && !looksLikeAnother(draft);
}
