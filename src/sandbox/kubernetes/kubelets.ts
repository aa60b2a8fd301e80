import type { PoolState } from "../../sandbox/aks/model.ts";
import type { VmState } from "../../sandbox/compute/model.ts";
import type { Cause, ChangeRecord } from "../audit.ts";
import type { SimulatedAzure } from "../azure.ts";
import type { SetRef } from "../truth.ts";
import { type NodeManifest, type NodeSetup, nodeManifest } from "./manifests.ts";

/** Kubernetes' defaults where it has one; `joinMs`, `setupMs` and `backInServiceMs` are assumptions. */
export const assumedClusterTimings = {
  joinMs: 30_000,
  setupMs: 240_000,
  /** How long a silent Node still shows Ready. */
  unreadyAfterMs: 40_000,
  /** How long a Node that was shut down keeps its out-of-service taint after it is Ready again. */
  backInServiceMs: 2_000,
  /** How long pods stay on an unreachable Node before they are deleted. */
  strandedMs: 300_000,
  scheduleMs: 1_000,
  /** The longest from the scheduler's choice of a Node to the pod showing on it. */
  bindMs: 0,
  graceMs: 10_000,
};

export type ClusterTimings = typeof assumedClusterTimings;

/** For a demo: every duration divided by `factor`. */
export function fasterClusterTimings(factor: number): Partial<ClusterTimings> {
  return Object.fromEntries(Object.entries(assumedClusterTimings).map(([name, ms]) => [name, Math.ceil(ms / factor)]));
}

/** What kubelets and the node controllers do to a control plane, be it simulated or real. */
export type NodeRegistry = {
  /** Registers the Node, or takes over the one of that name, and reports it Ready as of `since`. */
  report(node: NodeManifest, since: number, startup: { taints: string[]; evenIfKnown: boolean }): void;
  /** Replaces the labels and taints that came from `before`. */
  reconfigure(before: NodeManifest, after: NodeManifest): void;
  liftTaints(name: string, keys: string[]): void;
  /** The machine has stopped, which the control plane has yet to notice. */
  fallSilent(name: string, machine: VmState, cause: Cause): void;
  markUnreachable(name: string): void;
};

type Member = { setup: NodeSetup; pool?: PoolState };

const longAgoMs = 3_600_000;

const isAlive = (machine: VmState | undefined): boolean =>
  machine?.exists === true && machine.power === "running" && machine.provisioning !== "Deleting";

/** Turns what happens to machines into what happens to Nodes. */
export class Kubelets {
  private readonly members = new Map<string, Member>();
  /** Counts each Node's boots and stops, so that a step planned before the latest one is dropped. */
  private readonly epochs = new Map<string, number>();

  constructor(
    private readonly azure: SimulatedAzure,
    private readonly registry: NodeRegistry,
    private readonly timings: ClusterTimings,
    private readonly aksId?: string,
  ) {
    azure.onChange((change) => this.follow(change));
    for (const { history } of azure.world.clusters.get(aksId ?? "")?.pools.values() ?? []) {
      this.join(history.current.scaleSetId, {}, history.current);
    }
  }

  /** The set's machines become Nodes. Those that exist are taken to have joined long ago. */
  join(ref: SetRef, setup: NodeSetup, pool?: PoolState): void {
    const { id } = this.azure.scaleSet(ref);
    const member = { setup, pool: pool ?? this.members.get(id)?.pool };
    this.members.set(id, member);
    for (const machine of this.azure.machines(id).all) {
      if (machine.provisioning === "Creating" || setup.neverJoins?.(machine)) continue;
      const node = this.manifest(machine, member);
      this.registry.report(node, this.azure.world.now - longAgoMs, { taints: [], evenIfKnown: false });
      if (isAlive(machine)) continue;
      this.registry.fallSilent(node.name, machine, { by: "setup" });
      this.registry.markUnreachable(node.name);
    }
  }

  /** The kubelet of a running machine that had not joined gets through at last. */
  joinLate(machine: VmState): void {
    const member = this.members.get(machine.setId);
    if (member && isAlive(machine))
      this.registry.report(this.manifest(machine, member), this.azure.world.now, { taints: [], evenIfKnown: false });
  }

  private follow(change: ChangeRecord): void {
    if (change.kind === "agentPool" && change.after.clusterId === this.aksId) this.followPool(change.after);
    const member = change.kind === "machine" && this.members.get(change.after.setId);
    if (!member || isAlive(change.before) === isAlive(change.after)) return;
    const machine = change.after;
    const name = machine.computerName.toLowerCase();
    const epoch = (this.epochs.get(name) ?? 0) + 1;
    this.epochs.set(name, epoch);
    const later = (delayMs: number, step: () => void): void =>
      this.azure.world.timeline.after(delayMs, () => this.epochs.get(name) === epoch && step());
    if (!isAlive(machine)) {
      this.registry.fallSilent(name, machine, change.cause);
      // Not dropped by a new boot: the Node goes unready unless a kubelet has reported by then.
      this.azure.world.timeline.after(this.timings.unreadyAfterMs, () => this.registry.markUnreachable(name));
    } else if (!member.setup.neverJoins?.(machine)) {
      const { startupTaints = [], setupMs = this.timings.setupMs, setsUpEveryBoot = false } = member.setup;
      const startup = { taints: startupTaints, evenIfKnown: setsUpEveryBoot };
      later(this.timings.joinMs, () =>
        this.registry.report(this.manifest(machine, member), this.azure.world.now, startup),
      );
      if (startupTaints.length > 0)
        later(this.timings.joinMs + setupMs, () => this.registry.liftTaints(name, startupTaints));
    }
  }

  private followPool(pool: PoolState): void {
    const member = this.members.get(pool.scaleSetId);
    if (!pool.exists) return;
    if (!member) {
      this.join(pool.scaleSetId, {}, pool);
      return;
    }
    const before = { ...member };
    member.pool = pool;
    const settings = (state?: PoolState): string =>
      JSON.stringify([state?.properties.nodeLabels, state?.properties.nodeTaints, state?.properties.osSKU]);
    if (settings(before.pool) === settings(pool)) return;
    for (const machine of this.azure.machines(pool.scaleSetId).all) {
      this.registry.reconfigure(this.manifest(machine, before), this.manifest(machine, member));
    }
  }

  private manifest(machine: VmState, { setup, pool }: Member): NodeManifest {
    return nodeManifest(machine, this.azure.scaleSet(machine.setId), setup, pool);
  }
}
