// The answer to a machine's check-in. It changes the machine's own row, and never the pool's record.
import type { CheckIn, CheckInReply, CheckInRequest, Exchange, WorkState } from "../../model/check-in.ts";
import { Refusal } from "../../model/errors.ts";
import type { RunnerCall, RunnerResult } from "../../model/github.ts";
import { awaitsReplacement, type Entry, isOpen } from "../../model/ledger.ts";
import type { MachineRecord } from "../../model/machine.ts";
import { hasFailed } from "../../model/operation.ts";
import type { Moment } from "../../model/plan.ts";
import type { PoolRecord } from "../../model/record.ts";
import { type Instant, SECOND, timeOfDay } from "../../model/time.ts";
import { quoted } from "../../model/wording.ts";
import { awaitsKey, checkInEveryMs, isUsedUp } from "../facts/work.ts";
import { CHECK_IN, doubtWindowMs } from "../timing.ts";
import { afterRunnerCall, nextForRunner } from "./runner.ts";

export interface CheckInAnswer {
  /** Absent if the row stays as it is. */
  readonly checkIn?: CheckIn;
  /** Not to be sent while there is a `call`. */
  readonly reply: CheckInReply | Refusal;
  readonly call?: RunnerCall;
}

type Times = Moment & { readonly leaseMs: number };

export function machineCheckingIn({ spec, machines, pacing }: PoolRecord, vmId: string): MachineRecord {
  if (!spec.checkIn) throw new Refusal("CheckInOff", `The pool "${spec.name}" has no checkIn in its spec.`);
  const machine =
    machines.find((each) => each.vmId === vmId) ?? pacing.absences?.find((each) => each.vmId === vmId)?.machine;
  if (machine) return machine;
  const message = `The pool "${spec.name}" has not seen a machine with the vmId ${quoted(vmId)}. A new one should ask again.`;
  throw new Refusal("InstanceNotFound", message);
}

export function openEntryOf({ ledger }: PoolRecord, { vmId }: MachineRecord): Entry | undefined {
  return ledger.find((entry) => entry.machine.vmId === vmId && isOpen(entry));
}

/** Whether the pool wants the machine at work, and no call to stop it could still land. */
export function isWantedAtWork(record: PoolRecord, machine: MachineRecord): boolean {
  const { vmId, stage, warm } = machine;
  const entry = openEntryOf(record, machine);
  const mayBeStopped = record.operations.some(
    (call) => (call.kind === "deallocate" || call.kind === "delete") && !hasFailed(call) && call.vmIds.includes(vmId),
  );
  const isOff = stage === "parked" || stage === "parking" || stage === "deleting";
  // Only the owner of the count parks a warming machine.
  const willPark = warm && record.spec.capacity && !record.pacing.rivalry.rival;
  return (!entry || awaitsReplacement(entry)) && !mayBeStopped && !isOff && !willPark && !machine.work?.isSpent;
}

/** If the answer has a `call`, the row is stored, the call is made, and `answerAfterCall` gives the next answer. */
export function answerCheckIn(
  record: PoolRecord,
  machine: MachineRecord,
  stored: CheckIn,
  { state, seq, keyHash }: CheckInRequest,
  times: Times,
): CheckInAnswer {
  const { now } = times;
  // A mended record may have lost a call that stops this machine, and no `work` is given while one could still land.
  if (now < quietUntil(record, times)) {
    const message = `The pool was just mended, and takes no check-in until ${timeOfDay(quietUntil(record, times))}.`;
    throw new Refusal("PoolBusy", message);
  }
  const isUnbound = awaitsKey(record, stored);
  if (stored.keyHash !== undefined && stored.keyHash !== keyHash && !isUnbound)
    return refuseKey(record, machine, stored, now);

  const { last, runner } = stored;
  const used = {
    saidSpent: stored.saidSpent || state === "spent" || undefined,
    hasBeenBusy: stored.hasBeenBusy || state === "busy" || undefined,
  };
  // A check-in that is late, or arrives twice, is told nothing that the row does not already allow.
  if (last && seq <= last.seq && stored.keyHash === keyHash) {
    const needsConfig = state === "drained" && (runner !== undefined || record.spec.demand?.github !== undefined);
    const wasAllowed = last.next === "work" && last.at !== machine.work?.voidedAt && !needsConfig;
    // It may be the only word of a job that has used the machine up.
    const checkIn = { ...stored, ...used };
    const reply = replyTo(
      record,
      state,
      wasAllowed && isWantedAtWork(record, machine) && !isUsedUp(record, checkIn),
      times,
    );
    return isUsedUp(record, checkIn) && !isUsedUp(record, stored) ? { checkIn, reply } : { reply };
  }

  const said: CheckIn = {
    ...stored,
    isUnreadable: undefined,
    keyHash,
    ...used,
    wrongKeyAt: isUnbound ? undefined : stored.wrongKeyAt,
  };
  const answer = answerTo(record, machine, said, { state, seq, next: "finish", at: now }, times);
  // The commit of a removal is conditional on the row, and would lose to the heartbeats of a large batch for ever.
  const hasDrained = last?.state === state && last.next === "finish" && (state === "drained" || state === "spent");
  const isBelieved = machine.work?.state === state && !machine.work.isOlder;
  const isRepeat = hasDrained && isBelieved && openEntryOf(record, machine) !== undefined;
  const changesNothing = isRepeat && answer.reply.next === "finish" && !isUnbound && !runner && !stored.runnerFault;
  return changesNothing ? { reply: answer.reply } : answer;
}

/** A registration's config is handed out only if this says `work`. */
export function answerAfterCall(
  record: PoolRecord,
  machine: MachineRecord,
  stored: CheckIn,
  { state, seq, keyHash }: CheckInRequest,
  result: RunnerResult,
  times: Times,
): CheckInAnswer {
  const { call, outcome } = result;
  const { last } = stored;
  const isRegistered = call.kind === "register" && outcome.kind === "done";
  const isOvertaken =
    last?.seq !== seq ||
    stored.keyHash !== keyHash ||
    stored.runner?.name !== call.runner.name ||
    times.now < quietUntil(record, times);
  const finish = replyTo(record, state, false, times);
  // Nobody gets this config, and the check-in that overtook this one may have looked for the runner too early.
  if (isOvertaken && isRegistered)
    return { reply: finish, call: { kind: "delete", runner: { ...call.runner, id: outcome.id } } };
  const checkIn = afterRunnerCall(stored, result, times);
  if (isOvertaken || !last) return { checkIn: checkIn === stored ? undefined : checkIn, reply: finish };
  if (isRegistered) return { checkIn, reply: replyTo(record, state, true, times) };
  return answerTo(record, machine, checkIn, last, times, result);
}

function answerTo(
  record: PoolRecord,
  machine: MachineRecord,
  said: CheckIn,
  exchange: Exchange,
  times: Times,
  result?: RunnerResult,
): CheckInAnswer & { reply: CheckInReply } {
  const { spec } = record;
  const { state } = exchange;
  const isWanted = isWantedAtWork(record, machine) && !isUsedUp(record, said);
  const asking = { spec, machine, state, isWanted, result };
  const { checkIn, call, mustWait } = nextForRunner({ ...said, last: exchange }, asking, times);
  const reply = replyTo(record, state, isWanted && !mustWait, times, mustWait);
  // A listener of which the row knows nothing, as after the row was lost, cannot be retired by its labels.
  const isUnregistered = checkIn.isRunnerGone || (spec.demand?.github && !checkIn.runner && !isWanted);
  return {
    checkIn: { ...checkIn, last: { ...exchange, next: reply.next } },
    reply: state === "idle" && isUnregistered ? { ...reply, stopRunner: true } : reply,
    call,
  };
}

function replyTo(record: PoolRecord, state: WorkState, mayWork: boolean, times: Times, mustWait = false): CheckInReply {
  const asksSoon = mustWait || (!mayWork && state === "drained");
  const afterMs = Math.min(checkInEveryMs(record, times), asksSoon ? CHECK_IN.waitingMs : Infinity);
  return { next: mayWork ? "work" : "finish", askAgainInSeconds: Math.ceil(afterMs / SECOND) };
}

function quietUntil({ mendedAt = -Infinity }: PoolRecord, { leaseMs }: Times): Instant {
  return mendedAt + doubtWindowMs(leaseMs);
}

function refuseKey({ pacing }: PoolRecord, { name }: MachineRecord, stored: CheckIn, now: Instant): CheckInAnswer {
  const message = `${name} is bound to another key. If it has lost its own, retry the pool, which lets it bind a new one.`;
  const wrongKeyAt = Math.max(now, (pacing.keysUnboundAt ?? 0) + 1);
  const checkIn = stored.wrongKeyAt === undefined ? { ...stored, wrongKeyAt } : undefined;
  return { checkIn, reply: new Refusal("WrongKey", message) };
}
