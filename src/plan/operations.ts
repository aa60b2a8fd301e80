import type { Backoff } from "../model/failure.ts";
import { type CloudFailure, describeFailure } from "../model/failure.ts";
import type { ClusterFailure } from "../model/kubernetes/cluster.ts";
import type { Operation, OperationReport, WriteOutcome } from "../model/operation.ts";
import type { Action, Outcomes, PlanInput } from "../model/plan.ts";
import type { PoolRecord } from "../model/record.ts";
import { policyOf } from "../model/spec/policy.ts";
import { type Instant, READ_LAG } from "../model/time.ts";
import { backOff, hasFaded } from "./backoff.ts";
import { withAgentOutcomes } from "./facts/agent-calls.ts";
import type { Note } from "./history.ts";
import { DEFAULT_POLL, doubtWindowMs, HANDLE_MAX_AGE, OUTCOME_MAX_WAIT, pollSpacingMs, RECHECK } from "./timing.ts";

const MOST_POLLS_PER_PASS = 25;
/** A read shows the end of these by itself, so a pass does not poll them before their turn. */
const SHOW_ON_MACHINES: readonly Operation["kind"][] = ["start", "deallocate"];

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

export const NO_EFFECT = "NoEffect";

export function noEffect(message: string): CloudFailure {
  return { kind: "transient", code: NO_EFFECT, message };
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
    .filter((operation) => isPolled(operation) && (manual || (operation.pollAt ?? now) <= now))
    .sort((a, b) => (a.pollAt ?? 0) - (b.pollAt ?? 0))
    .slice(0, MOST_POLLS_PER_PASS);
}

/** The stored record, with what a pass's calls were answered. */
export function withOutcomes(input: PlanInput, outcomes: Outcomes): PoolRecord {
  const { writes, nodeFailure, nodeRefusals = new Map() } = outcomes;
  const { record, now } = input;
  const operations = record.operations.map((each) => withOutcome(each, writes.get(each.id), input));
  const { backoffs, refusedNodes = [] } = record.pacing;
  const after = (previous: Backoff | undefined, { kind, message }: ClusterFailure): Backoff =>
    backOff(previous, { kind: "transient", code: kind, message }, input);
  const nodes = nodeFailure ? after(backoffs.nodes, nodeFailure) : backoffs.nodes;
  const refused = new Map(
    refusedNodes.filter(({ backoff }) => !hasFaded(backoff, now)).map(({ name, backoff }) => [name, backoff]),
  );
  for (const [name, failure] of nodeRefusals) refused.set(name, after(refused.get(name), failure));
  const all = refused.size > 0 ? [...refused].map(([name, backoff]) => ({ name, backoff })) : undefined;
  const paced = { backoffs: { ...backoffs, nodes }, refusedNodes: all, agentCalls: withAgentOutcomes(input, outcomes) };
  return { ...record, operations, pacing: { ...record.pacing, ...paced } };
}

function withOutcome(operation: Operation, outcome: WriteOutcome | undefined, input: PlanInput): Operation {
  const { record, now } = input;
  if (!outcome || operation.phase !== "unanswered") return operation;
  if (outcome.kind !== "accepted") return { ...operation, phase: outcome.kind, failure: outcome.failure };
  if (!outcome.handle) return { ...operation, phase: "lost", expiresAt: now + READ_LAG };
  const { handle, retryAfterMs = DEFAULT_POLL } = outcome;
  const maxAgeMs = Math.max(HANDLE_MAX_AGE, operation.kind === "start" ? policyOf(record.spec).startTimeoutMs : 0);
  return {
    ...operation,
    phase: "accepted",
    handle,
    pollAt: pollAllowedAt(operation, retryAfterMs, input),
    expiresAt: now + maxAgeMs,
  };
}

type Polled = Pick<PlanInput, "record" | "reports" | "now" | "leaseMs">;

function pollAllowedAt({ kind, sentAt }: Operation, retryAfterMs: number, { now, leaseMs }: Polled): Instant {
  return now + Math.max(retryAfterMs, SHOW_ON_MACHINES.includes(kind) ? pollSpacingMs(leaseMs, now - sentAt) : 0);
}

export function isPolled({ phase, handle }: Operation): boolean {
  return phase === "accepted" && handle !== undefined;
}

export function nextPollOf(operations: readonly Operation[], { now, leaseMs }: Polled): Instant | undefined {
  const turns = operations.filter(isPolled).map(({ kind, sentAt, pollAt = now }) => {
    const spacingMs = SHOW_ON_MACHINES.includes(kind) ? RECHECK.atOnce : pollSpacingMs(leaseMs, now - sentAt);
    return Math.max(pollAt, now + spacingMs);
  });
  return turns.length > 0 ? Math.min(...turns) : undefined;
}

/** The record after polls that came without a read. What an operation's end means is left to a pass. */
export function afterPolls(input: Polled): { record: PoolRecord; hasNews: boolean } {
  const { record, now } = input;
  const operations = withReports(input);
  const hasNews = operations.filter(isPolled).length < record.operations.filter(isPolled).length;
  const nextLookAt = hasNews ? Math.min(now, record.nextLookAt ?? now) : record.nextLookAt;
  return { record: { ...record, operations, nextLookAt, nextPollAt: nextPollOf(operations, input) }, hasNews };
}

/** The stored operations, with what their polls answered. */
export function withReports(input: Polled): Operation[] {
  return input.record.operations.map((operation) => withReport(operation, input.reports.get(operation.id), input));
}

function withReport(operation: Operation, report: OperationReport | undefined, input: Polled): Operation {
  const { now } = input;
  if (!report || operation.phase !== "accepted") return operation;
  if (report.kind === "running") {
    const pollAt = pollAllowedAt(operation, report.retryAfterMs ?? DEFAULT_POLL, input);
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
