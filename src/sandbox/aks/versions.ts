import { refuse } from "../../sandbox/arm/protocol.ts";

/** The newest patch of any minor version that the control plane is not on. */
const assumedPatch = 9;

export function compareAksVersions(a: string, b: string): number {
  return a.localeCompare(b, "en", { numeric: true });
}

/** The full version that `wanted` stands for. An alias such as 1.30 means the first of `known` that it fits. */
export function resolveVersion(wanted: unknown, ...known: (string | undefined)[]): string {
  if (typeof wanted !== "string" || !/^\d+\.\d+(\.\d+)?$/.test(wanted)) {
    refuse(400, "AgentPoolK8sVersionNotSupported", `Version ${wanted} is not supported in this region.`);
  }
  if (wanted.split(".").length === 3) return wanted;
  return known.find((version) => version?.startsWith(`${wanted}.`)) ?? `${wanted}.${assumedPatch}`;
}
