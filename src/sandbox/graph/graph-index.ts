import type { PoolState } from "../../sandbox/aks/model.ts";
import type { ScaleSetState, VmState } from "../../sandbox/compute/model.ts";
import type { ChangeRecord } from "../audit.ts";
import type { AutoscaleSettingState, AutoscaleSettings } from "../autoscale.ts";
import type { World } from "../world.ts";

type RowChange = ChangeRecord | { kind: "autoscaleSetting"; at: number; after: AutoscaleSettingState };

/** Resource Graph's copy of the world, which follows it at a distance. What a test sets up counts as long there. */
export class GraphIndex {
  /** How long a change takes to reach its row. `Infinity` misses every change until it is lowered again. */
  lagMs: number;
  /** The share of rows that an answer leaves out, as happens when pages shift. */
  skippedShare = 0;
  /** Subscriptions that the caller may not read, in lower case. Their rows are left out without a word. */
  readonly hidden = new Set<string>();

  readonly sets = new Map<string, ScaleSetState>();
  /** By the id of their set, then by vmId. */
  readonly machines = new Map<string, Map<string, VmState>>();
  readonly pools = new Map<string, PoolState>();
  readonly autoscaleSettings = new Map<string, AutoscaleSettingState>();
  private readonly onTheirWay: RowChange[] = [];

  constructor(private readonly world: World) {
    this.lagMs = world.timings.graphLagMs;
    world.audit.changeListeners.add((change) => this.receive(change, change.cause.by === "setup"));
  }

  follow({ listeners }: AutoscaleSettings): void {
    listeners.add((after, isOld) => this.receive({ kind: "autoscaleSetting", at: this.world.now, after }, isOld));
  }

  catchUp(): void {
    const waiting = this.onTheirWay.findIndex(({ at }) => at + this.lagMs > this.world.now);
    for (const change of this.onTheirWay.splice(0, waiting < 0 ? Infinity : waiting)) this.apply(change);
  }

  private receive(change: RowChange, isOld: boolean): void {
    if (isOld) this.apply(change);
    else this.onTheirWay.push(change);
    this.catchUp();
  }

  private apply({ kind, after }: RowChange): void {
    if (kind === "scaleSet") keep(this.sets, after.id, after);
    else if (kind === "agentPool") keep(this.pools, after.id, after);
    else if (kind === "autoscaleSetting") keep(this.autoscaleSettings, after.id, after);
    else if (kind === "machine" || this.world.switches.standbyVms !== "unlisted") {
      const members = this.machines.get(after.setId) ?? new Map<string, VmState>();
      keep(members, after.vmId, after);
      if (members.size > 0) this.machines.set(after.setId, members);
      else this.machines.delete(after.setId);
    }
  }
}

function keep<State extends { exists: boolean }>(rows: Map<string, State>, key: string, state: State): void {
  if (state.exists) rows.set(key, state);
  else rows.delete(key);
}
