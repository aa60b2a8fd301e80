import { isDeepStrictEqual } from "node:util";
import type { V1ObjectMeta } from "@kubernetes/client-node";
import { compareText } from "../../model/collections.ts";
import { type ListPage, resourceVersionOf, type Version, type Wire } from "../api.ts";
import type { WatchEvent } from "../watch.ts";

/** One kind of object, and what is kept of each. */
export interface WatchedKind<Item, Kept> {
  readonly path: string;
  /** Narrows lists only. A watch must hear of every object, or it could not be known to have reached a version. */
  readonly listQuery?: Record<string, string>;
  compact(item: Wire<Item>): Kept | undefined;
}

interface Entry<Kept> {
  readonly fullName: string;
  readonly version: Version | undefined;
  readonly value: Kept | undefined;
}

function identify(item: unknown): { uid: string; fullName: string; version: Version | undefined } {
  const { uid, namespace = "", name, resourceVersion } = (item as { metadata: V1ObjectMeta }).metadata;
  const fullName = `${namespace}/${name}`;
  return { uid: uid ?? fullName, fullName, version: resourceVersionOf(resourceVersion) };
}

/** The objects of one kind as of one resource version. What has not changed stays the same object, the list included. */
export class Replica<Item, Kept> {
  /** Absent if the server's versions are no numbers, in which case nothing can be resumed. */
  version: Version | undefined;
  readonly #entries = new Map<string, Entry<Kept>>();
  #values: readonly Kept[] = [];
  #isChanged = false;

  constructor(private readonly kind: WatchedKind<Item, Kept>) {}

  /** Takes in a page of its list. Objects that are as they were in the `previous` replica are reused. */
  addPage({ items, version }: ListPage<Item>, previous: Replica<Item, Kept> = this): void {
    this.version ??= version;
    for (const item of items) {
      const { uid } = identify(item);
      this.#entries.set(uid, this.#entryOf(item, previous.#entries.get(uid)));
    }
    this.#values = previous.#values;
    this.#isChanged = true;
  }

  /** Sorted by name, so that every process plans alike, in whatever order it heard of the objects. */
  get values(): readonly Kept[] {
    if (!this.#isChanged) return this.#values;
    this.#isChanged = false;
    const entries = [...this.#entries.values()].sort((a, b) => compareText(a.fullName, b.fullName));
    const values = entries.map(({ value }) => value).filter((value) => value !== undefined);
    const old = this.#values;
    if (values.length !== old.length || values.some((value, i) => value !== old[i])) this.#values = values;
    return this.#values;
  }

  hasReached(version: Version): boolean {
    return this.version !== undefined && this.version >= version;
  }

  /** Several watches may feed one replica: each is complete from a version that it had, and repeats are dropped. */
  apply({ type, version, object }: WatchEvent<Item>): void {
    if (this.version === undefined || this.hasReached(version)) return;
    if (type !== "BOOKMARK") {
      const { uid } = identify(object);
      const before = this.#entries.get(uid);
      const after = type === "DELETED" ? undefined : this.#entryOf(object, before);
      if (after) this.#entries.set(uid, after);
      else this.#entries.delete(uid);
      if (before?.value !== after?.value) this.#isChanged = true;
    }
    this.version = version;
  }

  /** Whether a page shows an object that the replica should hold as it is, and does not. */
  isContradictedBy(page: ListPage<Item>): boolean {
    if (this.version === undefined || page.version === undefined || this.version > page.version) return false;
    return page.items
      .map(identify)
      .some(({ uid, version }) => version && this.hasReached(version) && this.#entries.get(uid)?.version !== version);
  }

  #entryOf(item: Wire<Item>, known: Entry<Kept> | undefined): Entry<Kept> {
    const { fullName, version } = identify(item);
    const value = this.kind.compact(item);
    return { fullName, version, value: known && isDeepStrictEqual(known.value, value) ? known.value : value };
  }
}
