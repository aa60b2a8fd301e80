/** Flex Consumption can take a queue function's last instance away after this long without a visible message. */
const idleMs = 30_000;

/** Plays a queue function that has no always-ready instance. A delayed message counts only once it is visible. */
export class ScaleToZero {
  #busyAt: number;
  /** Infinity while it sleeps and nothing has come. Absent while it is awake. */
  #wakesAt?: number;

  constructor(
    private readonly wakeMs: number,
    private readonly tell: (news: string) => void,
    private readonly now: () => number = Date.now,
  ) {
    this.#busyAt = now();
  }

  noteWork(): void {
    this.#busyAt = this.now();
  }

  /** To be asked before each poll. `peek` says whether a message is visible, and leaves it there. */
  async isAwake(peek: () => Promise<boolean>): Promise<boolean> {
    if (this.#wakesAt === undefined) {
      if (this.now() < this.#busyAt + idleMs) return true;
      this.#wakesAt = Infinity;
      this.tell("is asleep");
    }
    if (this.#wakesAt === Infinity && (await peek())) this.#wakesAt = this.now() + this.wakeMs;
    if (this.now() < this.#wakesAt) return false;
    this.#wakesAt = undefined;
    this.noteWork();
    this.tell("is awake");
    return true;
  }
}
