import type { Clock } from "../../model/ports/services.ts";
import { MINUTE, SECOND } from "../../model/time.ts";

/** The bound of each kind of wait. */
export const LONGEST_WAIT = {
  operation: 20 * MINUTE,
  /** For reads to show what an operation did. Well past `READ_LAG`, so that a longer lag is measured. */
  effect: 5 * MINUTE,
  graph: 10 * MINUTE,
  /** For a throttle or an outage to pass. */
  outage: 15 * MINUTE,
  cleanUp: 45 * MINUTE,
};

const FIRST_PAUSE = SECOND / 2;
/** A set's machines may be listed ten times a minute. */
const LONGEST_PAUSE = 10 * SECOND;

/** The trial cannot go on. The message says why. */
export class TrialStopped extends Error {}

/** Waits that end with `TrialStopped` once the signal is aborted. */
export class Waiter {
  constructor(
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {}

  stopIfInterrupted(): void {
    if (this.signal.aborted) throw new TrialStopped("It was interrupted.");
  }

  async pause(ms: number): Promise<void> {
    const end = this.clock.now() + ms;
    while (this.clock.now() < end && !this.signal.aborted)
      await this.clock.sleep(Math.min(SECOND, end - this.clock.now()));
    this.stopIfInterrupted();
  }

  /** Yields the time waited so far: at once, then ever less often, and a last time when the bound has passed. */
  async *polls(boundMs: number): AsyncGenerator<number> {
    const start = this.clock.now();
    this.stopIfInterrupted();
    for (let pauseMs = FIRST_PAUSE; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE)) {
      const waitedMs = this.clock.now() - start;
      yield waitedMs;
      if (waitedMs >= boundMs) return;
      await this.pause(pauseMs);
    }
  }
}
