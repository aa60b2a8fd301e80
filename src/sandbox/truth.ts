import { byKey } from "./arm/catalog.ts";
import { type SimulatedScaleSet, type SimulatedVm, scaleSetStateOf, type VmState } from "./compute/model.ts";
import type { World } from "./world.ts";

/** A scale set or agent pool: its name or id, or anything that carries the id. */
export type SetRef = string | { id: string } | { resourceId: string };

export type Phase = "running" | "starting" | "parking" | "parked" | "stopped" | "failed" | "deleting";

export type Census = Record<Phase, number> & {
  total: number;
  /** `sku.capacity` as Azure would show it now. */
  capacity: number;
  /** Since set-up, without overprovisioned spares. */
  everCreated: number;
  everDeleted: number;
  all: VmState[];
  /** The VMs of its standby pool, which nothing above counts. */
  standby: VmState[];
};

/** What a machine is really doing. One that runs is `running` even if its provisioning failed. */
export function phaseOf({ provisioning, power }: VmState): Phase {
  if (provisioning === "Deleting") return "deleting";
  if (power === "running") return "running";
  if (power === "deallocating") return "parking";
  if (power === "deallocated") return "parked";
  if (power === "stopping") return "stopped";
  if (provisioning === "Creating" || provisioning === "Updating" || power === "starting") return "starting";
  return power === "stopped" ? "stopped" : "failed";
}

export function idOf(ref: SetRef): string {
  if (typeof ref === "string") return ref;
  return "resourceId" in ref ? ref.resourceId : ref.id;
}

export function resolveSet(world: World, ref: SetRef): SimulatedScaleSet {
  world.timeline.catchUp();
  const set = world.setAliases.get(idOf(ref).toLowerCase());
  if (!set) throw new Error(`The sandbox has no scale set or agent pool "${idOf(ref)}".`);
  return set;
}

/** The live machine with this vmId, if there still is one. */
export function resolveMachine(world: World, { setId, instanceId, vmId }: VmState): SimulatedVm | undefined {
  const machine = resolveSet(world, setId).machines.get(instanceId.toLowerCase());
  return machine && scaleSetStateOf(machine).vmId === vmId ? machine : undefined;
}

export function takeCensus(set: SimulatedScaleSet): Census {
  const all = [...set.machines.values()].sort(byKey).map(scaleSetStateOf);
  const counts = { running: 0, starting: 0, parking: 0, parked: 0, stopped: 0, failed: 0, deleting: 0 };
  for (const machine of all) counts[phaseOf(machine)]++;
  const { everCreated, everDeleted } = set;
  const standby = [...set.standby.values()].sort(byKey).map(scaleSetStateOf);
  return {
    ...counts,
    total: all.length,
    capacity: scaleSetStateOf(set).capacity,
    everCreated,
    everDeleted,
    all,
    standby,
  };
}
