import { type AsyncOperation, acceptCall } from "../../sandbox/arm/operations.ts";
import { type ArmCall, type ArmReply, dig, isJson, refuse } from "../../sandbox/arm/protocol.ts";
import { strikes } from "../../sandbox/arm/reads.ts";
import type { Cause } from "../audit.ts";
import type { World } from "../world.ts";
import { checkCapacity, writeCapacity } from "./capacity.ts";
import { checkFurtherRights } from "./further-rights.ts";
import { findMember, findSet } from "./lookup.ts";
import {
  changeMachine,
  changeSet,
  isDeleting,
  type Protection,
  type ScaleSetState,
  type SimulatedScaleSet,
  scaleSetStateOf,
} from "./model.ts";
import { renderMember, renderSet, scaleSetEtag } from "./render.ts";
import { forgetSet, newSet, registerSet } from "./setup.ts";
import { findSize } from "./sizes.ts";
import { orderWork } from "./work.ts";

function checkEtag({ record }: ArmCall, etag: string): void {
  if (record.ifMatch === undefined || record.ifMatch === "*" || record.ifMatch === etag) return;
  refuse(
    412,
    "PreconditionFailed",
    `Etag provided in if-match header "${record.ifMatch}" does not match etag ${etag} of resource.`,
  );
}

const imageVersionPath = ["properties", "virtualMachineProfile", "storageProfile", "imageReference", "version"];

/** PATCH, or PUT of an existing set. A capacity in the body resizes the set, however stale it is. */
export function updateSet(call: ArmCall): ArmReply {
  const { world, body, cause, record } = call;
  const set = findSet(call);
  if (record.ifMatch && strikes(call, "staleEtag"))
    changeSet(world, set, { etag: scaleSetStateOf(set).etag + 1 }, { by: "other" });
  const before = scaleSetStateOf(set);
  checkEtag(call, scaleSetEtag(before));
  if (before.provisioning === "Deleting") refuse(409, "OperationNotAllowed", "The scale set is marked for deletion.");
  if (before.mode === "Flexible") checkFurtherRights(call);
  const skuName = before.vmSizes ? "Mix" : before.vmSize;
  if (String(dig(body, "sku", "name") ?? skuName).toLowerCase() !== skuName.toLowerCase())
    refuse(400, "NotSimulated", "The sandbox does not change a set's VM size.");
  const capacity = membersAskedFor(call, before);
  if (capacity !== undefined) checkCapacity(world, set, capacity);

  const tags = isJson(body.tags) ? (body.tags as Record<string, string>) : before.tags;
  const imageVersion = String(dig(body, ...imageVersionPath) ?? before.imageVersion);
  const policies = policiesAfter(call, before);
  const changed =
    policies.automaticRepairs !== before.automaticRepairs ||
    policies.zoneRebalancing !== before.zoneRebalancing ||
    (capacity ?? before.capacity) !== before.capacity ||
    imageVersion !== before.imageVersion ||
    JSON.stringify(tags) !== JSON.stringify(before.tags) ||
    body.identity !== undefined;
  const { operation, statusHeaders } = acceptCall(call, "Microsoft.Compute", before.location);
  if (imageVersion !== before.imageVersion || (changed && world.switches.anyWriteRenewsProfileTime))
    changeSet(world, set, { imageVersion, profileCreatedAt: world.now }, cause);
  if (imageVersion !== before.imageVersion) {
    for (const machine of [...set.machines.values(), ...set.standby.values()])
      changeMachine(world, machine, { latestModelApplied: false }, cause);
  }
  if (capacity !== undefined) writeCapacity(world, set, capacity, operation, cause);
  changeSet(
    world,
    set,
    { tags, ...policies, etag: scaleSetStateOf(set).etag + Number(changed), provisioning: "Updating" },
    cause,
  );
  return writeReply(call, set, 200, operation, statusHeaders);
}

function membersAskedFor({ body }: ArmCall, { standbyInCapacity }: ScaleSetState): unknown {
  const capacity = dig(body, "sku", "capacity");
  return typeof capacity === "number" && capacity >= 0 ? Math.max(0, capacity - standbyInCapacity) : capacity;
}

/** A write can turn off what a test has set up. */
function policiesAfter(
  { body }: ArmCall,
  before: ScaleSetState,
): Pick<ScaleSetState, "automaticRepairs" | "zoneRebalancing"> {
  const stays = (...path: string[]): boolean => dig(body, "properties", ...path, "enabled") !== false;
  return {
    automaticRepairs: before.automaticRepairs && stays("automaticRepairsPolicy"),
    zoneRebalancing: before.zoneRebalancing && stays("resiliencyPolicy", "automaticZoneRebalancingPolicy"),
  };
}

export function putSet(call: ArmCall): ArmReply {
  const { world, body, cause } = call;
  if (world.scaleSets.get(call.resourcePath)) return updateSet(call);
  const vmSize = String(dig(body, "sku", "name"));
  if (!findSize(vmSize))
    refuse(400, "InvalidParameter", `The value ${vmSize} provided for the VM size is not valid.`, "sku.name");
  const set = newSet(world, "Creating", {
    name: call.names[0] ?? "",
    subscription: call.subscription,
    group: call.scope.split("/")[4],
    location: String(body.location),
    vmSize,
    mode: dig(body, "properties", "orchestrationMode") === "Flexible" ? "Flexible" : "Uniform",
    overprovision: dig(body, "properties", "overprovision") === true,
    tags: isJson(body.tags) ? (body.tags as Record<string, string>) : {},
    zones: Array.isArray(body.zones) ? body.zones : [],
  });
  const capacity = dig(body, "sku", "capacity");
  checkCapacity(world, set, capacity);
  registerSet(world, set, cause);
  call.record.resourceId = scaleSetStateOf(set).id;
  const { operation, statusHeaders } = acceptCall(call, "Microsoft.Compute", scaleSetStateOf(set).location);
  writeCapacity(world, set, capacity, operation, cause);
  return writeReply(call, set, 201, operation, statusHeaders);
}

function writeReply(
  { world, cause, record }: ArmCall,
  set: SimulatedScaleSet,
  status: number,
  operation: AsyncOperation,
  headers: ArmReply["headers"],
): ArmReply {
  set.openWrites++;
  operation.onEnd((outcome) => {
    if (--set.openWrites > 0 || scaleSetStateOf(set).provisioning === "Deleting") return;
    changeSet(world, set, { provisioning: outcome.status === "Failed" ? "Failed" : "Succeeded" }, cause);
  });
  const charge = String(record.created.length + record.hit.length);
  return {
    status,
    headers: { ...headers, etag: scaleSetEtag(scaleSetStateOf(set)), "x-ms-request-charge": charge },
    body: renderSet(scaleSetStateOf(set)),
  };
}

export function deleteSet(call: ArmCall): ArmReply {
  if (!call.world.scaleSets.get(call.resourcePath)) return { status: 204 };
  const set = findSet(call);
  const { operation, headers } = acceptCall(call, "Microsoft.Compute", scaleSetStateOf(set).location);
  tearDownSet(call.world, set, operation, call.cause);
  return { status: 202, headers: { ...headers, "x-ms-request-charge": String(set.machines.size) } };
}

export function tearDownSet(world: World, set: SimulatedScaleSet, operation: AsyncOperation, cause: Cause): void {
  changeSet(world, set, { provisioning: "Deleting" }, cause);
  for (const machine of [...set.machines.values(), ...set.standby.values()])
    orderWork(world, machine, { kind: "delete", operation, cause });
  operation.onEnd(({ status }) => {
    if (status === "Succeeded") forgetSet(world, set, cause);
    else changeSet(world, set, { provisioning: "Failed" }, cause);
  });
}

/** PUT of a member, which is how protection is set. */
export function updateMember(call: ArmCall): ArmReply {
  const machine = findMember(call);
  checkEtag(call, '"1"');
  if (isDeleting(machine)) refuse(409, "OperationNotAllowed", "The VM is marked for deletion.");
  const policy = dig(call.body, "properties", "protectionPolicy");
  if (isJson(policy)) {
    let protection: Protection | undefined = policy.protectFromScaleIn ? "scaleIn" : undefined;
    if (policy.protectFromScaleSetActions) protection = "scaleSetActions";
    changeMachine(call.world, machine, { protection }, call.cause);
  }
  const set = scaleSetStateOf(machine.set);
  const { statusHeaders } = acceptCall(call, "Microsoft.Compute", set.location);
  const body = renderMember(
    set,
    { ...scaleSetStateOf(machine), provisioning: "Updating" },
    "none",
    call.world.switches,
  );
  return { status: 200, headers: { ...statusHeaders, etag: '"1"', "x-ms-request-charge": "0" }, body };
}
