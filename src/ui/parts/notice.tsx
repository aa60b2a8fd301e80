import type { ComponentChildren, VNode } from "preact";
import type { BadgeStyle } from "./badge.tsx";
import { Icon } from "./icon.tsx";

interface Props extends BadgeStyle {
  title: ComponentChildren;
  children?: ComponentChildren;
  /** Has a screen reader say it at once. */
  urgent?: boolean;
}

export function Notice({ tone, icon, title, children, urgent }: Props): VNode {
  return (
    <div class={`notice ${tone}`}>
      <Icon name={icon} />
      <div>
        <strong role={urgent ? "alert" : undefined}>{title}</strong>
        {children && <div>{children}</div>}
      </div>
    </div>
  );
}
