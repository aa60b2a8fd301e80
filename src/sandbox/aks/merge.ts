import { type ArmCall, dig, isJson, type Json, refuse } from "../../sandbox/arm/protocol.ts";
import type { PutFlaw } from "../audit.ts";
import { completed, gatewayTaint, readOnlyFields, spotLabel, spotTaint, statedIn } from "./defaults.ts";
import { type Pool, type PoolProperties, propertiesOf } from "./model.ts";
import { shownCount } from "./render.ts";
import { compareAksVersions, resolveVersion } from "./versions.ts";

const fixedFields = [
  ...["vmSize", "maxPods", "osDiskType", "osDiskSizeGB", "scaleSetPriority", "scaleSetEvictionPolicy", "spotMaxPrice"],
  ...["hostGroupID", "osType", "availabilityZones", "vnetSubnetID", "podSubnetID", "kubeletConfig", "linuxOSConfig"],
  ...["kubeletDiskType", "enableEncryptionAtHost", "enableUltraSSD", "enableNodePublicIP", "nodePublicIPPrefixID"],
  ...["proximityPlacementGroupID", "capacityReservationGroupID", "gpuInstanceProfile", "gpuProfile", "windowsProfile"],
  ...["creationData", "type"],
];
/** What a fixed field is when the pool does not show it. */
const unshown: Json = {
  scaleSetPriority: "Regular",
  scaleSetEvictionPolicy: "Delete",
  spotMaxPrice: -1,
  enableEncryptionAtHost: false,
  enableUltraSSD: false,
};
const scalarDefaults: Json = { count: 1, scaleDownMode: "Delete", enableAutoScaling: false };

function note({ record }: ArmCall, kind: PutFlaw["kind"], field: string): void {
  record.findings = [...(record.findings ?? []), { kind, field }];
}

/** What a PUT makes of an existing pool. It is no full replace: most of what it omits stays. */
export function mergedProperties(call: ArmCall, pool: Pool): PoolProperties {
  const before = propertiesOf(pool);
  const stated = statedIn(call.body.properties);
  noteCarelessness(call, before, stated);
  const next: PoolProperties = { ...before, ...stated };
  for (const field of fixedFields) {
    const novel = pool.novelFields.filter((path) => path[0] === field && path.length > 1).map((path) => path.slice(1));
    const comparable = (value: unknown): string =>
      canonical(novel.reduce((rest, path) => withValue(rest, path, undefined), value));
    if (field in stated && comparable(stated[field]) !== comparable(before[field] ?? unshown[field]))
      refuseChange(field);
    if (novel.length === 0) next[field] = before[field];
  }
  if (movesOs(before, next) && !mayMoveOs(call, canonical(before.osSKU), canonical(next.osSKU))) refuseChange("osSKU");
  for (const path of pool.novelFields) {
    const [top = ""] = path;
    if (
      dig(before, ...path) === undefined ||
      dig(stated, ...path) !== undefined ||
      (path.length > 1 && !(top in stated))
    )
      continue;
    note(call, "droppedField", path.join("."));
    if (path.length === 1) next[top] = undefined;
  }
  settleScalars(call, pool, stated, next);
  const wanted = resolveVersion(
    next.orchestratorVersion,
    before.currentOrchestratorVersion,
    pool.cluster.state.currentVersion,
  );
  if (compareAksVersions(wanted, before.currentOrchestratorVersion) < 0) {
    note(call, "olderVersion", "orchestratorVersion");
    refuse(
      400,
      "OperationNotAllowed",
      `Downgrading from ${before.currentOrchestratorVersion} to ${wanted} is not allowed.`,
    );
  }
  return completed(pool.cluster, next);
}

export function movesOs(before: PoolProperties, next: PoolProperties): boolean {
  return canonical(next.osSKU) !== canonical(before.osSKU);
}

function mayMoveOs({ world }: ArmCall, from: string, to: string): boolean {
  if (from.startsWith("windows") || to.startsWith("windows")) return false;
  const isDocumented = from.startsWith("ubuntu") || ![from, to].includes("azurecontainerlinux");
  return isDocumented || world.switches.containerLinuxMovesFreely;
}

function noteCarelessness(call: ArmCall, before: PoolProperties, stated: Json): void {
  for (const field of readOnlyFields)
    if (dig(call.body, "properties", field) !== undefined) note(call, "readOnlyField", field);
  if ("nodeImageVersion" in stated) note(call, "rollback", "nodeImageVersion");
  if (before.mode === "Gateway" && Array.isArray(stated.nodeTaints) && !stated.nodeTaints.includes(gatewayTaint))
    note(call, "droppedAksEntry", "nodeTaints");
  if (before.scaleSetPriority !== "Spot") return;
  if (isJson(stated.nodeLabels) && !(spotLabel in stated.nodeLabels)) note(call, "droppedAksEntry", "nodeLabels");
  if (Array.isArray(stated.nodeTaints) && !stated.nodeTaints.includes(spotTaint))
    note(call, "droppedAksEntry", "nodeTaints");
}

function settleScalars(call: ArmCall, pool: Pool, stated: Json, next: PoolProperties): void {
  const before = propertiesOf(pool);
  for (const [field, value] of Object.entries(scalarDefaults)) {
    if (field in stated || before[field] === value) continue;
    note(call, "omittedScalar", field);
    if (call.world.switches.omittedPoolScalars === "reset") next[field] = value;
  }
  if (!next.enableAutoScaling) {
    next.minCount = stated.minCount as number | undefined;
    next.maxCount = stated.maxCount as number | undefined;
    return;
  }
  const clamped = (count: number): number => Math.min(Math.max(count, next.minCount ?? 0), next.maxCount ?? count);
  if (before.enableAutoScaling) {
    const shown = shownCount(call.world, pool, before);
    if ("count" in stated && stated.count !== shown && stated.count !== clamped(shown)) {
      note(call, "countUnderAutoscaler", "count");
      refuse(
        400,
        "OperationNotAllowed",
        "Manual scaling is disabled while the cluster autoscaler is enabled.",
        "properties.count",
      );
    }
    next.count = before.count;
  }
  // A count below the minimum is echoed, and raised while the operation runs.
  next.count = Math.min(next.count, next.maxCount ?? next.count);
}

function refuseChange(field: string): never {
  refuse(
    400,
    "PropertyChangeNotAllowed",
    `Changing property 'properties.${field}' is not allowed.`,
    `properties.${field}`,
  );
}

/** Equal for values that differ only in letter case, order or empty members. */
function canonical(value: unknown): string {
  if (Array.isArray(value)) return value.map(canonical).sort().join();
  if (!isJson(value)) return String(value ?? "").toLowerCase();
  const members = Object.entries(value).map(([key, member]) => [key, canonical(member)]);
  return members
    .flatMap(([key, member]) => (member ? `${key}=(${member})` : []))
    .sort()
    .join();
}

/** A copy with the value at `path` replaced. */
export function withValue(root: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const object = isJson(root) ? root : {};
  return { ...object, [key]: withValue(object[key], rest, value) };
}
