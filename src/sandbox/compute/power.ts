import { acceptCall, failedOutcome } from "../../sandbox/arm/operations.ts";
import { type ArmCall, ArmRefusal, type ArmReply, type ErrorBody, refuse } from "../../sandbox/arm/protocol.ts";
import { checkInstanceId, findFlexibleMachine, findMember, findSet, namedBy } from "./lookup.ts";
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
  if (action === "delete" && scaleSetStateOf(machine).locked) throw new ArmRefusal(409, lockError(machine));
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
    const machine = namedBy(call, set, id);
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

const isLocked = (machine: SimulatedVm): boolean => scaleSetStateOf(machine).locked;

function lockError(machine: SimulatedVm): ErrorBody {
  const { id } = scaleSetStateOf(machine);
  const message = `The scope '${id}' cannot perform delete operation because following scope(s) are locked: '${id}'. Please remove the lock and try again.`;
  return { code: "ScopeLocked", message };
}

function actOnMachines(call: ArmCall, set: SimulatedScaleSet, machines: SimulatedVm[], action: PowerAction): ArmReply {
  const { world, cause, subject } = call;
  const { ephemeralRefusalCode, overlappingWrite, lockedVmInSetDelete } = world.switches;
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
  const locked = action === "delete" && lockedVmInSetDelete !== "deleted" ? machines.filter(isLocked) : [];
  if (locked[0] && lockedVmInSetDelete === "refused") throw new ArmRefusal(409, lockError(locked[0]));
  if (subject)
    subject.names = [
      ...subject.names,
      ...machines.flatMap((machine) => [scaleSetStateOf(machine).vmId, scaleSetStateOf(machine).name]),
    ];
  const { operation, headers } = acceptCall(call, "Microsoft.Compute", scaleSetStateOf(set).location);
  for (const machine of machines) {
    if (locked.includes(machine)) operation.addPart()(failedOutcome(lockError(machine)));
    else orderWork(world, machine, { kind: action, operation, cause });
  }
  return { status: 202, headers: { ...headers, "x-ms-request-charge": String(machines.length) } };
}
