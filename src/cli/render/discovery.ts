import { groupBy } from "../../model/collections.ts";
import { resourceOf } from "../../model/resource-id.ts";
import { listed, plural } from "../../model/wording.ts";
import type { DiscoveredPool, Discovery } from "../discover/pool.ts";
import { table } from "./table.ts";

export function renderDiscovery({ pools, unknown }: Discovery): string[] {
  const sections = pools.length > 0 ? [poolTable(pools), remarks(pools), [summary(pools)]] : [["No pool was found."]];
  return [...sections, unknown]
    .filter((lines) => lines.length > 0)
    .flatMap((lines, index) => (index ? ["", ...lines] : lines));
}

function poolTable(pools: DiscoveredPool[]): string[] {
  return table(pools, {
    NAME: labelOf,
    GROUP: (pool) => resourceOf(pool).group,
    KIND: ({ kind, orchestration, spot }) =>
      `${kind === "agentPool" ? "agent pool" : (orchestration ?? "scale set")}${spot ? ", Spot" : ""}`,
    "VM SIZE": ({ vmSize }) => vmSize ?? "unknown",
    SIZE: ({ size }) => size ?? "unknown",
    RUNNING: ({ running }) => running ?? "unknown",
    PARKED: ({ parked }) => parked ?? "unknown",
    "CAN PARK": ({ canPark }) => (canPark === null ? "unknown" : canPark ? "yes" : "no"),
    "SCALED BY": ({ scaledBy }) => scaledBy.description,
  });
}

function labelOf(pool: DiscoveredPool): string {
  const resource = resourceOf(pool);
  return resource.kind === "agentPool" ? `${resource.cluster.name}/${pool.name}` : pool.name;
}

/** Each reason once, with the pools that it is true of. */
function remarks(pools: DiscoveredPool[]): string[] {
  const namesakes = groupBy(pools, labelOf);
  const all = pools.flatMap((pool) => {
    const label = labelOf(pool);
    const name = namesakes.get(label)?.length === 1 ? label : `${resourceOf(pool).group}/${label}`;
    const whyNot = pool.canPark === false ? `Cannot park. ${pool.whyNot}` : pool.whyNot;
    return [whyNot ?? [], pool.notes].flat().map((text) => ({ name, text }));
  });
  return [...groupBy(all, ({ text }) => text)].map(
    ([text, same]) =>
      `${listed(
        same.map(({ name }) => name),
        same.length,
      )}: ${text}`,
  );
}

function summary(pools: DiscoveredPool[]): string {
  const able = pools.filter(({ canPark }) => canPark).length;
  const next = " poolkeeper import ID prints a pool file for one, and poolkeeper sandbox -f FILE tries that file.";
  return `${able} of ${plural(pools.length, "pool")} can park.${able > 0 ? next : ""}`;
}
