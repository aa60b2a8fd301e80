import { groupBy, sameJson } from "../model/collections.ts";
import { firstBlocker, type Held } from "../model/held.ts";
import { countByState, type MachineRecord } from "../model/machine.ts";
import { agentPoolFingerprint, machinesFingerprint, setFingerprint } from "../model/observation.ts";
import type { PoolRecord, Report } from "../model/record.ts";
import { isEnabledByTag } from "../model/tags.ts";
import type { Instant } from "../model/time.ts";
import { actionNote, nodeNotes } from "./actions.ts";
import { agreement, blockage, describeCounts, readiness, withVerdicts } from "./conditions.ts";
import type { Draft } from "./draft.ts";
import { withHindsight } from "./facts/fingerprints.ts";
import { type Note, withHistory } from "./history.ts";
import { summarizeNodes } from "./nodes/summary.ts";
import { offersTo } from "./peers.ts";
import type { Target } from "./target.ts";

export function targetFields(
  { spec }: PoolRecord,
  target: Target | undefined,
): Pick<Report, "target" | "targetReason" | "schedule"> {
  const { inForce, nextChangeAt, next } = target?.schedule ?? {};
  return {
    target: target?.count,
    targetReason: target?.reason ?? (spec.capacity ? "the pool has not been seen yet" : "someone else owns the count"),
    schedule: target && spec.schedules?.length ? { inForce: inForce?.name, nextChangeAt, next: next?.name } : undefined,
  };
}

export function earliestLook(held: readonly Held[], ...others: Instant[]): Instant | undefined {
  const at = Math.min(...others, ...held.map(({ lookAgainAt }) => lookAgainAt ?? Infinity));
  return at === Infinity ? undefined : Math.round(at);
}

/** The record that a draft leaves behind. */
export function finish(draft: Draft, target: Target | undefined): PoolRecord {
  const { record, found, now } = draft;
  const nodes = summarizeNodes(draft, target?.max ?? 0);
  const held = fewOfEach(draft.held);
  const counts = countByState(draft.machines);
  const verdicts = [readiness(draft, counts, target?.count), agreement(draft), blockage(held)];
  const report: Report = {
    ...targetFields(record, target),
    observedAt: now,
    counts,
    conditions: withVerdicts(record.report.conditions, verdicts, now),
    diff: found.agentPool && draft.differences,
    unplaceable: target?.demand?.unplaceable.slice(0, 20).map(({ pod, reason }) => ({ pod, reason })),
    held,
  };
  const next: PoolRecord = {
    ...record,
    report,
    nodes,
    machines: machineRecords(draft),
    operations: draft.operations,
    ledger: draft.ledger(),
    nextLookAt: earliestLook(draft.held, draft.nextLookAt, target?.reviewAt ?? Infinity),
    fingerprints: withHindsight(
      {
        orchestration: found.set.orchestration,
        agentPool: found.agentPool && agentPoolFingerprint(found.agentPool.properties),
        set: setFingerprint(found.set),
        machines: machinesFingerprint(found.machines),
        tagged: isEnabledByTag(found.set.tags),
        offers: offersTo(record, draft.input.peers),
      },
      draft,
    ),
  };
  const notes = [
    ...draft.notes,
    ...draft.actions.map(actionNote),
    ...nodeNotes(draft.nodeActions),
    ...blockNotes(record.report.held, held),
  ];
  const changed = report.target !== record.report.target || !sameJson(counts, record.report.counts);
  return withHistory(
    next,
    notes.length === 0 && changed ? [{ action: "Observed", reason: `${describeCounts(counts)}.` }] : notes,
    draft,
  );
}

/** A thousand drains would otherwise give a thousand messages. */
function fewOfEach(held: readonly Held[]): Held[] {
  return [...groupBy(held, ({ reason }) => reason).values()].flatMap((alike) => alike.slice(0, 5));
}

function machineRecords(draft: Draft): MachineRecord[] {
  const before = new Map(draft.record.machines.map(({ vmId, state }) => [vmId, state]));
  // A copy with two fields blanked is several times faster than one that leaves them out, and stores the same.
  return draft.machines.map((machine) => {
    const since = before.get(machine.vmId) === machine.state ? machine.since : draft.now;
    return { ...machine, since, seen: undefined, node: undefined };
  });
}

export function blockNotes(before: readonly Held[], after: readonly Held[]): Note[] {
  const [was, is] = [firstBlocker(before), firstBlocker(after)];
  if (was?.reason === is?.reason) return [];
  return [
    is
      ? { action: "Blocked", reason: `${is.reason}: ${is.message}` }
      : { action: "Unblocked", reason: `${was?.reason} no longer holds the pool back.` },
  ];
}
