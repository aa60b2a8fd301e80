import { ArmRefusal, refuse } from "../../sandbox/arm/protocol.ts";
import { gatewayTaint, refuseField, spotLabel } from "./defaults.ts";
import type { AksCluster, PoolProperties } from "./model.ts";
import { compareAksVersions, resolveVersion } from "./versions.ts";

/** Refuses a pool that AKS would not have. */
export function validatePool(cluster: AksCluster, name: string, pool: PoolProperties): void {
  const { count, minCount, maxCount } = pool;
  const longest = pool.osType === "Windows" ? 6 : 12;
  if (!/^[a-z][a-z0-9]*$/.test(name) || name.length > longest)
    refuseField("name", `it must be at most ${longest} lower-case letters and digits`);
  const fewest = pool.mode === "System" ? 1 : 0;
  if (!Number.isInteger(count) || count < fewest || count > 1000)
    refuseField("count", `it must be from ${fewest} to 1000`);
  if (Number(pool.maxPods) > 250) refuseField("maxPods", "it must be at most 250");
  if (pool.enableAutoScaling ? !(Number(minCount) <= Number(maxCount)) : (minCount ?? maxCount) !== undefined) {
    refuseField("minCount", "minCount and maxCount go with enableAutoScaling, and must be in order");
  }
  if (pool.osDiskType === "Ephemeral" && [pool.scaleDownMode, pool.scaleSetEvictionPolicy].includes("Deallocate")) {
    refuseField("scaleDownMode", "Deallocate needs a Managed OS disk");
  }
  const unfitForSystem =
    pool.osType === "Windows" ||
    pool.scaleSetPriority === "Spot" ||
    /^Standard_B/.test(pool.vmSize) ||
    Number(pool.maxPods) < 30;
  if (pool.mode === "System" && unfitForSystem)
    refuseField("mode", "a system pool is Linux, not Spot, not B-series, and holds 30 pods or more");
  const isOwnSpotLabel = (key: string): boolean => key === spotLabel && pool.scaleSetPriority === "Spot";
  const reserved = Object.keys(pool.nodeLabels ?? {}).find(
    (key) => /^kubernetes\.(azure\.com|io)\//.test(key) && !isOwnSpotLabel(key),
  );
  if (reserved) refuseField("nodeLabels", `the prefix of ${reserved} is reserved`);
  validateTaints(pool);
  validateUpgradeSettings(pool);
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

function validateTaints({ mode, nodeTaints = [], nodeInitializationTaints }: PoolProperties): void {
  const isForeign = (taint: string): boolean =>
    /^kubernetes\.azure\.com\/mode[=:]/.test(taint) && !(mode === "Gateway" && taint === gatewayTaint);
  if (nodeTaints.some(isForeign)) refuseField("nodeTaints", "the key kubernetes.azure.com/mode is reserved");
  const all = [...nodeTaints, ...[nodeInitializationTaints ?? []].flat().map(String)];
  if (mode !== "System" || all.every((taint) => /^CriticalAddonsOnly[=:]|:PreferNoSchedule$/.test(taint))) return;
  const message =
    "Placing custom taints on system pool is not supported(except 'CriticalAddonsOnly' taint or taint effect is 'PreferNoSchedule').";
  const error = { code: "SystemPoolHasRestrictedTaint", message, target: "agentPoolProfile.nodeTaints" };
  throw new ArmRefusal(400, error, { unwrapped: true });
}

function validateUpgradeSettings({ mode, scaleSetPriority, upgradeSettings }: PoolProperties): void {
  const { maxSurge, maxUnavailable } = upgradeSettings;
  const [surge, unavailable] = [maxSurge ?? 1, maxUnavailable ?? 0].map((value) => Number.parseInt(String(value), 10));
  if (scaleSetPriority === "Spot" && (maxSurge || maxUnavailable))
    refuseField("upgradeSettings", "a Spot pool cannot set maxSurge or maxUnavailable");
  if (mode === "System" && unavailable)
    refuseField("upgradeSettings.maxUnavailable", "a system pool cannot set maxUnavailable");
  if (surge === 0 && unavailable === 0) refuseField("upgradeSettings", "maxSurge and maxUnavailable cannot both be 0");
}
