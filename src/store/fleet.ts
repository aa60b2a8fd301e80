import type { Alert } from "../model/alert.ts";
import type { Fleet, SweepReport } from "../model/ports/store.ts";
import type { Suspension } from "../model/record.ts";
import type { SweepMemory } from "../model/sweep.ts";
import { Cell, decodeIfReadable } from "./cell.ts";
import { sweepMemoryFromFormat1 } from "./migrations.ts";
import type { Table } from "./table.ts";

const MOST_POISONED_KEPT = 10;

export class TableFleet implements Fleet {
  readonly #suspension: Cell<Suspension | null>;
  readonly #sweep: Cell<SweepReport>;
  readonly #memory: Cell<SweepMemory>;
  readonly #poisoned: Cell<Alert[]>;

  constructor(table: Table) {
    this.#suspension = new Cell(table, "fleet~suspension");
    this.#sweep = new Cell<SweepReport>(table, "fleet~sweep", decodeIfReadable);
    this.#memory = new Cell<SweepMemory>(table, "fleet~memory", (row) => decodeIfReadable(row, sweepMemoryFromFormat1));
    this.#poisoned = new Cell<Alert[]>(table, "fleet~poisoned", decodeIfReadable);
  }

  async suspension(): Promise<Suspension | undefined> {
    return (await this.#suspension.read()) ?? undefined;
  }

  async setSuspension(suspension: Suspension): Promise<void> {
    await this.#suspension.update(() => suspension);
  }

  liftSuspension(suspension: Suspension | undefined): Promise<boolean> {
    return this.#suspension.update((current) => (!current || current.since === suspension?.since ? null : undefined));
  }

  lastSweep(): Promise<SweepReport | undefined> {
    return this.#sweep.read();
  }

  async recordSweep(report: SweepReport): Promise<void> {
    await this.#sweep.update((last) => (last && last.at > report.at ? undefined : report));
  }

  sweepMemory(): Promise<SweepMemory | undefined> {
    return this.#memory.read();
  }

  async rememberSweep(memory: SweepMemory): Promise<void> {
    await this.#memory.update(() => memory);
  }

  async poisoned(): Promise<Alert[]> {
    return (await this.#poisoned.read()) ?? [];
  }

  async recordPoisoned(alert: Alert): Promise<void> {
    await this.#poisoned.update((earlier = []) =>
      [alert, ...earlier.filter(({ pool }) => pool !== alert.pool)].slice(0, MOST_POISONED_KEPT),
    );
  }
}
