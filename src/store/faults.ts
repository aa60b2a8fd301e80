import { digest } from "../model/digest.ts";
import { messageOf, UnreadableRow } from "../model/errors.ts";
import type { Runtime } from "../model/ports/services.ts";
import { encode, isOfLaterFormat, laterFormatError, tryDecode, type ValueKind } from "./codec.ts";
import { SHAPES } from "./shapes.ts";
import { overwrite, type Row, STATE_PARTITION, type Storage } from "./table.ts";

const FAULT_PREFIX = "fault~";
/** After a rollback every row may be of a later format, and a few say as much as all. */
const MOST_CHECKED = 10;

/** It holds for as long as the row has this ETag. */
export interface Fault {
  /** For a row of the archive. */
  partition?: string;
  key: string;
  etag: string;
  message: string;
}

export interface NotedFaults {
  byKey: ReadonlyMap<string, Fault>;
  /** Some are of other rows than the pools'. */
  hasOthers: boolean;
}

const FAULT: ValueKind<Fault> = { shape: SHAPES.fault };

/**
 * Notes on rows that cannot be read and do not heal. Whichever host meets such a row leaves one, so that the sweep and
 * the lists, which do not read that row or not all of it, can show it.
 */
export class FaultNotes {
  constructor(
    private readonly storage: Pick<Storage, "state" | "archive">,
    private readonly runtime: Runtime,
  ) {}

  async note({ key, etag }: Row, { message }: Pick<Error, "message">, partition?: string): Promise<void> {
    const { state } = this.storage;
    const noteKey = `${FAULT_PREFIX}${groupOf(key)}~${digest([partition, key])}`;
    try {
      const row = await state.get(STATE_PARTITION, noteKey);
      const noted = row && tryDecode(row, FAULT);
      if (noted instanceof UnreadableRow ? noted.isOfLaterFormat : noted?.etag === etag) return;
      this.runtime.log({ event: "warning", message });
      const value: Fault = { partition, key, etag, message };
      await state.transact(STATE_PARTITION, [overwrite(noteKey, encode({ value }), row)]);
    } catch (error) {
      this.runtime.log({ event: "warning", message: `Health may not show this: ${message} ${messageOf(error)}` });
    }
  }

  noteLaterFormat(row: Row, partition?: string): Promise<void> {
    return this.note(row, laterFormatError(row), partition);
  }

  /** Unchecked: the caller compares the ETags. */
  async noted(): Promise<NotedFaults> {
    const rows = await this.storage.state.list(STATE_PARTITION, { prefix: FAULT_PREFIX });
    const faults = rows.map((row) => tryDecode(row, FAULT));
    return {
      byKey: new Map(faults.flatMap((fault) => (fault instanceof UnreadableRow ? [] : [[fault.key, fault]]))),
      hasOthers: rows.some(({ key }) => key.startsWith(`${FAULT_PREFIX}other~`)),
    };
  }

  async ofOtherRows(): Promise<string[]> {
    const range = { prefix: `${FAULT_PREFIX}other~`, limit: MOST_CHECKED };
    const rows = await this.storage.state.list(STATE_PARTITION, range);
    return (await Promise.all(rows.map((row) => this.#messageOrDelete(row)))).flat();
  }

  /** Deletes the notes on pools that have been mended since. */
  async prune(): Promise<void> {
    const rows = await this.storage.state.list(STATE_PARTITION, { prefix: `${FAULT_PREFIX}pool~` });
    for (const row of rows) await this.#messageOrDelete(row);
  }

  async #messageOrDelete(row: Row): Promise<string[]> {
    if (isOfLaterFormat(row)) return [laterFormatError(row).message];
    const { state, archive } = this.storage;
    const fault = tryDecode(row, FAULT);
    if (!(fault instanceof UnreadableRow)) {
      const { partition, key, etag, message } = fault;
      const noted = await (partition ? archive : state).get(partition ?? STATE_PARTITION, key, ["format"]);
      if (noted?.etag === etag) return [message];
    }
    await state.remove(STATE_PARTITION, row.key, row.etag);
    return [];
  }
}

function groupOf(key: string): "pool" | "other" {
  return key.startsWith("pool~") ? "pool" : "other";
}
