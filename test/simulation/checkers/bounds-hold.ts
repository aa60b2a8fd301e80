import type { GoalRange } from "../declared.ts";
import type { Checker, PlannedWrite, WriteKind } from "../events.ts";
import { isActive, isUp, type ShownMachine } from "../view.ts";

const namedBy = ({ commit }: PlannedWrite, ...kinds: WriteKind[]) =>
  commit.writes.filter(({ kind }) => kinds.includes(kind)).flatMap(({ named }) => named);

/** As observed when a write is committed, it takes the pool neither above its maximum nor below its minimum. */
export const boundsHold: Checker = ({ fail }) => {
  function checkMaximum(write: PlannedWrite, { max }: GoalRange, countRise = 0) {
    const { machines } = write.view;
    const working = machines.filter(
      (machine) => isUp(machine) && !machine.leaving && !machine.overdue && !machine.obscured,
    );
    const started = namedBy(write, "start").filter((machine) => !isUp(machine));
    const stay = machines.filter(({ phase }) => phase !== "deleting").length;
    const growth = write.commit.writes.find(({ kind }) => kind === "grow");
    const total = working.length + started.length + (growth ? growth.body.sku.capacity - stay : 0) + countRise;
    if (total > max) fail(write.pool, `The pool was taken to ${total}, above its maximum of ${max}.`);
  }

  function checkMinimum(write: PlannedWrite, { min }: GoalRange) {
    // An earlier pass was shown it parked, and this read is from before that.
    const isKnownParked = (machine: ShownMachine): boolean =>
      (write.pool.lifeOf(machine).shownParkedAt ?? 0) > write.view.asOf;
    const taken = namedBy(write, "delete", "deallocate").filter(
      (machine) =>
        isUp(machine) &&
        !isKnownParked(machine) &&
        !machine.overdue &&
        !machine.entry?.keepDesired &&
        !["repair", "spent"].includes(machine.entry?.cause ?? ""),
    );
    const left = write.view.machines.filter(({ mayWork }) => mayWork).length - taken.length;
    if (taken.length > 0 && left < min) fail(write.pool, `The pool was taken to ${left}, below its minimum of ${min}.`);
  }

  function checkCount(write: PlannedWrite, goal: GoalRange) {
    const { machines, agentPool } = write.view;
    const { count } = write.body.properties;
    if (agentPool?.properties.enableAutoScaling) return;
    const change = count - machines.filter((machine) => isActive(machine) || machine.obscured).length;
    // AKS wakes parked nodes before it creates any, and one that is to be removed is leaving still.
    const parked = machines.filter(({ phase, obscured }) => phase === "parked" && !obscured);
    const isWoken = write.body.properties.scaleDownMode === "Deallocate" && change >= parked.length;
    const leaving = isWoken ? parked.filter(({ entry }) => entry).length : 0;
    if (change > 0) checkMaximum(write, goal, change - leaving);
    if (change < 0 && count < goal.min)
      fail(write.pool, `The count was taken to ${count}, below the minimum of ${goal.min}.`);
  }

  return {
    wroteAsPlanned(write) {
      const { kind, view } = write;
      if (!view.goal) return;
      if (kind === "grow" || kind === "start") checkMaximum(write, view.goal);
      else if (kind === "put") checkCount(write, view.goal);
      else checkMinimum(write, view.goal);
    },
  };
};
