import type { Collection, Journal, Revision, Stored } from "./journal.ts";

export type WatchFault =
  /** The connection breaks in the middle of a line. */
  | "cut"
  /** The stream stays open, and carries nothing. */
  | "silent"
  /** 410 as the reply's status, as a server without a watch cache gives it. */
  | "gone";

/** An open watch. */
export type OpenWatch = {
  seconds: number;
  /** The lines that have come due since the last call. `isBroken`: the connection drops after them. */
  take(withBookmark: boolean): { text: string; isOver?: boolean; isBroken?: boolean };
};

const FIELDS: Record<string, (object: Stored) => string | undefined> = {
  "metadata.name": ({ metadata }) => metadata.name,
  "spec.nodeName": ({ spec }) => spec?.nodeName,
  "status.phase": ({ status }) => status?.phase,
};

export function selectedBy(query: URLSearchParams): (object: Stored | undefined) => boolean {
  const terms = [...(query.get("fieldSelector") ?? "").matchAll(/([\w.]+)(!?=)([^,]*)/g)];
  return (object) =>
    !!object &&
    terms.every(
      ([, field = "", operator, value]) => ((FIELDS[field]?.(object) ?? "") === value) === (operator === "="),
    );
}

const lineOf = (type: string, object: object): string => `${JSON.stringify({ type, object })}\n`;

/** The API server's watch cache, which serves watches and knows less than etcd does. */
export class WatchCache {
  /** As from Kubernetes 1.31 on. Otherwise the cache of a kind stays at the version of its last event. */
  hearsOfProgress = true;
  /** Asked as each watch opens. */
  fault: (() => WatchFault | undefined) | undefined;
  private stalledAt: number | undefined;

  constructor(private readonly journal: Journal) {}

  /** The cache hears of no write from now on, until the function that this gives is called. */
  stall(): () => void {
    this.stalledAt ??= this.journal.version;
    return () => {
      this.stalledAt = undefined;
    };
  }

  get isStalled(): boolean {
    return this.stalledAt !== undefined;
  }

  versionOf({ revisions, oldest }: Collection): number {
    const latest = this.stalledAt ?? this.journal.version;
    if (this.hearsOfProgress) return Math.max(latest, oldest);
    return revisions.findLast(({ version }) => version <= latest)?.version ?? oldest;
  }

  /** Gives nothing for a 410 that comes as a status. */
  open(path: string, query: URLSearchParams): OpenWatch | undefined {
    const fault = this.fault?.();
    if (fault === "gone") return undefined;
    const isSelected = selectedBy(query);
    let sent = Number(query.get("resourceVersion"));
    let heard = sent;
    const take: OpenWatch["take"] = (withBookmark) => {
      const collection = this.journal.collection(path);
      if (!collection || fault === "silent") return { text: "" };
      if (heard < collection.oldest) {
        const message = `too old resource version: ${heard} (${collection.oldest})`;
        return { text: lineOf("ERROR", { kind: "Status", reason: "Expired", code: 410, message }), isOver: true };
      }
      const latest = this.versionOf(collection);
      let text = "";
      for (const revision of collection.revisions.filter(({ version }) => version > heard && version <= latest)) {
        sent = revision.version;
        text += eventOf(revision, isSelected);
      }
      heard = Math.max(heard, latest);
      // The real server sends no bookmark for the version of its last event, even if the selector hid that event.
      if (withBookmark && query.get("allowWatchBookmarks") === "true" && latest > sent)
        text += lineOf("BOOKMARK", { metadata: { resourceVersion: String(latest) } });
      return fault === "cut" && text ? { text: text.slice(0, text.length / 2), isBroken: true } : { text };
    };
    return { seconds: Number(query.get("timeoutSeconds") ?? 1800), take };
  }
}

/** An object that leaves the selection is deleted, and one that enters it is added. */
function eventOf({ version, before, after }: Revision, isSelected: (object: Stored | undefined) => boolean): string {
  if (after && isSelected(after)) return lineOf(isSelected(before) ? "MODIFIED" : "ADDED", after);
  if (!before || !isSelected(before)) return "";
  return lineOf("DELETED", { ...before, metadata: { ...before.metadata, resourceVersion: String(version) } });
}

/** The real server sends a bookmark two seconds before a watch ends, and none in a watch that is no longer than that. */
export function bookmarkDueMs({ seconds }: OpenWatch): number {
  return seconds > 2 ? (seconds - 2) * 1000 : Number.POSITIVE_INFINITY;
}

/** A watch on a virtual clock, which runs its course in no time. */
export function streamAtOnce(watch: OpenWatch): AsyncIterable<string> {
  const { text, isBroken } = watch.take(Number.isFinite(bookmarkDueMs(watch)));
  return (async function* () {
    yield text;
    if (isBroken) throw Object.assign(new Error("aborted"), { code: "ECONNRESET" });
  })();
}
