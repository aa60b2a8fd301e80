// How a pool's truth differs from what its users asked.

import { CLOCK_SKEW } from "../../src/model/time.ts";
import type { VmState } from "../../src/sandbox/compute/model.ts";
import { type Census, type Phase, phaseOf } from "../../src/sandbox/truth.ts";
import { type Goal, minutes, settingThatDiffers } from "./declared.ts";
import { mustRetire } from "./links.ts";
import { isOutdated, mayBeOutdated } from "./staleness.ts";
import { machinesFor } from "./stated-work.ts";
import { isOpen, type Stored, type WatchedPool } from "./watched-pool.ts";

const UNSETTLED = ["starting", "parking", "stopped", "failed", "deleting"] as const;

export type DifferenceKind =
  | (typeof UNSETTLED)[number]
  | "removalOpen"
  | "setting"
  | "countBehind"
  | "noDesiredCount"
  | "tooFewRunning"
  | "tooManyRunning"
  | "tooFewParked"
  | "tooManyParked"
  | "aged"
  | "notRetired"
  | "nodeNotSetUp"
  | "cordoned"
  | "silent"
  | "notAtWork"
  | "spent"
  | "outdated"
  | "workUnknown"
  | "jobsWaiting"
  | "jobsChanging"
  | "runnerLeft"
  | "agentLeft"
  | "agentDisabled"
  | "agentUnavailable";

export interface Difference {
  kind: DifferenceKind;
  text: string;
  /** Where it takes a removal to end it: `count` of these must go. */
  machines?: VmState[];
  count?: number;
  /** What it is instead, where the pool may rightly have either of two goals. */
  orElse?: DifferenceKind;
}

const inPhase = ({ all }: Census, phase: Phase): VmState[] => all.filter((machine) => phaseOf(machine) === phase);

/** A machine that has gone silent no longer counts. */
const counting = (pool: WatchedPool, truth: Census): VmState[] =>
  inPhase(truth, "running").filter((machine) => !pool.work.isUnheard(machine));

const isReplaced = (pool: WatchedPool): boolean => pool.sim.monitor.pools.some((newer) => mustRetire(newer, pool));

function about(kind: DifferenceKind, machines: VmState[], what: string): Difference[] {
  const text = `${machines.map(({ name }) => name).join(", ")} ${what}`;
  return machines.length > 0 ? [{ kind, text, machines, count: machines.length }] : [];
}

function* parkedDifferences(pool: WatchedPool, { spec }: Stored, truth: Census): Generator<Difference> {
  const { max = Infinity, maxAge } = spec.parked ?? {};
  const machines = inPhase(truth, "parked");
  if (machines.length > max)
    yield {
      kind: "tooManyParked",
      text: `${machines.length} are parked, above parked.max`,
      machines,
      count: machines.length - max,
    };
  const agedAt = (machine: VmState): number =>
    Math.max(pool.lifeOf(machine).ranAt ?? 0, machine.createdAt) + minutes(maxAge, Infinity);
  yield* about(
    "aged",
    machines.filter((machine) => pool.sim.now + CLOCK_SKEW >= agedAt(machine)),
    "is aged",
  );
}

/** The most machines that it may run on account of its own count, and of other pools. A fallback passes on what it is refused. */
function mostWithoutPods(pool: WatchedPool, { spec }: Stored, goal: Goal, chain: WatchedPool[] = []): number {
  const shortfalls = pool.primaries().map((primary) => {
    const { stored } = primary;
    if (chain.includes(primary)) return 0;
    const its = primary.goal();
    const asked = stored && its ? Math.min(its.max, mostWithoutPods(primary, stored, its, [...chain, pool])) : 0;
    const wanted = !stored || stored.spec.kubernetes?.autoscale ? 1000 : asked;
    // A machine whose removal is held up, or that never came to work, runs and is none of the primary's.
    const works = (machine: VmState): boolean =>
      (!stored?.spec.kubernetes || primary.isSetUp(machine)) && !primary.ci?.isAwaited(machine);
    const staying = counting(primary, primary.truth()).filter((machine) => !primary.entryOf(machine) && works(machine));
    // Nobody can tell whether a machine works while Azure Pipelines refuses to list its agent.
    const isBlind = stored?.spec.demand?.azurePipelines && (primary.ci?.refusedSince ?? Infinity) < Infinity;
    return Math.max(0, wanted - (isBlind ? 0 : staying.length));
  });
  const isSettled = chain.length === 0 && pool.ci?.isDeclared && pool.ci.isSteadySince(pool.sim.now);
  const settled = isSettled && { most: machinesFor(spec, pool.ci?.openJobs().length ?? 0), mayHold: false };
  const { most = 0, mayHold = false } = settled || (spec.demand ? pool.work.calledFor(spec) : {});
  return Math.max(
    mayHold ? goal.max : 0,
    shortfalls.reduce((total, count) => total + count, Math.max(goal.target, most)),
    spec.replaces ? 1 : 0,
  );
}

function* sizeDifferences(pool: WatchedPool, stored: Stored, truth: Census, goal: Goal): Generator<Difference> {
  const { parked, total, all } = truth;
  const running = counting(pool, truth).length;
  for (const phase of UNSETTLED) if (truth[phase] > 0) yield* about(phase, inPhase(truth, phase), `is ${phase}`);
  if (pool.mayBeRetired() && total === 0) return;
  if (isReplaced(pool) || (pool.mayBeRetired() && running < goal.target)) {
    for (const left of about("notRetired", all, "is left of a pool that is replaced"))
      yield isReplaced(pool) ? left : { ...left, orElse: "tooFewRunning" };
    return;
  }
  const text = `${running} run, and the target is ${goal.target}`;
  const most = Math.min(goal.max, stored.spec.kubernetes?.autoscale ? goal.max : mostWithoutPods(pool, stored, goal));
  if (running < goal.target) yield { kind: "tooFewRunning", text };
  if (running > most) yield { kind: "tooManyRunning", text, machines: counting(pool, truth), count: running - most };
  if (parked < goal.parkedMin && running < goal.max && running >= goal.target && !pool.mayBeRetired())
    yield { kind: "tooFewParked", text: `${parked} are parked, below parked.min` };
}

/** Each Node whose drain is still to evict pods may keep one idle Node, in any pool, as room for them. */
function nodesBeingEmptied({ sim }: WatchedPool): number {
  const evicting = sim.monitor.pools.filter(({ stored }) => stored?.spec.kubernetes?.drain !== "WhenIdle");
  return evicting.flatMap((pool) =>
    pool.truth().all.filter((vm) => pool.entryOf(vm)?.state === "draining" && pool.podsOn(vm).length > 0),
  ).length;
}

function* nodeDifferences(pool: WatchedPool, stored: Stored, truth: Census, goal?: Goal): Generator<Difference> {
  const { kubernetes } = stored.spec;
  if (!kubernetes) return;
  const running = inPhase(truth, "running");
  if (goal)
    yield* about(
      "nodeNotSetUp",
      running.filter((machine) => !pool.isSetUp(machine)),
      "has no Node that is set up",
    );
  if (pool.mayBeRetired()) return;
  yield* about(
    "cordoned",
    running.filter((machine) => pool.nodeOf(machine)?.cordoned),
    "is cordoned",
  );
  if (!kubernetes.autoscale || !goal) return;
  const idle = running.filter((machine) => pool.podsOn(machine).length === 0);
  // The workload selects only by AKS's labels, which no scale set's Node has.
  const fitting = pool.sim.kubernetes?.pods().filter(({ workload }) => pool.live() || !workload.nodeSelector);
  const waiting = fitting?.some(({ nodeName, phase }) => phase === "Pending" && !nodeName);
  const spare = kubernetes.spareNodes ?? 0;
  if (running.length < goal.max && (waiting || idle.length < spare))
    yield { kind: "tooFewRunning", text: "pods or spares call for a machine" };
  const count = Math.min(
    idle.filter(({ protection }) => !protection).length - spare - nodesBeingEmptied(pool),
    running.filter((machine) => !pool.entryOf(machine)).length - mostWithoutPods(pool, stored, goal),
  );
  if (count > 0) yield { kind: "tooManyRunning", text: `${idle.length} are idle`, machines: idle, count };
}

function* workDifferences(pool: WatchedPool, { spec }: Stored, truth: Census, goal?: Goal): Generator<Difference> {
  const { work, sim } = pool;
  const isWaiting = (machine: VmState): boolean =>
    work.agents.get(machine.vmId)?.isAtWork === false && !pool.entryOf(machine) && !work.mayBeSpent(machine, spec);
  const isDone = (machine: VmState): boolean =>
    work.isSpent(machine, spec, sim.now) && !work.agents.get(machine.vmId)?.hasJob && !work.isUnheard(machine);
  if (spec.checkIn) {
    yield* about(
      "silent",
      truth.all.filter((machine) => work.isUnheard(machine)),
      "is silent",
    );
    yield* about("notAtWork", counting(pool, truth).filter(isWaiting), "has not been told to work");
    yield* about("spent", truth.all.filter(isDone), "is spent");
  }
  if (!goal || pool.mayBeRetired()) return;
  if (spec.demand && work.known.mostSince(sim.now) === undefined)
    yield { kind: "workUnknown", text: "its work is unknown" };
  if (!spec.refresh && !pool.rolled) return;
  const isHeldBySchedule = truth.running >= goal.max && spec.schedules !== undefined;
  // Parked machines go first, and their replacements wait for a schedule's higher maximum.
  if (isHeldBySchedule && inPhase(truth, "parked").some((machine) => mayBeOutdated(pool, machine, spec))) return;
  // Any other machine is a difference already, and is repair's to replace.
  const sound = [
    ...inPhase(truth, "parked"),
    ...counting(pool, truth).filter((each) => !spec.kubernetes || pool.isSetUp(each)),
  ];
  yield* about(
    "outdated",
    sound.filter((machine) => isOutdated(pool, machine, spec)),
    "is outdated",
  );
}

/** Every job runs in the end. One that several pools could run is held against them only if none has another difference. */
function* jobDifferences(pool: WatchedPool): Generator<Difference> {
  const { ci, sim } = pool;
  if (!ci?.isDeclared || ci.refusedSince < Infinity) return;
  const couldRun = (each: WatchedPool): boolean => (each.goal()?.max ?? 0) > 0 && !each.mayBeRetired();
  const isAtRest = (other: WatchedPool): boolean => couldRun(other) && ownDifferences(other).next().done === true;
  const waiting = ci.openJobs().filter(({ startedAt }) => startedAt === undefined).length;
  if (waiting > 0 && couldRun(pool) && ci.sharers().every(isAtRest))
    yield { kind: "jobsWaiting", text: `${waiting} jobs wait`, orElse: "tooFewRunning" };
  if (!ci.isSteadySince(sim.now)) yield { kind: "jobsChanging", text: "its jobs have not come to rest" };
}

export function* differencesOf(pool: WatchedPool): Generator<Difference> {
  yield* ownDifferences(pool);
  yield* jobDifferences(pool);
}

function* ownDifferences(pool: WatchedPool): Generator<Difference> {
  const { stored } = pool;
  if (!stored) return;
  const { spec, ledger } = stored;
  const truth = pool.truth();
  const goal = pool.goal();
  for (const { machine } of ledger.filter((entry) => isOpen(entry) && entry.cause === "request")) {
    const machines = truth.all.filter(({ vmId }) => vmId === machine.vmId);
    yield { kind: "removalOpen", text: `the removal of ${machine.name} is open`, machines, count: 1 };
  }
  const live = pool.live();
  const setting = live && settingThatDiffers(spec, live, pool);
  if (setting) yield { kind: "setting", text: `${setting} differs` };
  const nodes = truth.total - truth.parked - truth.parking - truth.deleting;
  if (live && !live.enableAutoScaling && live.powerState.code === "Running" && live.count < nodes)
    yield { kind: "countBehind", text: `AKS's count is ${live.count}, below its ${nodes} nodes` };
  yield* parkedDifferences(pool, stored, truth);
  if (goal) yield* sizeDifferences(pool, stored, truth, goal);
  else if (spec.capacity) yield { kind: "noDesiredCount", text: "it has no desired count" };
  yield* nodeDifferences(pool, stored, truth, goal);
  yield* workDifferences(pool, stored, truth, goal);
  yield* pool.ci?.differences() ?? [];
}

export const differs = (pool: WatchedPool): boolean => !differencesOf(pool).next().done;

/** Stricter than having no difference: nothing at all could call for a write. */
export function matchesSpec(pool: WatchedPool): boolean {
  if (!pool.stored || differs(pool)) return false;
  // Until a pass has been shown that its replacement works, an old pool rightly keeps to its own size.
  if (pool.mayBeRetired() !== isReplaced(pool)) return false;
  if (pool.mayBeRetired() && pool.truth().total > 0) return false;
  // A replacement asks for one machine above its target, and gives it up once that has worked.
  const target = pool.goal()?.target;
  if (pool.stored.spec.replaces && target === 0 && (!pool.hasWorked || pool.truth().running === 1)) return false;
  const { spec } = pool.stored;
  if (spec.demand && pool.truth().running !== target) return false;
  const mayGo = (machine: VmState): boolean =>
    mayBeOutdated(pool, machine, spec) ||
    pool.work.mayBeSpent(machine, spec) ||
    (machine.power === "running" && pool.work.mayNotCount(machine, spec));
  if ((spec.checkIn || spec.refresh || pool.rolled) && pool.truth().all.some(mayGo)) return false;
  const live = pool.live();
  if (!live) return true;
  const { total, parked } = pool.truth();
  return (
    live.provisioningState === "Succeeded" &&
    live.count === total - parked &&
    !settingThatDiffers(pool.stored.spec, live)
  );
}
