// Calls that name machines: start, deallocate and delete.
import { groupBy, isNonEmpty, take } from "../../model/collections.ts";
import type { Entry } from "../../model/ledger.ts";
import { nameOf } from "../../model/machine.ts";
import type { MachineVerb } from "../../model/operation.ts";
import type { PoolSummary } from "../../model/record.ts";
import { type Instant, timeOfDay } from "../../model/time.ts";
import { namesOf, shorten } from "../../model/wording.ts";
import type { Leaving } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import type { PlannedWrite } from "../operations.ts";
import { needsDrain } from "../removal/guards/drain.ts";
import { hold, type Step, step } from "../step.ts";
import { RECHECK, STOP_CALL_REFILL } from "../timing.ts";

/** All of a pass's calls must fit in its write window. */
const MOST_CALLS_PER_PASS = 20;
/** Each handle is about 3 KB of the pool's record. */
const MOST_OPERATIONS = 100;
const STOP_CALL_BURST = 5;

export interface Starts {
  readonly machines: readonly Machine[];
  readonly reason: string;
}

/** As few calls as Azure allows. Those that do not fit in this pass are left for the next. */
export function machineCalls({
  facts,
  start,
  remove,
}: {
  facts: Facts;
  start?: Starts;
  remove: readonly Leaving[];
}): Step<PlannedWrite[]> {
  const starts = batchesOf(facts, "start", start?.machines ?? []).map((batch) =>
    callOn(facts, "start", batch, start?.reason ?? ""),
  );
  const allowedAt = stopCallsAllowedAt(facts.record);
  const gathers = allowedAt > facts.now && remove.length > 0;
  const gathering = `${namesOf(remove.map(({ machine }) => machine))} will go in one call at ${timeOfDay(allowedAt)}, since Azure allows few such calls.`;
  const groups = groupBy(gathers ? [] : remove, ({ entry }, position) => batchKey(facts, entry, position));
  const calls = [...starts, ...[...groups.values()].map((group) => stopCalls(facts, group))].flat();
  // AKS runs one operation on a pool at a time.
  const throughAks = calls.find(({ write }) => "pool" in write);
  const possible = calls.filter((call) => !("pool" in call.write) || call === throughAks);
  const sent = thatFit(facts, possible, calls.length);
  return step(sent.value, sent, gathers && hold("OperationInProgress", gathering, allowedAt));
}

/** After a few calls in a row, removals are gathered, so that a stream of them never empties the scale set's bucket. */
export function stopCallsAllowedAt({ stopCallsRestoredAt = 0 }: PoolSummary): Instant {
  return stopCallsRestoredAt - (STOP_CALL_BURST - 1) * STOP_CALL_REFILL;
}

/** A Flexible set's deallocates go to each machine, which has a bucket of its own. */
export function afterStopCalls({ record, found, now }: Facts, writes: readonly PlannedWrite[]): Instant | undefined {
  const drawsOnSet = ({ write }: PlannedWrite): boolean =>
    write.kind === "delete" || (write.kind === "deallocate" && found.set.orchestration === "Uniform");
  const { stopCallsRestoredAt } = record;
  return writes.some(drawsOnSet) ? Math.max(stopCallsRestoredAt ?? now, now) + STOP_CALL_REFILL : stopCallsRestoredAt;
}

/** The machines whose starts fit in one pass. Starts are sent before any other call. */
export function startsThatFit(facts: Facts, machines: readonly Machine[]): Step<Machine[]> {
  const batches = thatFit(facts, batchesOf(facts, "start", machines));
  return step(batches.value.flat(), batches);
}

function thatFit<Call>({ operations, now }: Facts, calls: readonly Call[], wanted = calls.length): Step<Call[]> {
  const fitting = take(calls, Math.min(MOST_CALLS_PER_PASS, MOST_OPERATIONS - operations.length));
  const again = fitting.length === MOST_CALLS_PER_PASS ? now + RECHECK.atOnce : undefined;
  const more = hold("OperationInProgress", "More machines wait for their call than one pass may send.", again);
  return step(fitting, fitting.length < wanted && more);
}

/** One locked or vanished machine fails its whole batch, so a call that keeps failing is split. */
function batchKey({ found }: Facts, { id, action, retry }: Entry, position: number): string {
  const isRefusedToAll = retry?.failure.kind === "forbidden" && retry.failure.code !== "ScopeLocked";
  if (!retry || retry.attempts < 2 || isRefusedToAll) return action;
  // AKS takes one delete at a time, and each takes minutes, so its batches are halved instead of taken apart.
  return found.agentPool && action === "Delete" ? `${retry.attempts} ${position % 2}` : id;
}

function stopCalls(facts: Facts, group: readonly Leaving[]): PlannedWrite[] {
  const verb = group[0]?.entry.action === "Delete" ? "delete" : "deallocate";
  const reason = shorten([...new Set(group.map(({ entry }) => entry.reason))].join(" "), 600);
  const machines = group.map(({ machine }) => machine);
  const drained = new Set(group.filter((removal) => needsDrain(facts, removal)).map(({ machine }) => machine));
  return batchesOf(facts, verb, machines).flatMap((batch) => {
    const checked = batch.filter((machine) => drained.has(machine));
    const lastCheck = checked.length > 0 && {
      drained: checked.flatMap(({ node }) => node?.name ?? []),
      unjoined: checked.flatMap(({ node, seen }) => (node ? [] : seen.key)),
    };
    return callOn(facts, verb, batch, reason).map((call) => ({ ...call, ...lastCheck }));
  });
}

function batchesOf({ found }: Facts, verb: MachineVerb, machines: readonly Machine[]): Machine[][] {
  // Whether a Flexible set takes a batch start or deallocate is not established; a call on each machine is safe.
  const oneByOne = found.set.orchestration === "Flexible" && verb !== "delete";
  // Azure may refuse a whole start for one protected machine.
  const goesAlone = ({ seen }: Machine): boolean => oneByOne || (verb === "start" && seen.protected === true);
  const together = machines.filter((machine) => !goesAlone(machine));
  return [together, ...machines.filter(goesAlone).map((machine) => [machine])].filter(isNonEmpty);
}

function callOn({ found }: Facts, kind: MachineVerb, batch: readonly Machine[], reason: string): PlannedWrite[] {
  const { set, agentPool } = found;
  const through = agentPool && kind === "delete" ? { kind, pool: agentPool.resource } : { kind, set };
  const machines = batch.map(nameOf);
  return isNonEmpty(machines) ? [{ write: { ...through, machines }, reason }] : [];
}
