// Asks a queue or an Azure Pipelines pool how much work it holds. Nothing is stored here, so a dry run can ask too.
import { LISTED_SOURCE_TIMEOUT, type QueueEndpoint, queueOf, SOURCE_TIMEOUT } from "../model/demand.ts";
import type { Read } from "../model/failure.ts";
import { type JobRequest, type PipelinesSource, pipelinesSourceOf } from "../model/pipelines.ts";
import type { ReadServices } from "../model/ports/services.ts";
import type { QueueId } from "../model/queue-id.ts";
import type { PoolSummary } from "../model/record.ts";
import { isInScope, resourceOf } from "../model/resource-id.ts";
import type { PoolSpec } from "../model/spec/schema.ts";
import { HOUR, type Instant } from "../model/time.ts";
import { outOfScopeMessage } from "./scopes.ts";

const ENDPOINT_KEPT_FOR = HOUR;

export interface SourceRead {
  /** When it began. */
  readonly at: Instant;
  /** Jitters the backoff, alike for all pools that share the read. */
  readonly nonce: string;
  readonly count: Read<number>;
  readonly endpoint?: QueueEndpoint;
  /** What was counted, for Azure Pipelines. */
  readonly jobs?: readonly JobRequest[];
}

/** A source that gives its whole count at each read. */
export type CountedSource = QueueId | PipelinesSource;

export function countedSourceOf(spec: PoolSpec): CountedSource | undefined {
  return queueOf(spec) ?? pipelinesSourceOf(spec);
}

/** A tag has no author whose grants could be checked, so it reaches no further than its own resource group. */
export function whyOffLimits(
  { settings }: ReadServices,
  { spec, source }: Pick<PoolSummary, "spec" | "source">,
  queue: CountedSource,
): string | undefined {
  // No tag can name one, and a caller needs a grant on everything to.
  if (queue.kind === "azurePipelines") return undefined;
  if (!isInScope(queue, settings.scopes)) return `${outOfScopeMessage(queue)}.`;
  const { subscription, group } = resourceOf(spec);
  if (source !== "tags" || isInScope(queue, [{ subscription, group: group.toLowerCase() }])) return undefined;
  return "A tag can name a queue only in the scale set's own resource group. Apply a spec instead.";
}

export function needsArm(queue: QueueId, endpoint: QueueEndpoint | undefined, now: Instant): boolean {
  return queue.kind === "serviceBus" || !endpoint || now >= endpoint.askedAt + ENDPOINT_KEPT_FOR;
}

/** Ends in time, even if the token or ARM's answer is still on its way. */
export function readSource(
  services: ReadServices,
  queue: CountedSource,
  known?: QueueEndpoint,
  { sparesArm = false } = {},
): Promise<SourceRead> {
  const { azure, pipelines, clock } = services;
  const at = clock.now();
  let endpoint = known;
  let jobs: JobRequest[] | undefined;
  const countWork = async (): Promise<Read<number>> => {
    if (queue.kind === "azurePipelines") {
      const listed = await pipelines.listJobs(queue);
      if (!listed.ok) return listed;
      jobs = listed.value;
      return { ok: true, value: jobs.length };
    }
    if (queue.kind === "serviceBus") return azure.countServiceBus(queue);
    if (!endpoint || (needsArm(queue, endpoint, at) && !sparesArm)) {
      const asked = await azure.readQueueEndpoint(queue);
      if (asked.ok) endpoint = { url: asked.value, askedAt: at };
      // A deleted account's name can be taken by anyone, so an old endpoint outlasts only a fault that passes.
      else if (!endpoint || !["transient", "throttled"].includes(asked.failure.kind)) {
        endpoint = undefined;
        return asked;
      }
    }
    return azure.countStorageQueue(queue, endpoint.url);
  };
  const tooLate = (signal: AbortSignal): Promise<Read<number>> => {
    const failure = { kind: "transient", code: "NoReply", message: "No answer came in time" } as const;
    return new Promise((resolve) => signal.addEventListener("abort", () => resolve({ ok: false, failure })));
  };
  const timeoutMs = queue.kind === "azurePipelines" ? LISTED_SOURCE_TIMEOUT : SOURCE_TIMEOUT;
  return clock
    .within(timeoutMs, (signal) => Promise.race([countWork(), tooLate(signal)]))
    .then((count) => ({ at, nonce: services.uuid(), count, endpoint, jobs }));
}
