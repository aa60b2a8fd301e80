import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Listener } from "./protocol.ts";

export interface LocalRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body: Buffer;
}

export interface HttpReply {
  status: number;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
}

export type RequestHandler = (request: LocalRequest) => Promise<HttpReply>;

const maxBodyBytes = 4 * 1024 * 1024;
const loopbackHost = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

export function jsonReply(status: number, body: unknown): HttpReply {
  return { status, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
}

export function errorReply(status: number, code: string, message: string): HttpReply {
  return jsonReply(status, { error: { code, message } });
}

export async function listenOnLoopback(port: number, handle: RequestHandler): Promise<Listener & { url: string }> {
  const server = createServer((request, response) => {
    answer(request, handle)
      .then((reply) => send(response, reply))
      .catch((error: Error) => send(response, errorReply(500, "HostError", error.message)));
  });
  // Longer than clients keep a connection, so that none is closed under a request that is just being sent.
  server.keepAliveTimeout = 65_000;
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const reason = code === "EADDRINUSE" ? "it is in use. Choose another with --port, or 0 for any." : message;
    throw new Error(`Cannot listen on port ${port}: ${reason}`, { cause });
  }
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async stop(): Promise<void> {
      const dropIdle = setInterval(() => server.closeIdleConnections(), 20);
      const dropAll = setTimeout(() => server.closeAllConnections(), 5000);
      await once(server.close(), "close");
      clearInterval(dropIdle);
      clearTimeout(dropAll);
    },
  };
}

async function answer(request: IncomingMessage, handle: RequestHandler): Promise<HttpReply> {
  // No key is asked for, so these two checks are what keeps a web page from driving the API through a browser.
  const { host = "", origin } = request.headers;
  if (!loopbackHost.test(host)) {
    return errorReply(403, "ForeignHost", "The local host answers only to the names 127.0.0.1 and localhost.");
  }
  if (origin !== undefined && origin.toLowerCase() !== `http://${host.toLowerCase()}`) {
    return errorReply(403, "ForeignOrigin", "The local host takes no requests from pages of another origin.");
  }
  const address = `http://${host}${request.url}`;
  if (!request.url?.startsWith("/") || !URL.canParse(address)) {
    return errorReply(400, "InvalidRequest", "The request's target must be a path.");
  }
  const body = await readBody(request);
  if (!body) return errorReply(413, "TooLarge", "The request's body is over the limit of 4 MiB.");
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  return handle({ method: request.method ?? "GET", url: new URL(address), headers, body });
}

/** Gives up as soon as the body is known to be too large. The rest is discarded, so the client can read the refusal. */
function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    if (Number(request.headers["content-length"]) > maxBodyBytes) resolve(undefined);
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > maxBodyBytes) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", reject);
  });
}

function send(response: ServerResponse, { status, headers = {}, body }: HttpReply): void {
  response.statusCode = status;
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  response.end(body);
}
