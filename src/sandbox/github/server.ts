import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { serveOnLoopback } from "../loopback.ts";
import type { SimulatedGitHub } from "./github.ts";
import type { GitHubDelivery } from "./model.ts";

export type GitHubServer = {
  url: string;
  /** Posts deliveries to this webhook from now on. */
  deliverTo: (webhookUrl: string) => void;
  close: () => Promise<void>;
};

const tickMs = 25;
const webhookTimeoutMs = 10_000;

/** Serves a simulated GitHub that runs on the real clock, over HTTP on loopback. */
export async function serveGitHub(github: SimulatedGitHub): Promise<GitHubServer> {
  const server = createServer((request, response) => {
    answer(github, request, response).catch((error) => response.writeHead(500).end(String(error)));
  });
  const { host, close } = await serveOnLoopback(server);
  const { state } = github;
  state.origin = `http://${host}`;
  const stopDeliveries = github.onDelivery((delivery) => void (state.webhookUrl && post(state.webhookUrl, delivery)));
  const ticker = setInterval(() => github.advance(), tickMs);
  return {
    url: state.origin,
    deliverTo: (webhookUrl) => {
      state.webhookUrl = webhookUrl;
    },
    close: () => {
      clearInterval(ticker);
      stopDeliveries();
      return close();
    },
  };
}

async function answer(github: SimulatedGitHub, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  const body = await text(request);
  const reply = github.handle({ method: request.method ?? "GET", url: request.url ?? "/", headers, body });
  response.writeHead(reply.status, reply.headers).end(reply.body);
}

async function post(url: string, { headers, body }: GitHubDelivery): Promise<void> {
  const signal = AbortSignal.timeout(webhookTimeoutMs);
  // GitHub tries once, so a webhook that is down or slow has lost the delivery.
  await fetch(url, { method: "POST", headers, body, redirect: "manual", signal })
    .then((response) => response.arrayBuffer())
    .catch(() => {});
}
