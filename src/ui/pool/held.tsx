import type { VNode } from "preact";
import { groupBy } from "../../model/collections.ts";
import { BLOCKING_REASONS } from "../../model/held.ts";
import type { HeldView } from "../../model/views.ts";
import { HeldMessage } from "../../ui/parts/held-message.tsx";
import { Notice } from "../../ui/parts/notice.tsx";
import { Ago } from "../../ui/parts/time.tsx";
import { inWords } from "../format.ts";
import { isFault } from "../health.ts";

const FAULTS: readonly string[] = BLOCKING_REASONS.filter(isFault);

/** One notice for each reason, the most telling fault first. A suspension has a notice of its own. */
export function HeldNotices({ held }: { held: HeldView[] }): VNode {
  const rank = (reason: string): number => (isFault(reason) ? FAULTS.indexOf(reason) : FAULTS.length);
  const groups = [...groupBy(held, ({ reason }) => reason)]
    .filter(([reason]) => reason !== "Suspended")
    .sort(([a], [b]) => rank(a) - rank(b));
  return (
    <>
      {groups.map(([reason, items]) => (
        <Notice
          key={reason}
          tone={isFault(reason) ? "bad" : "plain"}
          icon={isFault(reason) ? "blocked" : "clock"}
          title={`${isFault(reason) ? "Blocked" : "Waiting"}: ${inWords(reason).toLowerCase()}`}
        >
          {items.map(({ message, lookAgainAt }) => (
            <HeldMessage key={message} message={message}>
              {lookAgainAt && (
                <span class="muted">
                  {" "}
                  Next look <Ago time={lookAgainAt} />.
                </span>
              )}
            </HeldMessage>
          ))}
        </Notice>
      ))}
    </>
  );
}
