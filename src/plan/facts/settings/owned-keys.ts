import type { Difference } from "../../../model/agent-pool/difference.ts";
import type { RawProperties } from "../../../model/agent-pool/field.ts";
import type { AppliedKeys, KeyedCollection, KeyedValue } from "../../../model/agent-pool/keys.ts";
import { entriesOf, KEYED_COLLECTIONS, markedPools, sameEntry } from "../../../model/agent-pool/keys.ts";
import type { AgentPoolProperties } from "../../../model/agent-pool/table.ts";
import { compareText } from "../../../model/collections.ts";
import { parseTaint } from "../../../model/kubernetes/taints.ts";

export interface Keys {
  wanted: AgentPoolProperties;
  live: RawProperties;
  applied: AppliedKeys;
}

export interface KeyEdit {
  difference: Difference;
  key: string;
  /** Absent when the key is to go. */
  entry?: KeyedValue;
}

/** Stated keys that are missing or wrong, and keys that we once applied and the spec has dropped. */
export function keyDifferences(collection: KeyedCollection, { wanted, live, applied }: Keys): KeyEdit[] {
  if (wanted[collection] === undefined) return [];
  const stated = entriesOf(collection, wanted[collection]);
  const found = entriesOf(collection, live[collection]);
  return [...new Set([...stated.keys(), ...(applied[collection] ?? [])])].sort(compareText).flatMap((key) => {
    const [entry, present] = [stated.get(key), found.get(key)];
    const either = entry ?? present;
    if (!either || (entry && present && sameEntry(collection, entry, present))) return [];
    const comesWithPool = markedPools(collection, either);
    if (comesWithPool?.(live)) return [];
    const difference: Difference = {
      field: `${collection}.${either.name}`,
      wanted: entry?.value ?? null,
      live: present?.value ?? null,
      change: comesWithPool ? "NeedsNewPool" : "InPlace",
      disruptive: collection === "nodeTaints" && entry !== undefined && parseTaint(entry.value).effect === "NoExecute",
    };
    return [{ difference, key, entry }];
  });
}

/**
 * The keys to remember, stored before any write. A dropped key stays until it is seen gone, so a failed write loses
 * nothing, and for as long as a write is unresolved, since that may still add it.
 */
export function nextApplied({
  wanted,
  live,
  applied,
  writeUnresolved = false,
}: Keys & { writeUnresolved?: boolean }): AppliedKeys {
  // A pool that is busy or failed may show a change that AKS then takes back.
  const isSettled = !writeUnresolved && live.provisioningState === "Succeeded";
  const next: Partial<Record<KeyedCollection, string[]>> = {};
  for (const collection of KEYED_COLLECTIONS.filter((name) => wanted[name] !== undefined)) {
    const found = entriesOf(collection, live[collection]);
    const stated = [...entriesOf(collection, wanted[collection])].filter(
      ([, entry]) => !markedPools(collection, entry),
    );
    const lingering = (applied[collection] ?? []).filter((key) => !isSettled || found.has(key));
    next[collection] = [...new Set([...stated.map(([key]) => key), ...lingering])].sort(compareText);
  }
  return next;
}
