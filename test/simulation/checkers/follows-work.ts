import type { Entry } from "../../../src/model/ledger.ts";
import { MINUTE } from "../../support/world.ts";
import { goalBetween } from "../declared.ts";
import type { Checker, Commit } from "../events.ts";
import { idleTimeOf, machinesFor } from "../stated-work.ts";
import { isUp, type ShownMachine, type View } from "../view.ts";
import { isOpen, type Stored } from "../watched-pool.ts";

/** The machine has a job, and had said so before the pass began. */
function isKnownBusy({ pool, invocation, at, before }: Commit, machine: ShownMachine): boolean {
  const agent = pool.work.agents.get(machine.vmId);
  if (!agent?.hasJob || machine.phase !== "running" || machine.overdue || machine.obscured) return false;
  const { state, answeredAt = at } = agent.accepted.findLast(({ sentAt }) => sentAt < invocation.startedAt) ?? {};
  const isSameJob = pool.work.jobsChangedAt < invocation.startedAt - MINUTE;
  // One whose other removal lapses in this pass counts again from the next, which takes it back.
  const wasGoing = before?.ledger.some(
    (entry) => isOpen(entry) && entry.machine.vmId === machine.vmId && entry.cause !== "scaleIn",
  );
  const stays = !machine.leaving || (machine.entry?.cause === "scaleIn" && !wasGoing);
  return state === "busy" && answeredAt < invocation.startedAt && isSameJob && stays;
}

function objectionToShrinking(
  commit: Commit,
  stored: Stored,
  { machines, readAt }: View,
  isSending: boolean,
): string | undefined {
  const { pool, invocation, at } = commit;
  const { spec } = stored;
  const { known } = pool.work;
  // A call may go out while others that were chosen are held back, in place of machines that may have dropped out.
  const isHeldBack = ({ entry }: ShownMachine): boolean =>
    isSending && entry?.cause === "scaleIn" && entry.sentAt === undefined;
  const staying = machines.filter((machine) => machine.mayWork && (!machine.entry || isHeldBack(machine))).length;
  const maxima = [readAt - MINUTE, readAt, at, at + MINUTE].map((time) => goalBetween(stored, time, time)?.max ?? 0);
  const max = Math.min(...maxima);
  if (staying >= max || pool.mayBeRetired()) return undefined;
  if (known.mostSince(invocation.startedAt) === undefined) return "the work is unknown";
  const work = known.leastSince(at - idleTimeOf(spec), invocation.startedAt) ?? 0;
  if (staying < machinesFor(spec, work)) return `${staying} would stay for ${work} pieces of work within idleTime`;
  const busy = spec.checkIn ? machines.filter((machine) => isKnownBusy(commit, machine)).length : 0;
  return staying < busy ? `${staying} would stay while ${busy} are busy` : undefined;
}

/** A pool with `demand` does not shrink below what its work called for within `idleTime`, nor while that is unknown. */
export const followsWork: Checker = ({ fail }) => ({
  stored(commit) {
    const { pool, before, after, view } = commit;
    if (!after?.spec.demand || !view) return;
    const isDecidedNow = (entry: Entry): boolean => {
      const old = before?.ledger.find(({ id }) => id === entry.id);
      return isOpen(entry) && (!old || (old.sentAt === undefined && entry.sentAt !== undefined));
    };
    const chosen = view.machines.filter(
      (machine) => machine.entry?.cause === "scaleIn" && isUp(machine) && isDecidedNow(machine.entry),
    );
    const isSending = chosen.every(({ entry }) => before?.ledger.some(({ id }) => id === entry?.id));
    const why = chosen.length > 0 && objectionToShrinking(commit, after, view, isSending);
    if (why) fail(pool, `Scale-in took ${chosen[0].name}, and ${why}.`);
  },
});
