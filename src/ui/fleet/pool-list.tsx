import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { PoolView } from "../../model/views.ts";
import { HEALTH_STYLES, HealthBadge } from "../../ui/parts/badge.tsx";
import { Card, DataTable } from "../../ui/parts/card.tsx";
import { Search, Toggle } from "../../ui/parts/controls.tsx";
import { Icon } from "../../ui/parts/icon.tsx";
import { StateBar } from "../../ui/parts/state-bar.tsx";
import { capitalized, figure, inWords } from "../format.ts";
import { type HealthSummary, healthOf, POOL_HEALTHS, type PoolHealth } from "../health.ts";
import { placeOf } from "../resource.ts";
import { poolHref } from "../route.ts";
import { MachineSearch } from "./machine-search.tsx";

const PAGE = 50;
const byName = new Intl.Collator("en", { numeric: true }).compare;

export interface PoolFilter {
  query: string;
  only?: PoolHealth;
}

export interface Filtering {
  filter: PoolFilter;
  onFilter(filter: PoolFilter): void;
}

interface ListedPool extends PoolView, HealthSummary {
  /** What a search looks in. */
  text: string;
}

function listedPools(pools: PoolView[]): ListedPool[] {
  const rank = ({ health }: ListedPool): number => POOL_HEALTHS.indexOf(health);
  return pools
    .map((pool) => {
      const summary = healthOf(pool.status);
      // The part of a resource id that all pools share would make a search for "machine" or "compute" match them all.
      const names = pool.spec.resourceId.split("/").filter((_, index) => index % 2 === 0 && index !== 6);
      const text = [pool.name, pool.spec.owner, ...names, summary.reason, summary.message].join(" ").toLowerCase();
      return { ...pool, ...summary, text };
    })
    .sort((a, b) => rank(a) - rank(b) || byName(a.name, b.name));
}

export function PoolList({ pools, filter: { query, only }, onFilter }: { pools: PoolView[] } & Filtering): VNode {
  const setQuery = (typed: string): void => onFilter({ query: typed, only });
  const setOnly = (health?: PoolHealth): void => onFilter({ query, only: health });
  const [most, setMost] = useState(PAGE);
  const rows = useMemo(() => listedPools(pools), [pools]);
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = rows.filter(({ text }) => words.every((word) => text.includes(word)));
  const shown = found.filter(({ health }) => !only || health === only);

  const filters = POOL_HEALTHS.map((health) => {
    const count = found.filter((row) => row.health === health).length;
    return (
      (count > 0 || only === health) && (
        <Toggle key={health} value={only === health} onChange={(on) => setOnly(on ? health : undefined)}>
          <Icon name={HEALTH_STYLES[health].icon} />
          {figure(count)} {health.toLowerCase()}
        </Toggle>
      )
    );
  });
  const search = <Search label="Find a pool or a removed machine" value={query} onChange={setQuery} shortcut />;
  return (
    <>
      <Card title="Pools" tools={[filters, search]}>
        {shown.length > 0 && (
          <DataTable columns={["Pool", "Status", "Machines", "Target"]}>
            {shown.slice(0, most).map((row) => (
              <PoolListRow key={row.name} row={row} />
            ))}
          </DataTable>
        )}
        {pools.length === 0 && (
          <p class="empty">
            No pools yet. Declare one with <code>poolkeeper apply -f pools.yaml</code>, or tag a scale set with{" "}
            <code>poolkeeper-enabled=true</code>.
          </p>
        )}
        {pools.length > 0 && shown.length === 0 && <p class="empty">No pool matches.</p>}
        {shown.length > most && (
          <footer>
            {most} of {figure(shown.length)} pools
            <button type="button" class="button" onClick={() => setMost(most + 2 * PAGE)}>
              Show more
            </button>
          </footer>
        )}
      </Card>
      {found.length === 0 && words.length === 1 && <MachineSearch key={query} machine={query.trim()} />}
    </>
  );
}

function PoolListRow({ row: { name, spec, status, health, reason, message } }: { row: ListedPool }): VNode {
  return (
    <tr class="pool-row">
      <th scope="row">
        <a href={poolHref(name)}>{name}</a>
        <small>{placeOf(spec)}</small>
      </th>
      <td>
        <HealthBadge health={health} />
        {health === "Blocked" && <span class="reason">{inWords(reason)}</span>}
        {message && <small title={message}>{message}</small>}
      </td>
      <td>
        <StateBar counts={status.counts} target={status.target} />
      </td>
      <td>
        <strong>{status.target ?? "None"}</strong>
        <small>{capitalized(status.targetReason)}</small>
      </td>
    </tr>
  );
}
