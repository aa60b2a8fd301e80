import { isNonEmpty, take } from "../../model/collections.ts";
import { isPoweredOn, nameOf } from "../../model/machine.ts";
import type { MachineVerb, Operation } from "../../model/operation.ts";
import { SECOND } from "../../model/time.ts";
import type { Draft, Machine } from "../draft.ts";

/** All of a pass's calls must fit in its write window. */
const MOST_CALLS_PER_PASS = 20;
/** Each handle is about 3 KB of the pool's record. */
const MOST_OPERATIONS = 100;

export interface Call {
  operationId: string;
  machines: Machine[];
}

/** Plans as few calls as Azure allows. Machines that do not fit in this pass are left for the next. */
export function callOn(draft: Draft, kind: MachineVerb, machines: readonly Machine[], reason: string): Call[] {
  if (machines.length === 0) return [];
  const { set, agentPool } = draft.found;
  const through = agentPool && kind === "delete" ? { kind, pool: agentPool.resource } : { kind, set };
  // Whether a Flexible set takes a batch start or deallocate is not established; a call on each machine is safe.
  const oneByOne = set.orchestration === "Flexible" && kind !== "delete";
  // Azure may refuse a whole start for one protected machine.
  const goesAlone = ({ seen }: Machine): boolean => oneByOne || (kind === "start" && seen.protected);
  const together = machines.filter((machine) => !goesAlone(machine));
  const batches = [together, ...machines.filter(goesAlone).map((machine) => [machine])].filter(isNonEmpty);
  // AKS runs one operation on a pool at a time.
  const mostCalls = "pool" in through && draft.actions.some(({ write }) => "pool" in write) ? 0 : MOST_CALLS_PER_PASS;
  const room = Math.min(mostCalls - draft.actions.length, MOST_OPERATIONS - draft.operations.length);
  if (batches.length > room) {
    draft.hold(
      "OperationInProgress",
      `More machines wait for their ${kind} call than one pass may send.`,
      room > 0 ? draft.now + SECOND : undefined,
    );
  }
  return take(batches, room).flatMap((batch) => {
    const names = batch.map(nameOf);
    return isNonEmpty(names)
      ? [{ operationId: draft.write({ ...through, machines: names }, reason), machines: batch }]
      : [];
  });
}

/** Calls from earlier passes that got no answer, and so may land at any moment. */
export function unanswered(draft: Draft, ...kinds: Operation["kind"][]): Operation[] {
  const planned = new Set(draft.actions.map(({ operationId }) => operationId));
  return draft.operations.filter(
    ({ id, kind, phase }) => phase === "unanswered" && kinds.includes(kind) && !planned.has(id),
  );
}

/** The `vmId`s that such calls name. */
export function machinesInDoubt(draft: Draft, ...kinds: MachineVerb[]): Set<string> {
  return new Set(unanswered(draft, ...kinds).flatMap(({ vmIds }) => vmIds));
}

/** Machines that count as starting, although Azure has not been seen to accept their start. */
export function mayNeverStart(draft: Draft): Machine[] {
  const planned = new Set(
    draft.actions.flatMap(({ write }) => (write.kind === "start" ? write.machines.map(({ vmId }) => vmId) : [])),
  );
  const inDoubt = machinesInDoubt(draft, "start");
  return draft.counted().filter(({ vmId, seen }) => planned.has(vmId) || (inDoubt.has(vmId) && !isPoweredOn(seen)));
}
