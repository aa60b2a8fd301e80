import { errorReply, type HttpReply, type LocalRequest, type RequestHandler } from "./http-server.ts";
import type { HostedFunction } from "./protocol.ts";
import { compileRoute, type RouteMatcher } from "./route-template.ts";

interface HttpBinding {
  target: HostedFunction;
  template: string;
  /** Empty means every method. */
  methods: string[];
  match: RouteMatcher;
}

export function httpTrigger(functions: HostedFunction[], routePrefix: string): RequestHandler {
  // Azure does not prefer the more specific route: it takes the first match in the order of the functions' names.
  const routes = functions.toSorted((a, b) => a.name.localeCompare(b.name, "en")).map((f) => toRoute(f, routePrefix));
  refuseConflicts(routes);
  return async (request) => {
    for (const { target, methods, match } of routes) {
      const params = methods.length === 0 || methods.includes(request.method) ? match(request.url.pathname) : undefined;
      if (params) return invoke(target, request, params);
    }
    return errorReply(404, "RouteNotFound", `Nothing answers ${request.method} ${request.url.pathname}.`);
  };
}

function toRoute(target: HostedFunction, routePrefix: string): HttpBinding {
  const template = (target.trigger.route ?? target.name).replace(/^\/|\/$/g, "");
  if (/^(admin|runtime)/i.test(template)) {
    throw new Error(`The route "${template}" of function "${target.name}" is reserved by the Functions host.`);
  }
  const methods = (target.trigger.methods ?? []).map((method) => method.toUpperCase());
  return { target, template: template.toLowerCase(), methods, match: compileRoute(`${routePrefix}/${template}`) };
}

function refuseConflicts(routes: HttpBinding[]): void {
  for (const [index, route] of routes.entries()) {
    const rival = routes.slice(0, index).find((other) => other.template === route.template && overlap(other, route));
    if (rival) {
      throw new Error(`Functions "${rival.target.name}" and "${route.target.name}" share a route and a method.`);
    }
  }
}

function overlap(a: HttpBinding, b: HttpBinding): boolean {
  return a.methods.length === 0 || b.methods.length === 0 || a.methods.some((method) => b.methods.includes(method));
}

async function invoke(
  target: HostedFunction,
  request: LocalRequest,
  params: Record<string, string>,
): Promise<HttpReply> {
  const { method, url, headers } = request;
  const body = request.body.length > 0 ? { bytes: request.body } : undefined;
  const outcome = await target.invoke({ data: { http: { method, url: url.href, headers, params, body } } });
  if (!outcome.succeeded) return errorReply(500, "FunctionFailed", `Function "${target.name}" failed. See the log.`);
  const reply = outcome.returnValue?.http;
  return { status: Number(reply?.statusCode ?? 204), headers: reply?.headers, body: reply?.body?.bytes };
}
