import type { Entry } from "../../model/ledger.ts";
import { type MachineRecord, nameOf } from "../../model/machine.ts";
import type { Operation } from "../../model/operation.ts";
import { READ_LAG } from "../../model/time.ts";
import { type Step, step } from "../step.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { DELETED_MEMORY } from "../timing.ts";
import type { Observed, Tracked } from "./facts.ts";
import { staying } from "./listing.ts";

type Listed = Observed & Pick<Tracked, "machines" | "operations">;

interface Stored {
  readonly stored: readonly MachineRecord[];
  /** The latest operation, and the open entry, of each `vmId`. */
  readonly latest: ReadonlyMap<string, Operation>;
  readonly entries: ReadonlyMap<string, Entry>;
  /** How many listed machines are not among the stored. */
  readonly newcomers: number;
}

export function deletedMachines({ record, now }: Observed): Tracked["departed"] {
  return record.departed.filter(({ at }) => now < at + DELETED_MEMORY);
}

/** A listing can lack a machine that exists. So a machine is gone only if something else says so too, or it stays missing. */
export function trackUnlisted(
  facts: Listed,
  memory: Stored,
): Step<Pick<Tracked, "unlisted" | "departed" | "pacing"> & { gone: MachineRecord[] }> {
  const { found, record, now, leaseMs } = facts;
  const listed = new Set(found.machines.map(({ vmId }) => vmId));
  const lacking = memory.stored.filter(({ vmId }) => !listed.has(vmId));
  const streaks = new Map(record.pacing.unlisted?.map(({ machine, missing }) => [machine.vmId, missing]));
  const isConfirmed = confirmsAbsence(facts, memory);
  const doubted = lacking
    .filter((machine) => !isConfirmed(machine))
    .map((machine) => ({ machine, missing: extendStreak(streaks.get(machine.vmId), "missing", leaseMs, facts) }))
    .filter(({ missing }) => !hasLasted(missing, leaseMs));
  const unlisted = doubted.map(({ machine }) => machine);
  const gone = lacking.filter((machine) => !unlisted.includes(machine));
  const earlier = deletedMachines(facts);
  const deleted = gone.filter(
    ({ vmId, stage }) =>
      !earlier.some((each) => each.vmId === vmId) &&
      (stage === "deleting" || memory.latest.get(vmId)?.kind === "delete"),
  );
  const missed = [
    ...(record.pacing.missed ?? []).filter(
      ({ vmId, at }) => now < at + READ_LAG && !lacking.some((each) => each.vmId === vmId),
    ),
    ...lacking.filter((machine) => !deleted.includes(machine)).map(({ vmId }) => ({ vmId, at: now })),
  ];
  const pacing = {
    ...record.pacing,
    lastCapacity: found.set.capacity,
    unlisted: doubted.length > 0 ? doubted : undefined,
    missed: missed.length > 0 ? missed : undefined,
  };
  const departed = [...earlier, ...deleted.map((machine) => ({ ...nameOf(machine), at: now }))];
  return step(
    { gone, unlisted, departed, pacing },
    doubted.map(({ missing }) => nextReadAt(missing, leaseMs, facts)),
  );
}

/** Whether something besides the listing says that a machine is gone. */
function confirmsAbsence(
  facts: Listed,
  { stored, latest, entries, newcomers }: Stored,
): (machine: MachineRecord) => boolean {
  const { found, record, operations, now, leaseMs } = facts;
  const { capacity } = found.set;
  // The capacity may be from before the latest machines came, and those may fill the missing ones' places.
  const hasNewcomers = newcomers > 0 || stored.some(({ activeSince = 0 }) => now < activeSince + leaseMs);
  const capacityAgrees = capacity < (record.pacing.lastCapacity ?? 0) && capacity === staying(facts) && !hasNewcomers;
  const failedGrowths = operations.filter(({ growth, phase }) => growth && phase === "failed");
  return ({ vmId, newborn, stage, boot }) => {
    const operation = latest.get(vmId);
    if (operation?.kind === "delete") return operation.phase === "succeeded" && capacity <= found.machines.length;
    // The capacity ends no removal: it may have dropped for another machine, or for a delete that then fails.
    if (entries.has(vmId)) return false;
    const creationFailed = newborn && stage === "starting" && failedGrowths.some(({ sentAt }) => sentAt === boot?.at);
    return creationFailed || stage === "deleting" || capacityAgrees;
  };
}
