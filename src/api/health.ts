import { ALERT_WINDOW, type Alert, isRaised } from "../model/alert.ts";
import { unlessUnreadable } from "../model/errors.ts";
import type { Services } from "../model/ports/services.ts";
import type { SweepReport } from "../model/ports/store.ts";
import { TENANT } from "../model/sweep.ts";
import { type Instant, isoTime } from "../model/time.ts";
import type { HealthView } from "../model/views.ts";
import { damageIn } from "../reconcile/damage.ts";
import { suspensionView } from "./views.ts";

export async function health({ store, settings, clock }: Services): Promise<HealthView> {
  const { fleet } = store;
  const [sweep, suspension, poisoned] = await Promise.all([fleet.lastSweep(), fleet.suspension(), fleet.poisoned()]);
  const now = clock.now();
  const subscriptions = [...new Set(settings.scopes.map(({ subscription }) => subscription)), TENANT];
  const throttles = await Promise.all(
    subscriptions.map(async (subscription) =>
      Object.entries((await store.throttles.deadlines(subscription).catch(unlessUnreadable)) ?? {})
        .filter(([, until]) => until > now)
        .map(([bucket, until]) => ({ bucket: `${subscription}/${bucket}`, until: isoTime(until) })),
    ),
  );
  const stale = sweep !== undefined && now - sweep.at > 3 * settings.sweepMs;
  // Last, so that it has the rows that were just met.
  const unreadable = await damageIn(store, suspension);
  const degraded = unreadable.length + (sweep?.problems.length ?? 0) > 0;
  return {
    status: stale ? "stale" : degraded ? "degraded" : sweep ? "ok" : "starting",
    now: isoTime(now),
    lastSweep: sweep
      ? { at: isoTime(sweep.at), pools: sweep.pools, queued: sweep.queued, problems: sweep.problems }
      : null,
    hints: sweep && { source: sweep.fallback ? "armLists" : "resourceGraph", reason: sweep.fallback },
    unreadable: unreadable.length > 0 ? unreadable : undefined,
    throttles: throttles.flat(),
    suspended: suspensionView(suspension),
    alerts: alertsInForce(sweep, poisoned, now).map((alert) => ({ ...alert, since: isoTime(alert.since) })),
    moreAlerts: sweep?.moreAlerts,
  };
}

/** What the last sweep logged, and the two alerts that no sweep raises. */
function alertsInForce(sweep: SweepReport | undefined, poisoned: readonly Alert[], now: Instant): Alert[] {
  const message = "No sweep is finishing, so pools are not kept, and other alerts may be missing or out of date.";
  const stopped: Alert | undefined = sweep && { alert: "sweep-stopped", since: sweep.at, message };
  return [
    ...(stopped && isRaised(stopped, now) ? [stopped] : []),
    ...poisoned.filter(({ since }) => now - since < ALERT_WINDOW),
    ...(sweep?.alerts ?? []),
  ];
}
