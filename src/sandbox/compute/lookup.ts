import { type ArmCall, ArmRefusal, refuse, refuseMissing } from "../../sandbox/arm/protocol.ts";
import { type SimulatedScaleSet, type SimulatedVm, scaleSetStateOf } from "./model.ts";
import { setType, vmType } from "./render.ts";

/** The set that `$filter` names on a list of ordinary VMs. */
export function filteredSetId({ query }: ArmCall): string | undefined {
  return /^'?virtualMachineScaleSet\/id'? eq '([^']+)'$/i.exec(query.get("$filter")?.trim() ?? "")?.[1];
}

/** The set in the path or the filter, or the Flexible set whose name begins an ordinary VM's. */
function setOf(call: ArmCall): SimulatedScaleSet | undefined {
  const id = call.resourcePath.replace(/\/virtualMachines\/([^/]+)_[^/_]+$/i, "/virtualMachineScaleSets/$1");
  return call.world.scaleSets.get(filteredSetId(call) ?? id);
}

export function identifySet(call: ArmCall): string[] | undefined {
  const set = setOf(call);
  return set && [scaleSetStateOf(set).id, scaleSetStateOf(set).name, ...set.aliases];
}

export function findSet(call: ArmCall): SimulatedScaleSet {
  return setOf(call) ?? refuseMissing(call, setType);
}

export function checkInstanceId(set: SimulatedScaleSet, id: unknown): string {
  if (typeof id === "string" && (scaleSetStateOf(set).mode === "Flexible" || /^\d+$/.test(id))) return id.toLowerCase();
  const error = {
    code: "InvalidParameter",
    message: "Virtual Machine Scale Set VM instanceId must be a number.",
    target: "instanceId",
  };
  throw new ArmRefusal(400, error, { headers: { "x-ms-request-charge": "1" } });
}

/** The machine in a path of the form `{set}/virtualMachines/{id}`. */
export function findMember(call: ArmCall): SimulatedVm {
  const set = findSet(call);
  const machine = namedBy(call, set, checkInstanceId(set, call.names[1]));
  return machine ?? refuse(404, "NotFound", "The entity was not found in this Azure location.");
}

export function findFlexibleMachine(call: ArmCall): SimulatedVm {
  const set = setOf(call);
  return (set && namedBy(call, set, (call.names[0] ?? "").toLowerCase())) ?? refuseMissing(call, vmType);
}

/** The VM that a call names. A write that names one of the standby pool is noted in its record. */
export function namedBy({ record }: ArmCall, set: SimulatedScaleSet, instanceId: string): SimulatedVm | undefined {
  const standby = set.standby.get(instanceId);
  if (standby && record.method !== "GET")
    record.standbyNamed = [...(record.standbyNamed ?? []), scaleSetStateOf(standby)];
  return standby ?? set.machines.get(instanceId);
}
