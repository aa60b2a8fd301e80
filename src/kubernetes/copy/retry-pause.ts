import type { Instant } from "../../model/time.ts";

/** Counts failures in a row. Past the tolerated ones, each brings a pause twice as long as the last. */
export class RetryPause {
  #failures = 0;
  #until: Instant = 0;

  constructor(private readonly rule: { tolerated: number; firstMs: number; longestMs: number }) {}

  holds(now: Instant): boolean {
    return now < this.#until;
  }

  failed(now: Instant): void {
    const { tolerated, firstMs, longestMs } = this.rule;
    const doublings = this.#failures++ - tolerated;
    if (doublings >= 0) this.#until = now + Math.min(longestMs, firstMs * 2 ** doublings);
  }

  /** For a failure that will not pass by itself. */
  refused(now: Instant): void {
    this.#until = now + this.rule.longestMs;
  }

  succeeded(): void {
    this.#failures = 0;
    this.#until = 0;
  }
}
