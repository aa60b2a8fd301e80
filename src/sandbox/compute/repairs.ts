import { AsyncOperation } from "../../sandbox/arm/operations.ts";
import type { World } from "../world.ts";
import { growBy } from "./capacity.ts";
import { type SimulatedScaleSet, type SimulatedVm, scaleSetStateOf } from "./model.ts";
import { byService, runService } from "./services.ts";
import { orderWork } from "./work.ts";

/** Replaces a machine that sends no health signal, one at a time: deletes it, and then creates another. */
export function runAutomaticRepairs(world: World, set: SimulatedScaleSet): void {
  let repairing = false;
  const next = (): SimulatedVm | undefined => {
    if (repairing || !scaleSetStateOf(set).automaticRepairs) return undefined;
    const unhealthy = [...set.machines.values()].filter((machine) => isUnhealthy(world, machine));
    return unhealthy.sort((a, b) => scaleSetStateOf(a).changedAt - scaleSetStateOf(b).changedAt)[0];
  };
  runService(world, set, {
    dueAt() {
      const machine = next();
      return machine && scaleSetStateOf(machine).changedAt + world.timings.repairGraceMs;
    },
    act() {
      const machine = next();
      if (!machine) return;
      repairing = true;
      const operation = new AsyncOperation(world);
      orderWork(world, machine, { kind: "delete", operation, cause: byService });
      operation.onEnd(({ status }) => {
        repairing = false;
        const { exists, provisioning } = scaleSetStateOf(set);
        if (status === "Succeeded" && exists && provisioning !== "Deleting")
          growBy(world, set, 1, new AsyncOperation(world), byService);
      });
    },
  });
}

function isUnhealthy({ switches }: World, machine: SimulatedVm): boolean {
  const { provisioning, power, protection, locked } = scaleSetStateOf(machine);
  if (provisioning !== "Succeeded" || protection || locked) return false;
  return power === "stopped" || (power === "deallocated" && !switches.repairsSpareDeallocated);
}
