import { isJson, type Json, refuse } from "../../sandbox/arm/protocol.ts";
import { findSize, type Size } from "../../sandbox/compute/sizes.ts";
import type { AksCluster, PoolProperties } from "./model.ts";
import { resolveVersion } from "./versions.ts";

export const spotLabel = "kubernetes.azure.com/scalesetpriority";
export const spotTaint = `${spotLabel}=spot:NoSchedule`;
export const gatewayTaint = "kubernetes.azure.com/mode=gateway:NoSchedule";
export const readOnlyFields = ["currentOrchestratorVersion", "eTag", "provisioningState", "status"];

const enumerations: Record<string, string[]> = {
  mode: ["User", "System", "Gateway"],
  osType: ["Linux", "Windows"],
  osDiskType: ["Managed", "Ephemeral"],
  kubeletDiskType: ["OS", "Temporary"],
  scaleDownMode: ["Delete", "Deallocate"],
  scaleSetPriority: ["Regular", "Spot"],
  scaleSetEvictionPolicy: ["Delete", "Deallocate"],
};

export function refuseField(field: string, why: string): never {
  refuse(
    400,
    "InvalidParameter",
    `The value of parameter agentPoolProfile.${field} is invalid: ${why}.`,
    `agentPoolProfile.${field}`,
  );
}

/** What a request states: no nulls and no read-only fields, and enumerations in AKS's own letter case. */
export function statedIn(properties: unknown): Json {
  const entries = Object.entries(isJson(properties) ? properties : {});
  const stated = Object.fromEntries(
    entries.filter(([field, value]) => value != null && !readOnlyFields.includes(field)),
  );
  for (const [field, values] of Object.entries(enumerations)) {
    if (!(field in stated)) continue;
    const wanted = String(stated[field]).toLowerCase();
    stated[field] =
      values.find((value) => value.toLowerCase() === wanted) ??
      refuseField(field, `it must be one of ${values.join(", ")}`);
  }
  for (const field of ["nodeTaints", "availabilityZones"]) {
    if (field in stated && !Array.isArray(stated[field])) refuseField(field, "it must be a list");
  }
  for (const field of ["nodeLabels", "tags", "upgradeSettings", "powerState", "securityProfile"]) {
    if (field in stated && !isJson(stated[field])) refuseField(field, "it must be an object");
  }
  if (stated.osDiskSizeGB === 0) delete stated.osDiskSizeGB;
  return stated;
}

function defaultDiskGb({ vCpus }: Size, osDiskType: unknown): number {
  if (osDiskType === "Ephemeral") return Math.min(2040, Math.floor(vCpus * 37.5));
  if (vCpus < 16) return vCpus < 8 ? 128 : 256;
  return vCpus < 64 ? 512 : 1024;
}

export function newPoolProperties(cluster: AksCluster, stated: Json): PoolProperties {
  const { version, currentVersion, defaultMaxPods } = cluster.state;
  const vmSize = String(stated.vmSize || "Standard_DS2_v2");
  const size =
    findSize(vmSize) ??
    refuse(400, "VMSizeNotSupported", `Virtual Machine size '${vmSize}' is not supported in this location.`);
  const osDiskType = String(stated.osDiskType ?? (size.localDisk ? "Ephemeral" : "Managed"));
  const windows = stated.osType === "Windows";
  return {
    count: 1,
    osDiskSizeGB: defaultDiskGb(size, osDiskType),
    osDiskType,
    kubeletDiskType: "OS",
    maxPods: defaultMaxPods,
    type: "VirtualMachineScaleSets",
    enableAutoScaling: false,
    scaleDownMode: "Delete",
    powerState: { code: "Running" },
    orchestratorVersion: version,
    enableNodePublicIP: false,
    mode: "User",
    osType: "Linux",
    osSKU: windows ? "Windows2022" : "Ubuntu",
    upgradeSettings: stated.scaleSetPriority === "Spot" ? {} : { maxSurge: "10%" },
    enableFIPS: false,
    ...stated,
    vmSize: size.name,
    provisioningState: "Succeeded",
    currentOrchestratorVersion: resolveVersion(stated.orchestratorVersion ?? version, currentVersion),
    nodeImageVersion: windows
      ? "AKSWindows-2022-containerd-20348.4171.250910"
      : "AKSUbuntu-2204gen2containerd-202509.23.0",
  };
}

/** Adds what AKS and Azure Policy add, and takes out what AKS does not echo. */
export function completed(cluster: AksCluster, given: PoolProperties): PoolProperties {
  const { add, overwrite } = cluster.tagPolicy;
  const pool: PoolProperties = {
    ...given,
    tags: { ...add, ...given.tags, ...overwrite },
    securityProfile: { enableVTPM: false, enableSecureBoot: false, ...(given.securityProfile as Json | undefined) },
  };
  if (pool.scaleSetPriority === "Spot") {
    pool.scaleSetEvictionPolicy ??= "Delete";
    pool.spotMaxPrice ??= -1;
    pool.nodeLabels = { ...pool.nodeLabels, [spotLabel]: "spot" };
    pool.nodeTaints = [...new Set([...(pool.nodeTaints ?? []), spotTaint])];
  } else {
    for (const field of ["scaleSetPriority", "scaleSetEvictionPolicy", "spotMaxPrice"]) pool[field] = undefined;
  }
  if (pool.mode === "Gateway") pool.nodeTaints = [...new Set([...(pool.nodeTaints ?? []), gatewayTaint])];
  for (const field of ["tags", "nodeLabels", "nodeTaints", "availabilityZones"]) {
    if (Object.keys(pool[field] ?? {}).length === 0) pool[field] = undefined;
  }
  return pool;
}
