import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { loopbackCertificate } from "../certificate.ts";
import { serveOnLoopback } from "../loopback.ts";
import { type KubeReply, status } from "./api.ts";
import { kubeconfigFor, type SimulatedCluster } from "./cluster.ts";
import { bookmarkDueMs, type OpenWatch } from "./watch-cache.ts";

const POLL_MS = 100;

export type ClusterServer = {
  url: string;
  /** Content for `POOLKEEPER_KUBECONFIG`, with the context `sandbox`. */
  kubeconfig: string;
  close: () => Promise<void>;
};

/** Serves the cluster over HTTPS on loopback to callers with this bearer token, and tells its AKS cluster where. */
export async function serveCluster(
  cluster: Pick<SimulatedCluster, "handle" | "publish">,
  token: string,
): Promise<ClusterServer> {
  const { cert, key } = await loopbackCertificate();
  const answer = async (request: IncomingMessage): Promise<KubeReply> => {
    const body = await text(request);
    if (request.headers.authorization !== `Bearer ${token}`) return status(401, "Unauthorized");
    return cluster.handle({
      method: request.method ?? "GET",
      path: request.url ?? "/",
      body: body && JSON.parse(body),
    });
  };
  const server = createServer({ cert, key }, (request, response) => {
    answer(request).then(
      (reply) => {
        response.writeHead(reply.status, { "content-type": "application/json" });
        if (reply.watch) stream(reply.watch, response);
        else response.end(JSON.stringify(reply.body));
      },
      () => response.destroy(),
    );
  });
  const { host, close } = await serveOnLoopback(server);
  const url = `https://${host}`;
  cluster.publish(url, cert);
  return { url, kubeconfig: kubeconfigFor(url, cert, token), close };
}

function stream(watch: OpenWatch, response: ServerResponse): void {
  const openedAt = Date.now();
  let bookmarkAt = openedAt + bookmarkDueMs(watch);
  let timer: NodeJS.Timeout | undefined;
  const send = (): void => {
    const withBookmark = Date.now() >= bookmarkAt;
    if (withBookmark) bookmarkAt = Number.POSITIVE_INFINITY;
    const { text, isOver, isBroken } = watch.take(withBookmark);
    response.write(text, () => isBroken && response.destroy());
    if (isBroken) return;
    if (isOver || Date.now() >= openedAt + watch.seconds * 1000) response.end();
    else timer = setTimeout(send, POLL_MS);
  };
  response.on("close", () => clearTimeout(timer)).flushHeaders();
  send();
}
