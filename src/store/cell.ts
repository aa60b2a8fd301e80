import { StorageError } from "../model/errors.ts";
import { decode, encode, type Migration } from "./codec.ts";
import { overwrite, type Row, STATE_PARTITION, type Table } from "./table.ts";

const MOST_TRIES = 8;

/** For a value that can be worked out again: a row that this release cannot read counts as absent, and is overwritten. */
export function decodeIfReadable<T>(row: Row, fromFormat1?: Migration<T>): T | undefined {
  try {
    return decode(row, "value", fromFormat1);
  } catch (error) {
    if (error instanceof StorageError) return undefined;
    throw error;
  }
}

/** One small value in one row of the state table. */
export class Cell<T> {
  constructor(
    private readonly table: Table,
    private readonly key: string,
    private readonly decodeRow: (row: Row) => T | undefined = decode,
  ) {}

  async read(): Promise<T | undefined> {
    const row = await this.table.get(STATE_PARTITION, this.key);
    return row && this.decodeRow(row);
  }

  /** Writes what `next` makes of the current value, deciding again after a lost race. False if it gave nothing. */
  async update(next: (current: T | undefined) => T | undefined): Promise<boolean> {
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const row = await this.table.get(STATE_PARTITION, this.key);
      const value = next(row && this.decodeRow(row));
      if (value === undefined) return false;
      if ((await this.table.transact(STATE_PARTITION, [overwrite(this.key, encode({ value }), row)])) !== "conflict")
        return true;
    }
    throw new StorageError(`The row ${this.key} kept changing while it was being written.`);
  }
}
