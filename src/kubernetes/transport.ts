import type { ClusterFailure } from "../model/kubernetes/cluster.ts";

export interface ClusterRequest {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  /** With its query. */
  path: string;
  /** Sent as JSON, and for PATCH as a JSON merge patch. */
  body?: unknown;
}

export interface ApiReply {
  status: number;
  /** Parsed JSON, which is read and never changed. */
  body: unknown;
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
