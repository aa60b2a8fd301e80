import type * as z from "zod";
import type { Immutable } from "../collections.ts";
import { isObject } from "../collections.ts";
import { decimal, flag, listOf, matching, oneOf, text, wholeNumber } from "../input/fields.ts";
import { LIMITS } from "../limits.ts";
import { asOsSku, asPrice, asSet, exactly, ignoringCase, zeroIsAny } from "./comparisons.ts";
import type { Dependent, FieldTable, Group, Mutability, RawProperties, Refused, Setting, ValuesOf } from "./field.ts";
import { isEphemeral, isGateway, isSpot, isWindows, systemPoolObstacles } from "./traits.ts";
import { armId, labels, nodesOrPercent, tags, taints, version, zones } from "./values.ts";
import { compareVersions, versionOf } from "./version.ts";

// Every property of an agent pool, under its name on the wire. Microsoft publishes no single list of what can change
// in place, so a field counts as fixed unless its documentation describes an update.

type Details = Partial<Pick<Setting, "same" | "default" | "appliesTo">>;

function setting<Value>(
  mutability: Dependent<Mutability>,
  schema: z.ZodType<Value>,
  details: Details = {},
): Setting<Value> {
  return { kind: "setting", schema, mutability, same: ignoringCase, ...details };
}

const fixed = <Value>(schema: z.ZodType<Value>, details?: Details): Setting<Value> => setting("Fixed", schema, details);
const inPlace = <Value>(schema: z.ZodType<Value>, details?: Details): Setting<Value> =>
  setting("InPlace", schema, details);
const disruptive = <Value>(schema: z.ZodType<Value>, details?: Details): Setting<Value> =>
  setting("Disruptive", schema, details);
const group = <Members extends FieldTable>(members: Members): Group<Members> => ({ kind: "group", members });

const REPORTED: Refused = { kind: "readOnly", reason: "is read-only: AKS reports it, and nobody can set it" };
const OFF = { default: false };
const AS_SET = { same: asSet, default: [] };

const yesOrNo = flag();
const int32 = wholeNumber(0, 2 ** 31 - 1);
const nodes = wholeNumber(0, LIMITS.machinesPerPool);
const percent = wholeNumber(0, 100);
const port = wholeNumber(1, 65_535);
const word = text(128);
const sysctl = fixed(int32);

// AKS wants the count inside the autoscaler's bounds, so a maximum below it removes nodes.
const autoscaler: Dependent<Mutability> = (live, wanted) =>
  Number(wanted.maxCount) < Number(live.count) ? "Disruptive" : "InPlace";

const scaleDownMode: Dependent<Mutability> = (live, wanted) =>
  wanted.scaleDownMode === "Deallocate" && isEphemeral(live) ? "Fixed" : "InPlace";

const mode: Dependent<Mutability> = (live, wanted) => {
  if (wanted.mode === "Gateway" || isGateway(live)) return "Fixed";
  return wanted.mode === "System" && systemPoolObstacles(live).length > 0 ? "Fixed" : "InPlace";
};

const osSku: Dependent<Mutability> = (live, wanted) =>
  [live.osSKU ?? defaultOsSku(live), wanted.osSKU].every((sku) =>
    /^(ubuntu|azure(container)?linux|(cbl)?mariner)/i.test(String(sku)),
  )
    ? "Disruptive"
    : "Fixed";

const power: Dependent<Mutability> = (_, { powerState }) =>
  isObject(powerState) && powerState.code === "Stopped" ? "Disruptive" : "InPlace";

function defaultOsSku(live: RawProperties): string {
  if (!isWindows(live)) return "Ubuntu";
  return compareVersions(versionOf(live) ?? "", "1.25") < 0 ? "Windows2019" : "Windows2022";
}

const dnsOverrides = {
  kind: "namedGroups",
  members: {
    queryLogging: disruptive(oneOf(["Error", "Log"])),
    protocol: disruptive(oneOf(["PreferUDP", "ForceTCP"])),
    forwardDestination: disruptive(oneOf(["ClusterCoreDNS", "VnetDNS"])),
    forwardPolicy: disruptive(oneOf(["Sequential", "RoundRobin", "Random"])),
    maxConcurrent: disruptive(int32),
    cacheDurationInSeconds: disruptive(int32),
    serveStaleDurationInSeconds: disruptive(int32),
    serveStale: disruptive(oneOf(["Verify", "Immediate", "Disable"])),
  },
} as const;

export const PROPERTIES = {
  count: { kind: "count", schema: nodes },
  enableAutoScaling: setting(autoscaler, yesOrNo, OFF),
  minCount: setting(autoscaler, nodes),
  maxCount: setting(autoscaler, nodes),
  scaleDownMode: setting(scaleDownMode, oneOf(["Delete", "Deallocate"]), { default: "Delete" }),
  mode: setting(mode, oneOf(["System", "User", "Gateway"]), { default: "User" }),
  powerState: group({ code: setting(power, oneOf(["Running", "Stopped"]), { default: "Running" }) }),
  orchestratorVersion: { kind: "version", schema: version },
  nodeLabels: { kind: "keys", schema: labels },
  nodeTaints: { kind: "keys", schema: taints },
  tags: { kind: "keys", schema: tags },
  upgradeSettings: group({
    maxSurge: inPlace(nodesOrPercent, { default: "10%" }),
    maxUnavailable: inPlace(nodesOrPercent, { default: "0" }),
    drainTimeoutInMinutes: inPlace(wholeNumber(1, 1440), { default: 30 }),
    nodeSoakDurationInMinutes: inPlace(wholeNumber(0, 30), { default: 0 }),
    undrainableNodeBehavior: inPlace(oneOf(["Cordon", "Schedule"]), { default: "Schedule" }),
  }),

  type: fixed(oneOf(["VirtualMachineScaleSets", "AvailabilitySet", "VirtualMachines"]), {
    default: "VirtualMachineScaleSets",
  }),
  vmSize: fixed(matching(/^[\w-]{1,128}$/, "a VM size such as Standard_D4s_v5")),
  availabilityZones: fixed(zones, AS_SET),
  scaleSetPriority: fixed(oneOf(["Spot", "Regular"]), { default: "Regular" }),
  scaleSetEvictionPolicy: fixed(oneOf(["Delete", "Deallocate"]), { default: "Delete", appliesTo: isSpot }),
  spotMaxPrice: fixed(decimal(-1, 100_000), { default: -1, same: asPrice, appliesTo: isSpot }),
  proximityPlacementGroupID: fixed(armId),
  capacityReservationGroupID: fixed(armId),
  hostGroupID: fixed(armId),
  gpuInstanceProfile: fixed(oneOf(["MIG1g", "MIG2g", "MIG3g", "MIG4g", "MIG7g"])),
  gpuProfile: group({ driver: fixed(oneOf(["Install", "None"]), { default: "Install" }) }),

  osDiskSizeGB: fixed(wholeNumber(0, 2048), { same: zeroIsAny }),
  osDiskType: fixed(oneOf(["Managed", "Ephemeral"])),
  kubeletDiskType: fixed(oneOf(["OS", "Temporary"]), { default: "OS" }),
  enableEncryptionAtHost: fixed(yesOrNo, OFF),
  enableUltraSSD: fixed(yesOrNo, OFF),
  creationData: group({ sourceResourceId: fixed(armId) }),

  osType: fixed(oneOf(["Linux", "Windows"]), { default: "Linux" }),
  osSKU: setting(
    osSku,
    oneOf([
      "Ubuntu",
      "Ubuntu2204",
      "Ubuntu2404",
      "AzureLinux",
      "AzureLinux3",
      "AzureContainerLinux",
      "CBLMariner",
      "Mariner",
      "Windows2019",
      "Windows2022",
      "Windows2025",
    ]),
    { default: defaultOsSku, same: asOsSku },
  ),
  enableFIPS: disruptive(yesOrNo, OFF),
  workloadRuntime: fixed(oneOf(["OCIContainer", "WasmWasi", "KataVmIsolation"]), { default: "OCIContainer" }),
  messageOfTheDay: fixed(matching(/^[A-Za-z0-9+/]{1,16384}={0,2}$/, "base64 text"), { same: exactly }),
  windowsProfile: group({ disableOutboundNat: fixed(yesOrNo, OFF) }),
  artifactStreamingProfile: group({ enabled: disruptive(yesOrNo, OFF) }),
  securityProfile: group({
    enableVTPM: disruptive(yesOrNo, OFF),
    enableSecureBoot: disruptive(yesOrNo, OFF),
    sshAccess: disruptive(oneOf(["LocalUser", "Disabled", "EntraId"]), { default: "LocalUser" }),
  }),

  maxPods: fixed(wholeNumber(10, 250)),
  vnetSubnetID: fixed(armId),
  podSubnetID: fixed(armId),
  podIPAllocationMode: fixed(oneOf(["DynamicIndividual", "StaticBlock"]), { default: "DynamicIndividual" }),
  enableNodePublicIP: fixed(yesOrNo, OFF),
  nodePublicIPPrefixID: fixed(armId),
  gatewayProfile: group({ publicIPPrefixSize: fixed(wholeNumber(28, 31), { default: 31 }) }),
  networkProfile: group({
    nodePublicIPTags: { kind: "groupList", mutability: "Fixed", members: { ipTagType: fixed(word), tag: fixed(word) } },
    allowedHostPorts: {
      kind: "groupList",
      mutability: "InPlace",
      members: { portStart: inPlace(port), portEnd: inPlace(port), protocol: inPlace(oneOf(["TCP", "UDP"])) },
    },
    applicationSecurityGroups: inPlace(listOf(armId, 0, 100, "resource ids"), AS_SET),
    dranet: group({ mode: fixed(oneOf(["Unmanaged", "Managed"])) }),
  }),
  localDNSProfile: group({
    mode: disruptive(oneOf(["Preferred", "Required", "Disabled"])),
    state: REPORTED,
    vnetDNSOverrides: dnsOverrides,
    kubeDNSOverrides: dnsOverrides,
  }),

  kubeletConfig: group({
    cpuManagerPolicy: fixed(oneOf(["none", "static"]), { default: "none" }),
    cpuCfsQuota: fixed(yesOrNo, { default: true }),
    cpuCfsQuotaPeriod: fixed(word, { default: "100ms" }),
    imageGcHighThreshold: fixed(percent, { default: 85 }),
    imageGcLowThreshold: fixed(percent, { default: 80 }),
    topologyManagerPolicy: fixed(oneOf(["none", "best-effort", "restricted", "single-numa-node"]), { default: "none" }),
    allowedUnsafeSysctls: fixed(listOf(word, 0, 100, "sysctls"), AS_SET),
    failSwapOn: fixed(yesOrNo),
    containerLogMaxSizeMB: fixed(int32),
    containerLogMaxFiles: fixed(wholeNumber(2, 2 ** 31 - 1)),
    podMaxPids: fixed(wholeNumber(-1, 2 ** 31 - 1)),
  }),
  linuxOSConfig: group({
    transparentHugePageEnabled: fixed(oneOf(["always", "madvise", "never"]), { default: "always" }),
    transparentHugePageDefrag: fixed(oneOf(["always", "defer", "defer+madvise", "madvise", "never"]), {
      default: "madvise",
    }),
    swapFileSizeMB: fixed(int32),
    sysctls: group({
      netCoreSomaxconn: sysctl,
      netCoreNetdevMaxBacklog: sysctl,
      netCoreRmemDefault: sysctl,
      netCoreRmemMax: sysctl,
      netCoreWmemDefault: sysctl,
      netCoreWmemMax: sysctl,
      netCoreOptmemMax: sysctl,
      netIpv4TcpMaxSynBacklog: sysctl,
      netIpv4TcpMaxTwBuckets: sysctl,
      netIpv4TcpFinTimeout: sysctl,
      netIpv4TcpKeepaliveTime: sysctl,
      netIpv4TcpKeepaliveProbes: sysctl,
      netIpv4TcpkeepaliveIntvl: sysctl,
      netIpv4TcpTwReuse: fixed(yesOrNo),
      netIpv4IpLocalPortRange: fixed(matching(/^\d{1,5} \d{1,5}$/, "two ports such as 32768 60999")),
      netIpv4NeighDefaultGcThresh1: sysctl,
      netIpv4NeighDefaultGcThresh2: sysctl,
      netIpv4NeighDefaultGcThresh3: sysctl,
      netNetfilterNfConntrackMax: sysctl,
      netNetfilterNfConntrackBuckets: sysctl,
      fsInotifyMaxUserWatches: sysctl,
      fsFileMax: sysctl,
      fsAioMaxNr: sysctl,
      fsNrOpen: sysctl,
      kernelThreadsMax: sysctl,
      vmMaxMapCount: sysctl,
      vmSwappiness: sysctl,
      vmVfsCachePressure: sysctl,
    }),
  }),

  virtualMachinesProfile: {
    kind: "unsupported",
    reason: "is for pools without a scale set, which poolkeeper does not manage",
  },
  nodeImageVersion: {
    kind: "readOnly",
    reason: "cannot be managed: AKS takes a write of it as an order to roll back. Use a node OS upgrade channel",
  },
  currentOrchestratorVersion: { kind: "readOnly", reason: "is read-only: state orchestratorVersion instead" },
  eTag: REPORTED,
  provisioningState: REPORTED,
  status: REPORTED,
  virtualMachineNodesStatus: REPORTED,
} as const satisfies FieldTable;

/** The `properties` of a spec: ARM's names and values, in one spelling, with no defaults filled in. */
export type AgentPoolProperties = Immutable<ValuesOf<typeof PROPERTIES>>;
