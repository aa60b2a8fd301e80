// What the sandbox served to one invocation, and so what its host could know when it committed.
import type { ClusterRequest } from "../../src/kubernetes/transport.ts";
import type { Entry } from "../../src/model/ledger.ts";
import { CLOCK_SKEW } from "../../src/model/time.ts";
import type { PoolState } from "../../src/sandbox/aks/model.ts";
import type { CallRecord } from "../../src/sandbox/audit.ts";
import type { ScaleSetState, VmState } from "../../src/sandbox/compute/model.ts";
import type { SimulatedCluster } from "../../src/sandbox/kubernetes/cluster.ts";
import type { SimulatedPod } from "../../src/sandbox/kubernetes/state.ts";
import { type Phase, phaseOf } from "../../src/sandbox/truth.ts";
import { MINUTE } from "../support/world.ts";
import { type GoalRange, goalBetween, startTimeoutOf, WRONG_CLUSTER } from "./declared.ts";
import { matchesSpec } from "./differences.ts";
import type { Life, Stored, WatchedPool } from "./watched-pool.ts";

export const LONGEST_CACHE_STALL = 2 * MINUTE;

export const isActive = ({ phase }: { phase: Phase }): boolean => !["parked", "parking", "deleting"].includes(phase);
export const isUp = ({ phase }: { phase: Phase }): boolean => phase === "running" || phase === "starting";

/** `obscured`: its power state was left out. */
type ListedMachine = VmState & { phase: Phase; obscured: boolean };

export interface ArmReads {
  agentPool?: PoolState;
  set?: ScaleSetState;
  /** The moment that `set` shows. */
  setAsOf?: number;
  machines?: ListedMachine[];
  /** The machines of a standby pool that the listing had too. */
  standbyListed?: number;
  /** Those of them that came without an instance view, and so look like members. */
  standbyHidden?: VmState[];
  /** The Flexible members that were read one by one, which alone shows their protection. */
  members?: VmState[];
  complete?: boolean;
  /** The name of a call that failed. */
  failed?: string;
  readAt?: number;
  /** The earliest moment that any of the replies shows. */
  asOf?: number;
}

/** Adds one reply to what an invocation has been shown of a pool. */
export function withReply(reads: ArmReads, { name, query, status, served, at }: CallRecord): ArmReads {
  if (name === "scaleSet.latestUpgrade" && status === 404) return reads;
  // A member that cannot be read holds back its own stop, and nothing else.
  if (name === "member.get") return { ...reads, members: [...(served?.machines ?? []), ...(reads.members ?? [])] };
  if (status >= 300) return { ...reads, failed: name };
  if (!served) return reads;
  if (name === "agentPool.get") return { agentPool: served.pools?.[0], readAt: at, asOf: served.asOf };
  if (name === "scaleSet.get") {
    const { agentPool, readAt = at, asOf = at }: ArmReads = reads.set ? {} : reads;
    return { agentPool, set: served.sets?.[0], setAsOf: served.asOf, readAt, asOf: Math.min(asOf, served.asOf) };
  }
  if (!served.page || !served.machines) return reads;
  const earlier: ArmReads = served.page.first ? {} : reads;
  if (!query.includes("instanceView")) return reads;
  const members = served.machines.filter(({ standby }) => !standby);
  const machines = members.map((machine) => ({
    ...machine,
    phase: phaseOf(machine),
    obscured: served.obscured?.includes(machine.vmId) ?? false,
  }));
  const hidden = served.machines.filter(({ standby, vmId }) => standby && served.withoutView?.includes(vmId));
  return {
    ...reads,
    standbyHidden: [...(earlier.standbyHidden ?? []), ...hidden],
    machines: [...(earlier.machines ?? []), ...machines],
    standbyListed: (earlier.standbyListed ?? 0) + served.machines.length - members.length,
    complete: served.page.last,
    asOf: Math.min(reads.asOf ?? at, served.asOf),
  };
}

export interface ShownNode {
  ready: boolean;
  readyChangedAt: number;
  cordoned: boolean;
  /** What its pods ask for, without daemons. */
  cores: number;
  /** A pod that is ending counts here. */
  hasPods?: boolean;
}

export class ClusterReads {
  nodes = new Map<string, ShownNode>();
  pods: SimulatedPod[] = [];
  /** The pods that had no Node that works and takes pods. */
  unplaced = 0;
  /** The zones that waiting pods need, as Nodes name them. */
  awaitedZones: string[] = [];
  /** The scale sets that a Cluster Autoscaler named. Set by the last call of a read. */
  autoscalerGroups?: string[];
  failed = false;
  /** The cluster that answered. */
  source?: SimulatedCluster;
  /** After the commit: when the pods of each Node were listed, and when the Nodes were, under "". */
  readonly lastLookAt = new Map<string, number>();
  /** A stalled watch cache still shows a pod waiting that was bound after this. */
  #unheardSince = Infinity;
  #shownPods: (SimulatedPod & { isNodeAlive?: boolean })[] = [];

  get complete(): boolean {
    return this.autoscalerGroups !== undefined && !this.failed;
  }

  add(cluster: SimulatedCluster, { path }: ClusterRequest, body: unknown, now: number, committed: boolean): void {
    const [resource, query = ""] = path.split("?");
    this.source ??= cluster;
    if (query.includes("continue=")) return;
    // A pass reads again to confirm what it would stop.
    if (!committed) this.autoscalerGroups = undefined;
    if (committed) {
      this.lastLookAt.set(/spec\.nodeName=([^,]+)/.exec(decodeURIComponent(query))?.[1] ?? "", now);
    } else if (resource.endsWith("/nodes")) {
      const shown = ({ ready, readyChangedAt, cordoned }: Omit<ShownNode, "cores">) => ({
        ready,
        readyChangedAt,
        cordoned,
        cores: 0,
      });
      this.nodes = new Map(cluster.nodes().map((node) => [node.name, shown(node)]));
      this.#placePods();
    } else if (resource.endsWith("/pods")) {
      this.#addPods(cluster, now);
      this.#placePods();
    } else if (resource.endsWith("autoscaler-status")) {
      this.autoscalerGroups = [...String(Object(body).data?.status).matchAll(/- name: (.+)/g)].map(([, name]) => name);
    }
  }

  #addPods(cluster: SimulatedCluster, now: number): void {
    const pods = cluster.pods().filter(({ workload, phase }) => workload.kind !== "DaemonSet" && phase !== "Succeeded");
    this.pods = pods.filter(({ nodeName }) => nodeName);
    this.#shownPods = pods.map((pod) => ({ ...pod, isNodeAlive: cluster.findNode(pod.nodeName ?? "")?.alive }));
    this.#unheardSince = cluster.api.watchCache.isStalled ? now - LONGEST_CACHE_STALL : Infinity;
  }

  /** Nodes and pods are read side by side, so either may come last. */
  #placePods(): void {
    this.unplaced = 0;
    this.awaitedZones = this.#shownPods.flatMap(({ nodeName, boundAt = 0, workload }) =>
      nodeName && boundAt < this.#unheardSince ? [] : Object.values(workload.disk ?? {}),
    );
    for (const node of this.nodes.values()) Object.assign(node, { hasPods: undefined, cores: 0 });
    for (const { nodeName = "", workload, goneBy, isNodeAlive } of this.#shownPods) {
      const node = this.nodes.get(nodeName);
      if (node) node.hasPods = true;
      if (node && goneBy === undefined) node.cores += workload.cores ?? 0.1;
      if (!node?.ready || node.cordoned || !isNodeAlive) this.unplaced++;
    }
  }
}

export interface ShownMachine extends ListedMachine {
  isProtectionShown: boolean;
  node?: ShownNode;
  entry?: Entry;
  /** It has an open entry, or had one so lately that a read may still show it as it was before. */
  leaving: boolean;
  /** It may be past `startTimeout`, or past `checkIn.timeout`. */
  overdue: boolean;
  lastStart?: NonNullable<Life["starts"]>[number];
  mayWork: boolean;
  /** For how long passes have been shown this power state, or none at all, and how many of them. */
  unchanged: { forMs: number; reads: number };
  /** For how long it has been shown no other power state. A reply that leaves it out shows no progress. */
  samePowerMs: number;
}

export interface View extends ArmReads {
  machines: ShownMachine[];
  readAt: number;
  asOf: number;
  cluster?: ClusterReads;
  goal?: GoalRange;
  /** How long it is since the pool or what was asked of it last changed. */
  stillMs: number;
  matched: boolean;
}

/** A machine whose last operation failed looks the same when it is stopped and when its power state is left out. */
export const looksDown = ({ power, provisioning, obscured }: ListedMachine): boolean =>
  obscured || power === undefined ? provisioning === "Failed" : power === "stopped" || power === "stopping";

function trackShown(life: Life, machine: ListedMachine, readAt: number): void {
  life.wasShownWhole ||=
    life.activeAt === undefined ||
    machine.provisioning === "Succeeded" ||
    (machine.power === "running" && !machine.obscured);
  if (!machine.obscured && life.shownPower?.power !== String(machine.power))
    life.shownPower = { power: String(machine.power), since: readAt };
  if (machine.phase === "parked") life.shownParkedAt = readAt;
  if (machine.phase === "running" && !machine.obscured) life.shownRunningAt = readAt;
  if (machine.obscured && !looksDown(machine)) return;
  const state = looksDown(machine) ? "down" : String(machine.power);
  if (life.shown?.state !== state) life.shown = { state, since: readAt, readAt, reads: 1 };
  else if (life.shown.readAt < readAt) life.shown = { ...life.shown, readAt, reads: life.shown.reads + 1 };
}

function shownMachine(pool: WatchedPool, { spec }: Stored, machine: ListedMachine, reads: ArmReads): ShownMachine {
  const { now, settings } = pool.sim;
  const startTimeoutMs = startTimeoutOf(spec);
  const life = pool.lifeOf(machine);
  const entry = pool.entryOf(machine);
  const lastStart = life.starts?.findLast(({ sentAt }) => sentAt > (life.bootedAt ?? 0) - startTimeoutMs);
  const bootingAt = Math.min(life.bootingAt ?? pool.watchedAt, lastStart?.sentAt ?? now);
  const isBooting =
    machine.phase === "starting" ||
    (machine.phase === "running" && spec.kubernetes !== undefined) ||
    pool.ci?.isAwaited(machine) === true;
  const member = reads.set?.mode === "Flexible" ? reads.members?.find(({ vmId }) => vmId === machine.vmId) : machine;
  return {
    ...machine,
    protection: member?.protection,
    isProtectionShown: member !== undefined,
    entry,
    leaving: entry !== undefined || now < (life.leavingAt ?? 0) + 2 * settings.leaseMs,
    overdue:
      (isBooting && now + 3 * settings.leaseMs > bootingAt + startTimeoutMs) ||
      (machine.phase === "running" && pool.work.mayNotCount(machine, spec)),
    lastStart,
    // One whose state is hidden may be counted on only if it was known to run.
    mayWork: isUp(machine) || (machine.obscured && life.ranAt !== undefined) || lastStart?.applied === true,
    samePowerMs: now - (life.shownPower?.since ?? now),
    unchanged: { forMs: now - (life.shown?.since ?? now), reads: life.shown?.reads ?? 0 },
  };
}

const MOST_STRAYS = 10;
const mostSinceBatchBegan = new WeakMap<WatchedPool, number>();
const mostWhileHeld = new WeakMap<WatchedPool, number>();

const highestMaximum = (spec?: Stored["spec"]): number =>
  Math.max(spec?.capacity?.max ?? 1000, ...(spec?.schedules ?? []).map(({ max = 0 }) => max));

function goalOf(pool: WatchedPool, stored: Stored, machines: ShownMachine[], readAt: number, cluster?: ClusterReads) {
  const goal = goalBetween(stored, readAt - CLOCK_SKEW, pool.sim.now + CLOCK_SKEW);
  if (!goal) return undefined;
  const { kubernetes, replaces, demand } = stored.spec;
  const carried = pool.primaries().reduce((total, { stored }) => total + highestMaximum(stored?.spec), 0);
  // No pod calls for more than one machine, but for a step over the zones.
  const strays = cluster?.awaitedZones.length && pool.sim.azure.scaleSet(pool.setId).zones.length > 1 ? MOST_STRAYS : 0;
  const mayCount = machines.filter((machine) => isUp(machine) || machine.obscured || machine.lastStart).length;
  const forPods = kubernetes?.autoscale
    ? mayCount + (cluster?.unplaced ?? 0) + strays + missingSpares(stored, machines)
    : 0;
  const { most = 0, mayHold = false } = demand ? pool.work.calledFor(stored.spec) : {};
  // A pool keeps the size that it had when its work became unknown, with the machines that were on their way.
  const { capacity, parked } = pool.truth();
  const heldSize = mayHold ? Math.max(mostWhileHeld.get(pool) ?? 0, capacity - parked) : 0;
  mostWhileHeld.set(pool, heldSize);
  const isUnknown = mayHold && !pool.work.known.isKnownThroughout(pool.sim.now - MINUTE, pool.sim.now);
  const forWork = demand ? Math.max(most + carried, mayHold ? mayCount : 0, isUnknown ? heldSize : 0) : 0;
  goal.most = Math.min(goal.max, Math.max(goal.most + carried, forPods, forWork, replaces ? 1 : 0));
  // A pool that follows its own size keeps the target with which a refresh's batch began, until the batch is replaced.
  const isInBatch = machines.some(({ entry, phase }) => entry?.cause === "outdated" && phase !== "parked");
  const mostInBatch = Math.max(goal.most, isInBatch ? (mostSinceBatchBegan.get(pool) ?? 0) : 0);
  mostSinceBatchBegan.set(pool, mostInBatch);
  if (kubernetes?.autoscale || mayHold) goal.most = Math.min(goal.max, mostInBatch);
  return pool.mayBeRetired() ? { ...goal, min: 0, least: 0 } : goal;
}

function missingSpares({ spec }: Stored, machines: ShownMachine[]): number {
  const idle = machines.filter(({ node, leaving }) => node?.ready && !node.cordoned && !node.hasPods && !leaving);
  const wanted = spec.kubernetes?.spareNodes ?? 0;
  return machines.every(({ phase, node }) => (phase === "running") === (node?.ready === true))
    ? Math.max(0, wanted - idle.length)
    : wanted;
}

/** `observed`: a pass has stored what it made of these reads. */
export function viewOf(pool: WatchedPool, reads: ArmReads, clusterReads: ClusterReads | undefined, observed: boolean) {
  const { stored, sim } = pool;
  const { readAt = sim.now, asOf = sim.now } = reads;
  if (!reads.machines || !stored) return undefined;
  const namesIt = !stored.spec.kubernetes?.cluster?.endsWith(WRONG_CLUSTER);
  // A pass that finds a new cluster in the spec has no use for what it read of the old one.
  const isOfOld = stored.spec.kubernetes && namesIt !== (clusterReads?.source === sim.kubernetes);
  const cluster = isOfOld ? undefined : clusterReads;
  const machines = reads.machines.map((listed): ShownMachine => {
    if (observed) trackShown(pool.lifeOf(listed), listed, readAt);
    const machine = shownMachine(pool, stored, listed, reads);
    const node = cluster?.nodes.get(listed.computerName.toLowerCase());
    const works = machine.phase === "running" && node?.ready && pool.isSetUp(machine);
    pool.hadFailedBirth ||= machine.overdue && !works && pool.lifeOf(machine).createdBy !== "setup";
    return { ...machine, node, overdue: machine.overdue && !works };
  });
  pool.hasWorked ||= stored.spec.replaces !== undefined && machines.some(({ phase }) => phase === "running");
  if (observed && cluster?.complete && pool.autoscaler && cluster.autoscalerGroups?.includes(pool.groupName()))
    pool.autoscaler.shown = true;
  // Nothing can tell a client that an empty pool's spec names the wrong cluster.
  else if (pool.autoscaler && machines.length === 0 && cluster?.nodes.size === 0) pool.autoscaler.shown = false;
  return {
    ...reads,
    readAt,
    asOf,
    machines,
    cluster,
    goal: goalOf(pool, stored, machines, readAt, cluster),
    stillMs: sim.now - Math.max(pool.stirredAt, pool.storedAt),
    matched: matchesSpec(pool),
  } satisfies View;
}

/** For how long a machine that is powered on has been shown no progress toward a Ready Node. */
export function stalledMs({ samePowerMs, node }: ShownMachine, at: number): number {
  return Math.min(samePowerMs, at - (node?.readyChangedAt ?? 0));
}
