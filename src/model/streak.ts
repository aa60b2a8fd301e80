import type { Instant } from "./time.ts";

/** An unbroken run of reads that showed the same thing. `plan/streak.ts` has the rules. */
export interface Streak {
  /** What the reads showed. */
  readonly state: string;
  /** How long it has been seen to last, which leaves out time in which nobody looked. */
  readonly seenMs: number;
  readonly readAt: Instant;
}
