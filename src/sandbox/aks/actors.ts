import { raiseCallEvent } from "../../sandbox/arm/events.ts";
import { AsyncOperation } from "../../sandbox/arm/operations.ts";
import type { Json } from "../../sandbox/arm/protocol.ts";
import { scaleSetStateOf } from "../../sandbox/compute/model.ts";
import { setType } from "../../sandbox/compute/render.ts";
import type { Others } from "../others.ts";
import type { SetRef } from "../truth.ts";
import type { World } from "../world.ts";
import { readOnlyFields } from "./defaults.ts";
import { withValue } from "./merge.ts";
import { propertiesOf, type TagPolicy, updateAgentPool } from "./model.ts";
import { enforceCount } from "./nodes.ts";
import { shownCount } from "./render.ts";
import { resolveCluster, resolvePool } from "./setup.ts";

/** What AKS, Azure Policy and other people do to clusters. A boolean result is false if AKS refused. */
export class AksActors {
  constructor(
    private readonly world: World,
    private readonly others: Others,
  ) {}

  /** Someone's careful PUT: the pool as it is, with these properties changed. It can scale, upgrade or stop. */
  updatePool(ref: SetRef, changes: Json): boolean {
    const pool = resolvePool(this.world, ref);
    const { id, properties } = scaleSetStateOf(pool);
    const kept = Object.entries(properties).filter(
      ([field]) => field !== "nodeImageVersion" && !readOnlyFields.includes(field),
    );
    const count = shownCount(this.world, pool, properties);
    return this.accepted("PUT", id, { properties: { ...Object.fromEntries(kept), count, ...changes } });
  }

  deletePool(ref: SetRef): boolean {
    return this.accepted("DELETE", scaleSetStateOf(resolvePool(this.world, ref)).id);
  }

  /** Forces every pool's scale set back to its count. A version upgrades the control plane only. */
  updateCluster(ref: SetRef, kubernetesVersion?: string): boolean {
    return this.accepted("PUT", resolveCluster(this.world, ref).state.id, { properties: { kubernetesVersion } });
  }

  stopCluster(ref: SetRef): boolean {
    return this.accepted("POST", `${resolveCluster(this.world, ref).state.id}/stop`);
  }

  startCluster(ref: SetRef): boolean {
    return this.accepted("POST", `${resolveCluster(this.world, ref).state.id}/start`);
  }

  /** AKS's autoscaler moves the count, within the pool's bounds. It writes to the scale set, so the pool is never busy. */
  autoscale(ref: SetRef, wanted: number): boolean {
    const { world } = this;
    const pool = resolvePool(world, ref);
    const { enableAutoScaling, minCount = 0, maxCount = 0, powerState } = propertiesOf(pool);
    if (!enableAutoScaling || pool.operation || powerState.code !== "Running") return false;
    const operation = new AsyncOperation(world);
    updateAgentPool(world, pool, { count: Math.min(Math.max(wanted, minCount), maxCount) }, { by: "aks" });
    enforceCount(world, pool, operation, { by: "aks" });
    const write = {
      method: "PUT",
      path: scaleSetStateOf(pool.set).id,
      rbacAction: `${setType}/write`,
      correlationId: world.random.guid(),
    };
    operation.onEnd(({ status }) => raiseCallEvent(world, write, status, true));
    return true;
  }

  setTagPolicy(ref: SetRef, policy: TagPolicy): void {
    resolveCluster(this.world, ref).tagPolicy = policy;
  }

  setKubeconfig(ref: SetRef, kubeconfig: string): void {
    resolveCluster(this.world, ref).kubeconfig = kubeconfig;
  }

  /** A field that no SDK knows, at a dotted path. A PUT that leaves it out loses it, and the audit log says so. */
  addNovelField(ref: SetRef, dottedPath: string, value: unknown): void {
    const pool = resolvePool(this.world, ref);
    const path = dottedPath.split(".");
    const [top = "", ...rest] = path;
    const existing = propertiesOf(pool)[top];
    // Under a parent that is itself new, leaving out the parent loses the field too.
    for (const novel of existing === undefined ? [[top], path] : [path]) {
      if (!pool.novelFields.some((known) => known.join() === novel.join())) pool.novelFields.push(novel);
    }
    updateAgentPool(this.world, pool, { [top]: withValue(existing, rest, value) }, { by: "aks" });
  }

  private accepted(method: string, path: string, body?: unknown): boolean {
    return this.others.call(method, path, body).status < 300;
  }
}
