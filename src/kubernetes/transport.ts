import type { ClusterFailure } from "../model/kubernetes/cluster.ts";

export interface ClusterRequest {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  /** With its query. */
  path: string;
  /** Sent as JSON, and for PATCH as a JSON merge patch. */
  body?: unknown;
  /** For a watch: a reply of 200 comes as a `stream`, which breaks after this long without data. */
  streamSilenceMs?: number;
}

export interface ApiReply {
  status: number;
  /** Parsed JSON, which is read and never changed. */
  body: unknown;
  /** A watch's text as it arrives. Leaving the loop closes the connection. */
  stream?: AsyncIterable<string>;
}

/** Carries one request to one cluster's API server. It rejects when there is no answer. */
export type Transport = (request: ClusterRequest, signal: AbortSignal) => Promise<ApiReply>;

/** A failure in our own words. The text of any other error is never passed on, since it may quote a credential. */
export class ClusterError extends Error {
  override readonly name = "ClusterError";

  constructor(
    readonly kind: ClusterFailure["kind"],
    message: string,
  ) {
    super(message);
  }
}

/** Stops waiting for work that takes no signal, or takes someone else's. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
