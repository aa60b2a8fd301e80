import { sameJson } from "../model/collections.ts";
import { digest } from "../model/digest.ts";
import { Refusal } from "../model/errors.ts";
import type { Held } from "../model/held.ts";
import type { PlanInput } from "../model/plan.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolRecord, PoolSummary } from "../model/record.ts";
import { NO_CALLS } from "../model/tally.ts";
import type { PreviewsView, PreviewView } from "../model/views.ts";
import { poolsToTell } from "../plan/peers.ts";
import { emptyForecast, type PoolForecast, reasonsIn } from "../plan/preview/forecast.ts";
import { playForward } from "../plan/preview/play.ts";
import { changeSince, tokenFor } from "../plan/preview/token.ts";
import { suspensionOf } from "../plan/requests/suspension.ts";
import { fleetState } from "./changes.ts";
import { observeForRequest } from "./dry-run.ts";
import { planInput } from "./observe.ts";
import { sharedReading } from "./request-readings.ts";

/** What a request would store for one pool. */
export interface PoolChange {
  /** Absent for a new pool. */
  readonly before?: PoolSummary;
  /** Absent for a pool that is forgotten. */
  readonly after?: PoolRecord;
  /** A read that is at hand already. */
  readonly input?: PlanInput;
  /** Stands in for a read, where there is no room for one. */
  readonly forecast?: PoolForecast;
}

export interface Effects {
  readonly changes: readonly PoolChange[];
  /** What the request's names stand for just now, which the token covers too. */
  readonly named?: unknown;
  readonly notesOn?: (forecast: PoolForecast) => Held[];
}

/** Previews one request, or holds the real one to the token of its preview. It stores and writes nothing. */
export class Previewer {
  readonly #inputs = new Map<string, PlanInput>();

  constructor(
    private readonly services: Services,
    /** `asked`: the route and its arguments. */
    private readonly request: { asked: unknown; isPreview: boolean; expect?: string },
  ) {}

  /** Whether the request's outcome has to be worked out at all. */
  get isNeeded(): boolean {
    return this.request.isPreview || this.request.expect !== undefined;
  }

  /** A recent read of the pool, joined with this record. */
  async inputFor(record: PoolRecord): Promise<PlanInput> {
    const { services } = this;
    const key = digest(record.spec);
    let input = this.#inputs.get(key);
    if (!input || services.clock.now() >= input.readAt + services.settings.leaseMs / 2) {
      // A dialog asks with every keystroke. The real request is checked on a read of its own.
      const read = this.request.isPreview
        ? sharedReading(services, record).reading
        : observeForRequest(services, record);
      input = planInput(services, record, await read);
      this.#inputs.set(key, input);
    }
    if (input.observation.kind === "unreadable")
      throw new Refusal("AzureUnavailable", `${input.observation.failure.message}.`);
    return { ...input, record, suspension: suspensionOf(record, await fleetState(services)) };
  }

  async preview(effects: Effects): Promise<PreviewsView> {
    const previews = await this.#previewsOf(effects);
    return { token: tokenFor(this.#subjectOf(effects), previews), previews };
  }

  /** Throws unless the request came without a token, or with one that still covers it. */
  async check(effects: Effects): Promise<void> {
    const { expect } = this.request;
    if (expect === undefined) return;
    const latest = await this.preview(effects);
    const change = changeSince(expect, this.#subjectOf(effects), latest.previews);
    if (change) throw new Refusal("PreviewChanged", `${change} Nothing was changed; look at the new preview.`, latest);
  }

  #subjectOf({ changes, named }: Effects): unknown {
    return [
      this.request.asked,
      named,
      changes.map(({ before, after }) => [before?.spec, before?.desired, after?.spec]),
    ];
  }

  async #previewsOf({ changes, notesOn }: Effects): Promise<PreviewView[]> {
    const toPlay = changes.flatMap(({ after, input, forecast }) => (after && !forecast ? { after, input } : []));
    const inputs = await Promise.all(toPlay.map(({ after, input }) => input ?? this.inputFor(after)));
    const gone = changes.flatMap(({ before, after }) =>
      before && before.spec.name !== after?.spec.name ? before : [],
    );
    const unlinked = changes.flatMap(({ before, after }) =>
      before
        ? poolsToTell(before, { ...before, shortfall: undefined, retires: undefined }).filter(linkCutBy(after))
        : [],
    );
    const { forecasts, others } = await this.#playWithOthers(inputs, gone, unlinked, changes);
    const own = changes.map(({ before, after, forecast: stored }) => {
      const name = (after ?? before)?.spec.name ?? "";
      const forecast = stored ?? forecasts.get(name) ?? emptyForecast(name);
      return previewView(before, {
        ...forecast,
        held: [...forecast.held, ...((!stored && notesOn?.(forecast)) || [])],
      });
    });
    const changed = others.flatMap((before) => {
      const forecast = forecasts.get(before.spec.name);
      const isUntouched = forecast?.target === before.report.target && sameJson(forecast?.calls, NO_CALLS);
      return forecast && !isUntouched ? previewView(before, forecast) : [];
    });
    return [...own, ...changed];
  }

  /** Reads and plays each further pool that the play so far affects. */
  async #playWithOthers(
    inputs: readonly PlanInput[],
    gone: readonly PoolSummary[],
    unlinked: readonly string[],
    changes: readonly PoolChange[],
  ): Promise<{ forecasts: Map<string, PoolForecast>; others: PoolRecord[] }> {
    const known = new Set(changes.flatMap(({ before, after }) => [before?.spec.name, after?.spec.name]));
    const others: PlanInput[] = [];
    for (;;) {
      const play = playForward([...inputs, ...others], { gone: gone.map(({ spec }) => spec.name) });
      const names = [...new Set([...unlinked, ...play.affected])].filter((name) => !known.has(name));
      if (names.length === 0 && !play.atRest)
        throw new Refusal("AzureUnavailable", "The outcome is not known: the pool would not come to rest.");
      if (names.length === 0) {
        const forecasts = new Map(play.forecasts.map((forecast) => [forecast.name, forecast]));
        return { forecasts, others: others.map(({ record }) => record) };
      }
      for (const name of names) {
        known.add(name);
        const record = await this.services.store.pools.read(name);
        if (record) others.push(await this.inputFor(record));
      }
    }
  }
}

function linkCutBy(after: PoolSummary | undefined): (name: string) => boolean {
  return (name) => name !== after?.spec.fallbackTo && name !== after?.spec.replaces;
}

function previewView(before: PoolSummary | undefined, forecast: PoolForecast): PreviewView {
  const { unasked: _, ...tally } = forecast.calls;
  return {
    name: forecast.name,
    desired: { from: before?.desired ?? null, to: forecast.desired ?? null },
    target: { from: before?.report.target ?? null, to: forecast.target ?? null },
    ...tally,
    reasons: reasonsIn(forecast),
    held: forecast.held.map(({ reason, message }) => ({ reason, message })),
  };
}
