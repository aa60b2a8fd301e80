import { InputError, messageOf, poolNotFound, REFUSAL_STATUS, Refusal, StorageError } from "../model/errors.ts";
import { parseInput } from "../model/input/fields.ts";
import { readJson } from "../model/input/json.ts";
import type { Services } from "../model/ports/services.ts";
import { POOL_NAME } from "../model/spec/schema.ts";
import type { ErrorView } from "../model/views.ts";
import { quoted, shorten } from "../model/wording.ts";
import { accessRoutes } from "./access-routes.ts";
import { doctorRoute } from "./doctor-route.ts";
import { fleetRoutes } from "./fleet-routes.ts";
import { type Access, type ApiRequest, type ApiResponse, INPUT_STATUS, type Route } from "./http.ts";
import { openApiRoute } from "./openapi/route.ts";
import { poolRoutes } from "./pool-routes.ts";
import { previewerFor, previewRoutesFor } from "./preview-routes.ts";
import { removalRoutes } from "./removal-routes.ts";

const mainRoutes = [...fleetRoutes, ...poolRoutes, ...removalRoutes];

export const routes: Route[] = [
  ...mainRoutes,
  ...previewRoutesFor(mainRoutes),
  doctorRoute,
  openApiRoute(() => routes),
  ...accessRoutes,
];

/** Answers a request that came with the key of `access`. A route of another access does not exist for it. */
export async function handleHttp(services: Services, access: Access, request: ApiRequest): Promise<ApiResponse> {
  try {
    return await dispatch(services, access, request);
  } catch (error) {
    return refusalReply(services, error);
  }
}

async function dispatch(services: Services, access: Access, request: ApiRequest): Promise<ApiResponse> {
  const segments = request.path.split("/").filter(Boolean);
  const found = routes.find(
    (route) => route.access === access && route.method === request.method && matches(route.path, segments),
  );
  if (!found) throw new Refusal("NotFound", `There is no route ${request.method} ${quoted(request.path)}.`);
  const [, name = "", , id = ""] = segments.slice(found.previewOf ? 1 : 0);
  // Only a valid name may reach a table key. A PUT says what is wrong with it when it reads the spec.
  if (found.path.includes("{name}") && found.takes !== "pool" && !POOL_NAME.test(name)) throw poolNotFound(name);
  // `code` is the Functions host's key, and `clientId` the portal's addition to it.
  const parameters = [...request.query].filter(([key]) => key !== "code" && key !== "clientId");
  const call = {
    services,
    request,
    name,
    id,
    body: found.body && parseInput(found.body, readJson(await request.body())),
    query: found.query && parseInput(found.query, Object.fromEntries(parameters)),
    by: callerOf(request),
  };
  return found.handle({ ...call, previewer: previewerFor(found, call) });
}

function matches(template: string, segments: string[]): boolean {
  const parts = template.split("/");
  return (
    parts.length === segments.length &&
    parts.every((part, i) => part.startsWith("{") || part === segments[i]?.toLowerCase())
  );
}

/** A key names nobody, so this is what the caller says of itself. */
function callerOf({ headers }: ApiRequest): string {
  const stated = headers.get("x-ms-client-principal-name") ?? headers.get("x-poolkeeper-actor") ?? "";
  const decoded = new URLSearchParams(`actor=${stated.replace(/[+&]/g, encodeURIComponent)}`).get("actor") ?? "";
  return shorten(decoded.replace(/\p{Cc}/gu, " ").trim(), 100) || "an API caller";
}

function refusalReply({ log }: Services, error: unknown): ApiResponse {
  const reply = (status: number, body: ErrorView["error"]): ApiResponse => ({ status, body: { error: body } });
  if (error instanceof InputError)
    return reply(INPUT_STATUS[error.code], { code: error.code, message: error.message, details: error.problems });
  if (error instanceof Refusal)
    return reply(REFUSAL_STATUS[error.code], { code: error.code, message: error.message, details: error.details });
  if (error instanceof StorageError) return reply(503, { code: "StorageUnavailable", message: error.message });
  log({ event: "warning", message: `A request failed: ${error instanceof Error ? error.stack : messageOf(error)}` });
  return reply(500, { code: "InternalError", message: "poolkeeper failed on this request. Its log has the cause." });
}
