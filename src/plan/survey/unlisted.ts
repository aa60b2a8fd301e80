import type { MachineRecord } from "../../model/machine.ts";
import type { Operation } from "../../model/operation.ts";
import type { Draft } from "../draft.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { staying } from "./listing.ts";

interface Circumstances {
  /** The latest operation that names each machine, by `vmId`. */
  operations: ReadonlyMap<string, Operation>;
  /** Machines came so lately that the capacity may be from before them, and they may fill the missing ones' places. */
  hasNewcomers: boolean;
}

/**
 * A listing can lack a machine that exists. So one is gone only if something else says so too, or if it stays missing
 * for longer than a read can lag. Gives those that are gone, and keeps the others in `draft.unlisted`.
 */
export function trackUnlisted(
  draft: Draft,
  lacking: readonly MachineRecord[],
  { operations, hasNewcomers }: Circumstances,
): MachineRecord[] {
  const { input, pacing, found } = draft;
  const { capacity } = found.set;
  const capacityAgrees = capacity < (pacing.lastCapacity ?? 0) && capacity === staying(draft) && !hasNewcomers;
  pacing.lastCapacity = capacity;
  const failedGrowths = draft.operations.flatMap(({ growth, phase, sentAt }) =>
    growth && phase === "failed" ? sentAt : [],
  );
  const isConfirmed = (machine: MachineRecord): boolean => {
    const operation = operations.get(machine.vmId);
    if (operation?.kind === "delete") return operation.phase === "succeeded" && capacity <= found.machines.length;
    const wasBeingCreated = machine.newborn && machine.stage === "starting" && !draft.entryOf(machine);
    if (wasBeingCreated && failedGrowths.includes(machine.boot?.at ?? 0)) return true;
    // The capacity ends no removal: it may have dropped for another machine, or for a delete that then fails.
    return !draft.entryOf(machine) && (machine.stage === "deleting" || capacityAgrees);
  };
  const streaks = new Map(pacing.unlisted?.map(({ machine, missing }) => [machine.vmId, missing]));
  const unlisted = lacking
    .filter((machine) => !isConfirmed(machine))
    .map((machine) => ({ machine, missing: extendStreak(streaks.get(machine.vmId), "missing", input.leaseMs, input) }))
    .filter(({ missing }) => !hasLasted(missing, input.leaseMs));
  for (const { missing } of unlisted) draft.lookAgainAt(nextReadAt(missing, input.leaseMs, input));
  pacing.unlisted = unlisted.length > 0 ? unlisted : undefined;
  draft.unlisted = unlisted.map(({ machine }) => machine);
  const inDoubt = new Set(draft.unlisted);
  return lacking.filter((machine) => !inDoubt.has(machine));
}
