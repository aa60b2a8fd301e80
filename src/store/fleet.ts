import type { Alert } from "../model/alert.ts";
import { UnreadableRow } from "../model/errors.ts";
import type { Fleet, SweepReport } from "../model/ports/store.ts";
import type { Suspension } from "../model/record.ts";
import type { AutoscaledSets, SweepMemory } from "../model/sweep.ts";
import { DAY, type Instant } from "../model/time.ts";
import { type Cell, type CellKind, SpareCells, type State } from "./cell.ts";
import { FleetSuspension } from "./fleet-suspension.ts";
import { sweepMemoryFromFormat1 } from "./migrations.ts";
import { SHAPES } from "./shapes.ts";

const MOST_POISONED_KEPT = 10;
/** Longer than Resource Graph is ever paused or distrusted, by us or by a Retry-After. */
const LONGEST_PAUSE = 2 * DAY;

function latest(times: readonly (Instant | undefined)[]): Instant {
  return times.reduce((last: Instant, at) => Math.max(last, at ?? 0), 0);
}

const SWEEP: CellKind<SweepReport> = {
  shape: SHAPES.sweep,
  writtenAt: ({ at, degradedSince, stalledSince }) => latest([at, degradedSince, stalledSince]),
};

const MEMORY: CellKind<SweepMemory> = {
  shape: SHAPES.memory,
  fromFormat1: sweepMemoryFromFormat1,
  writtenAt: ({ mismatches: { graph, lists }, refusal, distrusted, listedAt }) =>
    latest([
      ...Object.values(listedAt),
      ...[...Object.values(graph), ...Object.values(lists)].flatMap(({ since, askedAt }) => [since, askedAt]),
      ...[refusal, ...Object.values(distrusted)].map((pause) => pause && pause.until - LONGEST_PAUSE),
    ]),
};

const POISONED: CellKind<Alert[]> = {
  shape: SHAPES.poisoned,
  writtenAt: (alerts) => latest(alerts.map(({ since }) => since)),
};

type Value<T> = Pick<Cell<T>, "read" | "update">;

export class TableFleet implements Fleet {
  readonly #suspension: FleetSuspension;
  readonly #sweep: Value<SweepReport>;
  readonly #memory: Value<SweepMemory>;
  readonly #autoscale: Value<AutoscaledSets>;
  readonly #poisoned: Value<Alert[]>;
  readonly #poolCount: Value<number>;

  constructor(private readonly state: State) {
    this.#suspension = new FleetSuspension(state);
    this.#sweep = new SpareCells(state, SWEEP).at("fleet~sweep");
    this.#memory = new SpareCells(state, MEMORY).at("fleet~memory");
    this.#autoscale = new SpareCells<AutoscaledSets>(state, { shape: SHAPES.autoscaleSettings }).at("fleet~autoscale");
    this.#poisoned = new SpareCells(state, POISONED).at("fleet~poisoned");
    this.#poolCount = new SpareCells<number>(state, { shape: SHAPES.poolCount }).at("fleet~count");
  }

  suspension(): Promise<Suspension | undefined> {
    return this.#suspension.read();
  }

  async setSuspension(suspension: Suspension): Promise<void> {
    await this.#suspension.replace(suspension, () => true);
  }

  liftSuspension(suspension: Suspension | undefined): Promise<boolean> {
    return this.#suspension.replace(
      null,
      (current) => !current || (!(current instanceof UnreadableRow) && current.since === suspension?.since),
    );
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

  async autoscaleSettings(): Promise<AutoscaledSets> {
    return (await this.#autoscale.read()) ?? {};
  }

  async rememberAutoscaleSettings(settings: AutoscaledSets): Promise<void> {
    await this.#autoscale.update(() => settings);
  }

  async poisoned(): Promise<Alert[]> {
    return (await this.#poisoned.read()) ?? [];
  }

  async recordPoisoned(alert: Alert): Promise<void> {
    await this.#poisoned.update((earlier = []) =>
      [alert, ...earlier.filter(({ pool }) => pool !== alert.pool)].slice(0, MOST_POISONED_KEPT),
    );
  }

  poolsAtMost(): Promise<number | undefined> {
    return this.#poolCount.read();
  }

  async setPoolsAtMost(next: (stored: number | undefined) => number): Promise<void> {
    await this.#poolCount.update(next);
  }

  unreadableRows(): Promise<string[]> {
    return this.state.faults.ofOtherRows();
  }
}
