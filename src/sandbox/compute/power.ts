import { acceptCall } from "../../sandbox/arm/operations.ts";
import { type ArmCall, type ArmReply, refuse } from "../../sandbox/arm/protocol.ts";
import { checkInstanceId, findFlexibleMachine, findMember, findSet } from "./lookup.ts";
import { isDeleting, type SimulatedScaleSet, type SimulatedVm, scaleSetStateOf, type WorkKind } from "./model.ts";
import { orderWork, overlaps } from "./work.ts";

export type PowerAction = Exclude<WorkKind, "create">;

/** `POST {set}/start` and its kin. Without ids it means every machine. */
export function actOnBatch(call: ArmCall, action: PowerAction): ArmReply {
  const set = findSet(call);
  const { switches } = call.world;
  const ids = call.body.instanceIds ?? undefined;
  const hibernates = call.query.get("hibernate") === "true";
  if (
    scaleSetStateOf(set).mode === "Flexible" &&
    action !== "delete" &&
    !hibernates &&
    switches.flexibleBatchPower === "refused"
  ) {
    refuse(400, "BadRequest", `Operation '${action}' is not allowed on a scale set in Flexible orchestration mode.`);
  }
  if (ids !== undefined && !Array.isArray(ids))
    refuse(400, "InvalidParameter", "instanceIds must be a list.", "instanceIds");
  const unnamed = ids === undefined || ids.length === 0;
  if (unnamed && (action === "delete" || (ids && switches.emptyIdList === "refused"))) {
    refuse(400, "InvalidParameter", "Required parameter 'instanceIds' is missing or empty.", "instanceIds");
  }
  return unnamed || ids.includes("*")
    ? actOnAll(call, set, action)
    : actOnMachines(call, set, namedMachines(call, set, ids, action), action);
}

/** `{set}/virtualMachines/{id}`, where even the id can be `*`. */
export function actOnMember(call: ArmCall, action: PowerAction): ArmReply {
  if (call.names[1] === "*") return actOnAll(call, findSet(call), action);
  const machine = findMember(call);
  return actOnMachines(call, machine.set, [machine], action);
}

export function actOnFlexibleMachine(call: ArmCall, action: PowerAction): ArmReply {
  const machine = findFlexibleMachine(call);
  return actOnMachines(call, machine.set, [machine], action);
}

function actOnAll(call: ArmCall, set: SimulatedScaleSet, action: PowerAction): ArmReply {
  const machines = [...set.machines.values()].filter(
    (machine) => !isDeleting(machine) && scaleSetStateOf(machine).protection !== "scaleSetActions",
  );
  const reply = actOnMachines(call, set, machines, action);
  call.record.victims.push(...call.record.hit);
  return reply;
}

function namedMachines(call: ArmCall, set: SimulatedScaleSet, ids: unknown[], action: PowerAction): SimulatedVm[] {
  const { switches } = call.world;
  const machines: SimulatedVm[] = [];
  let vanished: string | undefined;
  for (const id of new Set(ids.map((each) => checkInstanceId(set, each)))) {
    const machine = set.machines.get(id);
    if (machine && (action === "delete" || !isDeleting(machine))) machines.push(machine);
    else vanished ??= id;
  }
  if (vanished !== undefined && (switches.vanishedIdFailsBatch || machines.length === 0)) {
    const message = `The provided instanceId ${vanished} is not an active Virtual Machine Scale Set VM instanceId.`;
    refuse(
      switches.vanishedIdStatus,
      switches.vanishedIdStatus === 404 ? "NotFound" : "InvalidParameter",
      message,
      "instanceIds",
    );
  }
  const guarded =
    switches.protectionRefusesBatch &&
    machines.find((machine) => scaleSetStateOf(machine).protection === "scaleSetActions");
  if (guarded)
    refuse(409, "OperationNotAllowed", `VM '${scaleSetStateOf(guarded).name}' is protected from scale set actions.`);
  return machines;
}

function actOnMachines(call: ArmCall, set: SimulatedScaleSet, machines: SimulatedVm[], action: PowerAction): ArmReply {
  const { world, cause, subject } = call;
  const { ephemeralRefusalCode, overlappingWrite } = world.switches;
  if (action === "deallocate" && scaleSetStateOf(set).ephemeral) {
    const message =
      "Operation 'deallocate' is not supported for VMs or VM Scale Set instances using an ephemeral OS disk.";
    refuse(ephemeralRefusalCode === "BadRequest" ? 400 : 409, ephemeralRefusalCode, message);
  }
  for (const machine of machines) {
    const refusal = `Operation '${action}' is not allowed on VM '${scaleSetStateOf(machine).name}' since`;
    if (action !== "delete" && isDeleting(machine))
      refuse(409, "OperationNotAllowed", `${refusal} the VM is marked for deletion.`);
    if (overlappingWrite === "conflicts" && overlaps(machine, action)) {
      refuse(409, "OperationNotAllowed", `${refusal} another operation is in progress.`);
    }
  }
  if (subject)
    subject.names = [
      ...subject.names,
      ...machines.flatMap((machine) => [scaleSetStateOf(machine).vmId, scaleSetStateOf(machine).name]),
    ];
  const { operation, headers } = acceptCall(call, "Microsoft.Compute", scaleSetStateOf(set).location);
  for (const machine of machines) orderWork(world, machine, { kind: action, operation, cause });
  return { status: 202, headers: { ...headers, "x-ms-request-charge": String(machines.length) } };
}
