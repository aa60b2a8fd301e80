import { UnreadableRow } from "../model/errors.ts";
import type { ArchiveIndex } from "./archive-index.ts";
import { type ArchivedKind, ENTRY_ROWS, HISTORY_ROWS, INDEXED } from "./archive-rows.ts";
import { type Cell, SpareCells, type State } from "./cell.ts";
import { tryDecode } from "./codec.ts";
import { POOL_PREFIX, poolNameOf } from "./pool-rows.ts";
import { SHAPES } from "./shapes.ts";
import { type Row, STATE_PARTITION, type Table } from "./table.ts";

const POOLS_PER_STEP = 50;
const ROWS_PER_STEP = 2000;

interface Progress {
  /** The key of the pool to go on with. */
  pool?: string;
  /** The key of that pool's last row that is finished. */
  row?: string;
  done: boolean;
}

/** Enters what format 1 archived in the index, once, a little at each sweep. Every step is safe to repeat. */
export class ArchiveBackfill {
  readonly #progress: Pick<Cell<Progress>, "read" | "update">;
  #isDone = false;

  constructor(
    private readonly state: State,
    private readonly archive: Table,
    private readonly index: ArchiveIndex,
  ) {
    this.#progress = new SpareCells<Progress>(state, { shape: SHAPES.backfill }).at("fleet~backfill");
  }

  async isDone(): Promise<boolean> {
    this.#isDone ||= (await this.#progress.read())?.done === true;
    return this.#isDone;
  }

  async step(): Promise<void> {
    if (this.#isDone) return;
    const from = await this.#progress.read();
    const reached = from?.done ? from : await this.#advance(from ?? { done: false });
    if (reached !== from) await this.#progress.update((stored) => (stored?.done ? undefined : reached));
    this.#isDone = reached.done;
  }

  /** A forgotten pool keeps its row for as long as it has an archive, so the pools' rows lead to all of it. */
  async #advance(from: Progress): Promise<Progress> {
    const range = { prefix: POOL_PREFIX, from: from.pool, limit: POOLS_PER_STEP + 1, select: ["format"] };
    const pools = await this.state.table.list(STATE_PARTITION, range);
    let limit = ROWS_PER_STEP;
    for (const pool of pools.slice(0, POOLS_PER_STEP)) {
      const after = pool.key === from.pool ? from.row : undefined;
      const rows = await this.archive.list(poolNameOf(pool), { prefix: "", after, limit });
      await this.index.add(poolNameOf(pool), unindexed(rows, ENTRY_ROWS), unindexed(rows, HISTORY_ROWS));
      limit -= rows.length;
      if (limit === 0) return { pool: pool.key, row: rows.at(-1)?.key, done: false };
    }
    const next = pools[POOLS_PER_STEP];
    return { pool: next?.key, done: !next };
  }
}

function unindexed<T>(rows: readonly Row[], kind: ArchivedKind<T>): T[] {
  return rows
    .filter(({ key, fields }) => key.startsWith(kind.prefix) && !fields[INDEXED])
    .map((row) => tryDecode(row, kind))
    .filter((value): value is T => !(value instanceof UnreadableRow));
}
