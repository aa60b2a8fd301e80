import type { ComponentChildren, VNode } from "preact";
import { splitDetails } from "../../model/view-wording.ts";
import { inPageWords } from "../words.ts";

/** The next step and the next try, never cut short; then `children`; then the text of the failure. */
export function HeldMessage({ message, children }: { message: string; children?: ComponentChildren }): VNode {
  const { advice, details } = splitDetails(message);
  const parts = inPageWords(advice).split(/`([^`]+)`/);
  return (
    <>
      <p class="advice">
        {parts.map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}
        {children}
      </p>
      {details && (
        <small class="aside" title={details}>
          {details}
        </small>
      )}
    </>
  );
}
