import { type Instant, MINUTE } from "../../model/time.ts";
import { ClusterCopy } from "./cluster-copy.ts";

/** By then the API server has long forgotten the version that a busy cluster's copy would resume from. */
const UNUSED_AFTER = 30 * MINUTE;

/** One process's copies, by the name of their cluster. */
export class ClusterCopies {
  readonly #copies = new Map<string, { copy: ClusterCopy; usedAt: Instant }>();

  constructor(private readonly now: () => Instant) {}

  of(name: string): ClusterCopy {
    this.dropUnused();
    const copy = this.#copies.get(name)?.copy ?? new ClusterCopy(this.now);
    this.#copies.set(name, { copy, usedAt: this.now() });
    return copy;
  }

  dropUnused(): void {
    for (const [name, { usedAt }] of this.#copies) if (this.now() > usedAt + UNUSED_AFTER) this.#copies.delete(name);
  }
}
