import { isDeepStrictEqual } from "node:util";
import type { Entry } from "../../src/model/ledger.ts";
import type { PoolRecord } from "../../src/model/record.ts";
import type { PoolSpec } from "../../src/model/spec/schema.ts";
import type { Stops } from "../../src/model/tally.ts";
import type { PoolProperties } from "../../src/sandbox/aks/model.ts";
import { resolvePool } from "../../src/sandbox/aks/setup.ts";
import type { ChangeRecord } from "../../src/sandbox/audit.ts";
import type { VmState } from "../../src/sandbox/compute/model.ts";
import type { SimulatedNode, SimulatedPod } from "../../src/sandbox/kubernetes/state.ts";
import { type Census, phaseOf } from "../../src/sandbox/truth.ts";
import type { CiWork } from "./ci-work.ts";
import { type Goal, goalAt } from "./declared.ts";
import type { Write } from "./events.ts";
import type { Invocation } from "./invocation.ts";
import { mayFallBack, mayRetire } from "./links.ts";
import { PoolWork } from "./pool-work.ts";
import type { Simulation } from "./simulation.ts";

export const isOpen = ({ state }: Entry): boolean => state !== "done" && state !== "cancelled";

/** What holds for a pool from one write of its row to the next. */
export interface Stored {
  /** As its user wrote it. */
  spec: PoolSpec;
  source: "applied" | "tags";
  forgetting: boolean;
  /** From the row, like the ledger. The checkers hold each change of the two against what users asked. */
  desired?: number;
  ledger: readonly Entry[];
}

/** The past of one machine, as far as a verdict on it depends on that. */
export interface Life {
  createdBy?: string;
  /** The last moment at which it began or ceased to run. */
  ranAt?: number;
  shownPower?: { power: string; since: number };
  bootingAt?: number;
  bootedAt?: number;
  /** When it last came out of parking, or into being. */
  activeAt?: number;
  /** When its provisioning first failed since it last succeeded. */
  failedAt?: number;
  shownParkedAt?: number;
  shownRunningAt?: number;
  isRebooting?: boolean;
  isDeletedByOthers?: boolean;
  /** A pass has been shown that its creation ended well. */
  wasShownWhole?: boolean;
  leavingAt?: number;
  /** The id of the entry during which someone started it again. */
  restartedIn?: string;
  starts?: { sentAt: number; applied: boolean }[];
  /** The passes in a row that were shown it in this state. */
  shown?: { state: string; since: number; readAt: number; reads: number };
}

type Tags = Readonly<Record<string, string>>;

const ourTags = (tags: Tags): string =>
  JSON.stringify(Object.entries(tags).filter(([key]) => key.startsWith("poolkeeper-")));

/**
 * What the checkers know of one pool: the sandbox's truth, and what its users asked. The pool's row only tells them when
 * a request took effect. How the controller classifies a machine, and the target that it works out, are never read.
 */
export class WatchedPool {
  readonly resourceId: string;
  readonly setId: string;
  /** The resource's own name. The pool's name is the same, unless it is one that another pool had before. */
  readonly label: string;
  readonly watchedAt: number;
  stored?: Stored;
  declaredAt = 0;
  /** The span in which the spec's present `replaces` took hold. */
  namedOld = { from: 0, to: 0 };
  /** It has had `replaces`, and has been shown a running machine since. */
  hasWorked = false;
  /** When the spec, the count or the ledger last changed. */
  storedAt = 0;
  /** When a machine last changed, or a call tried to change one. */
  movedAt: number;
  /** When anything else last changed that a pass reads: its resource, its Nodes, or the cluster's pods and budgets. */
  touchedAt = 0;
  /** When someone other than the controller last changed anything. */
  meddledAt = 0;
  /** The times at which someone else has added, started, stopped or deleted its machines. */
  readonly resizedByOthersAt = new Set<number>();
  /** Its users expect it to be managed. */
  wanted = false;
  wasForgotten = false;
  /** Until when an autoscale setting or Azure DevOps may count as its scaler: for good, unless a user takes the count back. */
  declaredRivalUntil = 0;
  hadWarmPool = false;
  /** It had a desired count before the latest write of its row. */
  hadCount = false;
  tagsAreForced = false;
  runsPods = false;
  startupTaints?: string[];
  /** By `vmId`, the machines whose Node comes between the decision to stop them and the call. */
  readonly joinsLast = new Set<string>();
  /** When each Node that the workload made unready is Ready again. */
  readonly flapsEndAt: number[] = [];
  /** When overlapping budgets last ceased to keep pods on its Nodes. */
  podsFreedAt = 0;
  /** A Cluster Autoscaler's latest time in charge of it, restarts included, and whether a pass has been shown that. */
  autoscaler?: { until: number; shown: boolean };
  /** A machine that was created for it has failed, or has not become ready in time. */
  hadFailedBirth = false;
  /** The latest rolling upgrade that the workload began. */
  rollingUpgrade?: { startedAt: number; endsAt: number };
  /** What the latest request with a token was shown of it, and what has been stopped since. */
  lastAllowance?: {
    shown: Stops;
    since?: number;
    /** No read could tell whether a change came after the request: a restart in mid-parking, or one while reads may lag behind it. */
    hadUndatedChange?: boolean;
    /** When the pool first said that it is held, if it had not changed by then and no request has come since. */
    heldAt?: number;
    /** Removals that ended on a read of a parked machine, though no call of theirs had parked it. */
    seemedParked?: number;
    /** Stops whose earlier call had failed by the request, and that were sent again. Its preview may have counted them. */
    resent: Record<"Deallocate" | "Delete", Set<string>>;
    stopped: Record<"Deallocate" | "Delete", Set<string>>;
    hasAnythingChanged(scope?: "itself" | "machines"): boolean;
  };
  /** The latest roll that took effect. */
  rolled?: { askedAt: number; storedAt: number };
  imagePublishedAt = -Infinity;
  /**
   * Where any write renews a Flexible set's profile time, a pass cannot tell someone else's write from a new model,
   * nor date the model when it first reads the set. This is the last such pass.
   */
  profileDoubtedAt = -Infinity;
  #renewedByOthersAt?: number;
  readonly work = new PoolWork(this);
  /** Present if its machines run the jobs of a CI system. */
  ci?: CiWork;
  readonly #lives = new Map<string, Life>();
  readonly #taggedSpecs = new Map<string, PoolSpec>();
  readonly #linkedAt = { retired: -Infinity, primaries: new Map<WatchedPool, number>() };
  #rowSpec?: string;
  #specAt = 0;

  constructor(
    readonly sim: Simulation,
    readonly name: string,
    resource: { id: string; name: string },
  ) {
    this.resourceId = resource.id;
    this.label = resource.name;
    this.setId = sim.azure.scaleSet(resource).id;
    this.watchedAt = sim.now;
    this.movedAt = sim.now;
  }

  get stirredAt(): number {
    return Math.max(this.movedAt, this.touchedAt);
  }

  truth(): Census {
    return this.sim.azure.machines(this.setId);
  }

  /** An agent pool's true properties. */
  live(): PoolProperties | undefined {
    return this.resourceId === this.setId ? undefined : this.sim.azure.agentPool(this.resourceId).properties;
  }

  /** What it should be now. Its target takes in the work, as far as that is known. */
  goal(): Goal | undefined {
    const { stored } = this;
    const goal = stored && goalAt(stored, this.sim.now);
    if (!goal || !stored.spec.demand) return goal;
    return { ...goal, target: Math.max(goal.target, Math.min(goal.max, this.work.calledFor(stored.spec).least)) };
  }

  lifeOf({ vmId }: { vmId: string }): Life {
    const life = this.#lives.get(vmId) ?? {};
    this.#lives.set(vmId, life);
    return life;
  }

  changed({ kind, before, after, cause }: ChangeRecord): void {
    const { now } = this.sim;
    this.touchedAt = now;
    const byOthers = cause.call ? cause.call.caller === "other" : cause.by !== "call";
    if (byOthers) this.meddledAt = now;
    if (byOthers && kind === "scaleSet" && before?.profileCreatedAt !== after.profileCreatedAt)
      this.#renewedByOthersAt = now;
    if (kind !== "machine") return;
    this.movedAt = now;
    if ((cause.call?.caller ?? cause.by) === "other" && (!before || phaseOf(before) !== phaseOf(after)))
      this.resizedByOthersAt.add(cause.call?.at ?? now);
    const life = this.lifeOf(after);
    life.createdBy ??= before ? "setup" : cause.call?.caller === "other" ? "other" : cause.by;
    this.hadFailedBirth ||= life.createdBy !== "setup" && after.provisioning === "Failed";
    if (after.power === "running" || before?.power === "running") life.ranAt = now;
    if (phaseOf(after) === "starting" && (!before || phaseOf(before) !== "starting")) life.bootingAt = now;
    if (!before || (phaseOf(before) === "parked" && phaseOf(after) !== "parked")) life.activeAt = now;
    if (after.provisioning === "Failed") life.failedAt ??= now;
    else if (after.provisioning === "Succeeded") life.failedAt = undefined;
    if (after.provisioning !== before?.provisioning)
      life.isDeletedByOthers = after.provisioning === "Deleting" && cause.by !== "call";
    if (after.boots > (before?.boots ?? 0)) life.bootedAt = now;
    if (after.power !== before?.power || after.provisioning === "Deleting")
      life.isRebooting = cause.by === "reboot" && after.power === "stopped";
  }

  wrote({ kind, named, call, sentAt }: Write): void {
    this.movedAt = this.sim.now;
    if (kind !== "start") return;
    for (const life of named.map((machine) => this.lifeOf(machine)))
      life.starts = [...(life.starts ?? []), { sentAt, applied: call.applied }];
  }

  /** A user means these tags to say this spec. */
  tagged(tags: Tags, spec: PoolSpec): void {
    this.#taggedSpecs.set(ourTags(tags), spec);
  }

  specOfTags(tags: Tags): PoolSpec | undefined {
    return this.#taggedSpecs.get(ourTags(tags));
  }

  /** The pool's row was written. `tags` are those that the invocation was shown. */
  store(
    record: PoolRecord | undefined,
    invocation: Invocation,
    { observed, tags }: { observed: boolean; tags?: Tags },
  ): void {
    const { now } = this.sim;
    const [before, described] = [this.stored, this.describeStored()];
    for (const { machine } of before?.ledger.filter(isOpen) ?? []) this.lifeOf(machine).leavingAt = now;
    this.hadCount ||= before?.desired !== undefined;
    const rowSpec = JSON.stringify(record?.spec);
    const readsTags = observed || rowSpec !== this.#rowSpec;
    this.#rowSpec = rowSpec;
    this.stored = record && this.#asAsked(record, invocation, readsTags ? tags : undefined);
    if (this.stored) this.#noteDeclaration(before, this.stored, invocation);
    else this.sim.monitor.suspensions.forgotten(this.name);
    // A pool that is declared again before its record has gone still knows its machines.
    this.work.declared(this.stored?.spec);
    if (invocation.request?.url === `pools/${this.name}/roll`)
      this.rolled = { askedAt: invocation.startedAt, storedAt: now };
    // A parked machine's replacement is warmed too.
    this.hadWarmPool ||= record?.ledger.some(({ cause }) => cause === "outdated") === true;
    if (observed) this.#noteProfile(invocation);
    // A tag's `replaces` takes hold in the first pass that reads the pool.
    if (observed) this.namedOld.to = Math.min(this.namedOld.to, now);
    if (before?.spec !== this.stored?.spec) this.#specAt = now;
    if (this.#specAt === now || described !== this.describeStored()) this.storedAt = now;
  }

  #noteProfile({ startedAt }: Invocation): void {
    const { now, azure, settings } = this.sim;
    if (this.#renewedByOthersAt === undefined) return;
    if (azure.world.switches.anyWriteRenewsProfileTime && azure.scaleSet(this.setId).mode === "Flexible")
      this.profileDoubtedAt = now;
    if (startedAt > this.#renewedByOthersAt + settings.leaseMs) this.#renewedByOthersAt = undefined;
  }

  /** A user was told that this spec is stored, whether or not the row was written. */
  confirmed(spec: PoolSpec, askedAt: number): void {
    if (this.stored && this.#specAt < askedAt) this.stored = { ...this.stored, spec };
  }

  #asAsked({ desired, ledger, forgettingSince }: PoolRecord, { request }: Invocation, tags?: Tags): Stored {
    const onPool = request?.url === `pools/${this.name}`;
    const row = {
      desired,
      ledger,
      forgetting: forgettingSince !== undefined || (onPool && request.method === "DELETE"),
    };
    if (onPool && request.method === "PUT") return { ...row, spec: request.body as PoolSpec, source: "applied" };
    const { spec = { name: this.name, resourceId: this.resourceId }, source = "tags" } = this.stored ?? {};
    return { ...row, source, spec: (source === "tags" && tags && this.specOfTags(tags)) || spec };
  }

  #noteDeclaration(before: Stored | undefined, { spec, source, forgetting }: Stored, { startedAt }: Invocation): void {
    const { now } = this.sim;
    const isNew = !before || (before.forgetting && !forgetting);
    if (isNew) {
      this.declaredAt = now;
      if (!before) this.#renewedByOthersAt = now;
      this.#linkedAt.retired = -Infinity;
      if (this.autoscaler) this.autoscaler.shown = false;
      if (!before) for (const life of this.#lives.values()) life.shown = undefined;
    }
    if (isNew || before.spec.replaces !== spec.replaces)
      this.namedOld = { from: startedAt, to: source === "tags" ? Infinity : now };
    this.hadWarmPool ||= Boolean(spec.parked?.min || spec.schedules?.some(({ parkedMin }) => parkedMin));
  }

  describeStored(): string {
    if (!this.stored) return "nothing";
    const { desired, ledger } = this.stored;
    const entries = ledger.map(
      ({ machine, action, cause, state }) => ` ${action}(${machine.id}#${machine.vmId.slice(0, 4)},${cause},${state})`,
    );
    return `desired ${desired}${entries.join("")}`;
  }

  entryOf({ vmId }: { vmId: string }): Entry | undefined {
    return this.stored?.ledger.find((entry) => isOpen(entry) && entry.machine.vmId === vmId);
  }

  /** A pass reads its peers before it commits, so a link counts for a little longer than it holds. */
  noteLinks(): void {
    const { now, monitor } = this.sim;
    for (const other of monitor.pools) {
      if (mayRetire(other, this)) this.#linkedAt.retired = now;
      if (mayFallBack(other, this)) this.#linkedAt.primaries.set(other, now);
    }
  }

  #isRecent(at: number): boolean {
    return this.sim.now <= at + 5 * this.sim.settings.leaseMs;
  }

  mayBeRetired(): boolean {
    this.noteLinks();
    return this.#isRecent(this.#linkedAt.retired);
  }

  /** The pools that may have it carry their shortfall. */
  primaries(): WatchedPool[] {
    this.noteLinks();
    return [...this.#linkedAt.primaries].flatMap(([primary, at]) => (this.#isRecent(at) ? primary : []));
  }

  mayBeSuspended(): boolean {
    return this.stored?.spec.suspended === true || this.sim.monitor.suspensions.mayBeSuspended(this.name);
  }

  isLeftToAks(): boolean {
    const { tags } = this.sim.azure.scaleSet(this.setId);
    return !this.live() && "aks-managed-poolName" in tags && !this.stored?.spec.allowAksManaged;
  }

  hasBadTags(): boolean {
    return this.stored?.source === "tags" && !this.specOfTags(this.sim.azure.scaleSet(this.setId).tags);
  }

  /** What Cluster Autoscaler calls it. */
  groupName(): string {
    return this.sim.azure.scaleSet(this.setId).name;
  }

  hasAutoscaler(): boolean {
    return this.sim.now < (this.autoscaler?.until ?? 0);
  }

  /** Others have changed its size often enough to be taken for a scaler. */
  mayHaveRival(): boolean {
    return this.hasDeclaredRival() || this.resizedByOthersAt.size >= 3;
  }

  hasDeclaredRival(): boolean {
    return this.sim.now < this.declaredRivalUntil;
  }

  nodeOf({ computerName }: VmState): SimulatedNode | undefined {
    return this.sim.kubernetes?.findNode(computerName);
  }

  /** AKS is replacing its nodes, for a new version or another OS. */
  isUpgrading(): boolean {
    const pool = this.live() && resolvePool(this.sim.azure.world, this.resourceId);
    return pool?.operation !== undefined && pool.operation === pool.lastUpgrade;
  }

  /** Its owner has declared another spec than the stored one. */
  hasUnreadTags(): boolean {
    const declared = this.specOfTags(this.sim.azure.scaleSet(this.setId).tags);
    return this.stored?.source === "tags" && declared !== undefined && !isDeepStrictEqual(declared, this.stored.spec);
  }

  hasFailedUpgrade(): boolean {
    const pool = this.live()?.provisioningState === "Failed" && resolvePool(this.sim.azure.world, this.resourceId);
    return !!pool && pool.lastUpgrade?.ended?.status === "Failed";
  }

  isSetUp(machine: VmState): boolean {
    const node = this.nodeOf(machine);
    return node?.ready === true && node.alive && !node.taints.some(({ key }) => this.startupTaints?.includes(key));
  }

  /** Those that are being bound to it too, but no daemons and none that have ended. */
  podsOn(machine: VmState): SimulatedPod[] {
    const { pods = [], incoming = [] } = this.nodeOf(machine) ?? {};
    return [...pods, ...incoming].filter(
      ({ workload, phase, goneBy = Infinity }) =>
        workload.kind !== "DaemonSet" && phase !== "Succeeded" && goneBy >= this.sim.now,
    );
  }
}
