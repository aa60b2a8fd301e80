import type { PipelineResponse } from "@azure/core-rest-pipeline";
import { isObject } from "../model/collections.ts";
import type { OperationReport, WriteOutcome } from "../model/operation.ts";
import type { Instant } from "../model/time.ts";
import type { ArmConnection } from "./connection.ts";
import { asArmError, classify, detailsOf } from "./failures.ts";
import { CORRELATION_HEADER, retryAfterMs } from "./gate.ts";

const LONGEST_HANDLE = 8192;

export interface CallOptions {
  requestOptions: { headers: Record<string, string> };
  onResponse(response: PipelineResponse): void;
}

/** Makes one mutating call, and tells apart the three things that can come of it. */
export async function submit(
  arm: ArmConnection,
  { correlationId, deadline }: { correlationId: string; deadline: Instant },
  call: (options: CallOptions) => Promise<void>,
): Promise<WriteOutcome> {
  let reply: PipelineResponse | undefined;
  let error: unknown;
  arm.deadlines.set(correlationId, deadline);
  try {
    await call({
      requestOptions: { headers: { [CORRELATION_HEADER]: correlationId } },
      onResponse: (response) => {
        reply = response;
      },
    });
  } catch (thrown) {
    error = thrown;
  } finally {
    arm.deadlines.delete(correlationId);
  }
  // The gate lets only a success through, so a reply means acceptance even if the SDK then stumbled on its body.
  if (reply && reply.status < 300) {
    const handle = reply.headers.get("azure-asyncoperation") ?? reply.headers.get("location");
    const usable = handle !== undefined && handle.length <= LONGEST_HANDLE;
    return {
      kind: "accepted",
      handle: usable ? handle : undefined,
      retryAfterMs: retryAfterMs(reply.headers.get("retry-after")),
    };
  }
  const { failure, mayHaveLanded } = asArmError(error);
  return { kind: mayHaveLanded ? "unanswered" : "refused", failure };
}

/** The SDK's own poller drops a failed operation's error code, so the handle is read directly. */
export async function pollOperation(arm: ArmConnection, handle: string): Promise<OperationReport> {
  const subscription = /\/subscriptions\/([^/?]+)/i.exec(handle)?.[1]?.toLowerCase() ?? "";
  try {
    const { status, headers, body } = await arm
      .compute(subscription)
      .pathUnchecked(handle)
      .get({ skipUrlEncoding: true });
    const state = isObject(body) && typeof body.status === "string" ? body.status.toLowerCase() : undefined;
    // An operation can succeed and still carry an error, so only its status counts.
    if (state === "succeeded" || (state === undefined && status !== "202")) return { kind: "succeeded" };
    if (
      state === "canceled" ||
      (state === "failed" && detailsOf(body).some(({ code }) => code === "OperationPreempted"))
    )
      return { kind: "lost" };
    if (state === "failed") return { kind: "failed", failure: classify(undefined, body) };
    return { kind: "running", retryAfterMs: retryAfterMs(headers["retry-after"]) };
  } catch (error) {
    const { failure } = asArmError(error);
    if (failure.kind === "transient" || failure.kind === "throttled" || failure.code === "NoToken") {
      return {
        kind: "running",
        unanswered: true,
        retryAfterMs: failure.retryAt && failure.retryAt - arm.options.clock.now(),
      };
    }
    // A Location handle answers with the operation's own error.
    return failure.kind === "allocation" || failure.kind === "quota" ? { kind: "failed", failure } : { kind: "lost" };
  }
}
