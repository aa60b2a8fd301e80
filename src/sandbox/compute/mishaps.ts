import { raiseCallEvent, raiseHealthEvent } from "../../sandbox/arm/events.ts";
import { type Outcome, preempted } from "../../sandbox/arm/operations.ts";
import type { World } from "../world.ts";
import { lowerCapacityFor, removeMachine } from "./membership.ts";
import { changeMachine, isDeleting, type SimulatedVm, scaleSetStateOf, vmNamesOf } from "./model.ts";

/** Ends the machine's current work, if any, and lets what was queued behind it try again. */
export function endWork(world: World, machine: SimulatedVm, outcome: Outcome): void {
  const { work } = machine;
  machine.work = undefined;
  for (const done of work?.waiting ?? []) done(outcome);
  for (const retry of work?.queued ?? []) world.timeline.after(0, retry);
}

export function raiseHealth(world: World, machine: SimulatedVm, annotation: string): void {
  if (scaleSetStateOf(machine.set).mode === "Uniform" && !world.switches.healthEventsCoverUniform) return;
  raiseHealthEvent(world, scaleSetStateOf(machine).id, annotation);
}

/** The guest powers itself off: still allocated, still billed, and no ARM event. False if it was not running. */
export function shutDownGuest(world: World, machine: SimulatedVm, healthEvent: boolean): boolean {
  if (scaleSetStateOf(machine).power !== "running" || machine.work) return false;
  changeMachine(world, machine, { power: "stopped" }, { by: "guest" });
  if (healthEvent) raiseHealth(world, machine, "VirtualMachineStoppedInternally");
  return true;
}

/** The guest restarts, and shows `stopped` meanwhile. False if it was not running. */
export function reboot(
  world: World,
  machine: SimulatedVm,
  healthEvent: boolean,
  forMs = world.timings.rebootMs,
): boolean {
  const { power, boots } = scaleSetStateOf(machine);
  if (power !== "running" || machine.work) return false;
  const cause = { by: "reboot" } as const;
  changeMachine(world, machine, { power: "stopped" }, cause);
  if (healthEvent) raiseHealth(world, machine, "VirtualMachineRebootInitiatedForPlannedMaintenance");
  world.timeline.after(forMs, () => {
    const now = scaleSetStateOf(machine);
    if (now.exists && now.power === "stopped" && now.boots === boots && !machine.work)
      changeMachine(world, machine, { power: "running", boots: boots + 1 }, cause);
  });
  return true;
}

/** Azure takes a Spot machine back, by the set's eviction policy. False if it held no host, or is a priority mix's regular one. */
export function evictSpotVm(world: World, machine: SimulatedVm, healthEvent: boolean): boolean {
  const { power, id, priority } = scaleSetStateOf(machine);
  const { spot, name } = scaleSetStateOf(machine.set);
  if (!spot) throw new Error(`Scale set "${name}" is not Spot, so Azure never evicts its machines.`);
  if (priority !== "Spot" || power === undefined || power === "deallocated" || isDeleting(machine)) return false;
  const cause = { by: "eviction" } as const;
  if (spot === "Delete") {
    removeMachine(world, machine, cause);
    lowerCapacityFor(world, machine, cause);
  } else {
    changeMachine(world, machine, { power: "deallocated", provisioning: "Succeeded", error: undefined }, cause);
  }
  endWork(world, machine, preempted);
  if (healthEvent) raiseHealth(world, machine, "VirtualMachinePreempted");
  if (world.switches.evictionRaisesArmEvent) {
    const rbacAction = "Microsoft.Compute/virtualMachineScaleSets/evictSpotVM/action";
    const request = { method: "POST", path: `${id}/evictSpotVM`, rbacAction, correlationId: world.random.guid() };
    raiseCallEvent(world, request, "Succeeded", true);
  }
  return true;
}

/** At each boot, decides whether this run of the machine ends in a reboot, a guest shutdown or an eviction. */
export function drawMishaps(world: World, machine: SimulatedVm): void {
  const { faults, random, timings, timeline } = world;
  const { era } = faults;
  const { boots } = scaleSetStateOf(machine);
  const draw = (fault: "reboot" | "guestShutdown" | "spotEviction", strike: typeof evictSpotVm): void => {
    const aim = faults.draw(fault, { names: vmNamesOf(machine) });
    if (!aim) return;
    timeline.after(aim.forMs ?? random.between(1, timings.mishapWithinMs), () => {
      const now = scaleSetStateOf(machine);
      if (faults.era !== era || !now.exists || now.boots !== boots) return;
      if (strike(world, machine, random.chance(0.5))) faults.count(fault);
    });
  };
  draw("reboot", reboot);
  draw("guestShutdown", shutDownGuest);
  if (scaleSetStateOf(machine).priority === "Spot") draw("spotEviction", evictSpotVm);
}
