// Whether what a source or a machine has said is worth a pass, which costs ARM calls.
import type { CheckIn, CheckIns } from "../../model/check-in.ts";
import type { DemandLog, WorkCall } from "../../model/demand.ts";
import { isUnsent } from "../../model/ledger.ts";
import type { MachineRecord } from "../../model/machine.ts";
import type { JobRequest } from "../../model/pipelines.ts";
import type { PoolRecord, PoolSummary } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import { targetOf } from "../demand/target.ts";
import { workCallOf } from "../demand/work-log.ts";
import { allowsWork, isOverdue, isUsedUp, runnerProblemOf, showsWrongKey, voidableAfter } from "../facts/work.ts";
import { openEntryOf } from "../requests/check-in.ts";
import { RECHECK } from "../timing.ts";

/** A pool that cannot be read, or has yet to have its pass, has its next one booked. Another would skip its backoff. */
function isBooked({ report, nextLookAt, forgettingSince }: PoolSummary): boolean {
  const isUnseen = report.conditions.some(({ type, status }) => type === "Ready" && status === "Unknown");
  return (isUnseen && nextLookAt !== undefined) || forgettingSince !== undefined;
}

/** The size should change, or the status should say that the work is unknown or past the maximum, or no longer is. */
export function isDemandNews(pool: PoolSummary, log: DemandLog | undefined, now: Instant): boolean {
  const { spec, report } = pool;
  if (!spec.demand || isBooked(pool) || pool.replacementName !== undefined) return false;
  const { work: last, target = 0, bounds } = report;
  const call = workCallOf(pool, log, { carried: last?.carried }, now);
  const isBeyond = ({ machines }: WorkCall): boolean => machines > (bounds?.max ?? Infinity);
  if (!last || last.isUnknown !== call.isUnknown || last.isPartial !== call.isPartial) return true;
  if (isBeyond(last) !== isBeyond(call)) return true;
  const targetFor = ({ machines }: WorkCall): number =>
    targetOf({ ...pool, report: { ...report, work: { machines } } }, { peers: [], now }).value?.count ?? 0;
  if (call.isHeld) return targetFor(call) > Math.max(targetFor(last), target);
  if (last.isHeld) return targetFor(call) !== target;
  return call.machines !== last.machines && targetFor(call) !== targetFor(last);
}

/**
 * A job that a drain waits for has ended, or one waits beside a machine that should be free, whose agent may be down.
 * A pass may find nothing to do about either, so each is news only some time after the last.
 */
export function isJobRequestNews(pool: PoolSummary, jobs: readonly JobRequest[], now: Instant): boolean {
  if (isBooked(pool)) return false;
  const { observedAt = 0, awaitedAgents = [], counts } = pool.report;
  const { perMachine = 1, azurePipelines } = pool.spec.demand ?? {};
  const busy = new Set(jobs.flatMap(({ agentId }) => agentId ?? []));
  if (awaitedAgents.some((id) => !busy.has(id))) return now >= observedAt + RECHECK.soon;
  const couldRun = Math.min(jobs.length, counts.running * perMachine, azurePipelines?.maxParallel ?? Infinity);
  return busy.size < couldRun && now >= observedAt + RECHECK.afterPerson;
}

/** A first `drained` is none: the passes that watch a boot see it. Nor is the start or the end of a job. */
export function isCheckInNews(record: PoolRecord, machine: MachineRecord, checkIn: CheckIn): boolean {
  const { work } = machine;
  const { last } = checkIn;
  if (!work || isBooked(record)) return false;
  if (showsWrongKey(record, checkIn) && !work.hasWrongKey) return true;
  if (!last) return false;
  const isNewlySpent = isUsedUp(record, checkIn) && !work.isSpent;
  if (last.at === work.voidedAt) return isNewlySpent;
  if (work.isSilent && work.silence?.state !== String(last.at)) return true;
  if (work.isUnread && checkIn.wrongKeyAt === undefined) return true;
  if (Boolean(runnerProblemOf(checkIn)) !== Boolean(work.runnerProblem)) return true;
  if (allowsWork(last) || checkIn.runner) return false;
  const entry = openEntryOf(record, machine);
  if (entry) return isUnsent(entry) && Boolean(work.wasToldWork || work.isOlder || work.isUnread || work.isRegistered);
  return isNewlySpent;
}

/** For the timer, which makes up for a lost look, and is the one to notice what does not come. */
export function hasCheckInNews(
  record: PoolRecord,
  checkIns: CheckIns,
  times: { now: Instant; leaseMs: number },
): boolean {
  if (!record.spec.checkIn || isBooked(record)) return false;
  const isNews = (machine: MachineRecord): boolean => {
    const { vmId, stage, work } = machine;
    const checkIn = checkIns.get(vmId) ?? { vmId };
    if (awaitsVoiding(record, machine, checkIn, times)) return true;
    const owesWord = stage === "running" && work && !work.silence && (work.wasToldWork || machine.state !== "draining");
    return (owesWord && isOverdue(record, checkIn.last, times.now, times)) || isCheckInNews(record, machine, checkIn);
  };
  return record.machines.some(isNews) || couldSpareBusy(record, checkIns);
}

/** A machine that was parked without draining keeps its runner until a pass voids its last word, and none has yet been able to. */
function awaitsVoiding(
  { report }: PoolRecord,
  { stage, work }: MachineRecord,
  { last }: CheckIn,
  times: { now: Instant; leaseMs: number },
): boolean {
  if (stage !== "parked" || !work?.isRegistered || !last) return false;
  const dueAt = voidableAfter(last, times);
  return (report.observedAt ?? 0) <= dueAt && times.now > dueAt;
}

/** Scale-in waits for a busy machine while another is idle, which was not so at the last pass. */
function couldSpareBusy({ machines, ledger }: PoolRecord, checkIns: CheckIns): boolean {
  const chosen = new Set(
    ledger.flatMap((entry) => (entry.cause === "scaleIn" && isUnsent(entry) ? entry.machine.vmId : [])),
  );
  const saying = (state: string, among: readonly MachineRecord[]): MachineRecord[] =>
    among.filter(({ vmId }) => checkIns.get(vmId)?.last?.state === state);
  const busy = saying(
    "busy",
    machines.filter(({ vmId, stage }) => chosen.has(vmId) && stage === "running"),
  );
  const idle = saying(
    "idle",
    machines.filter(({ state }) => state === "running"),
  );
  const hasChanged = busy.some(({ work }) => work?.state !== "busy") || idle.some(({ work }) => work?.state !== "idle");
  return busy.length > 0 && idle.length > 0 && hasChanged;
}
