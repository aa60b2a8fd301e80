import { type Checker, type PlannedWrite, stopsMachines } from "../events.ts";
import { mustRetire } from "../links.ts";
import { isUp } from "../view.ts";
import type { WatchedPool } from "../watched-pool.ts";

/** A pool learns that it is replaced only once a pass of its replacement has stored that. */
function isLongRetired(pool: WatchedPool): boolean {
  const { now, monitor, settings } = pool.sim;
  const isStill = ({ stirredAt, storedAt }: WatchedPool) => now > Math.max(stirredAt, storedAt) + 2 * settings.leaseMs;
  return monitor.pools.some((newer) => mustRetire(newer, pool) && isStill(newer));
}

/** A pool can match its spec at several sizes: under a schedule's edge, a fallback, or pods. */
function mayChangeSize({ pool, kind, body, stored, view: { goal, machines, agentPool } }: PlannedWrite): boolean {
  if (!goal) return false;
  if (machines.some(({ obscured }) => obscured)) return true;
  const running = machines.filter(isUp).length;
  const change =
    kind === "put" ? body.properties.count - (agentPool?.properties.count ?? 0) : stopsMachines(kind) ? -1 : 1;
  const parked = machines.filter(({ phase }) => phase === "parked").length;
  // A machine that is being drained has given up its place under the maximum.
  const staying = machines.filter((machine) => isUp(machine) && !machine.entry).length;
  if (change > 0 && parked < goal.parkedMin && staying < goal.max && !isLongRetired(pool)) return true;
  if (!stored.spec.kubernetes?.autoscale) return goal.least < goal.most;
  return change > 0 ? running < goal.most : change < 0 && running > goal.least;
}

/** A pool that matches its spec causes no mutating call. */
export const quiet: Checker = ({ sim, fail }) => ({
  wroteAsPlanned(write) {
    const { pool, kind, commit, call, view } = write;
    // Reads lag by under a lease, so until then a host may rightly see a pool that does not match.
    if (!view.matched || view.stillMs < sim.settings.leaseMs) return;
    // A machine whose start or creation failed can look parked.
    const givenUpOn = view.machines.some(
      (each) => each.phase === "parked" && (each.lastStart || pool.lifeOf(each).wasShownWhole === false),
    );
    // While its own call to stop a machine may still land, a host cannot count on that machine.
    const inDoubt = commit.before?.ledger.some(({ state }) => state === "sent") && !stopsMachines(kind);
    if (!mayChangeSize(write) && !givenUpOn && !inDoubt)
      fail(pool, `${call.name} came after ${Math.round(view.stillMs / 1000)} s in which the pool matched its spec.`);
  },
});
