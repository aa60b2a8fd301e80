import { type Instant, MINUTE, SECOND } from "../../model/time.ts";
import type { KubernetesApi, Version } from "../api.ts";
import { untilAborted } from "../transport.ts";
import { type Watch, type WatchEnd, type WatchEvent, watch } from "../watch.ts";
import { Replica, type WatchedKind } from "./replica.ts";
import { RetryPause } from "./retry-pause.ts";

/** See `Cluster.read` and `Cluster.readRecent`. */
export type ReadFreshness = "confirmed" | "recent";

export interface Listing<Kept> {
  readonly values: readonly Kept[];
  readonly isConfirmed: boolean;
}

/** The API server sends a bookmark two seconds before a watch ends, and none in a shorter watch. */
const CATCH_UP_SECONDS = 3;
const CATCH_UP_TRIES = 3;
/** The gap between one live watch and the next. */
const HANDOVER = 2 * SECOND;
/** A watch from a version that the server has yet to reach is silent, so even a live one is checked this often. */
const CHECK_EVERY = MINUTE;
/** An empty list from the server's watch cache, which says how far that cache has come. */
const FROM_CACHE = { resourceVersion: "0", fieldSelector: "metadata.name=poolkeeper-no-such-object" };

/** One kind of a cluster's objects: listed once, and then brought up to date by each reader with a watch. */
export class WatchedList<Item, Kept> {
  #replica: Replica<Item, Kept> | undefined;
  /** The list under way, which readers that start cold together share. It never rejects. */
  #listing: Promise<unknown> | undefined;
  /** A list whose reader ran out of time. On a small instance, a large cluster can take longer than one read may. */
  #unfinished: { replica: Replica<Item, Kept>; next: string } | undefined;
  #checkedAt: Instant = 0;
  #live: { replica: Replica<Item, Kept>; until: Instant } | undefined;
  readonly #watchPause = new RetryPause({ tolerated: 2, firstMs: MINUTE, longestMs: 10 * MINUTE });

  constructor(
    private readonly kind: WatchedKind<Item, Kept>,
    private readonly now: () => Instant,
  ) {}

  /** What the last reader left, however old. */
  get lastValues(): readonly Kept[] {
    return this.#replica?.values ?? [];
  }

  /** Watches have been refused or keep failing, so every read lists for a while. */
  get isPaused(): boolean {
    return this.#watchPause.holds(this.now());
  }

  get canResume(): boolean {
    return this.#replica?.version !== undefined && !this.isPaused;
  }

  /** A watch is open, or has only just ended. */
  get isLive(): boolean {
    const live = this.#live;
    return !!live && live.replica === this.#replica && this.now() < Math.min(live.until, this.#checkedAt + CHECK_EVERY);
  }

  async read(api: KubernetesApi, freshness: ReadFreshness): Promise<Listing<Kept>> {
    if (freshness === "recent" && this.isLive) return { values: this.lastValues, isConfirmed: false };
    let listing = await this.#catchUp(api, freshness);
    while (!listing && this.#replica?.version === undefined) {
      const firstList = this.#listing ?? this.#finishList(api);
      if (!firstList) break;
      // Another reader's list may be older than this read, so it is only a place to catch up from.
      await untilAborted(firstList, api.signal).catch(() => undefined);
      api.throwIfLate();
      listing = await this.#catchUp(api, freshness);
    }
    return listing ?? this.#list(api);
  }

  /** Applies changes as they come, until about `until` or the first trouble, which is left to the next read. */
  async follow(api: KubernetesApi, until: Instant, onEvent?: (event: WatchEvent<Item>) => void): Promise<void> {
    const replica = this.#replica;
    const seconds = Math.floor((until - this.now()) / SECOND);
    if (!replica || !this.canResume || seconds < 1) return;
    const endsAt = this.now() + seconds * SECOND;
    const end = await this.#watch(api, replica, {
      seconds,
      onOpen: () => {
        this.#live = { replica, until: endsAt + HANDOVER };
      },
      onEvents: (events) => {
        // A list has taken the replica's place, and it is the new one that must hear of these events.
        if (replica !== this.#replica || replica.version === undefined) return false;
        for (const event of events) {
          replica.apply(event);
          onEvent?.(event);
        }
        return true;
      },
    }).catch(() => undefined);
    if (end !== "over" || this.now() < endsAt - SECOND) this.#live = undefined;
    if (end === "cut") this.#watchPause.failed(this.now());
    if (end !== "over") return;
    this.#watchPause.succeeded();
    if (replica !== this.#replica) await this.follow(api, until, onEvent);
  }

  /**
   * A watch never says that it has nothing more to send, so two tiny lists say how far it must come: a consistent one
   * gives the cluster's present version, and one from the watch cache gives the version that a watch can reach.
   * Gives nothing if only a whole list will do.
   */
  async #catchUp(api: KubernetesApi, freshness: ReadFreshness): Promise<Listing<Kept> | undefined> {
    const { path, listQuery } = this.kind;
    const replica = this.#replica;
    const before = replica?.version;
    if (!replica || before === undefined || !this.canResume) return undefined;
    const head = await api.page<Item>(path, { ...listQuery, limit: "1" });
    if (!head.next) {
      const whole = new Replica(this.kind);
      whole.addPage(head, replica);
      return this.#install(whole);
    }
    const present = head.version;
    // The cluster was restored from a backup, or its name now leads to another.
    if (present === undefined || present < before || replica.isContradictedBy(head)) return this.#discard(replica);
    if (!replica.hasReached(present)) {
      const { version: cached } = await api.page(path, FROM_CACHE);
      // Before Kubernetes 1.31, or on an old etcd, the cache of a quiet kind stays at its last event.
      if (cached === undefined || (freshness === "confirmed" && cached < present)) return undefined;
      if (!(await this.#watchUntil(api, replica, cached))) return undefined;
    }
    this.#checkedAt = this.now();
    return { values: replica.values, isConfirmed: replica.hasReached(present) };
  }

  async #watchUntil(api: KubernetesApi, replica: Replica<Item, Kept>, version: Version): Promise<boolean> {
    for (let tries = 0; tries < CATCH_UP_TRIES && !replica.hasReached(version); tries++) {
      const from = replica.version;
      if (from === undefined) return false;
      const end = await this.#watch(api, replica, {
        seconds: CATCH_UP_SECONDS,
        onEvents: (events) => {
          for (const event of events) replica.apply(event);
          return !replica.hasReached(version);
        },
      });
      if (end === "expired" || end === "refused") return false;
      if (replica.hasReached(version)) this.#watchPause.succeeded();
      else if (end === "over" && replica.version === from) break;
    }
    api.throwIfLate();
    if (!replica.hasReached(version)) this.#watchPause.failed(this.now());
    return replica.hasReached(version);
  }

  async #watch(
    api: KubernetesApi,
    replica: Replica<Item, Kept>,
    listener: Pick<Watch<Item>, "seconds" | "onOpen" | "onEvents">,
  ): Promise<WatchEnd> {
    const { path } = this.kind;
    try {
      const end = await watch(api, { path, from: replica.version ?? 0n, ...listener });
      if (end === "expired") this.#discard(replica);
      if (end === "refused") this.#watchPause.refused(this.now());
      return end;
    } catch (error) {
      this.#watchPause.failed(this.now());
      throw error;
    }
  }

  /** Its objects are kept, so that the next list can reuse those that are still the same. */
  #discard(replica: Replica<Item, Kept>): undefined {
    replica.version = undefined;
    if (this.#live?.replica === replica) this.#live = undefined;
  }

  #finishList(api: KubernetesApi): Promise<unknown> | undefined {
    const unfinished = this.#unfinished;
    this.#unfinished = undefined;
    if (unfinished) void this.#list(api, unfinished.replica, unfinished.next);
    return this.#listing;
  }

  #list(api: KubernetesApi, replica = new Replica(this.kind), from?: string): Promise<Listing<Kept>> {
    const listed = this.#fill(api, replica, from);
    const listing: Promise<unknown> = listed
      .catch(() => undefined)
      .then(() => {
        if (this.#listing === listing) this.#listing = undefined;
      });
    this.#listing = listing;
    return listed;
  }

  async #fill(api: KubernetesApi, replica: Replica<Item, Kept>, from?: string): Promise<Listing<Kept>> {
    let next = from;
    try {
      for await (const page of api.pages<Item>(this.kind.path, this.kind.listQuery, from)) {
        replica.addPage(page, this.#replica);
        next = page.next;
      }
      return this.#install(replica);
    } catch (error) {
      if (next && api.signal.aborted && !this.isPaused) this.#unfinished = { replica, next };
      throw error;
    }
  }

  #install(replica: Replica<Item, Kept>): Listing<Kept> {
    this.#replica = replica;
    this.#unfinished = undefined;
    this.#checkedAt = this.now();
    return { values: replica.values, isConfirmed: true };
  }
}
