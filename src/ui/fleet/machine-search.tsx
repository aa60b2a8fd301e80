import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../model/errors.ts";
import type { RemovalView } from "../../model/views.ts";
import { Card } from "../../ui/parts/card.tsx";
import { RemovalTable } from "../../ui/parts/removal-table.tsx";
import { poolHref } from "../route.ts";
import { useSession } from "../session.ts";

/** Who removed a machine, from its name alone. It reads every pool's ledger, so it waits to be asked. */
export function MachineSearch({ machine }: { machine: string }): VNode {
  const { api } = useSession();
  const [answer, setAnswer] = useState<RemovalView[] | string>("If that is a machine, the ledgers say who removed it.");

  async function lookUp(): Promise<void> {
    setAnswer("Looking…");
    const reply = api.get<{ removals: RemovalView[] }>(`removals?${new URLSearchParams({ instance: machine })}`);
    const none = "No ledger has a machine of exactly that name.";
    setAnswer(await reply.then(({ removals }) => (removals.length > 0 ? removals : none), messageOf));
  }

  const button = (
    <button type="button" class="button" onClick={lookUp}>
      Search the ledgers
    </button>
  );
  return (
    <Card title={`Removals of ${machine}`} tools={button}>
      {typeof answer === "string" ? (
        <p class="empty" role="status">
          {answer}
        </p>
      ) : (
        <RemovalTable removals={answer} extra={({ pool }) => <a href={poolHref(pool)}>{pool}</a>} />
      )}
    </Card>
  );
}
