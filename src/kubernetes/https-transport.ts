import type { IncomingMessage } from "node:http";
import { type RequestOptions, request as send } from "node:https";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import type { KubeConfig } from "@kubernetes/client-node";
import { type ClusterAccess, loadConfig } from "./kubeconfig.ts";
import { type ApiReply, ClusterError, type ClusterRequest, type Transport, untilAborted } from "./transport.ts";

/**
 * The Kubernetes client supplies TLS, proxies and every kind of kubeconfig login. Its generated calls are not used:
 * they copy each reply into class instances, which doubles the memory that a page of pods takes.
 */
export function httpsTransport(access: ClusterAccess): Transport {
  let loaded: Promise<KubeConfig> | undefined;
  return async (request, signal) => {
    loaded ??= loadConfig(access);
    // Kept only while it works, so that a mended or rotated kubeconfig is read again.
    let works = false;
    try {
      const config = await loaded;
      const server = config.getCurrentCluster()?.server ?? "";
      if (!server.startsWith("https://"))
        throw new ClusterError("misconfigured", "The cluster's server must use https.");
      // A login plugin takes no signal, and may hang.
      const options = await untilAborted(credentials(config, access), signal);
      const reply = await exchange(server.replace(/\/+$/, "") + request.path, { ...options, signal }, request);
      works = reply.status !== 401;
      return reply;
    } finally {
      if (!works) loaded = undefined;
    }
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

async function exchange(url: string, options: RequestOptions, request: ClusterRequest): Promise<ApiReply> {
  const { method, body, streamSilenceMs } = request;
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
    const sent = send(url, { ...options, method, headers }, resolve).on("error", reject);
    if (streamSilenceMs) sent.setTimeout(streamSilenceMs, () => sent.destroy());
    sent.end(payload);
  });
  const isZipped = response.headers["content-encoding"] === "gzip";
  // A failure in the pipeline also fails the reading of its last stream.
  const content = isZipped ? pipeline(response, createGunzip(), () => {}) : response;
  const status = response.statusCode ?? 0;
  if (streamSilenceMs && status === 200) return { status, body: undefined, stream: content.setEncoding("utf8") };
  const received = await text(content);
  try {
    return { status, body: JSON.parse(received) };
  } catch {
    return { status, body: undefined };
  }
}
