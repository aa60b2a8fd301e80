import type { StatusView } from "../model/views.ts";

/** In the order in which they deserve attention. */
export const POOL_HEALTHS = ["Blocked", "Unhealthy", "Suspended", "Changing", "Ready"] as const;

export type PoolHealth = (typeof POOL_HEALTHS)[number];

export interface HealthSummary {
  health: PoolHealth;
  /** Of the condition that decided it. */
  reason: string;
  message: string;
}

/** A pool's conditions in one word. */
export function healthOf({ conditions }: StatusView): HealthSummary {
  const [blocked, ready, inSync] = ["Blocked", "Ready", "InSync"].map((name) =>
    conditions.find(({ type }) => type === name),
  );
  const summary = (health: PoolHealth, { reason, message } = { reason: "", message: "" }): HealthSummary => ({
    health,
    reason,
    message,
  });
  if (blocked?.status === "True") return summary(blocked.reason === "Suspended" ? "Suspended" : "Blocked", blocked);
  if (ready?.status !== "True") return summary(ready?.reason === "Unhealthy" ? "Unhealthy" : "Changing", ready);
  return inSync?.status === "False" ? summary("Changing", inSync) : summary("Ready");
}
