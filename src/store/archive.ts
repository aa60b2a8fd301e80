import { chunks } from "../model/collections.ts";
import { digest } from "../model/digest.ts";
import { StorageError, UnreadableRow } from "../model/errors.ts";
import { type HistoryEntry, orderedIdPrefix } from "../model/history.ts";
import type { Entry } from "../model/ledger.ts";
import { aliasesOf } from "../model/machine.ts";
import type { Archive, MachinePast, Page } from "../model/ports/store.ts";
import type { Instant } from "../model/time.ts";
import { ArchiveBackfill } from "./archive-backfill.ts";
import { ArchiveIndex, newestFirst, type Pointer } from "./archive-index.ts";
import { type ArchivedKind, ENTRY_ROWS, HISTORY_ROWS, INDEXED } from "./archive-rows.ts";
import type { State } from "./cell.ts";
import { encode, isOfLaterFormat, tryDecode } from "./codec.ts";
import { type KeyRange, MOST_WRITES_PER_TRANSACTION, type Row, type Table, type TableWrite } from "./table.ts";

/** Format 1 had no index. It put a machine's names in these columns of its entry, for a scan to find. */
const FORMAT_1_ALIASES = ["alias0", "alias1", "alias2", "alias3", "alias4"];
const MOST_PRUNED_AT_ONCE = 500;
const READS_AT_ONCE = 20;

type PoolsRow = Row & { partition: string };

export class TableArchive implements Archive {
  readonly index: ArchiveIndex;
  readonly backfill: ArchiveBackfill;

  constructor(
    private readonly state: State,
    private readonly table: Table,
  ) {
    this.index = new ArchiveIndex(table);
    this.backfill = new ArchiveBackfill(state, table, this.index);
  }

  /** If this stops halfway, the record still has all of it, and the next pass adds it again. */
  async add(name: string, entries: readonly Entry[], history: readonly HistoryEntry[]): Promise<void> {
    await this.index.add(
      name,
      await this.#put(name, ENTRY_ROWS, entries),
      await this.#put(name, HISTORY_ROWS, history),
    );
  }

  entries(name: string, page: Page): Promise<Entry[]> {
    return this.#page(name, ENTRY_ROWS, page);
  }

  history(name: string, page: Page): Promise<HistoryEntry[]> {
    return this.#page(name, HISTORY_ROWS, page);
  }

  async ofMachine(alias: string, onUnreadable?: Page["onUnreadable"]): Promise<MachinePast> {
    const scanned = (await this.backfill.isDone()) ? [] : await this.table.scan(FORMAT_1_ALIASES, digest(alias));
    const [entryRows, departureRows] = await Promise.all([
      this.index.inAllPools(alias, "entry").then((found) => this.#follow(found, ENTRY_ROWS)),
      this.index.inAllPools(alias, "departure").then((found) => this.#follow(found, HISTORY_ROWS)),
    ]);
    const unindexed = scanned.filter(({ key }) => key.startsWith(ENTRY_ROWS.prefix));
    const distinct = new Map([...entryRows, ...unindexed].map((row) => [`${row.partition} ${row.key}`, row]));
    const departures = await this.#decode(departureRows, HISTORY_ROWS, onUnreadable);
    return {
      entries: await this.#decode([...distinct.values()], ENTRY_ROWS, onUnreadable),
      departures: departures.map(({ pool, entry }) => ({
        pool,
        entry: { ...entry, machines: entry.machines?.filter((machine) => aliasesOf(machine).includes(alias)) },
      })),
    };
  }

  /** Deletes some of what ended before a time. True if there may be more. */
  async prune(name: string, before: Instant): Promise<boolean> {
    const older = (prefix: string): KeyRange => ({
      prefix,
      from: prefix + newestFirst(orderedIdPrefix(before)),
      limit: MOST_PRUNED_AT_ONCE,
    });
    const entries = await this.table.list(name, older(ENTRY_ROWS.prefix));
    const history = await this.table.list(name, { ...older(HISTORY_ROWS.prefix), select: ["format"] });
    const later = [...entries, ...history].find(isOfLaterFormat);
    if (later) await this.state.faults.noteLaterFormat(later, name);
    // An entry's id tells when it was opened, and it is kept from when it finished.
    const finished = entries.filter((row) => {
      const entry = tryDecode(row, ENTRY_ROWS);
      return entry instanceof UnreadableRow || (entry.finishedAt ?? 0) <= before;
    });
    const rows = [...finished, ...history].filter((row) => !isOfLaterFormat(row));
    const deletes = rows.map(({ key }): TableWrite => ({ op: "delete", key }));
    for (const writes of chunks(deletes, MOST_WRITES_PER_TRANSACTION)) await this.table.transact(name, writes);
    return rows.length >= MOST_PRUNED_AT_ONCE;
  }

  async isEmpty(name: string): Promise<boolean> {
    return (await this.table.list(name, { prefix: "", limit: 1, select: ["format"] })).length === 0;
  }

  /** Gives what it stored: all but what a later release has archived already. */
  async #put<T extends { id: string }>(name: string, kind: ArchivedKind<T>, values: readonly T[]): Promise<T[]> {
    const keyOf = ({ id }: T): string => kind.prefix + newestFirst(id);
    const write = async (op: "insert" | "upsert", batch: readonly T[]): Promise<boolean> => {
      const rows = batch.map((value) => ({ op, key: keyOf(value), fields: { ...encode({ value }), [INDEXED]: 1 } }));
      return rows.length === 0 || (await this.table.transact(name, rows)) !== "conflict";
    };
    const stored: T[] = [];
    for (let batch of chunks(values, kind.perTransaction)) {
      if (!(await write("insert", batch))) {
        const later = await this.#ofLaterFormat(name, kind.prefix, batch.map(keyOf).sort());
        batch = batch.filter((value) => !later.has(keyOf(value)));
        if (!(await write("upsert", batch))) throw new StorageError(`The archive of "${name}" refused a write.`);
      }
      stored.push(...batch);
    }
    return stored;
  }

  /** What is archived together lies side by side, so one page usually holds all of these keys. */
  async #ofLaterFormat(name: string, prefix: string, sorted: readonly string[]): Promise<Set<string>> {
    const later = new Set<string>();
    let reached = "";
    for (const from of sorted) {
      if (from <= reached) continue;
      const rows = await this.table.list(name, { prefix, from, limit: sorted.length, select: ["format"] });
      for (const { key } of rows.filter(isOfLaterFormat)) later.add(key);
      reached = rows[sorted.length - 1]?.key ?? `${prefix}~`;
    }
    return later;
  }

  /** A page is full unless it is the last, however many rows are left out of it. */
  async #page<T>(
    name: string,
    kind: ArchivedKind<T>,
    { before, orAt, limit, alias, onUnreadable }: Page,
  ): Promise<T[]> {
    const { prefix } = kind;
    const byAlias = alias !== undefined && (await this.backfill.isDone()) ? alias : undefined;
    const found: T[] = [];
    let [last, isFirst] = [before && newestFirst(before), true];
    for (; found.length < limit; isFirst = false) {
      const wanted = limit - found.length;
      const start = last && (orAt && isFirst ? { from: prefix + last } : { after: prefix + last });
      const ids = byAlias === undefined ? undefined : await this.index.inPool(byAlias, kind.name, name, last, wanted);
      const rows = ids
        ? await this.#follow(
            ids.map((id) => ({ pool: name, id })),
            kind,
          )
        : (await this.table.list(name, { prefix, ...start, limit: wanted })).map((row) => ({
            ...row,
            partition: name,
          }));
      found.push(...(await this.#decode(rows, kind, onUnreadable)).map(({ entry }) => entry));
      last = (ids ?? rows.map(({ key }) => key.slice(prefix.length)))[wanted - 1];
      if (last === undefined) break;
    }
    return found;
  }

  /** A row can be pruned a little before the index's rows for it are. */
  async #follow(pointers: readonly Pointer[], { prefix }: ArchivedKind<unknown>): Promise<PoolsRow[]> {
    const get = async ({ pool, id }: Pointer): Promise<PoolsRow[]> => {
      const row = await this.table.get(pool, prefix + id);
      return row ? [{ ...row, partition: pool }] : [];
    };
    const rows: PoolsRow[] = [];
    for (const batch of chunks(pointers, READS_AT_ONCE)) rows.push(...(await Promise.all(batch.map(get))).flat());
    return rows;
  }

  async #decode<T>(
    rows: readonly PoolsRow[],
    kind: ArchivedKind<T>,
    onUnreadable: Page["onUnreadable"] = (message) => this.state.log({ event: "warning", message }),
  ): Promise<{ pool: string; entry: T }[]> {
    const later = rows.find(isOfLaterFormat);
    if (later) await this.state.faults.noteLaterFormat(later, later.partition);
    return rows.flatMap((row) => {
      const entry = tryDecode(row, kind);
      if (!(entry instanceof UnreadableRow)) return { pool: row.partition, entry };
      onUnreadable(`In the archive of "${row.partition}": ${entry.message}`);
      return [];
    });
  }
}
