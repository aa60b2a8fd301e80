import { AsyncOperation } from "../../sandbox/arm/operations.ts";
import type { Cause } from "../audit.ts";
import type { World } from "../world.ts";
import { addMachine, countAsMember } from "./membership.ts";
import {
  changeMachine,
  type ScaleSetState,
  type SimulatedScaleSet,
  type SimulatedVm,
  scaleSetStateOf,
} from "./model.ts";
import { quotaError } from "./room.ts";
import { byService, runService } from "./services.ts";
import { orderWork } from "./work.ts";

type StandbyPool = NonNullable<ScaleSetState["standbyPool"]>;

/** Fills the pool, and keeps it full: a new VM boots, and is then deallocated if the pool keeps them so. */
export function runStandbyPool(world: World, set: SimulatedScaleSet, { size, power }: StandbyPool): void {
  for (let count = 0; count < size; count++)
    addMachine(world, set, { standby: true, provisioning: "Succeeded", power, boots: 1 }, { by: "setup" });
  const order = (machine: SimulatedVm, kind: "create" | "start" | "deallocate" | "delete"): void =>
    orderWork(world, machine, { kind, operation: new AsyncOperation(world), cause: byService });
  const unready = (): SimulatedVm[] => [...set.standby.values()].filter((machine) => !isReady(machine));
  const canAdd = (): boolean => set.standby.size < size && !quotaError(world, scaleSetStateOf(set), 1);
  let noticedAt: number | undefined;
  runService(world, set, {
    dueAt() {
      noticedAt = canAdd() || unready().length > 0 ? (noticedAt ?? world.now) : undefined;
      return noticedAt === undefined ? undefined : noticedAt + world.timings.standbyRefillMs;
    },
    act() {
      noticedAt = undefined;
      for (const machine of unready().filter(({ work }) => !work)) {
        if (scaleSetStateOf(machine).provisioning === "Failed") order(machine, "delete");
        else order(machine, power === "running" ? "start" : "deallocate");
      }
      while (canAdd()) order(addMachine(world, set, { standby: true }, byService), "create");
    },
  });
}

/** Makes a ready VM of the pool a member, and starts it. False if the pool has none. */
export function takeFromStandbyPool(
  world: World,
  set: SimulatedScaleSet,
  operation: AsyncOperation,
  cause: Cause,
): boolean {
  const machine = [...set.standby.values()].find(isReady);
  if (!machine) return false;
  set.standby.delete(machine.key);
  set.machines.set(machine.key, machine);
  countAsMember(machine, cause);
  const starting =
    scaleSetStateOf(machine).power !== "running" && ({ provisioning: "Updating", power: "starting" } as const);
  changeMachine(world, machine, { standby: false, joinedAt: world.now, ...starting }, cause);
  orderWork(world, machine, { kind: "start", operation, cause });
  return true;
}

function isReady(machine: SimulatedVm): boolean {
  const { provisioning, power } = scaleSetStateOf(machine);
  return provisioning === "Succeeded" && power === scaleSetStateOf(machine.set).standbyPool?.power;
}
