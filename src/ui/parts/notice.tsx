import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { BadgeStyle } from "./badge.tsx";
import { Icon } from "./icon.tsx";

interface Props extends BadgeStyle {
  title: ComponentChildren;
  children?: ComponentChildren;
  /** Has a screen reader say it at once. */
  urgent?: boolean;
}

export function Notice({ tone, icon, title, children, urgent }: Props): VNode {
  const notice = useRef<HTMLDivElement>(null);
  // A long dialog may be scrolled away from the notice that answers its button.
  useLayoutEffect(() => {
    if (urgent && notice.current?.closest("dialog")) notice.current.scrollIntoView({ block: "nearest" });
  }, [urgent]);
  return (
    <div ref={notice} class={`notice ${tone}`}>
      <Icon name={icon} />
      <div>
        <strong role={urgent ? "alert" : undefined}>{title}</strong>
        {children && <div>{children}</div>}
      </div>
    </div>
  );
}

/** An answer that leaves rows out must not pass for a whole one. */
export function IncompleteNotice({ unreadable }: { unreadable?: string[] }): VNode | null {
  if (!unreadable) return null;
  return (
    <Notice tone="warn" icon="unknown" title="This may be incomplete">
      {unreadable.slice(0, 3).join(" ")}
    </Notice>
  );
}
