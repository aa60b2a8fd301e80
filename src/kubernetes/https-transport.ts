import type { IncomingMessage } from "node:http";
import { type RequestOptions, request as send } from "node:https";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import type { KubeConfig } from "@kubernetes/client-node";
import { type ClusterAccess, loadConfig } from "./kubeconfig.ts";
import { type ApiReply, ClusterError, type ClusterRequest, type Transport } from "./transport.ts";

/**
 * The Kubernetes client supplies TLS, proxies and every kind of kubeconfig login. Its generated calls are not used:
 * they copy each reply into class instances, which doubles the memory that a page of pods takes.
 */
export function httpsTransport(access: ClusterAccess): Transport {
  let loaded: KubeConfig | undefined;
  return async (request, signal) => {
    const config = loaded ?? (await loadConfig(access));
    // Kept only while it works, so that a mended or rotated kubeconfig is read again.
    loaded = undefined;
    const server = config.getCurrentCluster()?.server ?? "";
    if (!server.startsWith("https://")) throw new ClusterError("misconfigured", "The cluster's server must use https.");
    const options = await untilAborted(credentials(config, access), signal);
    const reply = await exchange(server.replace(/\/+$/, "") + request.path, { ...options, signal }, request);
    if (reply.status !== 401) loaded = config;
    return reply;
  };
}

async function credentials(config: KubeConfig, access: ClusterAccess): Promise<RequestOptions> {
  try {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    // The client makes a new agent for each request. Node's own keeps the connection for the next page.
    if (!config.getCurrentCluster()?.proxyUrl) delete options.agent;
    return "token" in access ? { ...options, headers: { authorization: `Bearer ${await access.token()}` } } : options;
  } catch {
    const source = "token" in access ? "an Entra token" : "the credentials that POOLKEEPER_KUBECONFIG names";
    throw new ClusterError("unauthorized", `Could not get ${source} for the cluster.`);
  }
}

/** A login plugin takes no signal, and may hang. */
function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

async function exchange(url: string, options: RequestOptions, { method, body }: ClusterRequest): Promise<ApiReply> {
  const payload = body === undefined ? undefined : JSON.stringify(body);
  const headers = {
    ...options.headers,
    accept: "application/json",
    "accept-encoding": "gzip",
    "user-agent": "poolkeeper",
    ...(payload && {
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "content-length": Buffer.byteLength(payload),
    }),
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    send(url, { ...options, method, headers }, resolve)
      .on("error", reject)
      .end(payload);
  });
  const isZipped = response.headers["content-encoding"] === "gzip";
  // A failure in the pipeline also fails the reading of its last stream.
  const received = await text(isZipped ? pipeline(response, createGunzip(), () => {}) : response);
  const status = response.statusCode ?? 0;
  try {
    return { status, body: JSON.parse(received) };
  } catch {
    return { status, body: undefined };
  }
}
