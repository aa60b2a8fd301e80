import type { HttpClient } from "@azure/core-rest-pipeline";

/** One call and its reply, as the contract test reads them. */
export interface ArmExchange {
  request: { method: string; url: string; headers?: Record<string, string>; body?: unknown };
  response: { status: number; headers: Record<string, string>; body: unknown };
}

const KEPT_HEADERS =
  /^(azure-asyncoperation|location|etag|if-match|retry-after|x-ms-(ratelimit-.*|user-quota-.*|request-charge))$/;

/** Adds each answered call to `exchanges`. The token is never taken along. */
export function listeningClient(client: HttpClient, exchanges: ArmExchange[]): HttpClient {
  return {
    async sendRequest(request) {
      const response = await client.sendRequest(request);
      const { method, url, body } = request;
      const headers = keptHeaders(request.headers.toJSON());
      exchanges.push({
        request: {
          method,
          url,
          ...(Object.keys(headers).length > 0 && { headers }),
          ...(typeof body === "string" && { body: parsed(body) }),
        },
        response: {
          status: response.status,
          headers: keptHeaders(response.headers.toJSON()),
          body: parsed(response.bodyAsText),
        },
      });
      return response;
    },
  };
}

function keptHeaders(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => KEPT_HEADERS.test(name)));
}

function parsed(text: string | null | undefined): unknown {
  try {
    return text ? JSON.parse(text) : null;
  } catch {
    return text;
  }
}
