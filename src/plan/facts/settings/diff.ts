import type { ChangeKind, Difference } from "../../../model/agent-pool/difference.ts";
import type { Field, FieldTable, Mutability, RawProperties } from "../../../model/agent-pool/field.ts";
import { resolve } from "../../../model/agent-pool/field.ts";
import { type AppliedKeys, KEYED_COLLECTIONS } from "../../../model/agent-pool/keys.ts";
import { refusedSettings, withDefaults } from "../../../model/agent-pool/refusals.ts";
import { type AgentPoolProperties, PROPERTIES } from "../../../model/agent-pool/table.ts";
import { compareVersions, versionOf } from "../../../model/agent-pool/version.ts";
import { isObject } from "../../../model/collections.ts";
import { type Edit, editedPool } from "./edited.ts";
import { keyDifferences } from "./owned-keys.ts";

export interface PoolSettings {
  wanted: AgentPoolProperties;
  live: RawProperties;
  applied: AppliedKeys;
  controlPlaneVersion?: string;
}

/** Compares only what the spec states, so no field that AKS fills in, today or later, can be a difference. */
export function diffSettings(settings: PoolSettings): Difference[] {
  const edits = fieldEdits(settings);
  const keyEdits = KEYED_COLLECTIONS.flatMap((collection) => keyDifferences(collection, settings));
  const differences = [...edits, ...keyEdits].map(({ difference }) => difference);
  return withRefusals(differences, settings, edits);
}

/** One setting that AKS refuses would fail the PUT that carries all the others, and the count. */
function withRefusals(differences: Difference[], settings: PoolSettings, edits: readonly Edit[]): Difference[] {
  const chosen = new Set(writable(differences).map(({ field }) => field));
  if (chosen.size === 0) return differences;
  const refused = refusedSettings(withDefaults(editedPool(settings, edits, chosen)));
  const rules = new Map(refused.flatMap(({ fields, rule }) => fields.map((field) => [field, rule] as const)));
  if (![...chosen].some((field) => rules.has(field))) return differences;
  const marked = differences.map((difference): Difference => {
    const rule = chosen.has(difference.field) ? rules.get(difference.field) : undefined;
    return rule ? { ...difference, change: "Refused", disruptive: false, rule } : difference;
  });
  // What is left may break a rule too, now that these settings stay as they are.
  return withRefusals(marked, settings, edits);
}

export function writable(differences: readonly Difference[]): Difference[] {
  return differences.filter(({ change }) => change === "InPlace");
}

/** Whether writing these makes AKS reimage, drain or remove nodes, or evict pods. */
export function disruptsNodes(differences: readonly Difference[]): boolean {
  return writable(differences).some(({ disruptive }) => disruptive);
}

export function fieldEdits(settings: PoolSettings): Edit[] {
  return compareGroup(PROPERTIES, [], settings.wanted, settings.live, settings);
}

function compareGroup(table: FieldTable, path: string[], wanted: unknown, live: unknown, pool: PoolSettings): Edit[] {
  const stated = isObject(wanted) ? wanted : {};
  const found = isObject(live) ? live : {};
  return Object.entries(table).flatMap(([name, field]) =>
    stated[name] === undefined
      ? []
      : compareField(field, [...path, name], stated[name], found[name] ?? undefined, pool),
  );
}

function compareField(field: Field, path: string[], wanted: unknown, live: unknown, pool: PoolSettings): Edit[] {
  switch (field.kind) {
    case "setting": {
      const meant = live ?? resolve(field.default, pool.live, pool.wanted);
      if (field.appliesTo?.(pool.live) === false || field.same(wanted, meant)) return [];
      return [edit(path, wanted, meant, resolve(field.mutability, pool.live, pool.wanted))];
    }
    case "group":
      return compareGroup(field.members, path, wanted, live, pool);
    case "namedGroups": {
      const found = new Map(Object.entries(isObject(live) ? live : {}));
      return Object.entries(isObject(wanted) ? wanted : {}).flatMap(([name, group]) =>
        compareGroup(field.members, [...path, name], group, found.get(name), pool),
      );
    }
    case "groupList": {
      const stated: unknown[] = Array.isArray(wanted) ? wanted : [];
      const found: unknown[] = Array.isArray(live) ? live : [];
      const fits = (one: unknown, other: unknown): boolean =>
        compareGroup(field.members, path, one, other, pool).length === 0;
      const same =
        stated.every((one) => found.some((other) => fits(one, other))) &&
        found.every((other) => stated.some((one) => fits(one, other)));
      // An entry that stays is sent back as it was read, with whatever else AKS keeps in it.
      const value = [...new Set(stated.map((one) => found.find((other) => fits(one, other)) ?? one))];
      return same ? [] : [{ ...edit(path, stated, found, field.mutability), value }];
    }
    case "version":
      return compareVersion(path, String(wanted), pool);
    default:
      return [];
  }
}

function compareVersion(path: string[], wanted: string, { live, controlPlaneVersion }: PoolSettings): Edit[] {
  const running = versionOf(live);
  // With no version to compare with, a write could be a downgrade.
  const order = running === undefined ? -1 : compareVersions(wanted, running);
  if (order === 0) return [];
  const isAhead = controlPlaneVersion !== undefined && compareVersions(wanted, controlPlaneVersion) > 0;
  const change: ChangeKind = order < 0 ? "Downgrade" : isAhead ? "AheadOfControlPlane" : "InPlace";
  const upgrade = edit(path, wanted, running, "Disruptive");
  return [{ ...upgrade, difference: { ...upgrade.difference, change, disruptive: change === "InPlace" } }];
}

function edit(path: string[], wanted: unknown, live: unknown, mutability: Mutability): Edit {
  const change = mutability === "Fixed" ? "NeedsNewPool" : "InPlace";
  const disruptive = mutability === "Disruptive";
  return { path, value: wanted, difference: { field: path.join("."), wanted, live: live ?? null, change, disruptive } };
}
