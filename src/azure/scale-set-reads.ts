import { getLatest } from "@azure/arm-compute/api/virtualMachineScaleSetRollingUpgrades";
import * as sets from "@azure/arm-compute/api/virtualMachineScaleSets";
import * as members from "@azure/arm-compute/api/virtualMachineScaleSetVMs";
import * as virtualMachines from "@azure/arm-compute/api/virtualMachines";
import { LIMITS } from "../model/limits.ts";
import type { MachineName, SeenMachine } from "../model/machine.ts";
import { type Found, isLargeGap, type Orchestration, type ScaleSet } from "../model/observation.ts";
import type { ReadOptions } from "../model/ports/azure.ts";
import type { ScaleSetId, Scope } from "../model/resource-id.ts";
import type { Instant } from "../model/time.ts";
import { flexibleMachineOf, hasProtection, powerOfView, scaleSetOf, uniformMachineOf } from "./compute-replies.ts";
import { type ArmConnection, allPages, attempt } from "./connection.ts";
import { ArmError, unreadable } from "./failures.ts";

/** Overprovisioning and deletes in progress can take a listing past the limit for a while. */
const MOST_LISTED = 2 * LIMITS.machinesPerPool;

export async function getScaleSet(arm: ArmConnection, id: ScaleSetId): Promise<ScaleSet> {
  let etag: string | undefined;
  const reply = await sets.get(arm.compute(id.subscription), id.group, id.name, {
    onResponse: ({ headers }) => {
      etag = headers.get("etag");
    },
  });
  const set = scaleSetOf(reply, id);
  if (!set)
    throw unreadable(
      "NoCapacity",
      `${id.name} has no sku.capacity. A Flexible set needs a virtual machine profile to be scaled`,
    );
  return { ...set, etag: set.etag ?? etag };
}

export async function listScaleSets(arm: ArmConnection, { subscription, group }: Scope): Promise<ScaleSet[]> {
  const client = arm.compute(subscription);
  const listed = await allPages(group ? sets.list(client, group) : sets.listAll(client), (set) => scaleSetOf(set));
  return listed.filter((set) => set !== undefined);
}

export async function listMachines(
  arm: ArmConnection,
  set: ScaleSetId,
  orchestration: Orchestration,
): Promise<SeenMachine[]> {
  const machines = orchestration === "Flexible" ? (await listFlexible(arm, set)).machines : await listUniform(arm, set);
  return whole(set, machines);
}

function whole(set: ScaleSetId, machines: SeenMachine[]): SeenMachine[] {
  if (machines.length > MOST_LISTED)
    throw unreadable("TooManyMachines", `${set.name} lists ${machines.length} machines, and the limit is 1,000`);
  const distinct = Math.min(new Set(machines.map(({ vmId }) => vmId)).size, new Set(machines.map(({ id }) => id)).size);
  // The pages shifted while we read them, so a machine may also be missing.
  if (distinct < machines.length) throw unreadable("InconsistentListing", "The listing names one machine twice");
  return machines;
}

function listUniform(arm: ArmConnection, set: ScaleSetId): Promise<SeenMachine[]> {
  const list = members.list(arm.compute(set.subscription), set.group, set.name, { expand: "instanceView" });
  return allPages(list, (vm) => uniformMachineOf(set, vm));
}

interface FlexibleListing {
  machines: SeenMachine[];
  /** A standby pool's machines, by their names in lower case. They name the set, and are no members of it. */
  standby: Map<string | undefined, SeenMachine["power"]>;
}

async function listFlexible(arm: ArmConnection, set: ScaleSetId, profileCreatedAt?: Instant): Promise<FlexibleListing> {
  const filter = `'virtualMachineScaleSet/id' eq '${set.id}'`;
  const list = virtualMachines.list(arm.compute(set.subscription), set.group, { filter, expand: "instanceView" });
  const standby: FlexibleListing["standby"] = new Map();
  const machines = await allPages(list, (vm) => {
    // The list is the whole group's, so membership does not rest on the filter alone.
    if (vm.virtualMachineScaleSet?.id?.toLowerCase() !== set.key) return [];
    if (!vm.instanceView?.isVMInStandbyPool) return [flexibleMachineOf(vm, profileCreatedAt)];
    standby.set(vm.name?.toLowerCase(), powerOfView(vm.instanceView.statuses));
    return [];
  });
  return { machines: machines.flat(), standby };
}

/** The group's list shows only the machines that we may read, so it is held against the set's own, which has only names. */
async function observeFlexible(
  arm: ArmConnection,
  { resource: set, capacity, profileCreatedAt }: ScaleSet,
): Promise<Pick<Found, "machines" | "standby">> {
  const { machines, standby } = await listFlexible(arm, set, profileCreatedAt);
  const observed = { machines, ...(standby.size > 0 && { standby: [...standby.values()] }) };
  if (whole(set, machines).length + capacity === 0) return observed;
  const list = members.list(arm.compute(set.subscription), set.group, set.name);
  const listed = (await allPages(list, (vm) => vm.name?.toLowerCase())).filter((name) => !standby.has(name)).length;
  if (machines.length === 0 ? listed > 0 : isLargeGap(listed - machines.length, listed))
    throw unreadable(
      "InconsistentListing",
      `${set.name} has ${listed} members, and the group lists ${machines.length}`,
    );
  return observed;
}

export async function readProtection(arm: ArmConnection, set: ScaleSetId, machine: MachineName): Promise<boolean> {
  const member = await members.get(arm.compute(set.subscription), set.group, set.name, machine.id);
  const { vmId, provisioningState, latestModelApplied, protectionPolicy } = member;
  if ((vmId ?? provisioningState ?? latestModelApplied ?? protectionPolicy) === undefined)
    throw unreadable("BareMember", `The reply for ${machine.name} has no properties`);
  if (vmId && vmId.toLowerCase() !== machine.vmId)
    throw unreadable("OtherMember", `${machine.name} has become the name of another machine`);
  return hasProtection(member);
}

export async function isUpgrading(arm: ArmConnection, set: ScaleSetId): Promise<boolean> {
  const latest = await attempt(() => getLatest(arm.compute(set.subscription), set.group, set.name));
  if (latest.ok) return /^Rolling/i.test(latest.value.runningStatus?.code ?? "");
  // The set has never had one, or cannot have one.
  if (latest.failure.kind === "notFound" || latest.failure.kind === "invalid") return false;
  throw new ArmError(latest.failure, false);
}

/** The machines are read last, so that they are the freshest part of what a write rests on. */
export async function observeScaleSet(
  arm: ArmConnection,
  set: ScaleSet,
  { checkUpgrade }: ReadOptions,
): Promise<Found> {
  const upgrading = (checkUpgrade || set.upgradesItself) && (await isUpgrading(arm, set.resource));
  const listed =
    set.orchestration === "Flexible"
      ? await observeFlexible(arm, set)
      : { machines: await listMachines(arm, set.resource, "Uniform") };
  return { kind: "found", set, ...listed, upgrading };
}
