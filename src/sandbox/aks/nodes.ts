import { AsyncOperation, succeeded } from "../../sandbox/arm/operations.ts";
import { ArmRefusal } from "../../sandbox/arm/protocol.ts";
import { growBy, pickVictims, undeletedVms } from "../../sandbox/compute/capacity.ts";
import {
  changeMachine,
  changeSet,
  type SimulatedScaleSet,
  type SimulatedVm,
  scaleSetStateOf,
  type WorkKind,
} from "../../sandbox/compute/model.ts";
import { quotaError, subnetError } from "../../sandbox/compute/room.ts";
import { orderWork } from "../../sandbox/compute/work.ts";
import type { Cause } from "../audit.ts";
import type { World } from "../world.ts";
import { type Pool, type PoolProperties, propertiesOf, updateAgentPool } from "./model.ts";
import { resolveVersion } from "./versions.ts";

export const isParked = (machine: SimulatedVm): boolean =>
  scaleSetStateOf(machine).power?.startsWith("dealloc") === true;
const activeIn = (set: SimulatedScaleSet): SimulatedVm[] => undeletedVms(set).filter((machine) => !isParked(machine));

export function scaleSetTags(name: string, properties: PoolProperties): Record<string, string> {
  return {
    ...properties.tags,
    "aks-managed-poolName": name,
    "aks-managed-orchestrator": `Kubernetes:${properties.currentOrchestratorVersion}`,
  };
}

/** Refuses a count that there is no quota or subnet for, where the switches say that this happens at once. */
export function checkRoom(world: World, set: SimulatedScaleSet, { count, scaleDownMode }: PoolProperties): void {
  const added = count - (scaleDownMode === "Deallocate" ? undeletedVms(set) : activeIn(set)).length;
  const noQuota = world.switches.quotaFails === "atOnce" && quotaError(world, scaleSetStateOf(set), added);
  const error = noQuota || (world.switches.fullSubnetFails === "atOnce" && subnetError(set, added));
  if (error) throw new ArmRefusal(400, error);
}

/** Runs one step of an operation after AKS's own delay, unless a fault has doomed the operation. */
export function afterAksDelay(world: World, operation: AsyncOperation, step: () => void): void {
  const done = operation.addPart();
  world.timeline.after(world.timings.poolOperationMs, () =>
    operation.unlessHung(() => {
      if (operation.fate === undefined || operation.fate.kind === "hangs") step();
      done(succeeded);
    }),
  );
}

/** Keeps the pool busy until the operation ends, and leaves it Failed if that fails. */
export function keepPoolBusy(
  world: World,
  pool: Pool,
  operation: AsyncOperation,
  patch: Partial<PoolProperties>,
  cause: Cause,
): void {
  pool.operation = operation;
  updateAgentPool(world, pool, { ...patch, status: undefined }, cause);
  operation.onEnd(({ status, error }) => {
    if (pool.operation !== operation) return;
    pool.operation = undefined;
    updateAgentPool(world, pool, { provisioningState: status, status: error && { provisioningError: error } }, cause);
  });
}

/** Forces the pool's scale set to `count` active machines, whatever anyone has done to it. AKS picks the victims. */
export function enforceCount(world: World, pool: Pool, operation: AsyncOperation, { call }: Cause): void {
  const { set } = pool;
  if (!scaleSetStateOf(set).exists || propertiesOf(pool).provisioningState === "Deleting") return;
  const { enableAutoScaling, minCount = 0, count, powerState } = propertiesOf(pool);
  const stopped = powerState.code === "Stopped";
  if (enableAutoScaling && count < minCount && !stopped)
    updateAgentPool(world, pool, { count: minCount }, { by: "aks", call });
  const properties = propertiesOf(pool);
  // Stopping deletes the machines in either mode.
  const parks = properties.scaleDownMode === "Deallocate" && !stopped;
  const order = (machines: SimulatedVm[], kind: WorkKind, by: Cause["by"]): void => {
    for (const machine of machines) orderWork(world, machine, { kind, operation, cause: { by, call } });
  };
  const active = activeIn(set);
  const parked = undeletedVms(set).filter(isParked);
  const missing = (stopped ? 0 : properties.count) - active.length;
  const woken = parks ? parked.slice(0, Math.max(0, missing)) : [];
  if (!parks) order(parked, "delete", "aks");
  order(woken, "start", "aks");
  order(pickVictims(active, -missing), parks ? "deallocate" : "delete", "aksChoice");
  if (missing > woken.length) growBy(world, set, missing - woken.length, operation, { by: "aks", call });
  const tags = scaleSetTags(pool.key, properties);
  if (JSON.stringify(tags) !== JSON.stringify(scaleSetStateOf(set).tags))
    changeSet(world, set, { tags, etag: scaleSetStateOf(set).etag + 1 }, { by: "aks", call });
}

export function targetVersion(pool: Pool, { orchestratorVersion, currentOrchestratorVersion }: PoolProperties): string {
  return resolveVersion(orchestratorVersion, currentOrchestratorVersion, pool.cluster.state.currentVersion);
}

/** Adds surge nodes, updates the others in place, and takes the surge away. A failed upgrade leaves the surge. */
export function upgradeNodes(world: World, pool: Pool, operation: AsyncOperation, { call }: Cause): void {
  const cause: Cause = { by: "aks", call };
  const { count, upgradeSettings, scaleSetPriority } = propertiesOf(pool);
  const maxSurge = String(upgradeSettings.maxSurge ?? (scaleSetPriority === "Spot" ? "0" : "1"));
  const surge = Math.min(
    count,
    maxSurge.endsWith("%") ? Math.ceil((count * Number.parseInt(maxSurge, 10)) / 100) : Number(maxSurge),
  );
  const mark = (latestModelApplied: boolean): void => {
    for (const machine of activeIn(pool.set)) changeMachine(world, machine, { latestModelApplied }, cause);
  };
  pool.upgradeOpen = true;
  pool.lastUpgrade = operation;
  mark(false);
  const surging = new AsyncOperation(world);
  const missing = count + surge - activeIn(pool.set).length;
  if (missing > 0) growBy(world, pool.set, missing, surging, cause);
  const done = operation.addPart();
  surging.onEnd((outcome) => {
    if (outcome.status === "Succeeded") {
      afterAksDelay(world, operation, () => {
        mark(true);
        pool.upgradeOpen = false;
        updateAgentPool(world, pool, { currentOrchestratorVersion: targetVersion(pool, propertiesOf(pool)) }, cause);
        enforceCount(world, pool, operation, cause);
      });
    }
    done(outcome);
  });
}

/** What AKS does, unasked, when a machine of the pool changes. */
export function followMachine(world: World, pool: Pool, machine: SimulatedVm, cause: Cause): void {
  const { count, scaleDownMode } = propertiesOf(pool);
  const seen = scaleSetStateOf(machine);
  const direct = cause.by !== "aks" && cause.by !== "aksChoice" && !pool.operation;
  if (cause.by === "eviction" && !seen.exists) {
    updateAgentPool(world, pool, { count: Math.max(0, count - 1) }, cause);
  } else if (direct && world.switches.countFollowsScaleSet && activeIn(pool.set).length !== count) {
    updateAgentPool(world, pool, { count: activeIn(pool.set).length }, cause);
  }
  if (scaleDownMode === "Delete" && seen.power === "deallocated" && seen.provisioning !== "Deleting")
    removeParkedLater(world, pool, machine);
}

/** In Delete mode AKS removes a deallocated machine, whoever parked it. */
export function removeParkedLater(world: World, pool: Pool, machine: SimulatedVm): void {
  const seen = scaleSetStateOf(machine);
  world.timeline.after(world.timings.aksCleanUpMs, () => {
    if (scaleSetStateOf(machine) !== seen || propertiesOf(pool).scaleDownMode !== "Delete") return;
    orderWork(world, machine, { kind: "delete", operation: new AsyncOperation(world), cause: { by: "aks" } });
  });
}
