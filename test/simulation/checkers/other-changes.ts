// What counts as "something else changes" for the promise of a preview. No failure of a call or of a host does.

import { isDeepStrictEqual } from "node:util";
import { CLOCK_SKEW } from "../../../src/model/time.ts";
import type { CallRecord, ChangeRecord } from "../../../src/sandbox/audit.ts";
import type { VmState } from "../../../src/sandbox/compute/model.ts";
import type { Controller, SimulatedNode } from "../../../src/sandbox/kubernetes/state.ts";
import { phaseOf } from "../../../src/sandbox/truth.ts";
import type { TableWrite } from "../../../src/store/table.ts";
import { MINUTE } from "../../support/world.ts";
import type { Agent } from "../agent.ts";
import { goalAt, minutes, startTimeoutOf } from "../declared.ts";
import type { ArmExchange, Commit, Listener, MachineChange, UserRequest, Write } from "../events.ts";
import type { Invocation } from "../invocation.ts";
import type { Simulation } from "../simulation.ts";
import { agesAt, mayBeOutdated } from "../staleness.ts";
import type { WatchedPool } from "../watched-pool.ts";

interface Change {
  pool: WatchedPool;
  request?: UserRequest;
  /** For one that a read of Azure shows. */
  inAzureAt?: number;
}

const NO_ROOM = /Quota|OperationNotAllowed|SubnetIsFull|AllocationFailed/;

/** A machine becomes outdated when the hourly lookup shows the new version. */
const IMAGE_NOTICED_WITHIN = 65 * MINUTE;

export function mayNoticeImageAfter({ stored, imagePublishedAt }: WatchedPool, since: number): boolean {
  return stored?.spec.refresh?.outdated === true && imagePublishedAt + IMAGE_NOTICED_WITHIN > since;
}

const isAutoscaled = ({ stored }: WatchedPool): boolean => stored?.spec.kubernetes?.autoscale === true;

function names({ stored }: WatchedPool, { name }: WatchedPool): boolean {
  return stored?.spec.fallbackTo === name || stored?.spec.replaces === name;
}

/** The pool, and those whose fate can change its size. */
function bearingOn(pool: WatchedPool): WatchedPool[] {
  const found = new Set([pool]);
  for (const each of found)
    for (const other of pool.sim.monitor.pools)
      if (names(each, other) || names(other, each) || (isAutoscaled(each) && other.runsPods)) found.add(other);
  return [...found];
}

/** Unlike a reconcile, a retry, or a request that states again what is so already. */
export function changesWhatIsAsked({ invocation: { request }, before, after }: Commit): boolean {
  if (!request || /\/(reconcile|retry)$/.test(request.url)) return false;
  return /(suspend|resume|roll)$/.test(request.url) || !isDeepStrictEqual(before, after);
}

function failsWhile({ kind, before, after }: ChangeRecord, state: string): boolean {
  if (kind !== "agentPool") return false;
  return before?.properties.provisioningState === state && after.properties.provisioningState === "Failed";
}

/** A machine that Azure has no room for may vanish instead of failing. A failed upgrade leaves its surge nodes. */
function isFailure(change: ChangeRecord): boolean {
  const { kind, before, after } = change;
  if (kind !== "machine") return failsWhile(change, "Upgrading");
  if (before?.provisioning === "Failed") return false;
  return after.provisioning === "Failed" || (before?.provisioning === "Creating" && !after.exists);
}

/** Keeps every change but the controller's own. */
export class OtherChanges implements Listener {
  readonly #changes: Change[] = [];
  readonly #calls = new WeakSet<CallRecord>();
  /** The pools that Azure has ever refused a machine. */
  readonly #refused = new Set<WatchedPool>();
  readonly #hiddenFrom = new WeakMap<UserRequest, WatchedPool[]>();
  readonly #workloads = new Map<string, Controller>();
  /** When a sweep can have shown the last change to a set's autoscale setting, by the set's id. */
  readonly #settingShownAt = new Map<string, number>();

  constructor(private readonly sim: Simulation) {
    const { autoscale, graph } = sim.azure;
    autoscale.listeners.add(({ target, exists }) =>
      this.#settingShownAt.set(target, sim.now + graph.lagMs + (exists ? 1 : 3) * sim.settings.sweepMs),
    );
    sim.azure.onChange((change) => {
      const pool = this.#poolOf(change.kind === "machine" ? change.after.setId : change.after.id);
      if (!pool) return;
      if (isFailure(change) || this.#isBegunByOthers(change)) this.#changes.push({ pool, inAzureAt: change.at });
      if (isFailure(change) || failsWhile(change, "Scaling")) this.#refuse(pool);
    });
  }

  #poolOf(id?: string): WatchedPool | undefined {
    return this.sim.monitor.pools.find(({ setId, resourceId }) => id === setId || id === resourceId);
  }

  /** A change that a request's own read was too old to show counts, for that request, as coming after it. */
  answered({ invocation: { readsFor: request }, call: { served, resourceId, at } }: ArmExchange): void {
    const pool = request?.token && served && served.asOf < at && this.#poolOf(resourceId);
    if (!pool || !this.#changes.some((change) => change.pool === pool && (change.inAzureAt ?? 0) >= served.asOf))
      return;
    this.#hiddenFrom.set(request, [...(this.#hiddenFrom.get(request) ?? []), pool]);
  }

  /** Someone's call is one change, however long Azure works on it. An ETag that merely moves is none. */
  #isBegunByOthers({ before, after, cause: { call } }: ChangeRecord): boolean {
    if (!call) return !isDeepStrictEqual({ ...before, etag: 0 }, { ...after, etag: 0 });
    if (call.caller !== "other" || this.#calls.has(call)) return false;
    this.#calls.add(call);
    return true;
  }

  wrote({ pool, kind, call }: Write): void {
    const lacksRoom = call.applied ? kind === "grow" && call.created.length === 0 : NO_ROOM.test(call.errorCode ?? "");
    if (lacksRoom && (kind === "grow" || kind === "put")) this.#refuse(pool);
  }

  /** A primary that is refused moves machines to its fallback. */
  #refuse(pool: WatchedPool): void {
    this.#refused.add(pool);
    if (pool.stored?.spec.fallbackTo) this.#changes.push({ pool });
  }

  /** A primary is no longer refused. */
  changed(pool: WatchedPool, { before, after }: MachineChange): void {
    const comesUp = after.power === "running" && before?.power !== "running";
    if (comesUp && pool.stored?.spec.fallbackTo && this.#refused.has(pool)) this.#changes.push({ pool });
  }

  stored(commit: Commit): void {
    const { pool, invocation, before, after } = commit;
    // A user who retries a pool that says what it holds back agrees to that.
    const isConsent = commit.isHeldToPreview && invocation.request?.url.endsWith("/retry");
    if (isConsent || changesWhatIsAsked(commit)) this.#changes.push({ pool, request: invocation.request });
    // Until a pass has stored a pool's tags, nothing tells the pools that they name.
    else if (before?.spec !== after?.spec && after?.source === "tags")
      for (const other of this.sim.monitor.pools.filter((other) => names(pool, other)))
        this.#changes.push({ pool: other });
  }

  rows({ request }: Invocation, writes: readonly TableWrite[]): void {
    if (!writes.some(({ key }) => key === "fleet~suspension")) return;
    for (const pool of this.sim.monitor.pools) this.#changes.push({ pool, request });
  }

  /**
   * To be called as a request is sent. Gives a test of whether anything that bears on the pool has changed since,
   * anything of the pool `itself`, or only its `machines`.
   */
  watch(pool: WatchedPool, request: UserRequest): (scope?: "itself" | "machines") => boolean {
    const { sim } = this;
    const [sentAt, earlier] = [sim.now, this.#changes.length];
    const withAutoscaler = sim.monitor.pools.filter((each) => each.hasAutoscaler());
    const pods = { all: this.#pods(), protected: this.#pods(true) };
    const ready = new Set(sim.kubernetes?.nodes().filter((node) => node.ready));
    const tied = bearingOn(pool);
    return (scope) => {
      const pools = scope ? [pool] : [...new Set([...tied, ...bearingOn(pool)])];
      const since = this.#changes.slice(earlier).filter(({ pool }) => pools.includes(pool));
      const hasBroken = (each: WatchedPool): boolean =>
        each.flapsEndAt.some((at) => at > sentAt && at <= sim.now) ||
        each.truth().all.some((vm) => isOverdue(each, vm) || flaps(each, vm, ready));
      if (scope === "machines") return since.some(({ inAzureAt }) => inAzureAt !== undefined) || hasBroken(pool);
      const hasMoved = (each: WatchedPool): boolean =>
        this.#hiddenFrom.get(request)?.includes(each) ||
        withAutoscaler.includes(each) !== each.hasAutoscaler() ||
        sentAt < (this.#settingShownAt.get(each.setId) ?? 0) ||
        crossedSchedule(each, sentAt) ||
        workChanged(each, sentAt) ||
        each.podsFreedAt > sentAt ||
        hasBroken(each) ||
        each.truth().all.some((vm) => hasAged(each, vm, sentAt));
      return (
        hasAnyAfter(request, since) ||
        (pool.runsPods && pods.protected !== this.#pods(true)) ||
        (pools.some(isAutoscaled) && pods.all !== this.#pods()) ||
        pools.some(hasMoved)
      );
    };
  }

  /** How many pods each workload wants, and how many have ended. A pod that is evicted and replaced changes neither. */
  #pods(onlyProtected = false): string {
    for (const { workload } of this.sim.kubernetes?.pods() ?? []) this.#workloads.set(workload.name, workload);
    const wanted = new Set(this.sim.kubernetes?.workloadNames());
    return [...this.#workloads.values()]
      .filter((workload) => workload.kind !== "DaemonSet" && (workload.protected || !onlyProtected))
      .map(({ name, replicas, succeeded }) => `${name} ${wanted.has(name) ? replicas : succeeded} ${succeeded}`)
      .join();
  }
}

/** Another request that reached the same pool's row first was there to be seen. Resuming all pools is not one write. */
function hasAnyAfter(request: UserRequest, changes: readonly Change[]): boolean {
  const own = request.url === "resume" ? -1 : changes.findIndex((change) => change.request === request);
  const cameFirst = (change: Change, index: number) =>
    index < own && change.request && change.pool === changes[own].pool;
  return changes.some((change, index) => change.request !== request && !cameFirst(change, index));
}

function flaps(pool: WatchedPool, machine: VmState, wereReady: ReadonlySet<SimulatedNode>): boolean {
  const node = pool.nodeOf(machine);
  return node !== undefined && wereReady.has(node) && node.alive && !node.ready;
}

/** The work, who is busy with it, who is spent or silent, or which machines are outdated. */
function workChanged(pool: WatchedPool, since: number): boolean {
  const { stored, sim, work } = pool;
  if (!stored) return false;
  const { spec } = stored;
  if (spec.demand && !work.known.isSteadySince(since, sim.now)) return true;
  if (mayNoticeImageAfter(pool, since)) return true;
  const hasAged = (machine: VmState): boolean =>
    agesAt(machine, spec) > since - CLOCK_SKEW && agesAt(machine, spec) < sim.now + CLOCK_SKEW;
  if (spec.refresh?.maxLifetime && pool.truth().all.some(hasAged)) return true;
  // A new member that comes from a standby pool may be outdated already.
  const joinsOutdated = (machine: VmState): boolean =>
    machine.joinedAt > Math.max(since, machine.createdAt) && mayBeOutdated(pool, machine, spec);
  if ((spec.refresh || pool.rolled) && pool.truth().all.some(joinsOutdated)) return true;
  if (!spec.checkIn) return false;
  const states = spec.demand || spec.checkIn.reuse === false ? ["busy", "spent"] : ["spent"];
  const saysNews = ({ accepted, latest }: Agent): boolean => {
    const before = accepted.findLastIndex(({ answeredAt = since }) => answeredAt < since);
    const said = [accepted[before], ...accepted.slice(before + 1), latest];
    return states.some((state) => new Set(said.map((each) => each?.state === state)).size > 1);
  };
  return (
    [...work.agents.values()].some(saysNews) ||
    pool.truth().all.some((machine) => phaseOf(machine) === "running" && work.mayNotCount(machine, spec))
  );
}

function crossedSchedule({ stored, sim }: WatchedPool, since: number): boolean {
  return !!stored && !isDeepStrictEqual(goalAt(stored, since - CLOCK_SKEW), goalAt(stored, sim.now + CLOCK_SKEW));
}

/** The controller counts a machine's age from the first pass that was shown it parked. */
function hasAged(pool: WatchedPool, machine: VmState, since: number): boolean {
  const maxAgeMs = minutes(pool.stored?.spec.parked?.maxAge, Infinity);
  const { ranAt = machine.createdAt, shown } = pool.lifeOf(machine);
  if (phaseOf(machine) !== "parked" || pool.sim.now + CLOCK_SKEW < ranAt + maxAgeMs) return false;
  return shown?.state !== "deallocated" || shown.since + maxAgeMs + CLOCK_SKEW >= since;
}

/** It has used up its `startTimeout`, and does not work. */
export function isOverdue(pool: WatchedPool, machine: VmState): boolean {
  const { stored, sim } = pool;
  const phase = phaseOf(machine);
  if (
    !stored ||
    !(
      phase === "starting" ||
      pool.ci?.isAwaited(machine) ||
      (phase === "running" && stored.spec.kubernetes && !pool.isSetUp(machine))
    )
  )
    return false;
  const { bootingAt = pool.watchedAt } = pool.lifeOf(machine);
  return sim.now + sim.settings.leaseMs > bootingAt + startTimeoutOf(stored.spec);
}
