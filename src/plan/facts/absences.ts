// A listing can lack a machine that exists, and show one that is gone. So each change of mind has to last.
import type { Entry } from "../../model/ledger.ts";
import type { MachineRecord } from "../../model/machine.ts";
import type { Operation } from "../../model/operation.ts";
import type { Absence } from "../../model/pacing.ts";
import { READ_LAG } from "../../model/time.ts";
import { type Step, step } from "../step.ts";
import { extendStreak, hasLasted, isUnbroken, nextReadAt } from "../streak.ts";
import { DELETED_MEMORY } from "../timing.ts";
import type { Observed, Tracked } from "./facts.ts";
import { staying } from "./listing.ts";

type Listed = Observed & Pick<Tracked, "machines" | "operations">;

interface Memory {
  readonly stored: readonly MachineRecord[];
  /** The latest operation, and the open entry, of each `vmId`. */
  readonly latest: ReadonlyMap<string, Operation>;
  readonly entries: ReadonlyMap<string, Entry>;
}

/** How long the listings must agree on a machine that was once missing, before its absence is forgotten. */
export function settledAfterMs({ deleted }: Absence): number {
  return deleted ? DELETED_MEMORY : READ_LAG;
}

/** The stored absences that still matter. No listing is so stale that it could contradict an older one. */
export function recentAbsences(facts: Observed): Absence[] {
  const { absences = [] } = facts.record.pacing;
  return absences.filter(
    ({ machine, deleted, streak }) =>
      machine || (deleted ? facts.readAt < streak.readAt + DELETED_MEMORY : isUnbroken(streak, READ_LAG, facts)),
  );
}

/** A machine that the listing lacks is gone only if something else says so too, or if it stays missing. */
export function trackAbsences(facts: Listed, memory: Memory): Step<Absence[]> {
  const listed = new Set(facts.machines.map(({ vmId }) => vmId));
  const earlier = new Map(recentAbsences(facts).map((absence) => [absence.vmId, absence]));
  const lacking = memory.stored.filter(({ vmId }) => !listed.has(vmId));
  const newcomers = listed.size + lacking.length - memory.stored.length;
  const isConfirmed = confirmsAbsence(facts, memory, newcomers);
  const hasNoGap = facts.found.set.capacity <= facts.found.machines.length || undefined;
  const missing = lacking.map((machine): Absence => {
    const { vmId, stage } = machine;
    const { deleted, streak: before } = earlier.get(vmId) ?? {};
    earlier.delete(vmId);
    const streak = extendStreak(before, "missing", facts.leaseMs, facts);
    if (!isConfirmed(machine) && !hasLasted(streak, facts.leaseMs)) return { vmId, machine, deleted, streak };
    const wasDeleted = stage === "deleting" || memory.latest.get(vmId)?.kind === "delete";
    return { vmId, deleted: wasDeleted || undefined, leftCapacity: hasNoGap, streak: { ...streak, seenMs: 0 } };
  });
  const older = [...earlier.values()].flatMap((absence) => {
    const { vmId, deleted, leftCapacity = hasNoGap } = absence;
    if (deleted && !listed.has(vmId))
      return { vmId, deleted, leftCapacity, streak: { ...absence.streak, state: "missing" } };
    const graceMs = settledAfterMs(absence);
    const streak = extendStreak(absence.streak, listed.has(vmId) ? "listed" : "missing", graceMs, facts);
    return hasLasted(streak, graceMs) ? [] : { vmId, deleted, streak };
  });
  const waits = missing.map(({ machine, streak }) => machine && nextReadAt(streak, facts.leaseMs, facts));
  return step([...older, ...missing], waits);
}

/** Whether something besides the listing says that a machine is gone. */
function confirmsAbsence(facts: Listed, memory: Memory, newcomers: number): (machine: MachineRecord) => boolean {
  const { found, record, operations, now, leaseMs } = facts;
  const { capacity } = found.set;
  // The capacity may be from before the latest machines came, and those may fill the missing ones' places.
  const hasNewcomers = newcomers > 0 || memory.stored.some(({ activeSince = 0 }) => now < activeSince + leaseMs);
  const capacityAgrees = capacity < (record.pacing.lastCapacity ?? 0) && capacity === staying(facts) && !hasNewcomers;
  // A capacity that has shed a growth's failed machines still counts those that came up.
  const lacksSurvivor = (written = 0): boolean => capacity < written && capacity > found.machines.length;
  const failedGrowths = operations.filter(
    ({ growth, phase }) => growth && phase === "failed" && !lacksSurvivor(growth.capacity),
  );
  return ({ vmId, newborn, stage, boot }) => {
    const operation = memory.latest.get(vmId);
    if (operation?.kind === "delete") return operation.phase === "succeeded" && capacity <= found.machines.length;
    // The capacity ends no removal: it may have dropped for another machine, or for a delete that then fails.
    if (memory.entries.has(vmId)) return false;
    const creationFailed = newborn && stage === "starting" && failedGrowths.some(({ sentAt }) => sentAt === boot?.at);
    return creationFailed || stage === "deleting" || capacityAgrees;
  };
}
