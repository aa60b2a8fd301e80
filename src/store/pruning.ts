import { messageOf } from "../model/errors.ts";
import type { Runtime } from "../model/ports/services.ts";
import type { Pruning } from "../model/ports/store.ts";
import { DAY, type Instant } from "../model/time.ts";
import type { TableArchive } from "./archive.ts";
import { Cell, decodeIfReadable } from "./cell.ts";
import { decode } from "./codec.ts";
import { LEASE_PREFIX, type LeaseRow } from "./leases.ts";
import { MARK_PREFIX, type QueuedMark } from "./looks.ts";
import { CLAIM_PREFIX, POOL_PREFIX, REQUEST_PREFIX, type RequestRow, SUMMARY_COLUMNS, summaryOf } from "./pool-rows.ts";
import { type Row, STATE_PARTITION, type Table } from "./table.ts";

/** For history, finished ledger entries and idempotency keys. */
const KEPT_FOR = 30 * DAY;
const ROWS_READ_PER_STEP = 1000;
const ROWS_DELETED_PER_STEP = 100;

const STAGES = [MARK_PREFIX, LEASE_PREFIX, REQUEST_PREFIX, POOL_PREFIX] as const;

/** How far the day's round through the table has come. */
interface Round {
  startedAt: Instant;
  /** An index into `STAGES`, past their end once the round is over. */
  stage: number;
  after?: string;
}

/** Goes through the table once a day, a few rows at each sweep. Every delete is safe to repeat or to lose. */
export class TablePruning implements Pruning {
  readonly #round: Cell<Round>;

  constructor(
    private readonly table: Table,
    private readonly archive: TableArchive,
    private readonly runtime: Runtime,
  ) {
    this.#round = new Cell<Round>(table, "fleet~pruning", decodeIfReadable);
  }

  async step(pools: number): Promise<void> {
    const now = this.runtime.clock.now();
    const stored = await this.#round.read();
    const beginAgain = !stored || (stored.stage >= STAGES.length && now >= stored.startedAt + DAY);
    const { startedAt, stage, after }: Round = beginAgain ? { startedAt: now, stage: 0 } : stored;
    const prefix = STAGES[stage];
    if (!prefix) return;
    const reached = await (prefix === POOL_PREFIX ? this.#prunePools(after, pools) : this.#pruneRows(prefix, after));
    await this.#round.update(() => ({ startedAt, stage: reached === undefined ? stage + 1 : stage, after: reached }));
  }

  /** Like `#prunePools`, gives the key to go on after, or nothing at the end. */
  async #pruneRows(prefix: string, after: string | undefined): Promise<string | undefined> {
    const rows = await this.table.list(STATE_PARTITION, { prefix, after, limit: ROWS_READ_PER_STEP });
    const isSpent = await this.#testFor(prefix);
    let deleted = 0;
    for (const row of rows) {
      if (!this.#unlessDamaged(() => isSpent(row))) continue;
      await this.table.remove(STATE_PARTITION, row.key, row.etag);
      if (++deleted >= ROWS_DELETED_PER_STEP) return row.key;
    }
    return rows[ROWS_READ_PER_STEP - 1]?.key;
  }

  async #testFor(prefix: string): Promise<(row: Row) => boolean> {
    const now = this.runtime.clock.now();
    if (prefix === REQUEST_PREFIX) return (row) => decode<RequestRow>(row).at < now - KEPT_FOR;
    if (prefix === MARK_PREFIX) {
      return (row) => {
        const mark = decodeIfReadable<QueuedMark>(row);
        return !mark || (mark.taken && mark.dueAt < now - DAY);
      };
    }
    // A lease and a claim are keyed alike. The lease of a resource that is still managed would only be made again.
    const claims = await this.table.list(STATE_PARTITION, { prefix: CLAIM_PREFIX, select: ["format"] });
    const inUse = new Set(claims.map(({ key }) => key.replace(CLAIM_PREFIX, LEASE_PREFIX)));
    return (row) => !inUse.has(row.key) && decode<LeaseRow>(row).expiresAt < now - DAY;
  }

  /** A forgotten pool's row is the only way to find its archive, so it goes last. */
  async #prunePools(after: string | undefined, limit: number): Promise<string | undefined> {
    const rows = await this.table.list(STATE_PARTITION, { prefix: POOL_PREFIX, after, limit, select: SUMMARY_COLUMNS });
    let reached = after ?? POOL_PREFIX;
    for (const row of rows) {
      const name = row.key.slice(POOL_PREFIX.length);
      const hasMore = await this.archive.prune(name, this.runtime.clock.now() - KEPT_FOR).catch((error: unknown) => {
        this.runtime.log({ event: "warning", pool: name, message: `Its archive was not pruned. ${messageOf(error)}` });
      });
      if (hasMore) return reached;
      if (this.#unlessDamaged(() => !summaryOf(row)) && (await this.archive.isEmpty(name)))
        await this.table.remove(STATE_PARTITION, row.key, row.etag);
      reached = row.key;
    }
    return rows.length < limit ? undefined : reached;
  }

  /** A row that this release cannot read is left alone, and does not stop the round. */
  #unlessDamaged(test: () => boolean): boolean {
    try {
      return test();
    } catch (error) {
      this.runtime.log({ event: "warning", message: `A row was not pruned. ${messageOf(error)}` });
      return false;
    }
  }
}
