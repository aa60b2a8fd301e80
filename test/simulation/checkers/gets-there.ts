import { HOUR, MINUTE } from "../../support/world.ts";
import { goalAt, minutes } from "../declared.ts";
import { type Difference, differencesOf, matchesSpec } from "../differences.ts";
import type { Simulation } from "../simulation.ts";
import type { Stored, WatchedPool } from "../watched-pool.ts";
import { unexplained } from "./lasting-reasons.ts";

const PROMISE = "It gets there";
const PATIENCE = 2 * HOUR;
/** Longer than any call can be in doubt, so a pool that has been there this long is not just passing through. */
const ARRIVED_AFTER = 6 * MINUTE;
const STAYS_FOR = 10 * MINUTE;

const renews = ({ stored }: WatchedPool): boolean => stored?.spec.parked?.maxAge !== undefined;

/** A pool that keeps replacing its aged machines is never at rest, but its working ones are. */
function isRenewal(pool: WatchedPool, stored: Stored, { kind, count = 0 }: Difference): boolean {
  const { parkedMin = 0 } = goalAt(stored, pool.sim.now) ?? {};
  if (!stored.spec.parked?.maxAge || parkedMin === 0) return false;
  // An agent is removed once its machine's absence has lasted.
  if (kind === "agentLeft") return pool.sim.now < pool.movedAt + 5 * MINUTE;
  if (kind === "tooManyRunning") return count <= parkedMin + 1;
  return [
    "starting",
    "parking",
    "deleting",
    "aged",
    "tooFewParked",
    "tooManyParked",
    "nodeNotSetUp",
    "cordoned",
    "silent",
    "notAtWork",
  ].includes(kind);
}

/** `there`: it is as asked, or says truly why not. `atTarget`: nothing at all is left to do. */
async function progressOf(pool: WatchedPool): Promise<{ there: boolean; atTarget?: boolean; difference?: string }> {
  const { sim, stored } = pool;
  if (!stored) return { there: !pool.wanted, difference: "it is not managed" };
  const differences = [...differencesOf(pool)].filter((difference) => !isRenewal(pool, stored, difference));
  // Without a capacity in the spec, a machine on its way is no difference.
  const { starting, parking, deleting, all } = pool.truth();
  // A locked machine whose creation failed can look parked, and its repair is tried for as long as the lock lasts.
  const isRetried = all.some((machine) => machine.locked && pool.entryOf(machine));
  if (differences.length === 0)
    return { there: true, atTarget: matchesSpec(pool) && starting + parking + deleting === 0 && !isRetried };
  const { body } = await sim.until(sim.platform.api("GET", `pools/${pool.name}`));
  const { conditions = [], held = [] } = body?.status ?? {};
  const blocked = conditions.find(({ type, status }) => type === "Blocked" && status === "True");
  const reasons = blocked ? [blocked, ...held].map(({ reason }) => reason) : [];
  const [left] = unexplained(pool, stored, differences, reasons);
  const says = blocked ? `${[...new Set(reasons)].join(", ")}: ${blocked.message}` : "that nothing blocks it";
  return { there: !left, difference: `${(left ?? differences[0]).text}; it says ${says}` };
}

/** All that may rightly move a pool which has arrived: its schedules, its pods, its linked pools, and a write that passes for a new model. */
function demandOn(pool: WatchedPool): string {
  const { sim } = pool;
  const goal = pool.goal();
  const pods = pool.runsPods
    ? sim.kubernetes?.pods().filter(({ phase, goneBy }) => phase !== "Succeeded" && !goneBy)
    : [];
  const peers = sim.monitor.pools.filter(
    (other) => other !== pool && (other.runsPods || pool.primaries().includes(other)),
  );
  return JSON.stringify([
    goal && [goal.target, goal.max, goal.parkedMin],
    pods?.flatMap(({ workload }) => (workload.kind === "DaemonSet" ? [] : workload.name)),
    peers.map((other) => renews(other) || other.truth().running),
    pool.mayBeRetired(),
    pool.stored?.spec.refresh?.outdated && pool.profileDoubtedAt,
  ]);
}

/** A pool that has left a CI system which refuses it tries for some ten minutes to undo what it did there. */
function wroteToCiAt({ ci }: WatchedPool): number {
  if (!ci || ci.sharers().length > 0) return 0;
  return !ci.isDeclared && ci.refusedSince < Infinity ? 0 : ci.writtenAt;
}

/** One pool on its way, looked at every so often. */
class Journey {
  #deadline: number;
  #jobsLeft = Infinity;
  /** `since` outlasts a change of demand that moves nothing, as when a backlog of jobs runs on one node. */
  #arrival?: { at: number; since: number; demand: string; size?: number; atTarget?: boolean };
  #wasReconciled = false;

  constructor(
    private readonly pool: WatchedPool,
    private readonly staysForMs: number,
  ) {
    this.#deadline = pool.sim.now + PATIENCE;
  }

  /** A backlog of jobs can outlast the deadline, and a node goes only `unneededTime` after its last. */
  #allowForLateJobs(): void {
    const { sim, stored } = this.pool;
    const left =
      sim.kubernetes?.pods().filter(({ workload, phase }) => workload.runMs && phase !== "Succeeded").length ?? 0;
    const kubernetes = stored?.spec.kubernetes;
    if (left < this.#jobsLeft && kubernetes?.autoscale)
      this.#deadline = Math.max(this.#deadline, sim.now + minutes(kubernetes.unneededTime, 10) + 5 * MINUTE);
    this.#jobsLeft = Math.min(this.#jobsLeft, left);
  }

  /** True once the pool has been there for long enough. */
  async look(): Promise<boolean> {
    const { pool, staysForMs } = this;
    const { sim } = pool;
    const { there, atTarget, difference } = await progressOf(pool);
    const demand = demandOn(pool);
    this.#allowForLateJobs();
    const last = this.#arrival;
    const mayMove = renews(pool) || pool.primaries().length > 0 || last?.demand !== demand;
    const cameInTime = there && last !== undefined && last.since < this.#deadline;
    const movedAt = Math.max(pool.movedAt, wroteToCiAt(pool));
    if (last?.atTarget && !mayMove && movedAt > last.at + ARRIVED_AFTER)
      sim.violate(PROMISE, pool.label, `It was at its target, and did not stay. ${difference ?? ""}`);
    else if (sim.now > this.#deadline + (there ? 2 * staysForMs : 0) && !cameInTime)
      sim.violate(PROMISE, pool.label, `Two hours after the last fault, ${difference ?? "it keeps changing"}`);

    const size = renews(pool) ? undefined : pool.truth().running;
    if (!there) this.#arrival = undefined;
    else if (!last || last.demand !== demand || last.size !== size) {
      const since = last && last.size === size && movedAt <= last.at ? last.since : sim.now;
      this.#arrival = { at: sim.now, since, demand, size, atTarget };
    }
    const arrival = this.#arrival;
    if (!arrival) return false;
    if (atTarget && sim.now >= arrival.at + staysForMs / 2 && !this.#wasReconciled) {
      // Quiet, however often it is reconciled.
      this.#wasReconciled = true;
      void sim.platform.api("POST", `pools/${pool.name}/reconcile`);
    }
    return sim.now >= arrival.at + staysForMs;
  }
}

/** Runs on after the last fault, until every pool is at its target or names what truly blocks it, and has stayed there. */
export async function getsThere(sim: Simulation, { staysForMs = STAYS_FOR } = {}): Promise<void> {
  const journeys = sim.monitor.pools.map((pool) => new Journey(pool, staysForMs));
  while (sim.violations.length === 0) {
    const arrived = [];
    for (const journey of journeys) arrived.push(await journey.look());
    if (arrived.every(Boolean)) return;
    await sim.run(2 * MINUTE);
  }
}
