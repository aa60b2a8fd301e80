import type { IncomingMessage } from "node:http";
import { type RequestOptions, request as send } from "node:https";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { createSecureContext, type SecureContext, type SecureContextOptions } from "node:tls";
import { isDeepStrictEqual } from "node:util";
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
  const withSecureContext = sharingSecureContext();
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
      const options = withSecureContext(await untilAborted(credentials(config, access), signal));
      const reply = await exchange(server.replace(/\/+$/, "") + request.path, { ...options, signal }, request);
      works = reply.status !== 401;
      return reply;
    } finally {
      if (!works) loaded = undefined;
    }
  };
}

/**
 * Node would parse the certificates again for each connection. A login plugin or a file can bring new ones at any time.
 * They stay among the options, because the agent tells by them which connections and sessions it may reuse.
 */
function sharingSecureContext(): (options: RequestOptions) => RequestOptions & { secureContext: SecureContext } {
  let last: { from: SecureContextOptions; context: SecureContext } | undefined;
  return (options) => {
    const from = { ca: options.ca, cert: options.cert, key: options.key };
    if (!last || !isDeepStrictEqual(last.from, from)) last = { from, context: createSecureContext(from) };
    return { ...options, secureContext: last.context };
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
