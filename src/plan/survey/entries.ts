import type { Entry } from "../../model/ledger.ts";
import type { MachineRecord } from "../../model/machine.ts";
import { hasFailed, type Operation } from "../../model/operation.ts";
import { READ_LAG } from "../../model/time.ts";
import { backOff } from "../backoff.ts";
import type { Draft, Machine } from "../draft.ts";
import type { EntryEvent } from "../ledger.ts";
import { listingInDoubt } from "./listing.ts";

/** Machines that a start of ours may yet power on, whatever they show now. */
export function unresolvedStarts(draft: Draft): Set<string> {
  const open = draft.operations.filter(
    (operation) => operation.kind === "start" && !hasFailed(operation) && draft.now < operation.expiresAt,
  );
  return new Set(open.flatMap(({ vmIds }) => vmIds));
}

/** Ends entries on what is observed, and returns to pending those whose call came to nothing. */
export function settleEntries(draft: Draft, remembered: ReadonlyMap<string, MachineRecord>): void {
  const machines = new Map(draft.machines.map((machine) => [machine.vmId, machine]));
  const operations = new Map(draft.operations.map((operation) => [operation.id, operation]));
  const unlisted = new Set(draft.unlisted.map(({ vmId }) => vmId));
  const starting = unresolvedStarts(draft);
  const listingMayBeShort = listingInDoubt(draft) === "capacityHigher";

  const eventFor = (entry: Entry, machine: Machine | undefined): EntryEvent | undefined => {
    const operation = operations.get(entry.operationId ?? "");
    if (!machine) {
      const { vmId } = entry.machine;
      const established = remembered.has(vmId) && !remembered.get(vmId)?.newborn;
      // A stale listing may be older than the machine.
      const tooNew = !established && !draft.hasCome(entry.requestedAt + READ_LAG);
      const doubted = unlisted.has(vmId) || tooNew || (entry.state !== "sent" && listingMayBeShort);
      return doubted
        ? restartEvent(draft, entry, operation)
        : { type: "finish", observed: "Then seen gone from a complete listing." };
    }
    if (
      entry.action === "Deallocate" &&
      machine.seen.power === "deallocated" &&
      machine.stage !== "starting" &&
      !starting.has(machine.vmId)
    ) {
      return { type: "finish", observed: "Then seen deallocated." };
    }
    return entry.state === "sent"
      ? (restartEvent(draft, entry, operation) ?? retryEvent(draft, entry, machine, operation))
      : undefined;
  };

  for (const entry of draft.openEntries()) {
    const machine = machines.get(entry.machine.vmId);
    const event = eventFor(entry, machine);
    if (event) draft.advance(entry, event, machine);
  }
  for (const machine of draft.machines) draft.restate(machine);
}

/** A deallocate that succeeded has had its one effect. Whoever started the machine again may have put work on it. */
function restartEvent(
  { now }: Draft,
  { action, state }: Entry,
  operation: Operation | undefined,
): EntryEvent | undefined {
  const isOver =
    state === "sent" && action === "Deallocate" && operation?.phase === "succeeded" && now >= operation.expiresAt;
  return isOver
    ? { type: "finish", observed: "Azure reported it deallocated, and it was started again before a read showed that." }
    : undefined;
}

function retryEvent(
  draft: Draft,
  entry: Entry,
  { stage, parkedAt = 0 }: Machine,
  operation: Operation | undefined,
): EntryEvent | undefined {
  const underWay = stage === "deleting" || (stage === "parking" && entry.action === "Deallocate");
  if (underWay || (operation && !hasFailed(operation) && draft.now < operation.expiresAt)) return undefined;
  const failure = operation?.failure ?? {
    kind: "transient",
    code: "NoEffect",
    message: "The call had no effect that a read could show",
  };
  const retry = backOff(entry.retry, failure, draft);
  // Azure knows no such machine, so the listings that still show it may be stale, and its id given to another.
  if (failure.kind === "notFound") retry.until = Math.max(retry.until, draft.now + READ_LAG);
  if (operation?.phase === "refused") return { type: "retry", retry };
  // Waiting out an unanswered call was its backoff, the first time.
  const hasWaited = operation?.phase === "unanswered" && !entry.retry;
  // AKS may park a node that it is told to delete. The next growth would start it again, so its delete follows at once.
  const wasParkedInstead = entry.action === "Delete" && stage === "parked" && parkedAt > (entry.sentAt ?? Infinity);
  const until = hasWaited || wasParkedInstead ? draft.now : retry.until;
  return { type: "retry", retry: { ...retry, until }, inDoubtUntil: draft.now + READ_LAG };
}
