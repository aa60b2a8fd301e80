// What a read would show of a pool once Azure has done as it was asked. Previews play the planner against this.
import type { RawProperties } from "../../model/agent-pool/field.ts";
import { groupBy, isObject, sum, take } from "../../model/collections.ts";
import { digest } from "../../model/digest.ts";
import type { InstanceId, SeenMachine } from "../../model/machine.ts";
import type { AgentPool, Found, ManagedCluster, Observation } from "../../model/observation.ts";
import { type Operation, type Write, wasAccepted } from "../../model/operation.ts";
import { type AgentPoolId, scaleSetId } from "../../model/resource-id.ts";
import { READ_LAG } from "../../model/time.ts";
import { hasFailedState, isBusy } from "../facts/agent-pool.ts";
import { leaving, sparesAmong } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";

const RUNNING = { provisioning: "Succeeded", power: "running", failure: undefined } as const;
const PARKED = { provisioning: "Succeeded", power: "deallocated", failure: undefined } as const;

const isDeallocated = ({ power }: SeenMachine): boolean => power === "deallocated";

/**
 * The pool once all that was under way at its read has ended. `operations` include those of the plan made from it.
 * Whatever may still add a machine does, so that a preview never shows fewer stops than there will be.
 */
export function afterWorkUnderWay(facts: Facts, operations: readonly Operation[]): Found {
  // Growths that are conditional on one ETag cannot both land.
  const lastGrowth = operations.findLast(({ growth }) => growth);
  const landing = facts.operations.filter(
    (operation) => wasAccepted(operation) || (operation.phase === "unanswered" && operation.id === lastGrowth?.id),
  );
  const owed = sum(landing.map(({ kind, growth }) => (kind === "grow" ? (growth?.awaited ?? 0) : 0)));
  const spares = new Set(sparesAmong(facts));
  const kept = facts.machines.filter((machine) => !spares.has(machine));
  const listed = withMachines({ ...facts.found, upgrading: false }, kept.flatMap(settled));
  const found = grownBy(listed, owed);
  const { agentPool: pool } = found;
  if (!pool) return found;
  const isDeleting = pool.provisioningState !== "Scaling" && landing.some(({ kind }) => kind === "delete");
  const isResizing = isBusy(pool) && !isDeleting;
  const unshown = landing.findLast((operation) => operation.put && mayPredate(facts, pool, operation));
  const count = unshown?.put?.count ?? (isResizing ? pool.count : undefined);
  const agentPool = { ...pool, ...idle(pool), cluster: { ...pool.cluster, ...idle(pool.cluster) } };
  if (count !== undefined) {
    // The write may well have ended, and then a parked node that is to be deleted takes a call of its own.
    const entered = new Set(leaving(facts).map(({ machine }) => machine.vmId));
    const after = afterPoolPut({ ...found, agentPool }, agentPool, { count });
    const stay = new Set(after.machines.map(({ vmId }) => vmId));
    const doomed = found.machines.filter(
      (each) => isDeallocated(each) && entered.has(each.vmId) && !stay.has(each.vmId),
    );
    return doomed.length > 0 ? withMachines(after, [...after.machines, ...doomed]) : after;
  }
  // The count may be mended for the nodes that were added behind AKS's back, and then whatever they held back goes ahead.
  // Where that write would delete parked nodes, it is left for a played pass to make, so that they are counted.
  const deletesParked = pool.properties.scaleDownMode !== "Deallocate" && found.machines.some(isDeallocated);
  const taken = pool.stopped || deletesParked ? 0 : activeIn(found).length;
  return { ...found, agentPool: { ...agentPool, count: Math.max(pool.count, taken) } };
}

/** A write that nobody has polled may have ended long ago, and someone may have changed the pool since. */
function mayPredate({ now }: Facts, pool: AgentPool, { put, sentAt }: Operation): boolean {
  return isBusy(pool) || (put?.etag ? pool.etag === put.etag : now < sentAt + READ_LAG);
}

function idle(resource: { provisioningState: string }): { provisioningState?: string } {
  return isBusy(resource) ? { provisioningState: "Succeeded" } : {};
}

function settled({ seen, stage, parkedAt, boot, entry }: Machine): SeenMachine[] {
  if (stage === "deleting") return [];
  const isUntold = stage === "unknown" && seen.power !== "running";
  if (stage === "parking" || (isUntold && parkedAt !== undefined && !boot && !entry)) return [{ ...seen, ...PARKED }];
  // One that has failed and still has no power state is about to be taken for down, and repaired.
  if (isUntold && seen.power === "none" && seen.provisioning === "Failed") return [seen];
  if (stage === "starting" || isUntold) return [{ ...seen, ...RUNNING }];
  const provisioning = seen.provisioning === "Failed" ? "Failed" : "Succeeded";
  return [{ ...seen, provisioning, power: seen.power === "stopping" ? "stopped" : seen.power }];
}

/** An agent pool that AKS is still creating comes to have a scale set. */
export function afterCreation(observation: Observation): Observation {
  if (observation.kind !== "bare" || !isBusy(observation.agentPool)) return observation;
  const { resource, cluster, properties } = observation.agentPool;
  return createdPool(resource, cluster, properties);
}

export function afterWrite(before: Observation, write: Write, { growth }: Operation): Observation {
  if (before.kind !== "found") {
    const cluster = before.kind === "bare" ? before.agentPool.cluster : before.kind === "absent" && before.cluster;
    return cluster && write.kind === "putPool" ? createdPool(write.pool, cluster, write.properties) : before;
  }
  const { agentPool } = before;
  if (write.kind === "putPool") return agentPool ? afterPoolPut(before, agentPool, write.properties) : before;
  if (write.kind === "grow") return withoutSurge(grownBy(before, growth?.awaited ?? 0));
  const named = new Set(write.machines.map(({ vmId }) => vmId));
  const isNamed = ({ vmId }: SeenMachine): boolean => named.has(vmId);
  if (write.kind === "start") return withoutSurge(changed(before, isNamed, RUNNING));
  if (write.kind === "deallocate") return changed(before, isNamed, PARKED);
  const after = without(before, isNamed);
  const gone = activeIn(before).length - activeIn(after).length;
  return agentPool ? { ...after, agentPool: { ...agentPool, count: Math.max(0, agentPool.count - gone) } } : after;
}

/** In a pool that has failed, machines above the count look like an upgrade's surge, which would hold every stop. */
function withoutSurge(found: Found): Found {
  const { agentPool: pool } = found;
  if (!pool || !hasFailedState(pool)) return found;
  return { ...found, agentPool: { ...pool, count: Math.max(pool.count, activeIn(found).length) } };
}

/** AKS forces the scale set to the count. It wakes parked nodes first, or deletes them unless its mode is Deallocate. */
function afterPoolPut(before: Found, pool: AgentPool, written: RawProperties): Found {
  const merged = { ...pool.properties, ...written };
  const properties = { ...merged, currentOrchestratorVersion: merged.orchestratorVersion };
  const stopped = isObject(merged.powerState) && merged.powerState.code === "Stopped";
  const count = Number(merged.count);
  const etag = digest([pool.etag]);
  const agentPool = { ...pool, properties, count, stopped, etag, provisioningState: "Succeeded" };
  const parks = merged.scaleDownMode === "Deallocate" && !stopped;
  const found = parks ? { ...before, agentPool } : without({ ...before, agentPool }, isDeallocated);
  const missing = (stopped ? 0 : count) - activeIn(found).length;
  if (missing < 0) {
    const victims = new Set(activeIn(found).slice(missing));
    return parks ? changed(found, (each) => victims.has(each), PARKED) : without(found, (each) => victims.has(each));
  }
  const woken = new Set(take(found.machines.filter(isDeallocated), missing));
  const awake = changed(found, (each) => woken.has(each), RUNNING);
  return grownBy(awake, missing - woken.size);
}

function createdPool(resource: AgentPoolId, cluster: ManagedCluster, properties: RawProperties): Found {
  const { vmSize, availabilityZones, scaleSetPriority, osDiskType } = properties;
  const set: Found["set"] = {
    resource: scaleSetId(resource.subscription, cluster.nodeGroup, `aks-${resource.name}`),
    orchestration: "Uniform",
    location: "",
    sku: { name: String(vmSize) },
    osDisk: {},
    capacity: 0,
    updating: false,
    tags: {},
    zones: Array.isArray(availabilityZones) ? availabilityZones.map(String) : [],
    spot: scaleSetPriority === "Spot",
    ephemeralDisk: osDiskType === "Ephemeral",
    overprovisions: false,
    upgradesItself: false,
  };
  const state = { count: 0, stopped: false, provisioningState: "Succeeded" };
  const pool = { ...state, resource, properties, cluster: { ...cluster, ...idle(cluster) } };
  return afterPoolPut({ kind: "found", set, machines: [], upgrading: false }, pool, properties);
}

function activeIn({ machines }: Found): SeenMachine[] {
  return machines.filter((machine) => !isDeallocated(machine));
}

function withMachines(found: Found, machines: readonly SeenMachine[]): Found {
  const { set } = found;
  return { ...found, machines, set: { ...set, capacity: machines.length, updating: false, etag: digest([set.etag]) } };
}

function changed(found: Found, isChosen: (machine: SeenMachine) => boolean, change: Partial<SeenMachine>): Found {
  const machines = found.machines.map((machine) => (isChosen(machine) ? { ...machine, ...change } : machine));
  return withMachines(found, machines);
}

function without(found: Found, isChosen: (machine: SeenMachine) => boolean): Found {
  const machines = found.machines.filter((machine) => !isChosen(machine));
  return withMachines(found, machines);
}

/** Azure keeps the zones even. */
function grownBy(found: Found, count: number): Found {
  const inZone = groupBy(found.machines, ({ zone }) => zone);
  const zones = found.set.zones.map((name) => ({ name, size: inZone.get(name)?.length ?? 0 }));
  const added = Array.from({ length: count }, (_, position) => {
    const [emptiest] = zones.sort((a, b) => a.size - b.size);
    if (emptiest) emptiest.size++;
    return newMachine(found, `new-${digest([found.set.etag, position]).slice(0, 8)}` as InstanceId, emptiest?.name);
  });
  return withMachines(found, [...found.machines, ...added]);
}

function newMachine({ set }: Found, id: InstanceId, zone: string | undefined): SeenMachine {
  const key = `${set.resource.key}/virtualmachines/${id.toLowerCase()}`;
  const names = { name: "a new machine", computerName: id };
  return { ...RUNNING, ...names, id, vmId: key, key, zone, protected: false, outdated: false };
}
