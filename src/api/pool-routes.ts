import { InputError, poolNotFound, Refusal } from "../model/errors.ts";
import { readPoolFile } from "../model/pool-file.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolRecord } from "../model/record.ts";
import type { PassView, PoolView } from "../model/views.ts";
import { retryNow } from "../plan/requests/retry.ts";
import { setDesired } from "../plan/requests/scale.ts";
import { suspend } from "../plan/requests/suspension.ts";
import { describePlan } from "../plan/status/actions.ts";
import { applySpec, forgetPool } from "../reconcile/apply.ts";
import { changePool, checkPrecondition, etagOf, fleetState, requirePool } from "../reconcile/changes.ts";
import { listHistory } from "../reconcile/ledger-queries.ts";
import { runPass } from "../reconcile/pass.ts";
import { resumePool } from "../reconcile/suspension.ts";
import { type ApiResponse, type Route, route } from "./http.ts";
import { desiredBody, NO_REASON, pageQuery, resumeBody, suspendBody } from "./requests.ts";
import { heldView, historyView, poolView } from "./views.ts";

async function viewOf(services: Services, record: PoolRecord): Promise<PoolView> {
  return poolView(record, await fleetState(services), services.clock.now());
}

async function poolReply(services: Services, record: PoolRecord, status = 200): Promise<ApiResponse> {
  return { status, headers: { etag: etagOf(record) }, body: await viewOf(services, record) };
}

export const poolRoutes: Route[] = [
  route({
    method: "GET",
    path: "pools/{name}",
    access: "read",
    summary: "One pool, from the table, with no ARM call",
    handle: async ({ services, name }) => poolReply(services, await requirePool(services, name)),
  }),
  route({
    method: "PUT",
    path: "pools/{name}",
    access: "write",
    summary: "Store a pool's spec and queue a pass; honours If-Match",
    takes: "pool",
    async handle({ services, request, name, by }) {
      const [spec, ...others] = readPoolFile(await request.body(), { name });
      if (spec?.name !== name || others.length > 0) {
        throw new InputError([
          { path: "name", message: `The body must be the one pool that the path names, "${name}".` },
        ]);
      }
      const { record, created } = await applySpec(services, spec, {
        by,
        ifMatch: request.headers.get("if-match") ?? undefined,
      });
      return poolReply(services, record, created ? 201 : 200);
    },
  }),
  route({
    method: "DELETE",
    path: "pools/{name}",
    access: "write",
    summary: "Stop managing a pool; its machines and history stay",
    handle: async ({ services, name, by }) => ({ status: (await forgetPool(services, name, by)) ? 204 : 202 }),
  }),
  route({
    method: "PUT",
    path: "pools/{name}/desired",
    access: "write",
    summary: "Set the desired count and clear the pool's backoffs; honours If-Match",
    body: desiredBody,
    async handle({ services, request, name, body, by }) {
      const record = await changePool(services, name, (stored, moment) => {
        checkPrecondition(stored, request.headers.get("if-match") ?? undefined);
        return setDesired(stored, body.count, by, moment);
      });
      return poolReply(services, record);
    },
  }),
  route({
    method: "POST",
    path: "pools/{name}/reconcile",
    access: "write",
    summary: "Run one pass now, on fresh reads",
    async handle({ services, name }) {
      const result = await runPass(services, name, { manual: true });
      if (result.kind === "noSuchPool") throw poolNotFound(name);
      if (result.kind === "busy")
        throw new Refusal("PoolBusy", `Another pass is at work on "${name}". Try again in a moment.`);
      const { held, record } = result.plan;
      const body: PassView = {
        actions: describePlan(result.plan),
        held: held.map(heldView),
        status: (await viewOf(services, record)).status,
      };
      return { status: 200, body };
    },
  }),
  route({
    method: "POST",
    path: "pools/{name}/retry",
    access: "write",
    summary: "End the pool's waits, but those for a throttle; changes no count",
    handle: async ({ services, name, by }) =>
      poolReply(services, await changePool(services, name, (record, moment) => retryNow(record, by, moment))),
  }),
  route({
    method: "POST",
    path: "pools/{name}/suspend",
    access: "write",
    summary: "Stop all writes to one pool, at once",
    body: suspendBody,
    handle: async ({ services, name, body, by }) =>
      poolReply(
        services,
        await changePool(services, name, (record, moment) => suspend(record, by, body.reason || NO_REASON, moment)),
      ),
  }),
  route({
    method: "POST",
    path: "pools/{name}/resume",
    access: "write",
    summary: "Resume one pool",
    body: resumeBody,
    handle: async ({ services, name, body, by }) =>
      poolReply(services, await resumePool(services, name, { ...body, by })),
  }),
  route({
    method: "GET",
    path: "pools/{name}/history",
    access: "read",
    summary: "Decisions, reasons and counts, newest first",
    query: pageQuery,
    async handle({ services, name, query: { instance, next: before, limit = 200 } }) {
      const { items, next } = await listHistory(services, name, { instance, before, limit });
      return { status: 200, body: { entries: items.map(historyView), next } };
    },
  }),
];
