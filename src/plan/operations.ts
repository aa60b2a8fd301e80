import { type CloudFailure, describeFailure } from "../model/failure.ts";
import type { Operation, OperationReport, WriteOutcome } from "../model/operation.ts";
import type { Action, Outcomes, PlanInput } from "../model/plan.ts";
import type { PoolRecord } from "../model/record.ts";
import { policyOf } from "../model/spec/policy.ts";
import { type Instant, READ_LAG } from "../model/time.ts";
import { backOff } from "./backoff.ts";
import type { Note } from "./history.ts";
import { DEFAULT_POLL, doubtWindowMs, HANDLE_MAX_AGE, OUTCOME_MAX_WAIT } from "./timing.ts";

const MOST_POLLS_PER_PASS = 25;

/** A write that a plan wants, with what its operation must remember. */
export interface PlannedWrite extends Omit<Action, "operationId">, Pick<Operation, "growth" | "put"> {
  /** How many machines AKS will remove for it, of its own choice. */
  readonly lowersBy?: number;
}

/** What a read makes of one operation. */
export interface Settled {
  /** Absent when the operation is over. */
  readonly kept?: Operation;
  /** The backoffs that a failure lengthens, or that a success ends. */
  readonly backoffs: readonly (readonly ["start" | "grow" | "update", CloudFailure | undefined])[];
}

export function noEffect(message: string): CloudFailure {
  return { kind: "transient", code: "NoEffect", message };
}

/** Gives each write its id, and the operation that is committed before the write is sent. */
export function withOperations(writes: readonly PlannedWrite[], input: PlanInput): [Action[], Operation[]] {
  const { nonce, now, leaseMs } = input;
  const idAt = (position: number): string => nonce.slice(0, -3) + position.toString(16).padStart(3, "0");
  const actions = writes.map(({ growth, put, lowersBy, ...action }, i) => ({ ...action, operationId: idAt(i) }));
  const operations = writes.map<Operation>(({ write, growth, put }, position) => ({
    id: idAt(position),
    kind: write.kind,
    phase: "unanswered",
    sentAt: now,
    expiresAt: now + doubtWindowMs(leaseMs),
    vmIds: "machines" in write ? write.machines.map(({ vmId }) => vmId) : [],
    growth,
    put,
  }));
  return [actions, operations];
}

export function operationsToPoll(operations: readonly Operation[], now: Instant, manual: boolean): Operation[] {
  return operations
    .filter(({ phase, handle, pollAt = now }) => phase === "accepted" && handle && (manual || pollAt <= now))
    .sort((a, b) => (a.pollAt ?? 0) - (b.pollAt ?? 0))
    .slice(0, MOST_POLLS_PER_PASS);
}

/** The stored record, with what a pass's calls were answered. */
export function withOutcomes(input: PlanInput, { writes, nodeFailure }: Outcomes): PoolRecord {
  const { record } = input;
  const operations = record.operations.map((each) => withOutcome(each, writes.get(each.id), input));
  const { backoffs } = record.pacing;
  const failure = nodeFailure && ({ kind: "transient", code: nodeFailure.kind, message: nodeFailure.message } as const);
  const nodes = failure ? backOff(backoffs.nodes, failure, input) : backoffs.nodes;
  return { ...record, operations, pacing: { ...record.pacing, backoffs: { ...backoffs, nodes } } };
}

function withOutcome(operation: Operation, outcome: WriteOutcome | undefined, { record, now }: PlanInput): Operation {
  if (!outcome || operation.phase !== "unanswered") return operation;
  if (outcome.kind !== "accepted") return { ...operation, phase: outcome.kind, failure: outcome.failure };
  if (!outcome.handle) return { ...operation, phase: "lost", expiresAt: now + READ_LAG };
  const { handle, retryAfterMs = DEFAULT_POLL } = outcome;
  const maxAgeMs = Math.max(HANDLE_MAX_AGE, operation.kind === "start" ? policyOf(record.spec).startTimeoutMs : 0);
  return { ...operation, phase: "accepted", handle, pollAt: now + retryAfterMs, expiresAt: now + maxAgeMs };
}

/** The stored operations, with what their polls answered. */
export function withReports({ record, reports, now }: PlanInput): Operation[] {
  return record.operations.map((operation) => withReport(operation, reports.get(operation.id), now));
}

function withReport(operation: Operation, report: OperationReport | undefined, now: Instant): Operation {
  if (!report || operation.phase !== "accepted") return operation;
  if (report.kind === "running") {
    const pollAt = now + (report.retryAfterMs ?? DEFAULT_POLL);
    const isAwaited = report.unanswered && operation.kind === "deallocate" && now < operation.sentAt + OUTCOME_MAX_WAIT;
    return { ...operation, pollAt, expiresAt: Math.max(operation.expiresAt, isAwaited ? pollAt + READ_LAG : 0) };
  }
  const failure = report.kind === "failed" ? report.failure : undefined;
  return { ...operation, phase: report.kind, failure, handle: undefined, pollAt: undefined, expiresAt: now + READ_LAG };
}

export function failureNote({ id, kind, failure, phase }: Operation): Note[] {
  if (!failure || failure.kind === "notSent") return [];
  const what = phase === "unanswered" ? "got no clear answer, and may yet take effect" : "failed";
  return [{ action: "CallFailed", reason: `The ${kind} call ${what}. ${describeFailure(failure)}`, correlationId: id }];
}
