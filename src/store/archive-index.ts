// The archive's index by machine. All of it is in one partition, so that a hundred rows share a transaction whichever
// machines they are for. A row's key is `ALIAS~KIND~POOL~ID`, and says all: the row that it points to has the content.
import { chunks } from "../model/collections.ts";
import { digest } from "../model/digest.ts";
import { StorageError } from "../model/errors.ts";
import { type HistoryEntry, isDeparture, timeOfId } from "../model/history.ts";
import type { Entry } from "../model/ledger.ts";
import { aliasesOf, type MachineName } from "../model/machine.ts";
import type { Instant } from "../model/time.ts";
import { encode, isOfLaterFormat } from "./codec.ts";
import { MOST_WRITES_PER_TRANSACTION, type Row, type Table, type TableWrite } from "./table.ts";

/** No pool can have this name. */
export const INDEX_PARTITION = "_machines";
/** History of more machines than this has one row under `CROWD`, which every search of its pool goes through. */
const MOST_INDEXED_BY_NAME = 10;
const CROWD = "crowd";
const TRANSACTIONS_AT_ONCE = 5;
const ROWS_READ_PER_STEP = 5000;

/** A departure is also history. It has rows of its own, so that a search of all pools reads no other history. */
export type IndexKind = "entry" | "history" | "departure";

export interface Pointer {
  pool: string;
  /** See `newestFirst`. */
  id: string;
}

/** Tables list in rising key order only, so each digit is flipped to put the newest first. */
export function newestFirst(id: string): string {
  return id.replace(/./g, (digit) => (15 - Number.parseInt(digit, 16)).toString(16));
}

function namesOf(machines: readonly MachineName[]): string[] {
  return [...new Set(machines.flatMap(aliasesOf))].map(digest);
}

function rowsFor(names: readonly string[], kind: IndexKind, pool: string, id: string, at: Instant): TableWrite[] {
  const fields = { ...encode({}), endedAt: String(at) };
  return names.map((name) => ({ op: "upsert", key: `${name}~${kind}~${pool}~${newestFirst(id)}`, fields }));
}

export class ArchiveIndex {
  constructor(private readonly table: Table) {}

  async add(pool: string, entries: readonly Entry[], history: readonly HistoryEntry[]): Promise<void> {
    const ofEntries = entries.flatMap(({ id, machine, finishedAt = timeOfId(id) }) =>
      rowsFor(namesOf([machine]), "entry", pool, id, finishedAt),
    );
    const ofHistory = history.flatMap((entry) => {
      const { id, at, machines = [] } = entry;
      const names = machines.length > MOST_INDEXED_BY_NAME ? [CROWD] : namesOf(machines);
      const departures = isDeparture(entry) ? rowsFor(namesOf(machines), "departure", pool, id, at) : [];
      return [...rowsFor(names, "history", pool, id, at), ...departures];
    });
    const rows = [...new Map([...ofEntries, ...ofHistory].map((write) => [write.key, write])).values()];
    if (await this.#write(rows)) return;
    throw new StorageError(`The archive's index refused a write for "${pool}".`);
  }

  async inAllPools(alias: string, kind: IndexKind): Promise<Pointer[]> {
    const rows = await this.table.list(INDEX_PARTITION, { prefix: `${digest(alias)}~${kind}~`, select: ["format"] });
    return rows.map(({ key }) => {
      const [, , pool = "", id = ""] = key.split("~");
      return { pool, id };
    });
  }

  /** The next ids after one, newest first. */
  async inPool(
    alias: string,
    kind: IndexKind,
    pool: string,
    after: string | undefined,
    limit: number,
  ): Promise<string[]> {
    const idsUnder = async (name: string): Promise<string[]> => {
      const prefix = `${name}~${kind}~${pool}~`;
      const range = { prefix, after: after && prefix + after, limit, select: ["format"] };
      return (await this.table.list(INDEX_PARTITION, range)).map(({ key }) => key.slice(prefix.length));
    };
    const found = await Promise.all([digest(alias), ...(kind === "history" ? [CROWD] : [])].map(idsUnder));
    return found.flat().sort().slice(0, limit);
  }

  /** Deletes some of the rows for what ended before a time. Gives the key to go on after, or nothing at the end. */
  async prune(after: string | undefined, before: Instant): Promise<string | undefined> {
    const range = { prefix: "", after, limit: ROWS_READ_PER_STEP, select: ["format", "endedAt"] };
    const rows = await this.table.list(INDEX_PARTITION, range);
    const spent = rows.filter((row) => !isOfLaterFormat(row) && endedAtOf(row) <= before);
    await this.#write(spent.map(({ key }) => ({ op: "delete", key })));
    return rows[ROWS_READ_PER_STEP - 1]?.key;
  }

  async #write(writes: readonly TableWrite[]): Promise<boolean> {
    const outcomes: unknown[] = [];
    for (const batch of chunks(chunks(writes, MOST_WRITES_PER_TRANSACTION), TRANSACTIONS_AT_ONCE))
      outcomes.push(...(await Promise.all(batch.map((each) => this.table.transact(INDEX_PARTITION, each)))));
    return !outcomes.includes("conflict");
  }
}

/** The id tells when an entry began, which stands in for a column that is damaged. */
function endedAtOf({ key, fields }: Row): Instant {
  return Number(fields.endedAt) || timeOfId(newestFirst(key.slice(key.lastIndexOf("~") + 1)));
}
