// The alerts that a sweep raises. It needs only the table for them, so it can tell of Azure, the queue and the worker.

import { ALERT_WINDOW, type Alert, type AlertName, isRaised } from "../../model/alert.ts";
import { ASKED_FOR } from "../../model/held.ts";
import type { LogRecord } from "../../model/log.ts";
import type { SweepReport, WaitingLook } from "../../model/ports/store.ts";
import type { Delay, PoolSummary, Report } from "../../model/record.ts";
import { policyOf } from "../../model/spec/policy.ts";
import { type Instant, MINUTE } from "../../model/time.ts";
import { listed, plural } from "../../model/wording.ts";
import { type FleetState, suspensionOf } from "../../plan/requests/suspension.ts";
import { passDueAt } from "../../plan/status/put-off.ts";

/** A working queue delivers a message, and a working pass ends, well within this. */
const OVERDUE_AFTER = 2 * MINUTE;

export interface SweepFindings {
  pools: readonly PoolSummary[];
  waiting: readonly WaitingLook[];
  fleet: FleetState;
  last: SweepReport | undefined;
  problems: readonly string[];
  now: Instant;
}

export interface SweepAlerts extends Pick<SweepReport, "degradedSince" | "stalledSince"> {
  /** Those of the whole app first, then the pools' from the oldest. */
  alerts: Alert[];
}

export function sweepAlerts(found: SweepFindings): SweepAlerts {
  const { waiting, fleet, last, problems, now } = found;
  const pools = found.pools.filter((pool) => !suspensionOf(pool, fleet));
  // Nobody knows what went on while no sweep ran, so the count starts again.
  const before = last && now - last.at < ALERT_WINDOW ? last : undefined;
  const lasting = (since: Instant | undefined, message: string | undefined): Delay | undefined =>
    message === undefined ? undefined : { since: since ?? now, message };
  const degraded = lasting(before?.degradedSince, describeProblems(problems));
  const stalled = lasting(before?.stalledSince, describeOverdue(pools, waiting, now));
  const ofPools = pools.flatMap((pool) => poolAlerts(pool, now));
  return {
    degradedSince: degraded?.since,
    stalledSince: stalled?.since,
    alerts: [
      ...raised("worker-stalled", stalled, now),
      ...raised("sweep-degraded", degraded, now),
      ...ofPools.sort((a, b) => a.since - b.since),
    ],
  };
}

export function alertRecord({ since, ...alert }: Alert, now: Instant): LogRecord {
  return { event: "alert", ...alert, minutes: Math.floor((now - since) / MINUTE) };
}

function raised(alert: AlertName, trouble: Omit<Alert, "alert"> | undefined, until: Instant): Alert[] {
  return trouble && isRaised({ alert, since: trouble.since }, until) ? [{ alert, ...trouble }] : [];
}

function describeProblems(problems: readonly string[]): string | undefined {
  return problems.length > 0 ? `Every sweep has problems, so changes may go unseen. ${listed(problems, 3)}` : undefined;
}

function describeOverdue(
  pools: readonly PoolSummary[],
  waiting: readonly WaitingLook[],
  now: Instant,
): string | undefined {
  const isOverdue = (dueAt = Infinity): boolean => now >= dueAt + OVERDUE_AFTER;
  const untaken = waiting.filter(({ firstDueAt }) => isOverdue(firstDueAt)).length;
  if (untaken > 0)
    return `The worker is not taking messages, so pools are not kept. Overdue: ${plural(untaken, "message")}.`;
  // A pass that hangs or keeps failing has taken its message. Only the pool's record shows that it is still due.
  const putOff = new Set(waiting.flatMap(({ look, paced }) => (paced && look.kind === "pass" ? look.pool : [])));
  const late = pools.filter((pool) => isOverdue(passDueAt(pool)) && !putOff.has(pool.spec.name));
  if (late.length === 0) return undefined;
  return `The worker takes messages, but finishes no pass on ${listed(late.map(({ spec }) => spec.name))}.`;
}

function poolAlerts({ spec, report, nextLookAt = Infinity }: PoolSummary, now: Instant): Alert[] {
  // A wait may have ended unseen once the pool's next pass is late.
  const knownUntil = Math.min(now, nextLookAt);
  const { creating } = report;
  const isAllowedLonger = creating && knownUntil < creating.since + policyOf(spec).startTimeoutMs;
  return [
    ...raised("pool-blocked", blockOf(report), now),
    ...raised("pool-at-maximum", report.atMaximum, knownUntil),
    ...raised("creation-stalled", isAllowedLonger ? undefined : creating, knownUntil),
  ].map((alert) => ({ ...alert, pool: spec.name, owner: spec.owner }));
}

function blockOf({ setback, conditions }: Report): Omit<Alert, "alert"> | undefined {
  if (setback) return setback.blocker && { since: setback.since, ...setback.blocker };
  // Format 1 kept no setback, and a pool's next pass may be hours away.
  const blocked = conditions.find(({ type, status }) => type === "Blocked" && status === "True");
  if (!blocked || ASKED_FOR.includes(blocked.reason)) return undefined;
  return { since: blocked.since, reason: blocked.reason, message: blocked.message };
}
