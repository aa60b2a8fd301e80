import { type Json, timestamp } from "../../sandbox/arm/protocol.ts";
import type { ScaleSetState, VmState } from "./model.ts";

export const setType = "Microsoft.Compute/virtualMachineScaleSets";
export const vmType = "Microsoft.Compute/virtualMachines";

/** How much of the instance view a reply shows. */
export type View = "none" | "withoutPower" | "whole";

export const scaleSetEtag = (set: ScaleSetState): string => `"${set.etag}"`;

function storageProfile(set: ScaleSetState): Json {
  return {
    osDisk: {
      osType: set.osType,
      createOption: "FromImage",
      caching: set.ephemeral ? "ReadOnly" : "ReadWrite",
      diffDiskSettings: set.ephemeral ? { option: "Local", placement: "ResourceDisk" } : undefined,
      managedDisk: { storageAccountType: set.ephemeral ? "Standard_LRS" : "Premium_LRS" },
      diskSizeGB: 128,
    },
    imageReference: { publisher: "Sandbox", offer: set.osType, sku: "server", version: set.imageVersion },
  };
}

export function renderSet(set: ScaleSetState): Json {
  const uniform = set.mode === "Uniform";
  return {
    name: set.name,
    id: set.id,
    type: setType,
    location: set.location,
    tags: set.tags,
    sku: { name: set.vmSize, tier: "Standard", capacity: set.capacity },
    zones: set.zones.length > 0 ? set.zones : undefined,
    etag: scaleSetEtag(set),
    properties: {
      singlePlacementGroup: false,
      orchestrationMode: set.mode,
      upgradePolicy: { mode: "Manual" },
      virtualMachineProfile: {
        osProfile: { computerNamePrefix: set.computerNamePrefix, adminUsername: "azureuser" },
        storageProfile: storageProfile(set),
        ...(set.spot && { priority: "Spot", evictionPolicy: set.spot, billingProfile: { maxPrice: -1 } }),
      },
      provisioningState: set.provisioning,
      overprovision: uniform ? set.overprovision : undefined,
      uniqueId: set.uniqueId,
      platformFaultDomainCount: uniform ? 5 : 1,
      timeCreated: timestamp(set.createdAt),
    },
  };
}

export function provisioningStatus({
  provisioning,
  error,
  changedAt,
}: Pick<VmState, "provisioning" | "error" | "changedAt">): Json {
  const state = provisioning.toLowerCase();
  const settled = provisioning === "Succeeded" || provisioning === "Failed";
  return {
    code: `ProvisioningState/${state}${error ? `/${error.code}` : ""}`,
    level: error ? "Error" : "Info",
    displayStatus: settled ? `Provisioning ${state}` : provisioning,
    message: error?.message,
    time: settled ? timestamp(changedAt) : undefined,
  };
}

export function renderInstanceView(machine: VmState, view: View): Json {
  const { power } = machine;
  const statuses = [provisioningStatus(machine)];
  if (power && view === "whole")
    statuses.push({ code: `PowerState/${power}`, level: "Info", displayStatus: `VM ${power}` });
  return {
    platformUpdateDomain: machine.faultDomain,
    platformFaultDomain: machine.faultDomain,
    // The guest agent reports this, so a machine that is off has none.
    computerName: power === "running" ? machine.computerName : undefined,
    hyperVGeneration: "V2",
    statuses,
  };
}

/** A member of a Uniform set, or the ordinary VM that a Flexible set's member is. */
export function renderMachine(set: ScaleSetState, machine: VmState, view: View): Json {
  const uniform = set.mode === "Uniform";
  const { protection } = machine;
  return {
    name: machine.name,
    id: machine.id,
    type: uniform ? `${setType}/virtualMachines` : vmType,
    location: set.location,
    instanceId: uniform ? machine.instanceId : undefined,
    sku: uniform ? { name: set.vmSize, tier: "Standard" } : undefined,
    zones: machine.zone && [machine.zone],
    etag: '"1"',
    properties: {
      latestModelApplied: uniform ? machine.latestModelApplied : undefined,
      modelDefinitionApplied: uniform ? "VirtualMachineScaleSet" : undefined,
      protectionPolicy: uniform ? protectionPolicy(protection) : undefined,
      virtualMachineScaleSet: uniform ? undefined : { id: set.id },
      provisioningState: machine.provisioning,
      hardwareProfile: { vmSize: set.vmSize },
      vmId: machine.vmId,
      storageProfile: storageProfile(set),
      osProfile: { computerName: machine.computerName, adminUsername: "azureuser" },
      instanceView: view === "none" ? undefined : renderInstanceView(machine, view),
      timeCreated: timestamp(machine.createdAt),
    },
  };
}

function protectionPolicy(protection: VmState["protection"]): Json | undefined {
  return protection && { protectFromScaleIn: true, protectFromScaleSetActions: protection === "scaleSetActions" };
}

/** All that a Flexible set's own list says of a member: no vmId and no power state. */
export function renderFlexibleStub(set: ScaleSetState, machine: VmState): Json {
  const { name, instanceId, zone, protection } = machine;
  return {
    name,
    id: `${set.id}/virtualMachines/${name}`,
    type: `${setType}/virtualMachines`,
    location: set.location,
    instanceId,
    zones: [zone ?? null],
    properties: protection && { protectionPolicy: protectionPolicy(protection) },
  };
}
