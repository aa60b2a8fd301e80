import { isObject } from "../collections.ts";
import { parseTaint } from "../kubernetes/taints.ts";
import type { RawProperties } from "./field.ts";
import { isGateway, isSpot } from "./traits.ts";

export const KEYED_COLLECTIONS = ["nodeLabels", "nodeTaints", "tags"] as const;
export type KeyedCollection = (typeof KEYED_COLLECTIONS)[number];

/** The label, taint and tag keys that a spec has stated, and so the only ones that poolkeeper may remove. */
export type AppliedKeys = Readonly<Partial<Record<KeyedCollection, readonly string[]>>>;

const SPOT_KEY = "kubernetes.azure.com/scalesetpriority";
export const GATEWAY_TAINT = "kubernetes.azure.com/mode=gateway:NoSchedule";

/** One label, tag or taint. A taint is named `key:Effect`, and its value is its whole text. */
export interface KeyedValue {
  name: string;
  value: string;
}

/** A collection by the keys that identify its entries. Azure matches tag names in any letter case. */
export function entriesOf(collection: KeyedCollection, written: unknown): Map<string, KeyedValue> {
  if (collection === "nodeTaints") {
    return new Map(
      (Array.isArray(written) ? written : []).map((taint) => {
        const { key, effect } = parseTaint(String(taint));
        return [`${key}:${effect}`, { name: `${key}:${effect}`, value: String(taint) }];
      }),
    );
  }
  return new Map(
    Object.entries(isObject(written) ? written : {}).map(([name, value]) => [
      collection === "tags" ? name.toLowerCase() : name,
      { name, value: String(value ?? "") },
    ]),
  );
}

export function collectionOf(
  collection: KeyedCollection,
  entries: Iterable<KeyedValue>,
): string[] | Record<string, string> {
  if (collection === "nodeTaints") return [...entries].map(({ value }) => value);
  return Object.fromEntries([...entries].map(({ name, value }) => [name, value]));
}

export function sameEntry(collection: KeyedCollection, a: KeyedValue, b: KeyedValue): boolean {
  return collection === "nodeTaints" ? parseTaint(a.value).value === parseTaint(b.value).value : a.value === b.value;
}

/** The label and the taint that AKS puts on every Spot pool. */
export function isSpotMark(collection: KeyedCollection, entry: KeyedValue): boolean {
  if (collection === "nodeTaints") return entry.value === `${SPOT_KEY}=spot:NoSchedule`;
  return collection === "nodeLabels" && entry.name === SPOT_KEY && entry.value === "spot";
}

/** For an entry that AKS puts on every pool of some kind: the test for that kind. No spec owns such an entry. */
export function markedPools(
  collection: KeyedCollection,
  entry: KeyedValue,
): ((pool: RawProperties) => boolean) | undefined {
  if (isSpotMark(collection, entry)) return isSpot;
  return collection === "nodeTaints" && entry.value === GATEWAY_TAINT ? isGateway : undefined;
}

const RESERVED: Record<KeyedCollection, RegExp> = {
  nodeLabels:
    /^(kubernetes\.azure\.com\/|((failure-domain\.)?beta\.|topology\.)?kubernetes\.io\/|(node\.kubernetes\.io\/instance-type|agentpool|storageprofile|storagetier)$)/,
  nodeTaints: /^kubernetes\.azure\.com\/scalesetpriority:/,
  tags: /^aks-managed-/i,
};

/** Whether only AKS may set the entry. */
export function isReserved(collection: KeyedCollection, entry: KeyedValue): boolean {
  return RESERVED[collection].test(entry.name);
}
