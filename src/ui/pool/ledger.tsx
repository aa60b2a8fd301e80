import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RemovalView } from "../../model/views.ts";
import { Consequences, Dialog } from "../../ui/parts/dialog.tsx";
import { poolPath } from "../api.ts";
import { useSession } from "../session.ts";
import { RecordsCard, useRecords } from "./records.tsx";
import { RemovalTable } from "./removal-table.tsx";

export function LedgerCard({ pool }: { pool: string }): VNode {
  const { may } = useSession();
  const ledger = useRecords<{ removals: RemovalView[] }>(poolPath(pool, "removals"), 0);
  const [cancelling, setCancelling] = useState<RemovalView>();
  const removals = ledger.live.data?.removals ?? [];
  const cancelButton = (removal: RemovalView): VNode | false =>
    may.remove &&
    (removal.state === "pending" || removal.state === "draining") && (
      <button
        type="button"
        class="button small"
        aria-label={`Cancel the removal of ${removal.name}`}
        onClick={() => setCancelling(removal)}
      >
        Cancel
      </button>
    );
  return (
    <>
      <RecordsCard title="Ledger" records={ledger} count={removals.length} whenEmpty="No removals in the last 30 days.">
        <RemovalTable removals={removals} extra={cancelButton} />
      </RecordsCard>
      {cancelling && <CancelDialog removal={cancelling} onClose={() => setCancelling(undefined)} />}
    </>
  );
}

function CancelDialog({ removal, onClose }: { removal: RemovalView; onClose(): void }): VNode {
  const { api } = useSession();
  const { pool, id, name, cause, loweredDesiredBy } = removal;
  async function cancel(): Promise<string> {
    await api.call("DELETE", poolPath(pool, "removals", id));
    return `The removal of ${name} is cancelled.`;
  }
  const sentences = [
    `${name} stays, unless its removal has gone to Azure by now.`,
    ...(loweredDesiredBy > 0 ? [`The desired count goes back up by ${loweredDesiredBy}.`] : []),
    ...(cause === "request" ? [] : ["poolkeeper chose it, and may again unless you scale or suspend the pool."]),
  ];
  return (
    <Dialog title={`Cancel the removal of ${name}`} verb="Keep the machine" onConfirm={cancel} onClose={onClose}>
      <Consequences sentences={sentences} />
    </Dialog>
  );
}
