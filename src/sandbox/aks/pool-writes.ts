import { type AsyncOperation, acceptCall } from "../../sandbox/arm/operations.ts";
import { type ArmCall, ArmRefusal, type ArmReply, dig, refuse } from "../../sandbox/arm/protocol.ts";
import { strikes } from "../../sandbox/arm/reads.ts";
import { isDeleting, type SimulatedVm, scaleSetStateOf } from "../../sandbox/compute/model.ts";
import { newSet, registerSet } from "../../sandbox/compute/setup.ts";
import { orderWork } from "../../sandbox/compute/work.ts";
import { tearDownSet } from "../../sandbox/compute/writes.ts";
import type { Cause } from "../audit.ts";
import type { World } from "../world.ts";
import { checkLinkedRights } from "./linked-rights.ts";
import { mergedProperties, movesOs } from "./merge.ts";
import {
  type AksCluster,
  countUnderPower,
  type Pool,
  type PoolProperties,
  propertiesOf,
  updateAgentPool,
} from "./model.ts";
import {
  afterAksDelay,
  checkRoom,
  enforceCount,
  isParked,
  keepPoolBusy,
  targetVersion,
  upgradeNodes,
} from "./nodes.ts";
import { findCluster, findPool } from "./reads.ts";
import { nodeNameOf, renderPool } from "./render.ts";
import { admitPool, attachPool, poolAliases, scaleSetSetupFor } from "./setup.ts";
import { validatePool } from "./validation.ts";

export const accept = (call: ArmCall, cluster: AksCluster): ReturnType<typeof acceptCall> =>
  acceptCall(call, "Microsoft.ContainerService", cluster.state.location);

export function checkIdle({ world }: ArmCall, cluster: AksCluster, pool?: Pool): void {
  if (cluster.state.power === "Stopped")
    refuse(400, "OperationNotAllowed", "Operations are not allowed while the managed cluster is stopped.");
  if (!cluster.operation && !pool?.operation) return;
  const code = world.switches.busyPoolCode;
  const message =
    "Operation is not allowed because there's an in progress operation on the node pool or its cluster. Please wait for it to finish before starting a new operation.";
  throw new ArmRefusal(409, { code, message }, { unwrapped: code === "EtagMismatch" });
}

function checkPreconditions(call: ArmCall, pool: Pool | undefined): void {
  const { "if-match": ifMatch, "if-none-match": ifNoneMatch } = call.headers;
  if (!call.world.switches.poolsHaveEtag) return;
  if (ifMatch && ifNoneMatch) refuse(400, "BadRequest", "If-Match and If-None-Match cannot be used together.");
  if (pool && ifMatch && strikes(call, "staleEtag")) updateAgentPool(call.world, pool, {}, { by: "other" });
  const mismatch = ifMatch && (!pool || (ifMatch !== "*" && ifMatch !== scaleSetStateOf(pool).eTag));
  if (mismatch || (pool && ifNoneMatch === "*"))
    refuse(412, "PreconditionFailed", "The condition in the request does not hold for the agent pool's eTag.");
}

function checkSystemPoolRemains(pool: Pool): void {
  const others = [...pool.cluster.pools.values()].filter(
    (each) => each !== pool && propertiesOf(each).mode === "System",
  );
  if (propertiesOf(pool).mode === "System" && others.length === 0)
    refuse(400, "OperationNotAllowed", "There has to be at least one system agent pool.");
}

export function putPool(call: ArmCall): ArmReply {
  checkLinkedRights(call);
  const cluster = findCluster(call);
  const name = call.names[1] ?? "";
  const pool = cluster.pools.get(name.toLowerCase());
  checkPreconditions(call, pool);
  checkIdle(call, cluster, pool);
  return pool ? updatePool(call, pool) : createPool(call, cluster, name);
}

function createPool(call: ArmCall, cluster: AksCluster, name: string): ArmReply {
  if (cluster.pools.size >= 100) refuse(400, "OperationNotAllowed", "A cluster holds at most 100 agent pools.");
  const build = preparePool(call, cluster, name, call.body.properties);
  const { operation, statusHeaders } = accept(call, cluster);
  const pool = build(operation);
  return { status: 201, headers: statusHeaders, body: renderPool(call, pool, scaleSetStateOf(pool)) };
}

/** Refuses a bad pool now, and returns the function that creates a good one. */
export function preparePool(
  { world, cause }: ArmCall,
  cluster: AksCluster,
  name: string,
  requested: unknown,
): (operation: AsyncOperation) => Pool {
  const properties = { ...admitPool(cluster, name, requested), provisioningState: "Creating" };
  const set = newSet(world, "Succeeded", scaleSetSetupFor(world, cluster, name, properties));
  checkRoom(world, set, properties);
  return (operation) => {
    set.aliases.push(...poolAliases(cluster, name));
    // The set comes first, since a simulated cluster looks for it as soon as it hears of the pool.
    registerSet(world, set, { by: "aks", call: cause.call });
    const pool = attachPool(world, cluster, name, properties, set, cause);
    keepPoolBusy(world, pool, operation, {}, cause);
    afterAksDelay(world, operation, () => enforceCount(world, pool, operation, cause));
    return pool;
  };
}

function updatePool(call: ArmCall, pool: Pool): ArmReply {
  const { world, cause } = call;
  const before = propertiesOf(pool);
  const next = mergedProperties(call, pool);
  validatePool(pool.cluster, pool.key, next);
  if (next.mode !== "System") checkSystemPoolRemains(pool);
  checkPowerChange(before, next);
  const running = next.powerState.code === "Running";
  const keepsStated = running && next.count > 0 && world.switches.poolStartTakesCount;
  if (next.powerState.code !== before.powerState.code && !keepsStated)
    next.count = countUnderPower(pool, next.powerState.code);
  if (running) checkRoom(world, pool.set, next);
  const rollsBack = dig(call.body, "properties", "nodeImageVersion") != null;
  const upgrades =
    running && (rollsBack || pool.upgradeOpen || targetVersion(pool, next) !== before.currentOrchestratorVersion);
  const reimages = running && movesOs(before, next);
  const state = upgrades ? "Upgrading" : reimages ? world.switches.osMoveState : busyState(before, next);

  const { operation, statusHeaders } = accept(call, pool.cluster);
  keepPoolBusy(world, pool, operation, { ...next, provisioningState: state }, cause);
  if (upgrades || reimages) upgradeNodes(world, pool, operation, cause);
  else afterAksDelay(world, operation, () => enforceCount(world, pool, operation, cause));
  return { status: 200, headers: statusHeaders, body: renderPool(call, pool, scaleSetStateOf(pool)) };
}

function checkPowerChange(before: PoolProperties, next: PoolProperties): void {
  const { code } = next.powerState;
  if (code !== "Running" && code !== "Stopped")
    refuse(400, "InvalidParameter", "powerState.code must be Running or Stopped.");
  if (code === "Running") return;
  if (before.powerState.code === "Stopped")
    refuse(400, "OperationNotAllowed", "A stopped agent pool can only be started or deleted.");
  if (next.mode === "System" || before.provisioningState !== "Succeeded") {
    refuse(400, "OperationNotAllowed", "Only a user pool in the Succeeded state can be stopped.");
  }
}

function busyState(before: PoolProperties, next: PoolProperties): string {
  if (next.powerState.code !== before.powerState.code)
    return next.powerState.code === "Stopped" ? "Stopping" : "Starting";
  return next.count === before.count ? "Updating" : "Scaling";
}

/** Takes the named nodes without cordon or drain. `count` drops only when the operation ends. */
export function deleteMachines(call: ArmCall): ArmReply {
  const { world, cause } = call;
  const pool = findPool(call);
  checkIdle(call, pool.cluster, pool);
  const machines = namedNodes(call, pool);
  const { deleteMachinesOnParked, deleteMachinesInDeallocateMode } = world.switches;
  if (deleteMachinesOnParked === "refused" && machines.some(isParked))
    refuse(400, "InvalidParameter", "A deallocated machine cannot be deleted.", "machineNames");
  const counted = machines.filter(
    (machine) => !isDeleting(machine) && (!isParked(machine) || deleteMachinesOnParked === "deletesAndLowersCount"),
  );
  const { mode, count, scaleDownMode } = propertiesOf(pool);
  if (mode === "System" && counted.length >= count)
    refuse(400, "OperationNotAllowed", "A system pool must keep at least one node.");
  const parks = scaleDownMode === "Deallocate" && deleteMachinesInDeallocateMode === "parks";

  const { operation, headers } = accept(call, pool.cluster);
  const kinds = new Map(
    machines.map((machine) => [machine, parks && !isParked(machine) ? "deallocate" : "delete"] as const),
  );
  for (const [machine, kind] of kinds) orderWork(world, machine, { kind, operation, cause });
  operation.onEnd(() => {
    const gone = counted.filter(
      (machine) => !scaleSetStateOf(machine).exists || (kinds.get(machine) === "deallocate" && isParked(machine)),
    );
    updateAgentPool(world, pool, { count: Math.max(0, propertiesOf(pool).count - gone.length) }, cause);
  });
  keepPoolBusy(world, pool, operation, { provisioningState: "DeletingMachines" }, cause);
  return { status: 202, headers };
}

function namedNodes({ body }: ArmCall, pool: Pool): SimulatedVm[] {
  const names = body.machineNames;
  if (!Array.isArray(names) || names.length === 0)
    refuse(400, "InvalidParameter", "machineNames must name at least one machine.", "machineNames");
  const nodes = new Map(
    [...pool.set.machines.values()].map((machine) => [nodeNameOf(scaleSetStateOf(machine)), machine]),
  );
  return [...new Set(names)].map(
    (name) =>
      nodes.get(name) ??
      refuse(400, "InvalidParameter", `Cannot find the machine ${name} in agent pool ${pool.key}.`, "machineNames"),
  );
}

export function deletePool(call: ArmCall): ArmReply {
  const pool = findCluster(call).pools.get(call.names[1]?.toLowerCase() ?? "");
  if (!pool) return { status: 204 };
  checkPreconditions(call, pool);
  // A delete preempts the pool's own operation, so only the cluster's stands in its way.
  checkIdle(call, pool.cluster);
  checkSystemPoolRemains(pool);
  const { operation, headers } = accept(call, pool.cluster);
  tearDownPool(call.world, pool, operation, call.cause);
  return { status: 202, headers };
}

export function tearDownPool(world: World, pool: Pool, operation: AsyncOperation, cause: Cause): void {
  operation.onEnd(({ status }) => {
    if (status !== "Succeeded" || !scaleSetStateOf(pool).exists) return;
    pool.cluster.pools.delete(pool.key);
    updateAgentPool(world, pool, {}, cause, false);
  });
  keepPoolBusy(world, pool, operation, { provisioningState: "Deleting" }, cause);
  tearDownSet(world, pool.set, operation, cause);
}
