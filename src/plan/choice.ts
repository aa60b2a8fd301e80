import { compareText, groupBy } from "../model/collections.ts";
import type { Machine } from "./facts/facts.ts";

export type Order = (a: Machine, b: Machine) => number;

/** Orders by the first key that differs, lowest first; ties go to the highest id, as in Azure. */
export function orderBy(...keys: ((machine: Machine) => number | boolean)[]): Order {
  return (a, b) => {
    for (const key of keys) {
      const difference = Number(key(a)) - Number(key(b));
      if (difference) return difference;
    }
    return b.id.length - a.id.length || compareText(b.id, a.id);
  };
}

/** How far behind a machine is, from 0. A model that says `latest` never changes, so the real image versions count too. */
export function stalenessAmong(machines: readonly Machine[]): (machine: Machine) => number {
  const versions = [...new Set(machines.flatMap(({ seen }) => seen.imageVersion ?? []))];
  const ranks = new Map(
    versions.sort((a, b) => b.localeCompare(a, "en", { numeric: true })).map((version, rank) => [version, rank]),
  );
  return ({ seen }) => (seen.outdated ? ranks.size + 1 : 0) + (ranks.get(seen.imageVersion ?? "") ?? 0);
}

/**
 * Picks machines to join or leave the working ones so that their zones even out.
 * `order` decides within a zone, and between zones that are level.
 */
export function pickAcrossZones(
  candidates: readonly Machine[],
  count: number,
  { working, direction, order }: { working: readonly Machine[]; direction: "join" | "leave"; order: Order },
): Machine[] {
  const sizes = groupBy(working, ({ zone }) => zone);
  const sign = direction === "join" ? 1 : -1;
  const zones = [...groupBy(candidates, ({ zone }) => zone)].map(([zone, machines]) => ({
    queue: machines.sort(order).reverse(),
    rank: sign * (sizes.get(zone)?.length ?? 0),
  }));
  const picked: Machine[] = [];
  const goesFirst = (a: ZoneQueue, b: ZoneQueue): boolean => {
    const [x, y] = [a.queue.at(-1), b.queue.at(-1)];
    return x !== undefined && (y === undefined || (a.rank - b.rank || order(x, y)) <= 0);
  };
  while (picked.length < count && zones.length > 0) {
    const zone = zones.reduce((best, other) => (goesFirst(best, other) ? best : other));
    const machine = zone.queue.pop();
    if (!machine) break;
    zone.rank++;
    picked.push(machine);
  }
  return picked;
}

interface ZoneQueue {
  /** Its candidates, the most preferred last. */
  queue: Machine[];
  rank: number;
}
