import type { PipelinePolicy, PipelineRequest, PipelineResponse } from "@azure/core-rest-pipeline";
import { messageOf } from "../model/errors.ts";
import type { CloudFailure } from "../model/failure.ts";
import type { Runtime } from "../model/ports/services.ts";
import type { Throttles } from "../model/ports/store.ts";
import { CLOCK_SKEW, DAY, type Instant, MINUTE, SECOND } from "../model/time.ts";
import { type Buckets, bucketsOf, eachBucket, throttledBucket } from "./buckets.ts";
import { ArmError, classify, withoutSecrets } from "./failures.ts";
import { gaugesOf, opensAt } from "./pacing.ts";

export const CORRELATION_HEADER = "x-ms-correlation-request-id";

const READ_TIMEOUT = 30 * SECOND;
/** A write that starts with less time than this left would only end as an unanswered one. */
const LEAST_TIME_TO_WRITE = 500;
/** Longer than Table Storage takes for one row, even on a cold host. */
const LATE_ANSWER = 5 * SECOND;

export interface GateOptions extends Runtime {
  origin: string;
  throttles: Throttles;
  /** The deadline of each write that is under way, by correlation id. */
  deadlines: ReadonlyMap<string, Instant>;
}

export function retryAfterMs(header: string | undefined): number | undefined {
  return header && /^\d+$/.test(header.trim()) ? Math.min(Number(header) * SECOND, DAY) : undefined;
}

function bodyOf({ bodyAsText }: PipelineResponse): unknown {
  try {
    return JSON.parse(bodyAsText ?? "");
  } catch {
    return undefined;
  }
}

/** The last step before the wire, for every ARM call: each page, each poll and each write. It throws only `ArmError`. */
export function gatePolicy(options: GateOptions): PipelinePolicy {
  const { clock, log } = options;
  return {
    name: "poolkeeperGate",
    async sendRequest(request, next) {
      const url = new URL(request.url);
      if (url.origin !== options.origin) {
        throw notSent({
          kind: "invalid",
          code: "ForeignLink",
          message: `Azure linked to ${url.origin}, and tokens go to ${options.origin} only`,
        });
      }
      const buckets = bucketsOf(request.method, url.pathname);
      await refuseIfRunningLow(options, request, buckets);
      await refuseIfThrottled(options, buckets);
      const startedAt = clock.now();
      const timeout = timeLeft(options, request, startedAt);
      const logCall = (status: number): void =>
        log({
          event: "armCall",
          method: request.method,
          bucket: buckets.provider.name,
          status,
          throttled: status === 429,
          durationMs: clock.now() - startedAt,
        });

      const response = await clock
        .within(timeout, (abortSignal) => next({ ...request, abortSignal }))
        .catch((error: unknown) => {
          logCall(0);
          throw new ArmError(
            {
              kind: "transient",
              code: "NoReply",
              message: withoutSecrets(messageOf(error)) || "The connection failed",
            },
            true,
          );
        });
      logCall(response.status);
      if (response.status !== 429) await storeGauges(options, buckets, response);
      if (response.status < 300) return response;
      const throttle = response.status === 429 && { retryAt: await storeThrottle(options, buckets, response) };
      const failure = { ...classify(response.status, bodyOf(response)), ...throttle };
      throw new ArmError(failure, response.status >= 500 || response.status === 408);
    },
  };
}

function notSent(failure: CloudFailure): ArmError {
  return new ArmError(failure, false);
}

/** Reads are paced where a look begins, since half a listing is worth nothing. A write or a poll is turned back. */
async function refuseIfRunningLow(
  { throttles, clock, deadlines }: GateOptions,
  { method, url, headers }: PipelineRequest,
  buckets: Buckets,
): Promise<void> {
  const isPoll = buckets.provider.name.endsWith("/operations");
  if (!throttles.gauges || !(isPoll || deadlines.has(headers.get(CORRELATION_HEADER) ?? ""))) return;
  // Pacing is a courtesy. If the table is down, the check of the stored deadlines refuses the call.
  const fullAt = await throttles.gauges.read(buckets.subscription).catch(() => ({}));
  const mayGrow = method !== "POST" || /\/start\?/i.test(url);
  const retryAt = opensAt(eachBucket(buckets), fullAt, isPoll ? "routine" : mayGrow ? "growthWrite" : "write");
  if (retryAt > clock.now())
    throw notSent({ kind: "throttled", code: "FewCallsLeft", message: "Azure's limit on such calls is near", retryAt });
}

async function storeGauges(
  { throttles, clock }: GateOptions,
  buckets: Buckets,
  { headers }: PipelineResponse,
): Promise<void> {
  const gauges = gaugesOf(buckets, headers, clock.now());
  // The next reply brings another reading, and this one's call must not fail for it.
  if (gauges.length > 0) await throttles.gauges?.record(buckets.subscription, () => gauges).catch(() => undefined);
}

/** Another host may have stored a deadline while this one was stalled, so a late answer is asked for once more. */
async function currentDeadlines(
  { throttles, clock }: GateOptions,
  subscription: string,
): Promise<Record<string, Instant>> {
  const askedAt = clock.now();
  const deadlines = await throttles.deadlines(subscription);
  return clock.now() - askedAt > LATE_ANSWER ? throttles.deadlines(subscription) : deadlines;
}

async function refuseIfThrottled(options: GateOptions, buckets: Buckets): Promise<void> {
  const { clock } = options;
  const deadlines = await currentDeadlines(options, buckets.subscription).catch((error: unknown) => {
    throw notSent({ kind: "transient", code: "StorageUnavailable", message: messageOf(error) });
  });
  const retryAt = Math.max(...eachBucket(buckets).map(({ name }) => deadlines[name] ?? 0));
  if (retryAt > clock.now())
    throw notSent({ kind: "throttled", code: "RetryAfter", message: "Azure asked us to wait", retryAt });
}

function timeLeft({ deadlines }: GateOptions, request: PipelineRequest, now: Instant): number {
  const deadline = deadlines.get(request.headers.get(CORRELATION_HEADER) ?? "");
  if (deadline === undefined) return READ_TIMEOUT;
  if (deadline - now >= LEAST_TIME_TO_WRITE) return deadline - now;
  throw notSent({ kind: "notSent", code: "DeadlinePassed", message: "The pass ran out of time before the call" });
}

async function storeThrottle(
  { throttles, clock, log }: GateOptions,
  buckets: Buckets,
  response: PipelineResponse,
): Promise<Instant> {
  const until = clock.now() + (retryAfterMs(response.headers.get("retry-after")) ?? MINUTE) + CLOCK_SKEW;
  await throttles
    .extend(buckets.subscription, throttledBucket(buckets, bodyOf(response)).name, until)
    .catch((error: unknown) => {
      log({ event: "warning", message: `A throttle's deadline was not stored. ${messageOf(error)}` });
    });
  return until;
}
