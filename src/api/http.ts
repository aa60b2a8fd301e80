import type * as z from "zod";
import type { InputError } from "../model/errors.ts";
import type { Services } from "../model/ports/services.ts";
import type { Effects } from "../reconcile/effects.ts";
import type { Previewer } from "../reconcile/previews.ts";

export type Method = "GET" | "PUT" | "POST" | "DELETE";

/** Each is a function of its own in Azure, so that each has its own key. */
export type Access = "read" | "remove" | "write";

export const INPUT_STATUS: Record<InputError["code"], number> = {
  InvalidInput: 400,
  LimitExceeded: 400,
  OutOfScope: 400,
  TooLarge: 413,
};

export interface ApiRequest {
  method: string;
  /** Below the route prefix, such as `pools/runners`. */
  path: string;
  query: URLSearchParams;
  headers: { get(name: string): string | null };
  body(): Promise<Uint8Array>;
}

export interface ApiResponse {
  status: number;
  headers?: Record<string, string>;
  body?: unknown;
}

export interface RouteCall<Body = unknown, Query = unknown> {
  services: Services;
  request: ApiRequest;
  /** The pool in the path. */
  name: string;
  /** The removal in the path. */
  id: string;
  body: Body;
  query: Query;
  /** Who asked, for the ledger and the history. */
  by: string;
  previewer: Previewer;
}

export interface Route<Body = unknown, Query = unknown> {
  method: Method;
  path: string;
  access: Access;
  summary: string;
  /** A JSON body is read by this schema. A route that takes a pool file reads the body itself. */
  body?: z.ZodType<Body>;
  takes?: "pool" | "poolFile";
  query?: z.ZodType<Query>;
  handle(call: RouteCall<Body, Query>): Promise<ApiResponse>;
  /** What the request would store. With this, the route has a twin under `previews/`, and takes `expect`. */
  effects?(call: RouteCall<Body, Query>): Promise<Effects>;
  /** The route that this one previews. */
  previewOf?: Route;
}

export function route<Body, Query>(definition: Route<Body, Query>): Route {
  return definition;
}
