import { groupBy } from "../collections.ts";
import type { PoolSpec } from "./schema.ts";

const LINK_FIELDS = ["fallbackTo", "replaces"] as const;

/** The other pools that a spec names. */
export function linksOf(spec: PoolSpec): string[] {
  return LINK_FIELDS.flatMap((field) => spec[field] ?? []);
}

type Specs = ReadonlyMap<string, PoolSpec>;

/**
 * The groups of pools whose links lead from each to every other and back. Kosaraju's search, which takes linear time, and
 * without recursion, since a chain may be thousands long.
 */
export function cyclicGroups(specs: Specs): string[][] {
  const links = [...specs.values()].flatMap((spec) => linksOf(spec).map((to) => ({ from: spec.name, to })));
  const linksTo = groupBy(links, ({ to }) => to);
  const grouped = new Set<string>();
  const groups: string[][] = [];
  for (const first of inFinishingOrder(specs).reverse()) {
    if (grouped.has(first)) continue;
    grouped.add(first);
    const group = [first];
    for (const name of group) {
      for (const { from } of linksTo.get(name) ?? []) {
        if (!grouped.has(from)) group.push(from);
        grouped.add(from);
      }
    }
    if (group.length > 1 || linksTo.get(first)?.some(({ from }) => from === first)) groups.push(group);
  }
  return groups;
}

/** As a depth-first search leaves them. */
function inFinishingOrder(specs: Specs): string[] {
  const seen = new Set<string>();
  const finished: string[] = [];
  const steps = [...specs.keys()].map((name) => ({ name, isLeaving: false }));
  for (let step = steps.pop(); step; step = steps.pop()) {
    const { name, isLeaving } = step;
    const spec = specs.get(name);
    if (isLeaving) finished.push(name);
    if (!spec || seen.has(name)) continue;
    seen.add(name);
    steps.push({ name, isLeaving: true }, ...linksOf(spec).map((link) => ({ name: link, isLeaving: false })));
  }
  return finished;
}

/** A chain of links that leads from a pool back to itself, if there is one. It may visit every pool. */
export function findCycle(start: PoolSpec, specs: Specs): string[] | undefined {
  const cameFrom = new Map<string, string>();
  const frontier = [start];
  for (const spec of frontier) {
    for (const name of linksOf(spec).filter((link) => !cameFrom.has(link))) {
      cameFrom.set(name, spec.name);
      const next = name === start.name ? undefined : specs.get(name);
      if (next) frontier.push(next);
    }
  }
  if (!cameFrom.has(start.name)) return undefined;
  const cycle = [start.name];
  for (let at = cameFrom.get(start.name); at && at !== start.name; at = cameFrom.get(at)) cycle.push(at);
  return [...cycle, start.name].reverse();
}
