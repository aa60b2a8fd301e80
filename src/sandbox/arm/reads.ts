import type { Aim, FaultName } from "../faults.ts";
import { indexAfter } from "./catalog.ts";
import { type ArmCall, refuse } from "./protocol.ts";

export function strikes(call: ArmCall, fault: FaultName): Aim | undefined {
  return call.subject && call.world.faults.strikes(fault, call.subject);
}

/** The moment that a read shows: now, or a little earlier when it lags. */
export function readTime(call: ArmCall): number {
  const { now, random, timings } = call.world;
  const lag = strikes(call, "laggingRead");
  return lag ? now - Math.min(lag.forMs ?? random.between(1, timings.maxReadLagMs), timings.maxReadLagMs) : now;
}

export type ArmPage<T> = { items: T[]; nextLink?: string; position: { first: boolean; last: boolean } };

/** One page of a list ordered by key. Each page is read at its own time, so a list is no snapshot. */
export function pageOf<T extends { key: string }>(call: ArmCall, sorted: readonly T[]): ArmPage<T> {
  const { world, query, record } = call;
  const token = query.get("$skiptoken");
  if (token !== null && strikes(call, "failedPage")) {
    if (world.random.chance(0.5)) refuse(500, "InternalServerError", "The page could not be read.");
    refuse(400, "InvalidParameter", "The value of parameter $skiptoken is invalid.", "$skiptoken");
  }
  const start = token === null ? 0 : indexAfter(sorted, Buffer.from(token, "base64url").toString());
  const items = sorted.slice(start, start + world.switches.pageSize);
  const last = items.at(-1);
  if (!last || (start + items.length === sorted.length && !strikes(call, "emptyLastPage"))) {
    return { items, position: { first: token === null, last: true } };
  }
  const next = new URLSearchParams(query);
  next.set("$skiptoken", Buffer.from(last.key).toString("base64url"));
  const nextLink = `${world.origin}${record.path}?${next.toString().replaceAll("+", "%20")}`;
  return { items, nextLink, position: { first: token === null, last: false } };
}
