import { ignoringCase } from "./comparisons.ts";
import type { RawProperties } from "./field.ts";

// Each of these reads a spec's properties and a live pool's alike.

export function isSpot(pool: RawProperties): boolean {
  return ignoringCase("Spot", pool.scaleSetPriority);
}

export function isGateway(pool: RawProperties): boolean {
  return ignoringCase("Gateway", pool.mode);
}

export function isWindows(pool: RawProperties): boolean {
  return ignoringCase("Windows", pool.osType);
}

export function isEphemeral(pool: RawProperties): boolean {
  return ignoringCase("Ephemeral", pool.osDiskType);
}

/** The fields that keep a pool from being a system pool, each with the rule that it breaks. */
export function systemPoolObstacles(pool: RawProperties): { field: string; rule: string }[] {
  const rules: [broken: boolean, field: string, rule: string][] = [
    [isWindows(pool), "osType", "a system pool runs Linux"],
    [isSpot(pool), "scaleSetPriority", "a system pool cannot be Spot"],
    [/^standard_b\d/i.test(String(pool.vmSize)), "vmSize", "a system pool cannot use B-series VMs"],
    [Number(pool.maxPods ?? Infinity) < 30, "maxPods", "a system pool needs at least 30 pods on a node"],
  ];
  return rules.filter(([broken]) => broken).map(([, field, rule]) => ({ field, rule }));
}
