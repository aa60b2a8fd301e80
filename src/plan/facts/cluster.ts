// Whether the cluster that we read is the one that the pool's machines join. Its name may come to lead to another.
import type { Node } from "../../model/kubernetes/objects.ts";
import type { NodesSummary } from "../../model/record.ts";
import { ORPHAN_MEMORY } from "../timing.ts";
import type { Facts, Machine, Tracked } from "./facts.ts";
import { mayHoldPods } from "./trouble.ts";

const LANDMARKS = 5;

const landmarkOf = ({ name, uid }: Node): string => `${name} ${uid}`;

/** The other pools' Nodes that have been Ready for longest, as those are likeliest to stay. */
export function landmarksOf({ nodes, machines, orphans, record }: Facts): NodesSummary["landmarks"] {
  if (!nodes) return record.nodes?.landmarks;
  const own = new Set([...machines.map(({ nodeName }) => nodeName), ...orphans.map(({ name }) => name)]);
  const others = nodes.snapshot.nodes.filter(({ name, ready }) => ready && !own.has(name));
  others.sort((a, b) => a.readyChangedAt - b.readyChangedAt);
  return others.slice(0, LANDMARKS).map(landmarkOf);
}

/** For a pool of which no machine has a Node now. */
export function hasLostNodes({ machines }: Tracked): boolean {
  return machines.some(({ stage, nodeName }) => stage === "running" && nodeName);
}

/** A machine of the pool is a Node of this cluster, or was one and nothing suggests that the cluster is another. */
export function hasJoined(facts: Tracked): boolean {
  const { machines, nodes, record, cluster } = facts;
  if (machines.some(({ node }) => node)) return true;
  if (!record.nodes?.joined || record.nodes.cluster !== cluster?.name) return false;
  if (!nodes) return true;
  const { landmarks = [] } = record.nodes;
  const isKnown = landmarks.length === 0 || nodes.snapshot.nodes.some((node) => landmarks.includes(landmarkOf(node)));
  return isKnown && !hasLostNodes(facts);
}

/** Why a machine that seems to have no Node may have one all the same. */
export function joinDoubt(facts: Tracked, machine?: Machine): string | undefined {
  if (!facts.nodes || (machine && (machine.node || !mayHoldPods(machine)))) return undefined;
  const [unmatched] = facts.nodes.unmatched;
  if (unmatched)
    return `The Node ${unmatched.name} has no provider id that names a machine, so it might be any machine's. Give it one, or delete the Node.`;
  // A machine that has run may be a Node of another cluster, even if we created it.
  const trusted = !machine || machine.newborn || hasJoined(facts);
  return trusted ? undefined : "No machine of this pool has been a Node of the cluster. Check kubernetes.cluster.";
}

/** The Nodes of machines that are gone, unless a new machine has taken over the id. */
export function trackOrphans({ nodes, machines, remembered, record, now }: Tracked): NodesSummary["orphans"] {
  if (!nodes) return [];
  const listed = new Set(machines.map(({ vmId }) => vmId));
  const joined = new Set(machines.map(({ node }) => node?.name));
  const existing = new Set(nodes.snapshot.nodes.map(({ name }) => name));
  const gone = [...remembered.values()].flatMap(({ vmId, nodeName }) =>
    nodeName && !listed.has(vmId) ? [{ name: nodeName, since: now }] : [],
  );
  const all = [...(record.nodes?.orphans ?? []), ...gone];
  return all.filter(({ name, since }) => existing.has(name) && !joined.has(name) && now < since + ORPHAN_MEMORY);
}
