import type { VNode } from "preact";
import { groupBy } from "../../model/collections.ts";
import { firstBlocker } from "../../model/held.ts";
import type { HeldView, StatusView } from "../../model/views.ts";
import { listed } from "../../model/wording.ts";
import { Card, DataTable } from "../../ui/parts/card.tsx";
import { Notice } from "../../ui/parts/notice.tsx";
import { Ago } from "../../ui/parts/time.tsx";
import { inWords } from "../format.ts";

const MOST_MESSAGES = 3;

/** One notice for each reason, blockers first. A suspension has a notice of its own. */
export function HeldNotices({ held }: { held: HeldView[] }): VNode {
  const groups = [...groupBy(held, ({ reason }) => reason)]
    .filter(([reason]) => reason !== "Suspended")
    .map(([reason, items]) => ({ reason, items, blocks: Boolean(firstBlocker([{ reason, message: "" }])) }))
    .sort((a, b) => Number(b.blocks) - Number(a.blocks));
  return (
    <>
      {groups.map(({ reason, items, blocks }) => (
        <Notice
          key={reason}
          tone={blocks ? "bad" : "plain"}
          icon={blocks ? "blocked" : "clock"}
          title={`${blocks ? "Blocked" : "Waiting"}: ${inWords(reason).toLowerCase()}`}
        >
          {items.slice(0, MOST_MESSAGES).map(({ message, lookAgainAt }) => (
            <p key={message}>
              {message}
              {lookAgainAt && (
                <small>
                  Next look <Ago time={lookAgainAt} />
                </small>
              )}
            </p>
          ))}
          {items.length > MOST_MESSAGES && <p>And {items.length - MOST_MESSAGES} more.</p>}
        </Notice>
      ))}
    </>
  );
}

export function UnplaceableCard({ status: { unplaceable } }: { status: StatusView }): VNode | null {
  if (!unplaceable?.length) return null;
  return (
    <Card title="Pods that no machine would help">
      <DataTable columns={["Pods", "Why"]}>
        {[...groupBy(unplaceable, ({ reason }) => reason)].map(([reason, pods]) => (
          <tr key={reason}>
            <th scope="row">{listed(pods.map(({ pod }) => pod))}</th>
            <td>{reason}</td>
          </tr>
        ))}
      </DataTable>
    </Card>
  );
}
