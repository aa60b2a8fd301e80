import type { ComponentChildren, VNode } from "preact";
import type { PoolHealth } from "../health.ts";
import { Icon, type IconName } from "./icon.tsx";

export interface BadgeStyle {
  tone: "good" | "busy" | "warn" | "bad" | "plain";
  icon: IconName;
}

export const HEALTH_STYLES: Record<PoolHealth, BadgeStyle> = {
  Blocked: { tone: "bad", icon: "blocked" },
  Unhealthy: { tone: "warn", icon: "failed" },
  Suspended: { tone: "warn", icon: "pause" },
  Changing: { tone: "busy", icon: "changing" },
  Ready: { tone: "good", icon: "check" },
};

export function Badge({ tone, icon, children }: BadgeStyle & { children: ComponentChildren }): VNode {
  return (
    <span class={`badge ${tone}`}>
      <Icon name={icon} />
      {children}
    </span>
  );
}

export function HealthBadge({ health }: { health: PoolHealth }): VNode {
  return <Badge {...HEALTH_STYLES[health]}>{health}</Badge>;
}
