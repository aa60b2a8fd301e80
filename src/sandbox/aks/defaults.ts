import { isJson, type Json, refuse } from "../../sandbox/arm/protocol.ts";
import { findSize, type Size } from "../../sandbox/compute/sizes.ts";
import type { AksCluster, PoolProperties } from "./model.ts";
import { compareAksVersions, resolveVersion } from "./versions.ts";

export const spotLabel = "kubernetes.azure.com/scalesetpriority";
export const spotTaint = `${spotLabel}=spot:NoSchedule`;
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

function invalid(field: string, why: string): never {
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
      invalid(field, `it must be one of ${values.join(", ")}`);
  }
  for (const field of ["nodeTaints", "availabilityZones"]) {
    if (field in stated && !Array.isArray(stated[field])) invalid(field, "it must be a list");
  }
  for (const field of ["nodeLabels", "tags", "upgradeSettings", "powerState", "securityProfile"]) {
    if (field in stated && !isJson(stated[field])) invalid(field, "it must be an object");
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
  const vmSize = String(stated.vmSize ?? "Standard_DS2_v2");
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
    upgradeSettings: { maxSurge: "10%" },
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
  for (const field of ["tags", "nodeLabels", "nodeTaints", "availabilityZones"]) {
    if (Object.keys(pool[field] ?? {}).length === 0) pool[field] = undefined;
  }
  return pool;
}

/** Refuses a pool that AKS would not have. */
export function validatePool(cluster: AksCluster, name: string, pool: PoolProperties): void {
  const { count, minCount, maxCount } = pool;
  const longest = pool.osType === "Windows" ? 6 : 12;
  if (!/^[a-z][a-z0-9]*$/.test(name) || name.length > longest)
    invalid("name", `it must be at most ${longest} lower-case letters and digits`);
  const fewest = pool.mode === "System" ? 1 : 0;
  if (!Number.isInteger(count) || count < fewest || count > 1000) invalid("count", `it must be from ${fewest} to 1000`);
  if (Number(pool.maxPods) > 250) invalid("maxPods", "it must be at most 250");
  if (pool.enableAutoScaling ? !(Number(minCount) <= Number(maxCount)) : (minCount ?? maxCount) !== undefined) {
    invalid("minCount", "minCount and maxCount go with enableAutoScaling, and must be in order");
  }
  if (pool.osDiskType === "Ephemeral" && [pool.scaleDownMode, pool.scaleSetEvictionPolicy].includes("Deallocate")) {
    invalid("scaleDownMode", "Deallocate needs a Managed OS disk");
  }
  const unfitForSystem =
    pool.osType === "Windows" ||
    pool.scaleSetPriority === "Spot" ||
    /^Standard_B/.test(pool.vmSize) ||
    Number(pool.maxPods) < 30;
  if (pool.mode === "System" && unfitForSystem)
    invalid("mode", "a system pool is Linux, not Spot, not B-series, and holds 30 pods or more");
  const isOwnSpotLabel = (key: string): boolean => key === spotLabel && pool.scaleSetPriority === "Spot";
  const reserved = Object.keys(pool.nodeLabels ?? {}).find(
    (key) => /^kubernetes\.(azure\.com|io)\//.test(key) && !isOwnSpotLabel(key),
  );
  if (reserved) invalid("nodeLabels", `the prefix of ${reserved} is reserved`);
  const { currentVersion } = cluster.state;
  if (
    compareAksVersions(
      resolveVersion(pool.orchestratorVersion, pool.currentOrchestratorVersion, currentVersion),
      currentVersion,
    ) > 0
  ) {
    refuse(
      400,
      "NodePoolMcVersionIncompatible",
      `Node pool version ${pool.orchestratorVersion} is newer than the control plane's, ${currentVersion}.`,
    );
  }
}
