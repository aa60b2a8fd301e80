import { type Instant, MINUTE } from "./time.ts";

/** How long each trouble must last to raise its alert. Each alert has a rule of the same name in Azure Monitor. */
export const ALERT_AFTER = {
  "sweep-stopped": 15 * MINUTE,
  "sweep-degraded": 15 * MINUTE,
  "worker-stalled": 10 * MINUTE,
  "message-poisoned": 0,
  "pool-blocked": 30 * MINUTE,
  "pool-at-maximum": 30 * MINUTE,
  "creation-stalled": 30 * MINUTE,
};

export type AlertName = keyof typeof ALERT_AFTER;

/** How far back the rules in Azure Monitor look, and so how long one record keeps an alert up. */
export const ALERT_WINDOW = 15 * MINUTE;

export interface Alert {
  readonly alert: AlertName;
  /** When the trouble began, which is before the alert did. */
  readonly since: Instant;
  readonly message: string;
  readonly pool?: string;
  readonly owner?: string;
  /** For `pool-blocked`: the reason that the runbook is keyed by. */
  readonly reason?: string;
}

export function isRaised({ alert, since }: Pick<Alert, "alert" | "since">, until: Instant): boolean {
  return until - since >= ALERT_AFTER[alert];
}
