import type { Entry } from "../../../src/model/ledger.ts";
import { CLOCK_SKEW } from "../../../src/model/time.ts";
import { sizeNamed } from "../../../src/sandbox/compute/sizes.ts";
import { MINUTE } from "../../support/world.ts";
import { startTimeoutOf } from "../declared.ts";
import { type Checker, type Commit, stopsMachines } from "../events.ts";
import { silenceTimeoutOf } from "../pool-work.ts";
import { describeMachine } from "../trace.ts";
import { isActive, isUp, looksDown, type ShownMachine, stalledMs, type View } from "../view.ts";
import { isOpen, type Stored, type WatchedPool } from "../watched-pool.ts";

const DOWN_GRACE = 2 * MINUTE;
const UNREADY_GRACE = 20 * MINUTE;
/** The two rests between three strikes. */
const STRIKES_SPAN = 6 * MINUTE;
/** Half of what its node has for pods, and a little. */
const unneededCores = ({ vmSize }: ShownMachine): number => sizeNamed(vmSize).vCpus / 2 - 0.05;

/** A machine that worked only between two reads is beyond any client. */
export const wasShownDown = (machine: ShownMachine): boolean =>
  looksDown(machine) && machine.unchanged.reads >= 4 && machine.unchanged.forMs + CLOCK_SKEW >= DOWN_GRACE;

interface Taking {
  pool: WatchedPool;
  machine: ShownMachine;
  stored: Stored;
  view: View;
  at: number;
}

function hasStayedDown({ pool, machine, view }: Taking): boolean {
  const { ranAt = -Infinity } = pool.lifeOf(machine);
  const isTrulyDown = machine.power !== "running" && (ranAt <= view.asOf - DOWN_GRACE || machine.boots === 0);
  return isTrulyDown || wasShownDown(machine);
}

/** A running machine that should check in is out of order once it is silent, or if it has not been set up in time. */
function objectionBySilence({ pool, machine, stored: { spec }, view, at }: Taking): string | undefined {
  const { work } = pool;
  const knownBy = machine.entry?.state === "sent" ? at : view.readAt;
  if (work.silentMs(machine, knownBy) + (at - knownBy) + CLOCK_SKEW >= silenceTimeoutOf(spec)) return undefined;
  if (work.hasCheckedIn(machine, knownBy)) return "it has not been silent for checkIn.timeout";
  return stalledMs(machine, at) + CLOCK_SKEW < startTimeoutOf(spec) ? "it may yet check in" : undefined;
}

function objectionToRepair(taking: Taking): string | undefined {
  const { pool, machine, stored, at } = taking;
  if (machine.node?.ready) return "its Node is Ready";
  const starts = pool.lifeOf(machine).starts ?? [];
  const isStruckOut = starts.length >= 3 && at - starts[0].sentAt + 2 * CLOCK_SKEW >= STRIKES_SPAN;
  if (machine.phase === "parked" && pool.lifeOf(machine).wasShownWhole && !machine.obscured)
    return isStruckOut ? undefined : "it is parked, and has not failed three starts, minutes apart";
  if (looksDown(machine) || !isUp(machine))
    return hasStayedDown(taking) || isStruckOut ? undefined : "it has not been down for two minutes";
  if (machine.phase === "running" && stored.spec.checkIn) return objectionBySilence(taking);
  if (machine.phase === "running" && !stored.spec.kubernetes && !pool.ci?.isAwaited(machine)) return "it is running";
  const graceMs = Math.min(UNREADY_GRACE, startTimeoutOf(stored.spec));
  const stalled = stalledMs(machine, at);
  return stalled + CLOCK_SKEW < graceMs
    ? `it has been out of order for only ${Math.round(stalled / 1000)} s`
    : undefined;
}

/** Why the stated cause does not hold for a machine. */
function objection(taking: Taking, cause: Entry["cause"] | undefined): string | undefined {
  const { pool, machine, stored } = taking;
  const { max, maxAge } = stored.spec.parked ?? {};
  if (cause === "repair") return objectionToRepair(taking);
  if (cause === "spent") return pool.work.mayBeSpent(machine, stored.spec) ? undefined : "it is not spent";
  if (cause === "stopped")
    return machine.power === "stopped" && hasStayedDown(taking) ? undefined : "it has not stayed stopped";
  if (cause !== "parkedLimit") return undefined;
  if (machine.power === "running" && !wasShownDown(machine)) return "it is running";
  return max === undefined && !maxAge && !pool.mayBeRetired() ? "the spec has no such limit" : undefined;
}

/** Replacements are no evidence for the view that called for them. */
function objectionByMajority({ pool, machine, view, at }: Taking): string | undefined {
  const isBroken = (each: ShownMachine): boolean =>
    each.provisioning === "Failed" &&
    each.power === "stopped" &&
    !each.obscured &&
    !each.lastStart &&
    !each.leaving &&
    !each.node?.ready &&
    pool.lifeOf(each).wasShownWhole === true;
  const suspect = { ...machine, leaving: false };
  if (!isBroken(suspect)) return undefined;
  const broken = 1 + view.machines.filter(isBroken).length;
  const { failedAt = 0 } = pool.lifeOf(machine);
  const brokeAt = Math.max(at - machine.unchanged.forMs, failedAt) + pool.sim.settings.leaseMs;
  const wasThereBefore = (each: ShownMachine): boolean => {
    const { activeAt = 0, shownParkedAt } = pool.lifeOf(each);
    // One that was parked and started between two reads seems to have run all along.
    return (shownParkedAt === undefined ? each.joinedAt : activeAt) <= brokeAt;
  };
  const voters = view.machines.filter(
    (each) => each !== machine && isActive(each) && !isBroken(each) && wasThereBefore(each),
  );
  return broken > 1 && broken > voters.length
    ? `${broken} looked broken, against ${voters.length} that were there before`
    : undefined;
}

function objectionToScaleIn({ pool, machine, stored, view }: Taking): string | undefined {
  const { goal, machines } = view;
  const staying = machines.filter(({ mayWork, entry }) => mayWork && !entry).length;
  if (staying < (goal?.least ?? Infinity)) return `${staying} would stay for a target of ${goal?.least}`;
  const mayCount = machines.filter((each) => isUp(each) || each.obscured || each.lastStart).length;
  const isForced = pool.mayBeRetired() || mayCount > lowestMaximum(stored);
  const isNeeded = stored.spec.kubernetes?.autoscale && (machine.node?.cores ?? 0) > unneededCores(machine);
  return isNeeded && !isForced && machine.entry?.cause === "scaleIn" ? "its pods need it" : undefined;
}

/** The lowest maximum that the spec can put in force. */
const lowestMaximum = ({ spec }: Stored): number =>
  Math.min(spec.capacity?.max ?? 1000, ...(spec.schedules ?? []).map(({ max = 1000 }) => max));

/** No working machine is lost to a misreading: each reason that the ledger gives for taking one must be true. */
export const noMisreading: Checker = ({ fail }) => {
  function checkNewEntry({ pool, after: stored, view, at }: Commit, entry: Entry) {
    const machine = view?.machines.find(({ vmId }) => vmId === entry.machine.vmId);
    if (!machine || !view || !stored) return fail(pool, `${entry.machine.name} was chosen, and not listed.`);
    const taking = { pool, machine, stored, view, at };
    const isSurplus = entry.cause === "scaleIn" || entry.cause === "warmedUp";
    const why = isSurplus
      ? objectionToScaleIn(taking)
      : (objection(taking, entry.cause) ?? (entry.cause === "repair" ? objectionByMajority(taking) : undefined));
    if (why) fail(pool, `${describeMachine(machine)} was chosen for "${entry.cause}", and ${why}.`);
  }

  return {
    stored(commit) {
      const { before, after } = commit;
      for (const entry of after?.ledger ?? []) {
        const isNew = isOpen(entry) && !before?.ledger.some(({ id }) => id === entry.id);
        if (isNew && entry.cause !== "request") checkNewEntry(commit, entry);
      }
    },

    wroteAsPlanned({ pool, kind, named, stored, view, commit }) {
      for (const machine of stopsMachines(kind) ? named : []) {
        const why = objection({ pool, machine, stored, view, at: commit.at }, machine.entry?.cause);
        if (why) fail(pool, `${describeMachine(machine)} was taken for "${machine.entry?.cause}", and ${why}.`);
      }
    },
  };
};
