import type { Cause } from "../audit.ts";
import { History } from "../history.ts";
import type { World } from "../world.ts";
import {
  changeKindOf,
  changeMachine,
  changeSet,
  isDeleting,
  latestModelOf,
  type SimulatedScaleSet,
  type SimulatedVm,
  scaleSetStateOf,
  type VmState,
  vmNamesOf,
} from "./model.ts";
import { quotaOf } from "./room.ts";
import { sizeNamed } from "./sizes.ts";

const faultDomains = 5;

/** Adds a machine to the set. One that is set up by a test has always been there, so no lagging read misses it. */
export function addMachine(world: World, set: SimulatedScaleSet, patch: Partial<VmState>, cause: Cause): SimulatedVm {
  const { id: setId, name: setName, mode, computerNamePrefix, vmSize, vmSizes } = scaleSetStateOf(set);
  const uniform = mode === "Uniform";
  const number = nextNumber(world, set, uniform);
  const instanceId = uniform ? String(number) : `${setName}_${world.random.hex()}`;
  const serial = number.toString(36).padStart(6, "0").toUpperCase();
  const state: VmState = {
    id: uniform
      ? `${setId}/virtualMachines/${instanceId}`
      : setId.replace(/[^/]+\/[^/]+$/, `virtualMachines/${instanceId}`),
    setId,
    vmId: world.random.guid(),
    instanceId,
    name: uniform ? `${setName}_${instanceId}` : instanceId,
    computerName: computerNamePrefix + serial,
    faultDomain: uniform ? number % faultDomains : 0,
    createdAt: world.now,
    joinedAt: patch.createdAt ?? world.now,
    changedAt: world.now,
    exists: true,
    provisioning: "Creating",
    power: undefined,
    error: undefined,
    protection: undefined,
    ...latestModelOf(set),
    vmSize: vmSizes?.[number % vmSizes.length] ?? vmSize,
    priority: nextPriority(set),
    locked: false,
    standby: false,
    overprovisioned: false,
    boots: 0,
    ...patch,
    zone: patch.zone ?? emptiestZone(set),
  };
  const history = new History(state, cause.by === "setup" ? Number.NEGATIVE_INFINITY : world.now);
  const key = uniform ? instanceId.padStart(9, "0") : instanceId.toLowerCase();
  const machine: SimulatedVm = { key, set, history, inCapacity: false, work: undefined };
  (state.standby ? set.standby : set.machines).set(instanceId.toLowerCase(), machine);
  if (!state.overprovisioned) useQuota(world, set, 1);
  if (!state.overprovisioned && !state.standby) countAsMember(machine, cause);
  world.audit.recordChange({ kind: changeKindOf(state), cause, after: state }, world.now);
  return machine;
}

export function countAsMember(machine: SimulatedVm, cause: Cause): void {
  machine.inCapacity = true;
  if (cause.by !== "setup") machine.set.everCreated++;
  cause.call?.created.push(scaleSetStateOf(machine).vmId);
}

export function removeMachine(world: World, machine: SimulatedVm, cause: Cause): void {
  const { set } = machine;
  const { instanceId, overprovisioned, standby } = scaleSetStateOf(machine);
  (standby ? set.standby : set.machines).delete(instanceId.toLowerCase());
  set.departed.add(machine);
  if (!overprovisioned) useQuota(world, set, -1);
  if (!overprovisioned && !standby) set.everDeleted++;
  changeMachine(world, machine, { exists: false }, cause);
  const { maxReadLagMs, maxCapacityLagMs } = world.timings;
  world.timeline.after(Math.max(maxReadLagMs, maxCapacityLagMs) + 1, () => set.departed.delete(machine));
}

/** Takes a leaving machine out of `sku.capacity`, at once or after a lag. */
export function lowerCapacityFor(world: World, machine: SimulatedVm, cause: Cause): void {
  if (!machine.inCapacity) return;
  const lower = (): void => {
    // A capacity write has settled it meanwhile, or the delete has failed.
    if (!machine.inCapacity || (scaleSetStateOf(machine).exists && !isDeleting(machine))) return;
    machine.inCapacity = false;
    const { capacity, etag } = scaleSetStateOf(machine.set);
    changeSet(
      world,
      machine.set,
      { capacity: capacity - 1, etag: etag + Number(world.switches.deleteChangesEtag) },
      cause,
    );
  };
  const lag = world.faults.strikes("laggingCapacity", { names: vmNamesOf(machine) });
  const { maxCapacityLagMs } = world.timings;
  if (lag)
    world.timeline.after(Math.min(lag.forMs ?? world.random.between(1, maxCapacityLagMs), maxCapacityLagMs), lower);
  else lower();
}

/** A machine whose delete came to nothing counts again. */
export function restoreCapacityFor(world: World, machine: SimulatedVm, cause: Cause): void {
  const { overprovisioned, standby } = scaleSetStateOf(machine);
  if (machine.inCapacity || overprovisioned || standby) return;
  machine.inCapacity = true;
  changeSet(world, machine.set, { capacity: scaleSetStateOf(machine.set).capacity + 1 }, cause);
}

function useQuota(world: World, set: SimulatedScaleSet, machines: number): void {
  quotaOf(world, scaleSetStateOf(set)).used += machines * sizeNamed(scaleSetStateOf(set).vmSize).vCpus;
}

function nextNumber(world: World, set: SimulatedScaleSet, uniform: boolean): number {
  if (uniform && world.switches.reuseInstanceIds && set.machines.size < set.nextInstanceId) {
    for (let number = 0; ; number++) if (!set.machines.has(String(number))) return number;
  }
  return set.nextInstanceId++;
}

function nextPriority(set: SimulatedScaleSet): VmState["priority"] {
  const { spot, priorityMix } = scaleSetStateOf(set);
  if (!spot || !priorityMix) return spot ? "Spot" : "Regular";
  const { baseRegularPriorityCount: base, regularPriorityPercentageAboveBase: percentage } = priorityMix;
  const members = [...set.machines.values()].filter((machine) => !isDeleting(machine)).map(scaleSetStateOf);
  const wanted = base + Math.floor((Math.max(0, members.length + 1 - base) * percentage) / 100);
  return members.filter(({ priority }) => priority === "Regular").length < wanted ? "Regular" : "Spot";
}

function emptiestZone(set: SimulatedScaleSet): string | undefined {
  const counts = new Map(scaleSetStateOf(set).zones.map((zone) => [zone, 0]));
  if (counts.size === 0) return undefined;
  for (const machine of set.machines.values()) {
    const { zone = "" } = scaleSetStateOf(machine);
    if (counts.has(zone) && !isDeleting(machine)) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  }
  return [...counts].reduce((least, entry) => (entry[1] < least[1] ? entry : least))[0];
}
