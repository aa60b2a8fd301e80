import type { CallRecord, Cause } from "../audit.ts";
import type { Subject } from "../faults.ts";
import type { World } from "../world.ts";
import type { ThrottlePolicy } from "./throttle.ts";

export type HttpRequest = {
  method: string;
  /** Absolute, or a path with its query. */
  url: string;
  headers?: Record<string, string | undefined>;
  /** JSON text. */
  body?: string;
  /** A label for the audit log, such as the host's name. All callers are one principal. */
  caller?: string;
};

/** Header names are lower case. The body is JSON text, or empty. */
export type HttpResponse = { status: number; headers: Record<string, string>; body: string };

export type Json = Record<string, unknown>;
export type ArmReply = { status: number; headers?: Record<string, string>; body?: unknown };
export type ErrorBody = { code: string; message: string; target?: string; details?: unknown[] };

/** One request, routed. */
export type ArmCall = {
  world: World;
  record: CallRecord;
  cause: Cause;
  /** Undefined for other actors, whose calls meet no faults. */
  subject: Subject | undefined;
  subscription: string;
  /** The subscription's id, or the group's if the path has one. */
  scope: string;
  /** The resource names in the path after the provider, outermost first. */
  names: string[];
  /** The path up to the first of those names. */
  resourcePath: string;
  query: URLSearchParams;
  headers: Record<string, string | undefined>;
  body: Json;
};

export type ArmRoute = {
  name: string;
  method: string;
  /** The path without its names, such as `subscriptions/Microsoft.Compute/skus/`. A list or action ends in a slash. */
  shape: string;
  rbacAction: string;
  /** The provider's buckets. ARM's own are added for paths under a subscription. */
  policies: readonly ThrottlePolicy[];
  /** The id of the resource concerned and its other names, known even if the call is then refused. */
  identify?: (call: ArmCall) => readonly string[] | undefined;
  handle: (call: ArmCall) => ArmReply;
};

/** For one provider's table of routes. `request` is a method and the path's types; `right` is the RBAC action. */
export function routeMaker<Limit extends string>(
  provider: string,
  limits: Record<Limit, readonly ThrottlePolicy[]>,
  identify: ArmRoute["identify"],
): (
  name: string,
  request: string,
  right: string,
  limit: Limit,
  handle: ArmRoute["handle"],
  inGroup?: boolean,
) => ArmRoute {
  return (name, request, right, limit, handle, inGroup = true) => {
    const [method = "", types] = request.split(" ");
    const shape = `subscriptions/${inGroup ? "resourceGroups/" : ""}${provider}/${types}`;
    return { name, method, shape, rbacAction: `${provider}/${right}`, policies: limits[limit], identify, handle };
  };
}

/** Thrown by a route to answer with an error. */
export class ArmRefusal extends Error {
  constructor(
    readonly status: number,
    readonly error: ErrorBody,
    readonly options: { unwrapped?: boolean; headers?: Record<string, string> } = {},
  ) {
    super(error.message);
  }
}

export function refuse(status: number, code: string, message: string, target?: string): never {
  throw new ArmRefusal(status, { code, message, target });
}

export function refuseMissing(call: ArmCall, type: string): never {
  const resource = `'${type}/${call.names[0]}' under resource group '${call.scope.split("/")[4]}'`;
  const help = "For more details please go to https://aka.ms/ARMResourceNotFoundFix";
  refuse(404, "ResourceNotFound", `The Resource ${resource} was not found. ${help}`);
}

export function isJson(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value at a path in a request body, if it is there. */
export function dig(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => (isJson(inner) ? inner[key] : undefined), value);
}

/** Seven fraction digits, as Azure writes them. Compute ends with an offset and the others with Z. */
export function timestamp(time: number, zone: "Z" | "+00:00" = "+00:00"): string {
  return `${new Date(time).toISOString().slice(0, -1)}0000${zone}`;
}
