import type { V1ObjectMeta, V1Status } from "@kubernetes/client-node";
import { SECOND } from "../model/time.ts";
import { type KubernetesApi, refusal, resourceVersionOf, type Version, type Wire } from "./api.ts";
import { ClusterError, type ClusterRequest } from "./transport.ts";

export interface WatchEvent<Item> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly version: Version;
  readonly object: Wire<Item>;
}

/**
 * - `over`: the server ended the watch in good order, or the listener had heard enough.
 * - `cut`: the stream broke. Every event before the break was whole.
 * - `expired`: the server has forgotten the version (410), so only a list helps.
 * - `refused`: the role, the server or a proxy allows no watch.
 */
export type WatchEnd = "over" | "cut" | "expired" | "refused";

export interface Watch<Item> {
  readonly path: string;
  readonly from: Version;
  readonly seconds: number;
  onOpen?(): void;
  /** Gets the events that arrived together, and says whether to go on. */
  onEvents(events: WatchEvent<Item>[]): boolean;
}

const GONE = 410;
const REFUSALS = [400, 403, 404, 405, 501];
const TYPES = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK"];
/** A stream that is silent this long past its timeout has lost its connection. */
const OVERDUE = 2 * SECOND;
/** etcd stores no object of more than 1.5 MB, which JSON makes a few times as long. */
const LONGEST_LINE = 16_000_000;

/** Runs one watch request to its end. Throws a `ClusterError` if the server fails to open it. */
export async function watch<Item>(api: KubernetesApi, wanted: Watch<Item>): Promise<WatchEnd> {
  const { path, from, seconds } = wanted;
  const options = { watch: "1", allowWatchBookmarks: "true", resourceVersion: `${from}`, timeoutSeconds: `${seconds}` };
  const request: ClusterRequest = {
    method: "GET",
    path: `${path}?${new URLSearchParams(options)}`,
    streamSilenceMs: seconds * SECOND + OVERDUE,
  };
  const reply = await api.send(request);
  if (reply.status === GONE) return "expired";
  if (REFUSALS.includes(reply.status)) return "refused";
  if (reply.status !== 200) throw refusal(request, reply);
  if (!reply.stream) return "refused";
  wanted.onOpen?.();
  for await (const lines of linesOf(reply.stream)) {
    const parsed = lines.map((line) => eventOf<Item>(line));
    const end = parsed.find((each) => typeof each === "string");
    const events = parsed.slice(0, end && parsed.indexOf(end)).filter((each) => typeof each !== "string");
    const goesOn = wanted.onEvents(events);
    if (end || !goesOn) return end ?? "over";
  }
  return "over";
}

/** The whole lines of each chunk. A break in the stream comes last, as `undefined`. */
async function* linesOf(stream: AsyncIterable<string>): AsyncGenerator<(string | undefined)[]> {
  let rest = "";
  try {
    for await (const chunk of stream) {
      const lines = chunk.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      if (rest.length > LONGEST_LINE) throw new ClusterError("badReply", "A watch event did not end.");
      yield lines.filter((line) => line.trim());
    }
    if (!rest.trim()) return;
  } catch {
    // The error's text is of no use, and may quote a credential.
  }
  yield [undefined];
}

function eventOf<Item>(line: string | undefined): WatchEvent<Item> | "cut" | "expired" {
  try {
    const { type, object } = JSON.parse(line ?? "");
    if (type === "ERROR") return (object as V1Status).code === GONE ? "expired" : "cut";
    const version = resourceVersionOf((object.metadata as V1ObjectMeta).resourceVersion);
    return version !== undefined && TYPES.includes(type) ? { type, version, object } : "cut";
  } catch {
    return "cut";
  }
}
