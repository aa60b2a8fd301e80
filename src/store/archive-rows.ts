import type { HistoryEntry } from "../model/history.ts";
import type { Entry } from "../model/ledger.ts";
import type { ValueKind } from "./codec.ts";
import { entryShape, historyShape } from "./pool-shapes.ts";

/** One kind of row in a pool's partition of the archive. */
export interface ArchivedKind<T> extends ValueKind<T> {
  name: "entry" | "history";
  prefix: string;
  perTransaction: number;
}

export const ENTRY_ROWS: ArchivedKind<Entry> = {
  name: "entry",
  prefix: "entry~",
  // Nothing is done on the strength of a finished entry, so it is shown if it can be.
  shape: entryShape.partial({ action: true, requestedAt: true }),
  perTransaction: 100,
};

/** A history row can name a thousand machines, and a transaction holds 4 MB. */
export const HISTORY_ROWS: ArchivedKind<HistoryEntry> = {
  name: "history",
  prefix: "history~",
  shape: historyShape,
  perTransaction: 20,
};

/** Set on a row that was archived together with its rows in the index. */
export const INDEXED = "indexed";
