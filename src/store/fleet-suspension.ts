import { StorageError, UnreadableRow } from "../model/errors.ts";
import { CONTROLLER } from "../model/history.ts";
import type { Suspension } from "../model/record.ts";
import type { State } from "./cell.ts";
import { encode, tryDecode, type ValueKind } from "./codec.ts";
import { suspensionShape } from "./shapes.ts";
import { overwrite, type Row, STATE_PARTITION } from "./table.ts";

const KEY = "fleet~suspension";
const SUSPENSION: ValueKind<Suspension | null> = { shape: suspensionShape.nullable() };
const MOST_TRIES = 8;

/** The suspension of all pools. A row that cannot be read may hold one, so it counts as one. */
export class FleetSuspension {
  constructor(private readonly state: State) {}

  async read(): Promise<Suspension | undefined> {
    const { table, faults, clock, log } = this.state;
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const row = await table.get(STATE_PARTITION, KEY);
      const stored = row && tryDecode(row, SUSPENSION);
      if (!row || !(stored instanceof UnreadableRow)) return (stored as Suspension | null | undefined) ?? undefined;
      if (stored.isOfLaterFormat) {
        await faults.note(row, stored);
        return { by: CONTROLLER, reason: stored.message, since: 0, fixed: true };
      }
      // Stored, so that it has one `since`, by which single pools are resumed from it and it is lifted.
      const reason = `${stored.message} It may have held a suspension of all pools. Resume them, or suspend them again.`;
      const precaution = { by: CONTROLLER, reason, since: clock.now(), isPrecaution: true };
      if (!(await this.#write(precaution, row))) continue;
      log({ event: "warning", message: reason });
      return precaution;
    }
    throw keptChanging();
  }

  /** Stores `next` if `mayReplace` agrees. It is given a damaged row's fault, and never a later release's. */
  async replace(
    next: Suspension | null,
    mayReplace: (current: Suspension | UnreadableRow | undefined) => boolean,
  ): Promise<boolean> {
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const row = await this.state.table.get(STATE_PARTITION, KEY);
      const current = row && tryDecode(row, SUSPENSION);
      if (current instanceof UnreadableRow && current.isOfLaterFormat) throw current;
      if (!mayReplace(current ?? undefined)) return false;
      if (await this.#write(next, row)) return true;
    }
    throw keptChanging();
  }

  async #write(value: Suspension | null, row: Row | undefined): Promise<boolean> {
    return (await this.state.table.transact(STATE_PARTITION, [overwrite(KEY, encode({ value }), row)])) !== "conflict";
  }
}

function keptChanging(): StorageError {
  return new StorageError(`The row ${KEY} kept changing while it was being written.`);
}
