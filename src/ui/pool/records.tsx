// The ledger and the history are both read newest first, and shown a few rows at a time.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { Card } from "../../ui/parts/card.tsx";
import { Freshness } from "../../ui/parts/freshness.tsx";
import { IncompleteNotice } from "../../ui/parts/notice.tsx";
import { type Live, useLive } from "../live.ts";
import { useSession } from "../session.ts";

const FIRST_ROWS = 8;
const MORE_ROWS = 50;
/** The API's largest page. */
const MOST_ROWS = 1000;

export interface Records<Page> {
  live: Live<Page & { next?: string; unreadable?: string[] }>;
  rows: number;
  showMore(): void;
}

export function useRecords<Page>(path: string, readAtLeast: number): Records<Page> {
  const { api } = useSession();
  const [rows, setRows] = useState(FIRST_ROWS);
  const limit = Math.max(rows, readAtLeast);
  const live = useLive(() => api.get<Page & { next?: string }>(`${path}?limit=${limit}`), [path, limit]);
  return { live, rows, showMore: () => setRows(Math.min(rows + MORE_ROWS, MOST_ROWS)) };
}

interface Props {
  title: string;
  records: Records<unknown>;
  /** How many have been read. */
  count: number;
  whenEmpty: string;
  children: ComponentChildren;
}

export function RecordsCard({ title, records: { live, rows, showMore }, count, whenEmpty, children }: Props): VNode {
  return (
    <Card title={title}>
      <Freshness live={live} />
      <IncompleteNotice unreadable={live.data?.unreadable} />
      {count > 0 ? children : live.data && <p class="empty">{whenEmpty}</p>}
      {(count > rows || live.data?.next) && (
        <footer>
          The newest {Math.min(rows, count)}
          {rows < MOST_ROWS ? (
            <button type="button" class="button" onClick={showMore}>
              Show older
            </button>
          ) : (
            ". The command line reads further back."
          )}
        </footer>
      )}
    </Card>
  );
}
