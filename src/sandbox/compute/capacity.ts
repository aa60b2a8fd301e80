import { AsyncOperation, failedOutcome } from "../../sandbox/arm/operations.ts";
import { ArmRefusal, refuse } from "../../sandbox/arm/protocol.ts";
import type { Cause } from "../audit.ts";
import type { World } from "../world.ts";
import { addMachine } from "./membership.ts";
import { changeSet, isDeleting, type SimulatedScaleSet, type SimulatedVm, scaleSetStateOf } from "./model.ts";
import { quotaError, subnetError } from "./room.ts";
import { takeFromStandbyPool } from "./standby-pool.ts";
import { orderWork } from "./work.ts";

const maxCapacity = 1000;
const overprovisionShare = 0.2;

/** The machines that are part of the set and not on their way out. */
export function undeletedVms(set: SimulatedScaleSet): SimulatedVm[] {
  return [...set.machines.values()].filter(
    (machine) => !isDeleting(machine) && !scaleSetStateOf(machine).overprovisioned,
  );
}

/** The machines being deleted that a newly written capacity would still include. */
function lingering(world: World, set: SimulatedScaleSet): SimulatedVm[] {
  if (!world.switches.capacityWriteCountsDeleting) return [];
  return [...set.machines.values()].filter((machine) => isDeleting(machine) && machine.inCapacity);
}

/** Refuses a capacity that Azure would not accept. */
export function checkCapacity(world: World, set: SimulatedScaleSet, capacity: unknown): asserts capacity is number {
  if (typeof capacity !== "number" || !Number.isInteger(capacity) || capacity < 0 || capacity > maxCapacity) {
    refuse(400, "InvalidParameter", `The value of sku.capacity must be from 0 to ${maxCapacity}.`, "sku.capacity");
  }
  const added = capacity - undeletedVms(set).length - lingering(world, set).length;
  const noQuota = world.switches.quotaFails === "atOnce" && quotaError(world, scaleSetStateOf(set), added);
  if (noQuota) throw new ArmRefusal(409, noQuota);
  const noAddresses = world.switches.fullSubnetFails === "atOnce" && subnetError(set, added);
  if (noAddresses) throw new ArmRefusal(400, noAddresses);
}

/** Makes the set hold `capacity` machines, parked ones included. Azure picks any that have to go. */
export function writeCapacity(
  world: World,
  set: SimulatedScaleSet,
  capacity: number,
  operation: AsyncOperation,
  cause: Cause,
): void {
  const stay = undeletedVms(set);
  const linger = lingering(world, set).slice(0, Math.max(0, capacity - stay.length));
  const added = capacity - stay.length - linger.length;
  const noQuota = quotaError(world, scaleSetStateOf(set), added);
  if (noQuota) operation.addPart()(failedOutcome(noQuota));
  if (noQuota && world.switches.failedCreateLeaves === "nothing") return;
  for (const machine of [...set.departed, ...set.machines.values()]) {
    if (isDeleting(machine) || !scaleSetStateOf(machine).exists) machine.inCapacity = linger.includes(machine);
  }
  const victims = pickVictims(stay, -added);
  // Protected machines stay, whatever was asked for.
  changeSet(world, set, { capacity: Math.max(capacity, stay.length - victims.length) }, cause);
  for (const machine of victims) {
    machine.inCapacity = false;
    orderWork(world, machine, { kind: "delete", operation, cause: { by: "azureChoice", call: cause.call } });
  }
  if (!noQuota) createMachines(world, set, added, operation, cause);
}

export function growBy(
  world: World,
  set: SimulatedScaleSet,
  count: number,
  operation: AsyncOperation,
  cause: Cause,
): void {
  writeCapacity(world, set, undeletedVms(set).length + lingering(world, set).length + count, operation, cause);
  changeSet(world, set, { etag: scaleSetStateOf(set).etag + 1 }, cause);
}

function createMachines(
  world: World,
  set: SimulatedScaleSet,
  count: number,
  operation: AsyncOperation,
  cause: Cause,
): void {
  const spares = scaleSetStateOf(set).overprovision && count > 0 ? Math.ceil(count * overprovisionShare) : 0;
  const batch = Array.from({ length: Math.max(0, count) + spares }, (_, index) => index < spares);
  for (const isSpare of spares > 0 ? world.random.shuffled(batch) : batch) {
    if (isSpare) {
      addSpare(world, set, cause);
    } else if (!takeFromStandbyPool(world, set, operation, cause)) {
      const doom = subnetError(set, 1);
      orderWork(world, addMachine(world, set, {}, cause), { kind: "create", operation, cause, doom });
    }
  }
}

function addSpare(world: World, set: SimulatedScaleSet, { call }: Cause): void {
  const cause: Cause = { by: "overprovisioning", call };
  const machine = addMachine(world, set, { overprovisioned: true }, cause);
  const takeAway = (): void => {
    const operation = new AsyncOperation(world);
    orderWork(world, machine, { kind: "delete", operation, cause });
    // This delete may have joined someone else's, which can fail.
    operation.onEnd(() => scaleSetStateOf(machine).exists && takeAway());
  };
  orderWork(world, machine, { kind: "create", operation: new AsyncOperation(world), cause });
  world.timeline.after(world.timings.createMs, takeAway);
}

/** Azure's scale-in order: the fullest zone, its fullest fault domain, the highest id. Power is no criterion. */
export function pickVictims(machines: readonly SimulatedVm[], count: number): SimulatedVm[] {
  const left = new Set(machines);
  const victims: SimulatedVm[] = [];
  const placesOf = (machine: SimulatedVm): [string, string] => {
    const { zone = "", faultDomain } = scaleSetStateOf(machine);
    return [zone, `${zone}/${faultDomain}`];
  };
  const crowd = new Map<string, number>();
  const tally = (machine: SimulatedVm, step: number): void => {
    for (const place of placesOf(machine)) crowd.set(place, (crowd.get(place) ?? 0) + step);
  };
  const rank = (machine: SimulatedVm): number =>
    placesOf(machine).reduce((sum, place) => sum * 10_000 + (crowd.get(place) ?? 0), 0);
  if (count > 0) for (const machine of machines) tally(machine, 1);
  while (victims.length < count) {
    let best: { machine: SimulatedVm; rank: number } | undefined;
    for (const machine of left) {
      if (scaleSetStateOf(machine).protection) continue;
      const candidate = { machine, rank: rank(machine) };
      if (!best || candidate.rank > best.rank || (candidate.rank === best.rank && machine.key > best.machine.key))
        best = candidate;
    }
    if (!best) break;
    victims.push(best.machine);
    left.delete(best.machine);
    tally(best.machine, -1);
  }
  return victims;
}
