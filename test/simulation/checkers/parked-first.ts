import { MINUTE } from "../../support/world.ts";
import type { Checker } from "../events.ts";
import { isUp, type ShownMachine } from "../view.ts";

const LONGEST_REST = 30 * MINUTE;

/** No machine is created for demand that a parked one, not resting after a failed start, could meet. */
export const parkedFirst: Checker = ({ sim, fail }) => ({
  wroteAsPlanned({ pool, kind, body, commit, stored, view: { machines, goal, cluster } }) {
    if (kind !== "grow" || !goal) return;
    const usable = machines.filter(({ leaving, overdue, obscured }) => !leaving && !overdue && !obscured);
    const mayRest = (machine: ShownMachine): boolean => {
      const { starts, wasShownWhole } = pool.lifeOf(machine);
      // A rest begins when the failure is seen, which an outage puts off.
      const triedAt = starts ? Math.max(...starts.map(({ sentAt }) => sentAt), ...Object.values(sim.downUntil)) : 0;
      return !wasShownWhole || commit.at < triedAt + 2 * LONGEST_REST;
    };
    const canMeetAll = ({ zone = "" }: ShownMachine): boolean =>
      !stored.spec.kubernetes?.autoscale || (cluster?.awaitedZones ?? []).every((each) => each.endsWith(zone));
    const parked = usable.filter(
      (machine) => machine.phase === "parked" && !mayRest(machine) && canMeetAll(machine),
    ).length;
    const demand = Math.max(0, goal.most - usable.filter(isUp).length);
    const renewed = goal.parkedMin > 0 && stored.spec.parked?.maxAge ? 1 : 0;
    // One that a failed start has left stopped counts as parked.
    const outdated = machines.filter(
      (machine) => !isUp(machine) && machine.phase !== "deleting" && machine.entry?.cause === "outdated",
    ).length;
    const reserve = Math.max(goal.parkedMin + renewed, outdated > 0 ? parked + outdated : 0);
    const needed = Math.max(0, demand + reserve - parked);
    // A write must pass a capacity that still counts machines being deleted, so only what is beyond them was asked for.
    const asked = body.sku.capacity - machines.length;
    if (asked > needed)
      fail(pool, `${asked} were created with ${parked} parked, for a demand of ${demand} and a reserve of ${reserve}.`);
  },
});
