import { digest } from "../model/digest.ts";
import { Refusal, unlessUnreadable } from "../model/errors.ts";
import type { PlanInput } from "../model/plan.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolRecord } from "../model/record.ts";
import type { PreviewsView } from "../model/views.ts";
import { changeSince, tokenFor } from "../plan/preview/token.ts";
import { suspensionOf } from "../plan/requests/suspension.ts";
import { fleetState } from "./changes.ts";
import { type Effects, previewsOf } from "./effects.ts";
import { planInput } from "./observe.ts";
import { sharedReading } from "./request-readings.ts";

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
      const { reading } = sharedReading(services, record, { prefersOwn: !this.request.isPreview });
      input = planInput(services, record, await reading);
      this.#inputs.set(key, input);
    }
    if (input.observation.kind === "unreadable")
      throw new Refusal("AzureUnavailable", `${input.observation.failure.message}.`);
    return { ...input, record, suspension: suspensionOf(record, await fleetState(services)) };
  }

  async preview(effects: Effects): Promise<PreviewsView> {
    const previews = await previewsOf(effects, {
      record: (name) => this.services.store.pools.read(name).catch(unlessUnreadable),
      inputFor: (record) => this.inputFor(record),
    });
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
      changes.map(({ before, after }) => [before?.spec, before?.desired, (after ?? before)?.spec]),
    ];
  }
}
