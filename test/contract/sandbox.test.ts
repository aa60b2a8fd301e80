import { expect, test } from "vitest";
import { rig, subscription } from "../sandbox/rig.ts";
import { recordings, sayIfSkipped } from "./recordings.ts";

sayIfSkipped();

/**
 * What existed before each story began. `place` is the group and resource of its first request.
 * A stage may return text to replace in requests, where Azure chose a name or an id.
 */
const stages = {
  "aks-cluster-lifecycle": () => {},
  "aks-deallocate-pool-scale": (azure, place) =>
    void azure.addCluster({ ...place, version: "1.21.9", defaultMaxPods: 110 }),
  "aks-spot-pool-create": (azure, place) => void azure.addCluster({ ...place, version: "1.22.6", defaultMaxPods: 110 }),
  "aks-delete-machines": (azure, place) => {
    const cluster = azure.addCluster({ ...place, systemPool: false, defaultMaxPods: 110 });
    const asTheCliSends = { enableEncryptionAtHost: false, enableUltraSSD: false };
    azure.addAgentPool({ cluster, name: "nodepool1", properties: { count: 3, mode: "System", ...asTheCliSends } });
    const pool = azure.addAgentPool({ cluster, name: "c000003", properties: { count: 4, ...asTheCliSends } });
    return { "aks-c000003-12711493-vmss": azure.scaleSet(pool).name };
  },
  "aks-machines-list": (azure, place) => {
    const properties = {
      count: 2,
      vmSize: "Standard_D4lds_v5",
      availabilityZones: ["1", "2", "3"],
      enableEncryptionAtHost: false,
      enableUltraSSD: false,
      upgradeSettings: { undrainableNodeBehavior: "Schedule", maxUnavailable: "0" },
    };
    const pool = azure.addAgentPool({ cluster: azure.addCluster(place), name: "c000003", properties });
    return { "aks-c000003-12556654-vmss": azure.scaleSet(pool).name };
  },
  "vmss-deallocate-capacity": (azure, place) => void azure.addScaleSet({ ...place, running: 2 }),
  "vmss-deallocate-then-delete": (azure, place) => {
    azure.addScaleSet({ ...place, running: 2 });
    return { "virtualMachines/3/": "virtualMachines/1/" };
  },
  "vmss-flexible-get": (azure, place) => void azure.addScaleSet({ ...place, mode: "Flexible", running: 2 }),
  "vmss-flexible-list-deallocate": (azure, place) => {
    const set = azure.addScaleSet({ ...place, mode: "Flexible", running: 2 });
    return { vmss2000003_ab22d3f1: azure.machines(set).all[0].name };
  },
  "vmss-lifecycle": () => {},
  "vmss-patch": (azure, place) => {
    const set = azure.addScaleSet({ ...place, running: 1 });
    for (const turn of ["2", "3", "4"]) azure.others.setTags(set, turn === "4" ? {} : { turn });
  },
  "vmss-start-scale-delete-instances": (azure, place) => {
    azure.addScaleSet({ ...place, running: 5, vmSize: "Standard_DS1_v2" });
    return { '["5","6"]': '["0","1"]' };
  },
  "vmss-vm-lifecycle": () => {},
};

/** Recorded fields that the sandbox leaves out, with all that is below them. Nothing acts on these. */
const unmodelled = new Set(
  `identity identityProfile linuxProfile servicePrincipalProfile azurePortalFQDN supportPlan autoUpgradeProfile
  disableLocalAccounts oidcIssuerProfile workloadAutoScalerProfile resourceUID metricsProfile diskCSIDriver fileCSIDriver
  snapshotController networkProfile networkProfileConfiguration linuxConfiguration windowsConfiguration secrets
  allowExtensionOperations requireGuestProvisionSignal securityType automaticOSUpgradePolicy rollingUpgradePolicy
  doNotRunExtensionsOnOverprovisionedVMs constrainedMaximumCapacity deleteOption resilientVMDeletionStatus
  osDisk.name managedDisk.id placementGroupId osName osVersion vmAgent disks`.split(/\s+/),
);

/** Fields whose values tell the story, and so must be equal and not only of one type. */
const telling =
  /(^|\.)(provisioningState|status|code|target|level|displayStatus|type|etag|capacity|count|orchestrationMode|scaleDownMode|scaleSetPriority|scaleSetEvictionPolicy|spotMaxPrice|osDiskType|osDiskSizeGB|maxPods|kubeletDiskType|osSKU|nodeTaints\.\d+|nodeLabels\..*)$/;

/** Every leaf of a body by its path. Pools, which come in any order, are put in order of name. */
function leaves(value, path = "", found = new Map()) {
  if (typeof value !== "object" || value === null) return path ? found.set(path, value) : found;
  const members = Array.isArray(value)
    ? value.toSorted((a, b) => String(a?.name).localeCompare(String(b?.name)))
    : value;
  for (const [key, member] of Object.entries(members)) leaves(member, path ? `${path}.${key}` : key, found);
  return found;
}

function isUnmodelled(path) {
  const keys = path.split(".");
  return keys.some((key, index) => unmodelled.has(key) || unmodelled.has(`${keys[index - 1]}.${key}`));
}

/** One name for a field, whether its resource stands alone, in a list or in a cluster. */
const fieldOf = (path) =>
  path
    .replace(/^value\.\d+\./, "")
    .replace(/agentPoolProfiles\.\d+\.(?!name)/, "")
    .replace(/\.\d+/g, "[]");
const providerOf = (name) => name.split("-")[0];

/** Older recordings lack newer fields, so a field is real if any recording of its provider has it. */
function recordedFields(name) {
  const bodies = recordings
    .filter((each) => providerOf(each.name) === providerOf(name))
    .flatMap((each) => each.exchanges);
  // A pool's eTag is documented, and newer than every recording.
  return new Set([
    "properties.eTag",
    ...bodies.flatMap(({ response }) => [...leaves(response.body).keys()].map(fieldOf)),
  ]);
}

function bodyDifferences(recorded, simulated, realFields) {
  const [theirs, ours] = [leaves(recorded), leaves(simulated)];
  const differences = [];
  for (const [path, value] of theirs) {
    if (isUnmodelled(path)) continue;
    const same = telling.test(path)
      ? ours.get(path) === value
      : ours.has(path) && typeof ours.get(path) === typeof value;
    if (!same) differences.push(`${path}: recorded ${value}, simulated ${ours.get(path)}`);
  }
  for (const path of ours.keys()) if (!realFields.has(fieldOf(path))) differences.push(`${path}: in no recording`);
  if ((recorded === null) !== (simulated === null)) differences.push("only one of the two has a body");
  return differences;
}

/** Without the two undocumented buckets, which the sandbox does not count. */
const bucketNames = (header) =>
  header
    .split(",")
    .map((entry) => entry.split(";")[0])
    .filter((name) => !/BatchedVMRequests|VMViews/.test(name))
    .sort();

function headerDifferences(recorded, simulated) {
  const differences = Object.keys(recorded)
    .filter((name) => !(name in simulated))
    .map((name) => `header ${name}: missing`);
  for (const name of ["azure-asyncoperation", "location"]) {
    const form = (url) => url && new URL(url).pathname.split("/").at(-2) + new URL(url).searchParams.has("monitor");
    if (form(recorded[name]) !== form(simulated[name])) differences.push(`header ${name}: another form`);
  }
  if (recorded.etag && recorded.etag !== simulated.etag) differences.push(`header etag: ${simulated.etag}`);
  const buckets = "x-ms-ratelimit-remaining-resource";
  // Names ending in 3Min belong to the throttling scheme that Compute has retired.
  if (recorded[buckets] && !recorded[buckets].includes("3Min")) {
    const [theirs, ours] = [recorded, simulated].map((headers) => bucketNames(headers[buckets] ?? "").join());
    if (theirs !== ours) differences.push(`buckets: recorded ${theirs}, simulated ${ours}`);
  }
  return differences;
}

test.for(recordings)("the sandbox answers $name as Azure did", ({ name, exchanges }) => {
  expect(stages, "a new recording needs a stage").toHaveProperty([name]);
  const { azure, call, settle } = rig();
  const [, , , , group, , , , resource] = new URL(exchanges[0].request.url).pathname.split("/");
  azure.addGroup(subscription, group);
  const replacements = Object.entries(stages[name](azure, { group, name: resource }) ?? {});
  const translate = (text) => replacements.reduce((result, [from, to]) => result.replaceAll(from, to), text);
  const realFields = recordedFields(name);
  settle();

  const links = {};
  const differences = exchanges.flatMap(({ request, response }, index) => {
    let url = translate(request.url);
    if (/\/operation(s|results)\//.test(url)) {
      url = /monitor=true|operationresults/.test(url) ? links.location : links["azure-asyncoperation"];
      if (response.body?.status !== "InProgress") settle();
    } else if (/skiptoken/i.test(url)) {
      url = links.next;
    }
    if (response.body?.nextLink) azure.faults.aim("emptyLastPage");
    if (response.body?.status === "Succeeded" && response.body.error) azure.faults.aim("errorOnSuccess");
    const reply = call(
      request.method,
      url,
      request.body && JSON.parse(translate(JSON.stringify(request.body))),
      request.headers,
    );
    Object.assign(links, reply.headers, { next: reply.body?.nextLink });
    return [
      ...(reply.status === response.status ? [] : [`status: recorded ${response.status}, simulated ${reply.status}`]),
      ...headerDifferences(response.headers, reply.headers),
      ...bodyDifferences(response.body, reply.body, realFields),
    ].map((difference) => `#${index} ${request.method} ${difference}`);
  });
  expect(differences).toEqual([]);
});
