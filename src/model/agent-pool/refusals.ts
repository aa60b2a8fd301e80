import { isObject } from "../collections.ts";
import type { Finding } from "../input/fields.ts";
import { parseTaint } from "../kubernetes/taints.ts";
import { ignoringCase } from "./comparisons.ts";
import type { RawProperties } from "./field.ts";
import { entriesOf, GATEWAY_TAINT } from "./keys.ts";
import type { DeclaredAgentPool } from "./rules.ts";
import { isGateway, isSpot } from "./traits.ts";

// Earlier releases stored specs that break these rules, so they are kept apart from those that every spec must meet.

/** A combination of settings that AKS answers with 400. */
export interface RefusedSetting {
  /** Where the setting is, under `properties`. */
  path: (string | number)[];
  /** The settings that clash, named as differences are. */
  fields: string[];
  rule: string;
}

const SURGE = "upgradeSettings.maxSurge";
const UNAVAILABLE = "upgradeSettings.maxUnavailable";

/** Reads a spec's properties and a live pool's alike. A setting that is left out breaks no rule. */
export function refusedSettings(pool: RawProperties): RefusedSetting[] {
  return [...refusedTaints(pool), ...refusedUpgradeSettings(pool)];
}

/** For properties that describe a whole pool, where a setting that is left out has AKS's default. */
export function withDefaults(pool: RawProperties): RawProperties {
  const stated = isObject(pool.upgradeSettings) ? pool.upgradeSettings : {};
  const upgradeSettings = isSpot(pool) ? stated : { ...stated, maxUnavailable: stated.maxUnavailable || "0" };
  return { mode: "User", ...pool, upgradeSettings };
}

/** What AKS would refuse of a spec that is not stored yet. Paths start at the pool. */
export function newSpecFindings({ properties, create }: Pick<DeclaredAgentPool, "properties" | "create">): Finding[] {
  if (!properties) return [];
  return refusedSettings(create ? withDefaults(properties) : properties).map(({ path, rule }) => ({
    path: ["properties", ...path],
    message: `is refused by AKS: ${rule}`,
  }));
}

function isSystem(pool: RawProperties): boolean {
  return ignoringCase("System", pool.mode);
}

function refusedTaints(pool: RawProperties): RefusedSetting[] {
  // Only AKS's preview API sets initialization taints, and they count against a system pool too.
  return ["nodeTaints", "nodeInitializationTaints"].flatMap((list) => {
    const written: unknown[] = Array.isArray(pool[list]) ? pool[list] : [];
    return [...entriesOf("nodeTaints", written).values()].flatMap(({ name, value }) => {
      const rule = taintRuleBrokenBy(value, pool);
      return rule ? { path: [list, written.indexOf(value)], fields: [`${list}.${name}`, "mode"], rule } : [];
    });
  });
}

function taintRuleBrokenBy(taint: string, pool: RawProperties): string | undefined {
  const { key, effect } = parseTaint(taint);
  const mayBeGateway = pool.mode === undefined || isGateway(pool);
  if (key === parseTaint(GATEWAY_TAINT).key && !(taint === GATEWAY_TAINT && mayBeGateway))
    return `the taint ${key} is reserved for Gateway pools, where AKS sets it`;
  if (isSystem(pool) && key !== "CriticalAddonsOnly" && effect !== "PreferNoSchedule")
    return `a system pool takes only the taint CriticalAddonsOnly and those with the effect PreferNoSchedule, not ${taint}`;
  return undefined;
}

function refusedUpgradeSettings(pool: RawProperties): RefusedSetting[] {
  const { maxSurge, maxUnavailable } = isObject(pool.upgradeSettings) ? pool.upgradeSettings : {};
  const isStated = (value: unknown): boolean => (value ?? "") !== "";
  const isZero = (value: unknown): boolean => /^0+%?$/.test(String(value));
  const rules: [broken: boolean, field: string, others: string[], rule: string][] = isSpot(pool)
    ? [
        [isStated(maxSurge), SURGE, [], "a Spot pool takes no maxSurge"],
        [isStated(maxUnavailable), UNAVAILABLE, [], "a Spot pool takes no maxUnavailable"],
      ]
    : [
        [
          isSystem(pool) && isStated(maxUnavailable) && !isZero(maxUnavailable),
          UNAVAILABLE,
          ["mode"],
          "a system pool takes no maxUnavailable above 0",
        ],
        [
          isZero(maxSurge) && (isZero(maxUnavailable) || (isSystem(pool) && !isStated(maxUnavailable))),
          SURGE,
          [UNAVAILABLE],
          "maxSurge and maxUnavailable cannot both be 0",
        ],
      ];
  return rules.flatMap(([broken, field, others, rule]) =>
    broken ? { path: field.split("."), fields: [field, ...others], rule } : [],
  );
}
