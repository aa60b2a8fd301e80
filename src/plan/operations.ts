import { describeFailure } from "../model/failure.ts";
import type { Operation, OperationReport, Write, WriteOutcome } from "../model/operation.ts";
import { type PlanInput, writeWindowMs } from "../model/plan.ts";
import { CLOCK_SKEW, HOUR, type Instant, MINUTE, READ_LAG } from "../model/time.ts";
import type { Note } from "./history.ts";

const HANDLE_MAX_AGE = 30 * MINUTE;
const OUTCOME_MAX_WAIT = 6 * HOUR;
/** ARM's rule for a reply without Retry-After. */
const DEFAULT_POLL = MINUTE;
const MOST_POLLS_PER_PASS = 25;

/** Azure applies a request within two lease periods of its sending, or never. */
function doubtWindowMs(leaseMs: number): number {
  return writeWindowMs(leaseMs) + 2 * leaseMs + CLOCK_SKEW;
}

/** The operation for the write at this position of a plan. */
export function newOperation(write: Write, position: number, { nonce, now, leaseMs }: PlanInput): Operation {
  return {
    id: nonce.slice(0, -3) + position.toString(16).padStart(3, "0"),
    kind: write.kind,
    phase: "unanswered",
    sentAt: now,
    expiresAt: now + doubtWindowMs(leaseMs),
    vmIds: "machines" in write ? write.machines.map(({ vmId }) => vmId) : [],
  };
}

export function operationsToPoll(operations: readonly Operation[], now: Instant, manual: boolean): Operation[] {
  return operations
    .filter(({ phase, handle, pollAt = now }) => phase === "accepted" && handle && (manual || pollAt <= now))
    .sort((a, b) => (a.pollAt ?? 0) - (b.pollAt ?? 0))
    .slice(0, MOST_POLLS_PER_PASS);
}

export function withOutcome(
  operation: Operation,
  outcome: WriteOutcome,
  now: Instant,
  startTimeoutMs: number,
): Operation {
  if (operation.phase !== "unanswered") return operation;
  if (outcome.kind !== "accepted") return { ...operation, phase: outcome.kind, failure: outcome.failure };
  if (!outcome.handle) return { ...operation, phase: "lost", expiresAt: now + READ_LAG };
  return {
    ...operation,
    phase: "accepted",
    handle: outcome.handle,
    pollAt: now + (outcome.retryAfterMs ?? DEFAULT_POLL),
    expiresAt: now + (operation.kind === "start" ? Math.max(HANDLE_MAX_AGE, startTimeoutMs) : HANDLE_MAX_AGE),
  };
}

export function withReport(operation: Operation, report: OperationReport | undefined, now: Instant): Operation {
  if (!report || operation.phase !== "accepted") return operation;
  if (report.kind === "running") {
    const pollAt = now + (report.retryAfterMs ?? DEFAULT_POLL);
    // Only its outcome tells a deallocate that failed from one that worked, on a machine that someone has restarted.
    const isAwaited = report.unanswered && operation.kind === "deallocate" && now < operation.sentAt + OUTCOME_MAX_WAIT;
    return { ...operation, pollAt, expiresAt: Math.max(operation.expiresAt, isAwaited ? pollAt + READ_LAG : 0) };
  }
  const failure = report.kind === "failed" ? report.failure : undefined;
  return { ...operation, phase: report.kind, failure, handle: undefined, pollAt: undefined, expiresAt: now + READ_LAG };
}

export function failureNote({ id, kind, failure, phase }: Operation): Note[] {
  if (!failure || failure.kind === "notSent") return [];
  const what =
    phase === "unanswered"
      ? `The ${kind} call got no clear answer, and may yet take effect.`
      : `The ${kind} call failed.`;
  return [{ action: "CallFailed", reason: `${what} ${describeFailure(failure)}`, correlationId: id }];
}
