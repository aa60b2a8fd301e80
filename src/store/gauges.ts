import type { Gauge, Gauges } from "../model/ports/store.ts";
import { HOUR, type Instant } from "../model/time.ts";
import { BucketTimes, type TimesByBucket } from "./bucket-times.ts";
import { SpareCells, type State } from "./cell.ts";
import { SHAPES } from "./shapes.ts";

/** No bucket takes longer to fill, even one that has been overdrawn. */
const LONGEST_REFILL = HOUR;

/** In a row of their own, so that a busy spell cannot keep a 429's deadline from being stored. */
export class TableGauges implements Gauges {
  readonly #cells: SpareCells<TimesByBucket>;

  constructor(private readonly state: State) {
    this.#cells = new SpareCells(state, { shape: SHAPES.timesByBucket });
  }

  read(subscription: string): Promise<TimesByBucket> {
    return this.#row(subscription).read();
  }

  record(subscription: string, decide: (fullAt: Readonly<TimesByBucket>) => readonly Gauge[]): Promise<void> {
    return this.#row(subscription).update((stored) => {
      const now = this.state.clock.now();
      const lower = decide(stored).flatMap((gauge): [string, Instant][] => {
        const was = Math.max(now, stored[gauge.bucket] ?? 0);
        if ("spentMs" in gauge) return [[gauge.bucket, was + gauge.spentMs]];
        return gauge.fullAt >= was + gauge.slackMs ? [[gauge.bucket, gauge.fullAt]] : [];
      });
      const notFull = Object.entries(stored).filter(([, fullAt]) => fullAt > now);
      return lower.length > 0 ? Object.fromEntries([...notFull, ...lower]) : undefined;
    });
  }

  #row(subscription: string): BucketTimes {
    return new BucketTimes(this.state, this.#cells.at(`gauge~${subscription}`), LONGEST_REFILL);
  }
}
