import { digest } from "../model/digest.ts";
import { UnreadableRow, unlessUnreadable } from "../model/errors.ts";
import { LOOK_FORMAT, type Look, type LookMessage } from "../model/look.ts";
import type { LookOptions, Looks, WaitingLook } from "../model/ports/store.ts";
import { DAY, type Instant, MINUTE, SECOND } from "../model/time.ts";
import { Cell, type CellKind, decodeCell, type State } from "./cell.ts";
import { isOfLaterFormat } from "./codec.ts";
import { SHAPES } from "./shapes.ts";
import { type Queue, STATE_PARTITION } from "./table.ts";

export const MARK_PREFIX = "look~";
/** A mark whose message has not come by then no longer stands in the way of another. */
const MARK_LIFE = 2 * MINUTE;
const UNMARKED = "unmarked";

/** The "already queued" mark. Only the message with its token counts, so follow-ups cannot multiply. */
export interface QueuedMark {
  look: Look;
  token: string;
  dueAt: Instant;
  /** When the look came due, however often it has been queued again since. */
  firstDueAt?: Instant;
  taken: boolean;
  lastTakenAt?: Instant;
  paced?: boolean;
  /** Its message is withdrawn when the claimed look ends, so it cannot stand for a later request. */
  isSafetyNet?: boolean;
}

export const QUEUED_MARK: CellKind<QueuedMark> = {
  shape: SHAPES.mark,
  // No look is put off for longer than the longest Retry-After, which is a day.
  writtenAt: ({ dueAt, lastTakenAt = 0 }) => Math.max(dueAt - 2 * DAY, lastTakenAt),
};

type QueueOptions = LookOptions & { safetyNetMs?: number };

export class QueuedLooks implements Looks {
  constructor(
    private readonly state: State,
    private readonly queue: Queue,
  ) {}

  async request(look: Look, options: LookOptions = {}): Promise<void> {
    await this.#queueUnlessBarred(look, options);
  }

  claim(look: Look, options: { spacingMs: number; safetyNetMs: number }): Promise<LookMessage | undefined> {
    return this.#queueUnlessBarred(look, options);
  }

  async withdraw({ look, token }: LookMessage): Promise<void> {
    await this.#mark(look)
      .update((mark) => (mark?.token === token ? { ...mark, token: "", taken: true } : undefined))
      .catch(unlessUnreadable);
  }

  /**
   * Where a later release's mark is in the way, nothing collapses messages. So that follow-ups cannot multiply, only a
   * look that is due now is sent. The sweep asks again for the others.
   */
  async #queueUnlessBarred(look: Look, options: QueueOptions): Promise<LookMessage | undefined> {
    try {
      return await this.#queue(look, options);
    } catch (error) {
      unlessUnreadable(error);
      const message: LookMessage = { format: LOOK_FORMAT, token: UNMARKED, look };
      if ((options.at ?? 0) <= this.state.clock.now()) await this.queue.send(message, 0);
      return undefined;
    }
  }

  /** Gives the message if it is a safety net. */
  async #queue(look: Look, options: QueueOptions): Promise<LookMessage | undefined> {
    const { at = 0, spacingMs = 0, paced, safetyNetMs } = options;
    const now = this.state.clock.now();
    const token = this.state.uuid();
    let dueAt = now;
    let isSafetyNet = false;
    const marked = await this.#mark(look).update((mark) => {
      // Without spacing, a last look by a host whose clock is ahead holds nothing back.
      dueAt = Math.max(now, at, spacingMs && (mark?.lastTakenAt ?? 0) + spacingMs);
      isSafetyNet = safetyNetMs !== undefined && dueAt === now;
      if (isSafetyNet) {
        dueAt += safetyNetMs ?? 0;
        return { look, token, dueAt, taken: false, lastTakenAt: now, isSafetyNet };
      }
      const isComing = mark && !mark.taken && !mark.isSafetyNet && now < mark.dueAt + MARK_LIFE;
      if (isComing && mark.dueAt <= dueAt + SECOND / 2) return undefined;
      const firstDueAt = Math.min(dueAt, (mark?.taken ? undefined : mark?.firstDueAt) ?? dueAt);
      return { look, token, dueAt, firstDueAt, taken: false, lastTakenAt: mark?.lastTakenAt, paced };
    });
    if (!marked) return undefined;
    const message: LookMessage = { format: LOOK_FORMAT, token, look };
    try {
      await this.queue.send(message, dueAt - now);
    } catch (error) {
      // Left as it is, the mark would swallow the caller's retry.
      await this.#mark(look).update((mark) => (mark?.token === token ? { ...mark, dueAt: 0 } : undefined));
      throw error;
    }
    return isSafetyNet ? message : undefined;
  }

  take({ look, token }: LookMessage): Promise<boolean> {
    // The token stays, so that a message that comes again after a crash still gets its look.
    return this.#mark(look)
      .update((mark) =>
        mark?.token === token ? { ...mark, taken: true, lastTakenAt: this.state.clock.now() } : undefined,
      )
      .catch((error: unknown) => unlessUnreadable(error) ?? token === UNMARKED);
  }

  async waiting(): Promise<WaitingLook[]> {
    const rows = await this.state.table.list(STATE_PARTITION, { prefix: MARK_PREFIX });
    const now = this.state.clock.now();
    const later = rows.find(isOfLaterFormat);
    if (later) await this.state.faults.noteLaterFormat(later);
    return rows
      .map((row) => decodeCell(row, QUEUED_MARK, now))
      .flatMap((mark) => (mark instanceof UnreadableRow ? [] : mark))
      .filter(({ taken }) => !taken)
      .map(({ look, dueAt, firstDueAt, paced }) => ({
        look,
        dueAt,
        firstDueAt,
        paced,
        lost: now >= dueAt + MARK_LIFE,
      }));
  }

  #mark(look: Look): Cell<QueuedMark> {
    return new Cell(
      this.state,
      `${MARK_PREFIX}${look.kind}~${"pool" in look ? look.pool : digest(look.resourceId.toLowerCase())}`,
      QUEUED_MARK,
    );
  }
}
