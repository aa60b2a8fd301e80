import type { Entry } from "../../../src/model/ledger.ts";
import type { Checker, Commit } from "../events.ts";
import { mayBeOutdated } from "../staleness.ts";
import { idleTimeOf, machinesFor } from "../stated-work.ts";
import { describeMachine } from "../trace.ts";
import type { ShownMachine, View } from "../view.ts";
import { isOpen, type Stored } from "../watched-pool.ts";

/** Its machine has not been drained or told to finish. */
const isUntouched = ({ cause, state, sentAt }: Entry): boolean =>
  cause === "outdated" && state === "pending" && sentAt === undefined;

function batchOf({ spec }: Stored, { machines }: View): number {
  const { batch = "10%" } = spec.refresh ?? {};
  return typeof batch === "number" ? batch : Math.ceil((machines.length * Number.parseInt(batch, 10)) / 100);
}

function mayBeAtWork({ pool }: Commit, { spec }: Stored, machine: ShownMachine): boolean {
  if (machine.phase !== "running") return false;
  if (spec.kubernetes) return machine.node?.ready === true && !machine.node.cordoned;
  if (!spec.checkIn) return true;
  const agent = pool.work.agents.get(machine.vmId);
  // A late check-in that arrives once the start has been sent passes for one of the new boot.
  const { activeAt = 0, starts = [] } = pool.lifeOf(machine);
  const sent = starts.map(({ sentAt }) => sentAt).filter((at) => at >= activeAt - 2 * pool.sim.settings.leaseMs);
  const wokenAt = Math.min(activeAt, ...sent);
  return agent !== undefined && (agent.underWay > 0 || agent.offeredWorkAt >= wokenAt);
}

function leastTarget({ pool, invocation, at }: Commit, { spec }: Stored, { goal }: View): number {
  const work = spec.demand && pool.work.known.leastSince(at - idleTimeOf(spec), invocation.startedAt);
  const forWork = work === undefined || !pool.work.known.isKnownThroughout(at, at) ? 0 : machinesFor(spec, work);
  return pool.mayBeRetired() ? 0 : Math.max(goal?.least ?? 0, Math.min(forWork, spec.schedules ? 0 : (goal?.max ?? 0)));
}

/** A refresh takes only outdated machines, a batch at a time, and never leaves fewer at work than the target. */
export const refreshesWithCare: Checker = ({ fail }) => ({
  stored(commit) {
    const { pool, before, after, view } = commit;
    if (!after || !view) return;
    const earlier = ({ entry }: ShownMachine) => before?.ledger.find(({ id }) => id === entry?.id);
    const taken = view.machines.filter(({ entry }) => entry?.cause === "outdated");
    const chosen = taken.filter((machine) => !earlier(machine));
    const current = chosen.find((machine) => !mayBeOutdated(pool, machine, after.spec));
    if (current) fail(pool, `${describeMachine(current)} was chosen for a refresh, and it is not outdated.`);
    if (chosen.length > 0 && taken.length > batchOf(after, view))
      fail(pool, `${taken.length} machines are being replaced, and a batch is ${batchOf(after, view)}.`);

    const works = (machine: ShownMachine): boolean => mayBeAtWork(commit, after, machine);
    const released = taken.find((machine) => {
      const old = earlier(machine);
      return (
        works(machine) && machine.entry && !isUntouched(machine.entry) && (!old || (isOpen(old) && isUntouched(old)))
      );
    });
    if (!released) return;
    const left = view.machines.filter((each) => works(each) && (!each.entry || isUntouched(each.entry))).length;
    const target = leastTarget(commit, after, view);
    if (left < target)
      fail(
        pool,
        `${describeMachine(released)} was taken from work for a refresh, which left ${left} for a target of ${target}.`,
      );
  },
});
