import type { SimulatedAzure } from "../../src/sandbox/azure.ts";
import { Timeline } from "../../src/sandbox/timeline.ts";

/** Node runs a tick only once every pending promise callback has run, so no handler is left half way. */
const drained = () => new Promise((resolve) => process.nextTick(resolve));

/** The virtual clock. Between two of its tasks, every handler has run on to its next call to the outside. */
export class Scheduler {
  readonly #timeline: Timeline;

  constructor(public now: number) {
    this.#timeline = new Timeline(() => this.now);
  }

  after(ms: number, task: () => unknown): void {
    this.#timeline.after(Math.max(0, ms), task);
  }

  /** `azure` has a timeline of its own on the same clock. */
  async runUntil(end: number, azure: SimulatedAzure, afterStep: () => Promise<void> | undefined): Promise<void> {
    for (;;) {
      await drained();
      const waiting = afterStep();
      if (waiting) await waiting;
      if (this.now >= end) return;
      this.now = Math.min(end, this.#timeline.nextDueAt() ?? end, azure.nextDueAt() ?? end);
      azure.advance();
      this.#timeline.catchUp();
    }
  }
}
