import type { Instant } from "../model/time.ts";
import { type Cell, liesAhead, type State } from "./cell.ts";

export type TimesByBucket = Record<string, Instant>;

/** One time for each throttle bucket. A time further ahead than any host writes is dropped, and the others are kept. */
export class BucketTimes {
  constructor(
    private readonly state: State,
    private readonly cell: Pick<Cell<TimesByBucket>, "read" | "update">,
    private readonly furthestMs: number,
  ) {}

  async read(): Promise<TimesByBucket> {
    const stored = (await this.cell.read()) ?? {};
    const believed = this.#believed(stored);
    // Left in the row, such a time would be believed once it had come near enough.
    if (believed !== stored) await this.update(() => undefined);
    return believed;
  }

  async update(next: (current: TimesByBucket) => TimesByBucket | undefined): Promise<void> {
    await this.cell.update((stored = {}) => {
      const believed = this.#believed(stored);
      if (believed === stored) return next(stored);
      this.state.log({ event: "warning", message: "A throttle's time lay too far in the future, and was dropped." });
      return next(believed) ?? believed;
    });
  }

  #believed(stored: TimesByBucket): TimesByBucket {
    const now = this.state.clock.now();
    const all = Object.entries(stored);
    const believed = all.filter(([, at]) => !liesAhead(at - this.furthestMs, now));
    return believed.length === all.length ? stored : Object.fromEntries(believed);
  }
}
