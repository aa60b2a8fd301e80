import { randomUUID } from "node:crypto";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { text } from "node:stream/consumers";
import type { TokenCredential } from "@azure/core-auth";
import type { SimulatedAzure } from "./azure.ts";
import { loopbackCertificate } from "./certificate.ts";
import { serveOnLoopback } from "./loopback.ts";
import { isForPipelines } from "./pipelines/service.ts";
import { isForStorage } from "./queues.ts";
import { deliver, type Webhook } from "./webhook.ts";
import { sandboxDefaults } from "./world.ts";

export type SandboxServer = {
  url: string;
  /** The certificate to trust, as PEM. */
  ca: string;
  /** For another server on loopback that the same clients should trust. */
  tls: { cert: string; key: string };
  /** The settings that point `@azure/identity` at the sandbox's managed identity and nowhere else. */
  identityEnvironment: { IDENTITY_ENDPOINT: string; IDENTITY_HEADER: string; AZURE_TOKEN_CREDENTIALS: string };
  /** Gives the same token without a request. */
  credential: TokenCredential;
  /** Sends events to this Event Grid webhook from now on. */
  deliverEventsTo: (webhook: Webhook) => void;
  close: () => Promise<void>;
};

const STORAGE_AUDIENCE = "https://storage.azure.com";
const DEVOPS_AUDIENCE = "499b84ac-1321-427f-aa17-267ca6975798";
const tickMs = 25;
const tokenLifetimeMs = 86_400_000;

/** Serves a sandbox that runs on the real clock, over HTTPS on loopback. */
export async function serveSandbox(
  azure: SimulatedAzure,
  options: { port?: number; webhook?: Webhook } = {},
): Promise<SandboxServer> {
  const [armToken, storageToken, devOpsToken] = [randomUUID(), tokenForStorage(), randomUUID()];
  const tokenFor = (resource: string): string =>
    resource.startsWith(STORAGE_AUDIENCE)
      ? storageToken
      : resource.startsWith(DEVOPS_AUDIENCE)
        ? devOpsToken
        : armToken;
  const tokenAt = (path: string): string =>
    isForStorage(path) ? storageToken : isForPipelines(path) ? devOpsToken : armToken;
  const identityHeader = randomUUID();
  const { cert, key } = await loopbackCertificate();
  const armServer = createHttpsServer({ cert, key }, (request, response) => {
    answerArm(azure, tokenAt(request.url ?? ""), request, response).catch((error) =>
      sendError(response, 500, "SandboxError", String(error)),
    );
  });
  const arm = await serveOnLoopback(armServer, options.port);
  const identity = await serveOnLoopback(
    createHttpServer((request, response) => answerIdentity(tokenFor, identityHeader, request, response)),
  );
  const url = `https://${arm.host}`;
  azure.world.origin = url;

  const closing = new AbortController();
  let { webhook } = options;
  const stopEvents = azure.onEvent((event) => void (webhook && deliver(event, webhook, closing.signal)));
  const ticker = setInterval(() => azure.advance(), tickMs);
  return {
    url,
    ca: cert,
    tls: { cert, key },
    identityEnvironment: {
      IDENTITY_ENDPOINT: `http://${identity.host}/msi/token`,
      IDENTITY_HEADER: identityHeader,
      AZURE_TOKEN_CREDENTIALS: "ManagedIdentityCredential",
    },
    credential: {
      getToken: async (scopes) => ({
        token: tokenFor(String(scopes)),
        expiresOnTimestamp: Date.now() + tokenLifetimeMs,
      }),
    },
    deliverEventsTo: (next) => {
      webhook = next;
    },
    close: async () => {
      clearInterval(ticker);
      stopEvents();
      closing.abort();
      await Promise.all([arm.close(), identity.close()]);
    },
  };
}

async function answerArm(
  azure: SimulatedAzure,
  token: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const body = await text(request);
  if (request.headers.authorization !== `Bearer ${token}`) {
    const code = request.headers.authorization ? "InvalidAuthenticationToken" : "AuthenticationFailed";
    return sendError(response, 401, code, "The request has no bearer token from the sandbox's identity endpoint.");
  }
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  const reply = azure.handle({ method: request.method ?? "GET", url: request.url ?? "/", headers, body });
  response.writeHead(reply.status, reply.headers).end(reply.body);
}

/** Unsigned, since Azurite checks only a token's audience, issuer and times. */
function tokenForStorage(): string {
  const iat = Math.floor(Date.now() / 1000);
  const iss = `https://sts.windows.net/${sandboxDefaults.tenant}/`;
  const claims = { aud: STORAGE_AUDIENCE, iss, iat, nbf: iat, exp: iat + 365 * 86_400, jti: randomUUID() };
  return `${[{ alg: "none" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}.`;
}

function answerIdentity(
  tokenFor: (resource: string) => string,
  secret: string,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const resource = new URLSearchParams(request.url?.split("?")[1]).get("resource");
  if (request.headers["x-identity-header"] !== secret) {
    sendError(response, 401, "Unauthorized", "X-IDENTITY-HEADER is missing or wrong.");
  } else if (!resource) {
    sendError(response, 400, "BadRequest", "The resource parameter is missing.");
  } else {
    const expires = Math.floor((Date.now() + tokenLifetimeMs) / 1000);
    sendJson(response, 200, {
      access_token: tokenFor(resource),
      expires_on: String(expires),
      resource,
      token_type: "Bearer",
    });
  }
}

function sendError(response: ServerResponse, status: number, code: string, message: string): void {
  sendJson(response, status, { error: { code, message } });
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json; charset=utf-8" }).end(JSON.stringify(body));
}
