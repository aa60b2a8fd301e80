import { chunks } from "../model/collections.ts";
import { digest } from "../model/digest.ts";
import { StorageError } from "../model/errors.ts";
import { type HistoryEntry, isDeparture, orderedIdPrefix } from "../model/history.ts";
import type { Entry } from "../model/ledger.ts";
import { aliasesOf, type MachineName } from "../model/machine.ts";
import type { Archive, MachinePast, Page } from "../model/ports/store.ts";
import type { Instant } from "../model/time.ts";
import { decode, encode } from "./codec.ts";
import { type KeyRange, MOST_WRITES_PER_TRANSACTION, type Table, type TableWrite } from "./table.ts";

const ENTRIES = "entry~";
const HISTORY = "history~";
/** A history entry once more for each machine that left by it, so that the machine's name finds it. */
const DEPARTED = "departed~";
const ALIAS_COLUMNS = ["alias0", "alias1", "alias2", "alias3", "alias4"];
/** A history row can name a thousand machines, and a transaction holds 4 MB. */
const HISTORY_ROWS_PER_TRANSACTION = 20;
const MOST_PRUNED_AT_ONCE = 500;

/** Tables list in rising key order only, so each digit is flipped to put the newest first. */
function newestFirst(id: string): string {
  return id.replace(/./g, (digit) => (15 - Number.parseInt(digit, 16)).toString(16));
}

function rowAbout(machine: MachineName, key: string, value: Entry | HistoryEntry): TableWrite {
  const aliases = aliasesOf(machine).map((alias, i) => [ALIAS_COLUMNS[i], digest(alias)]);
  return { op: "upsert", key, fields: { ...encode({ value }), ...Object.fromEntries(aliases) } };
}

export class TableArchive implements Archive {
  constructor(private readonly table: Table) {}

  async add(name: string, entries: readonly Entry[], history: readonly HistoryEntry[]): Promise<void> {
    const entryWrites = entries.map((entry) => rowAbout(entry.machine, ENTRIES + newestFirst(entry.id), entry));
    const departureWrites = history
      .filter(isDeparture)
      .flatMap(({ machines = [], ...entry }) =>
        machines.map((machine, i) =>
          rowAbout(machine, `${DEPARTED}${newestFirst(entry.id)}~${i}`, { ...entry, machines: [machine] }),
        ),
      );
    const historyWrites = history.map(
      (value): TableWrite => ({ op: "upsert", key: HISTORY + newestFirst(value.id), fields: encode({ value }) }),
    );
    for (const writes of [
      ...chunks([...entryWrites, ...departureWrites], MOST_WRITES_PER_TRANSACTION),
      ...chunks(historyWrites, HISTORY_ROWS_PER_TRANSACTION),
    ]) {
      if ((await this.table.transact(name, writes)) === "conflict")
        throw new StorageError(`The archive of "${name}" refused a write.`);
    }
  }

  entries(name: string, page: Page): Promise<Entry[]> {
    return this.#page(name, ENTRIES, page);
  }

  history(name: string, page: Page): Promise<HistoryEntry[]> {
    return this.#page(name, HISTORY, page);
  }

  async ofMachine(alias: string): Promise<MachinePast> {
    const rows = await this.table.scan(ALIAS_COLUMNS, digest(alias));
    const under = <T>(prefix: string): { pool: string; entry: T }[] =>
      rows.filter(({ key }) => key.startsWith(prefix)).map((row) => ({ pool: row.partition, entry: decode<T>(row) }));
    return { entries: under(ENTRIES), departures: under(DEPARTED) };
  }

  /** Deletes some of what ended before a time. True if there may be more. */
  async prune(name: string, before: Instant): Promise<boolean> {
    const older = (prefix: string): KeyRange => ({
      prefix,
      from: prefix + newestFirst(orderedIdPrefix(before)),
      limit: MOST_PRUNED_AT_ONCE,
    });
    // An entry's id tells when it was opened, and it is kept from when it finished.
    const entries = await this.table.list(name, older(ENTRIES));
    const finished = entries.filter((row) => (decode<Entry>(row).finishedAt ?? 0) <= before);
    const others = [HISTORY, DEPARTED].map((prefix) => this.table.list(name, { ...older(prefix), select: ["format"] }));
    const rows = [finished, ...(await Promise.all(others))].flat();
    const deletes = rows.map(({ key }): TableWrite => ({ op: "delete", key }));
    for (const writes of chunks(deletes, MOST_WRITES_PER_TRANSACTION)) await this.table.transact(name, writes);
    return rows.length >= MOST_PRUNED_AT_ONCE;
  }

  async isEmpty(name: string): Promise<boolean> {
    return (await this.table.list(name, { prefix: "", limit: 1, select: ["format"] })).length === 0;
  }

  async #page<T>(name: string, prefix: string, { before, orAt, limit }: Page): Promise<T[]> {
    const key = before && prefix + newestFirst(before);
    const rows = await this.table.list(name, { prefix, ...(orAt ? { from: key } : { after: key }), limit });
    return rows.map((row) => decode<T>(row));
  }
}
