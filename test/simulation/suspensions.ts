import type { Reply, UserRequest } from "./events.ts";
import type { Simulation } from "./simulation.ts";

interface Ask {
  verb: string;
  /** Absent for all pools. */
  pool?: string;
  startedAt: number;
  /** When it can no longer take effect. */
  settledAt: number;
  succeeded?: boolean;
}

/** What users were told of their suspensions. It never looks at the table, where a lost one would not show. */
export class Suspensions {
  readonly #asks = new Map<object, Ask>();

  constructor(private readonly sim: Simulation) {}

  asked(request: UserRequest): void {
    const [, pool, verb] = /^(?:pools\/([^/]+)\/)?(suspend|resume)$/.exec(request.url) ?? [];
    if (verb) this.#asks.set(request, { verb, pool, startedAt: this.sim.now, settledAt: Infinity });
  }

  replied(request: UserRequest, { status }: Reply): void {
    const ask = this.#asks.get(request);
    if (!ask) return;
    ask.succeeded = status === 200;
    // The write of a request that failed may still be on its way to the table.
    ask.settledAt = this.sim.now + (ask.succeeded ? 0 : 2 * this.sim.settings.leaseMs);
  }

  /** A pool's own suspension ends with its record. */
  forgotten(pool: string): void {
    const { now } = this.sim;
    this.#asks.set({}, { verb: "forget", pool, startedAt: now, settledAt: now, succeeded: true });
  }

  /** A suspension had been confirmed by then, and nothing can have lifted it. */
  isSuspended(name: string, at: number): boolean {
    const asks = [...this.#asks.values()];
    const mayLift = (ask: Ask, suspension: Ask): boolean =>
      (suspension.pool
        ? ask.verb !== "suspend" && ask.pool === name
        : ask.verb === "resume" && (ask.pool ?? name) === name) &&
      ask.startedAt <= at &&
      ask.settledAt >= suspension.startedAt;
    return this.#suspensionsOf(name).some(
      (suspension) =>
        suspension.succeeded && suspension.settledAt < at && !asks.some((ask) => mayLift(ask, suspension)),
    );
  }

  mayBeSuspended(name: string): boolean {
    const lifts = [...this.#asks.values()].filter(({ verb, succeeded }) => verb !== "suspend" && succeeded);
    return this.#suspensionsOf(name).some(
      ({ pool, settledAt }) => !lifts.some((lift) => lift.pool === pool && lift.startedAt >= settledAt),
    );
  }

  #suspensionsOf(name: string): Ask[] {
    return [...this.#asks.values()].filter(({ verb, pool = name }) => verb === "suspend" && pool === name);
  }
}
