import type { VNode } from "preact";
import { groupBy } from "../../model/collections.ts";
import type { StatusView } from "../../model/views.ts";
import { listed } from "../../model/wording.ts";
import { Card, DataTable } from "../../ui/parts/card.tsx";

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
