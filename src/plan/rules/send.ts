import { groupBy } from "../../model/collections.ts";
import type { Entry } from "../../model/ledger.ts";
import { shorten } from "../../model/wording.ts";
import type { Draft, Leaving } from "../draft.ts";
import { needsDrain } from "../nodes/drain.ts";
import { rememberAks } from "../survey/agent-pool.ts";
import { countsAgainstBrake } from "./brake.ts";
import { callOn } from "./calls.ts";

/** One locked or vanished machine fails its whole batch, so a call that keeps failing is split. */
function batchOf({ id, action, retry }: Entry): string {
  return retry !== undefined && retry.attempts >= 2 && retry.failure.kind !== "forbidden" ? id : action;
}

/** Plans the calls for entries that nothing holds any more. */
export function send(draft: Draft, ready: Leaving[]): void {
  if (ready.length > 0 && !draft.input.upgradeChecked) {
    draft.lookAgainAt(draft.now);
    return;
  }
  for (const batch of groupBy(ready, ({ entry }) => batchOf(entry)).values()) {
    const kind = batch[0]?.entry.action === "Delete" ? "delete" : "deallocate";
    const reason = shorten([...new Set(batch.map(({ entry }) => entry.reason))].join(" "), 600);
    const machines = batch.map(({ machine }) => machine);
    for (const call of callOn(draft, kind, machines, reason)) {
      const named = new Set(call.machines);
      recordSending(
        draft,
        call.operationId,
        batch.filter(({ machine }) => named.has(machine)),
      );
    }
  }
}

function recordSending(draft: Draft, operationId: string, sent: Leaving[]): void {
  const action = draft.actions.find((planned) => planned.operationId === operationId);
  const drained = sent.filter(({ machine, entry }) => needsDrain(draft, machine, entry));
  if (action && drained.length > 0) {
    action.drained = drained.flatMap(({ machine }) => machine.node?.name ?? []);
    action.unjoined = drained.flatMap(({ machine }) => (machine.node ? [] : machine.seen.key));
  }
  const pool = draft.found.agentPool;
  if (pool && sent.every(({ machine, entry }) => entry.action === "Delete" && machine.stage === "parked")) {
    rememberAks(draft, { parkedDeletes: { ...draft.record.aks?.parkedDeletes, countBefore: pool.count } });
  }
  for (const { machine, entry } of sent) {
    if (countsAgainstBrake(entry) && draft.policy.maxRemovalsPerHour < Infinity) draft.pacing.removals.push(draft.now);
    draft.advance(entry, { type: "send", operationId }, machine);
  }
}
