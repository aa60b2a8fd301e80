import type { ErrorBody } from "../../sandbox/arm/protocol.ts";
import type { World } from "../world.ts";
import { type ScaleSetState, type SimulatedScaleSet, scaleSetStateOf } from "./model.ts";
import { sizeNamed } from "./sizes.ts";

type QuotaHolder = Pick<ScaleSetState, "id" | "location" | "vmSize" | "spot">;

const familyOf = (set: QuotaHolder): string => (set.spot ? "LowPriorityCores" : sizeNamed(set.vmSize).family);

/** The vCPU quota that a set draws on, shared by its size's family in the subscription and location. */
export function quotaOf(world: World, set: QuotaHolder): { limit: number; used: number } {
  const key = `${set.id.split("/")[2]} ${set.location} ${familyOf(set)}`.toLowerCase();
  const quota = world.quotas.get(key) ?? { limit: Number.POSITIVE_INFINITY, used: 0 };
  world.quotas.set(key, quota);
  return quota;
}

export function quotaError(world: World, set: QuotaHolder, newMachines: number): ErrorBody | undefined {
  const { limit, used } = quotaOf(world, set);
  const required = newMachines * sizeNamed(set.vmSize).vCpus;
  if (required <= 0 || used + required <= limit) return undefined;
  const message =
    `Operation could not be completed as it results in exceeding approved ${familyOf(set)}${set.spot ? "" : " Cores"} quota. ` +
    `Additional details - Deployment Model: Resource Manager, Location: ${set.location}, Current Limit: ${limit}, ` +
    `Current Usage: ${used}, Additional Required: ${required}, (Minimum) New Limit Required: ${used + required}.`;
  return { code: world.switches.quotaCode, message };
}

export function subnetError(set: SimulatedScaleSet, newMachines: number): ErrorBody | undefined {
  if (newMachines <= 0 || set.machines.size + newMachines <= set.subnetSize) return undefined;
  const message = `Subnet default with address prefix 10.224.0.0/16 does not have enough capacity for ${newMachines} IP addresses.`;
  return { code: "SubnetIsFull", message };
}

export function allocationError(set: SimulatedScaleSet, code: string | undefined): ErrorBody {
  const zonal = scaleSetStateOf(set).zones.length > 0;
  return {
    code: code ?? (zonal ? "ZonalAllocationFailed" : "AllocationFailed"),
    message: `Allocation failed. We do not have sufficient capacity for the requested VM size in this ${zonal ? "zone" : "region"}.`,
  };
}
