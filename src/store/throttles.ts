import type { Gauges, Throttles } from "../model/ports/store.ts";
import { DAY, type Instant, MINUTE } from "../model/time.ts";
import { BucketTimes, type TimesByBucket } from "./bucket-times.ts";
import { Cell, type State } from "./cell.ts";
import { TableGauges } from "./gauges.ts";
import { SHAPES } from "./shapes.ts";

/** See `retryAfterMs`. */
const LONGEST_RETRY_AFTER = DAY;

/** A row of a later format throws, so no call is made against a deadline that this release cannot read. */
export class TableThrottles implements Throttles {
  readonly gauges: Gauges;

  constructor(private readonly state: State) {
    this.gauges = new TableGauges(state);
  }

  deadlines(subscription: string): Promise<TimesByBucket> {
    return this.#row(subscription).read();
  }

  extend(subscription: string, bucket: string, until: Instant): Promise<void> {
    return this.#row(subscription).update((deadlines) => {
      if ((deadlines[bucket] ?? 0) >= until) return undefined;
      const recent = Object.entries(deadlines).filter(([, at]) => at > this.state.clock.now() - MINUTE);
      return { ...Object.fromEntries(recent), [bucket]: until };
    });
  }

  #row(subscription: string): BucketTimes {
    const cell = new Cell<TimesByBucket>(this.state, `throttle~${subscription}`, { shape: SHAPES.timesByBucket });
    return new BucketTimes(this.state, cell, LONGEST_RETRY_AFTER);
  }
}
