import { type CloudFailure, describeFailure } from "../../model/failure.ts";
import type { Orchestration } from "../../model/observation.ts";
import type { Moment } from "../../model/plan.ts";
import { isInScope, type Scope } from "../../model/resource-id.ts";
import type { GraphPause, GraphRows, SweepMemory } from "../../model/sweep.ts";
import { type Instant, timeOfDay } from "../../model/time.ts";
import { backoffMs } from "../backoff.ts";
import type { SweptPool } from "../kinds/swept-pool.ts";
import { GRAPH, GRAPH_RETRY, LONGEST_BACKOFF } from "../timing.ts";

type Trust = Pick<SweepMemory, "refusal" | "distrusted">;

/** The scopes to ask Resource Graph about. */
export function scopesToAsk(scopes: readonly Scope[], { refusal, distrusted }: Trust, now: Instant): Scope[] {
  if (refusal && refusal.until > now) return [];
  return scopes.filter(({ subscription }) => (distrusted[subscription]?.until ?? 0) <= now);
}

export function orchestrationsOf(pools: readonly SweptPool[]): Orchestration[] {
  return (["Uniform", "Flexible"] as const).filter((kind) =>
    pools.some(({ summary }) => summary.fingerprints?.orchestration === kind),
  );
}

/** A subscription that we may not read is left out without a word, and looks just like an empty one. */
export function scopesAnswered(asked: readonly Scope[], { sets, clusters }: GraphRows): Scope[] {
  const answered = new Set([...sets, ...clusters].map(({ resource }) => resource.subscription));
  return asked.filter(({ subscription }) => answered.has(subscription));
}

/** ARM's lists stand in meanwhile, so the wait grows fourfold. */
export function pauseAfter(failure: CloudFailure, earlier: GraphPause | undefined, { now, nonce }: Moment): GraphPause {
  const attempts = (earlier?.attempts ?? 0) + 1;
  const pauseMs = failure.kind === "transient" ? backoffMs(GRAPH_RETRY, attempts, nonce, 4) : LONGEST_BACKOFF;
  const until = failure.retryAt ?? now + pauseMs;
  return {
    reason: `Resource Graph did not answer. ${describeFailure(failure)}`,
    until,
    attempts,
    isPassing: failure.kind === "transient" || undefined,
  };
}

/** One missed change is the only sign that we get of others, so it costs the whole subscription its trust. */
export function distrustAfter(missed: readonly SweptPool[], { distrusted }: Trust, now: Instant): Trust["distrusted"] {
  const added = missed.map(({ name, resource: { subscription } }): [string, GraphPause] => [
    subscription,
    { reason: `Resource Graph missed a change to the pool "${name}".`, until: now + GRAPH.distrustMs, attempts: 1 },
  ]);
  return Object.fromEntries([...Object.entries(distrusted).filter(([, { until }]) => until > now), ...added]);
}

/** Why some or all changes are looked for in ARM's lists, if they are. */
export function fallbackReason(
  trust: Trust,
  hinted: readonly Scope[],
  pools: readonly SweptPool[],
): string | undefined {
  const pause = trust.refusal ?? Object.values(trust.distrusted)[0];
  if (pause) return `${pause.reason} It is asked again at ${timeOfDay(pause.until)}.`;
  const unseen = pools.find(({ resource, visibility }) => visibility === "seen" && !isInScope(resource, hinted));
  return unseen && `Resource Graph shows nothing of the subscription ${unseen.resource.subscription}.`;
}
