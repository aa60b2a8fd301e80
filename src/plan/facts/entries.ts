import { type Entry, isOpen } from "../../model/ledger.ts";
import { hasFailed, type Operation } from "../../model/operation.ts";
import { type Instant, READ_LAG } from "../../model/time.ts";
import { backOff } from "../backoff.ts";
import { advance, type EntryEvent } from "../ledger.ts";
import { noEffect } from "../operations.ts";
import { type Step, soonestAhead, step } from "../step.ts";
import type { Machine, Tracked } from "./facts.ts";
import { listingInDoubt } from "./listing.ts";

/** The `vmId`s that a start of ours may yet power on, whatever they show now. */
export function unresolvedStarts({ operations, now }: Tracked): Set<string> {
  const open = operations.filter((start) => start.kind === "start" && !hasFailed(start) && now < start.expiresAt);
  return new Set(open.flatMap(({ vmIds }) => vmIds));
}

/** Azure is already doing what the entry asks for. */
export function isUnderWay({ stage }: Machine, { action }: Entry): boolean {
  return stage === "deleting" || (stage === "parking" && action === "Deallocate");
}

/** The entries that end on what is observed, and those that return to pending because their call came to nothing. */
export function settleEntries(facts: Tracked): Step<Entry[]> {
  const { now, remembered } = facts;
  const machines = new Map(facts.machines.map((machine) => [machine.vmId, machine]));
  const operations = new Map(facts.operations.map((operation) => [operation.id, operation]));
  const unlisted = new Set(facts.unlisted.map(({ vmId }) => vmId));
  const starting = unresolvedStarts(facts);
  const listingMayBeShort = listingInDoubt(facts) === "capacityHigher";

  // A stale listing may be older than a new machine, so a new machine's absence is not believed at once.
  const absenceBelievedAt = ({ machine: { vmId }, requestedAt }: Entry): Instant | undefined => {
    const isEstablished = remembered.has(vmId) && !remembered.get(vmId)?.newborn;
    return machines.has(vmId) || isEstablished ? undefined : soonestAhead([requestedAt + READ_LAG], now);
  };
  const finish = (observed: string): EntryEvent => ({ type: "finish", observed });
  const eventFor = (entry: Entry): EntryEvent | undefined => {
    const { vmId } = entry.machine;
    const machine = machines.get(vmId);
    const operation = operations.get(entry.operationId ?? "");
    const mayExist = unlisted.has(vmId) || absenceBelievedAt(entry) || (entry.state !== "sent" && listingMayBeShort);
    if (!machine && !mayExist) return finish("Then seen gone from a complete listing.");
    const isParked = machine?.seen.power === "deallocated" && machine.stage !== "starting" && !starting.has(vmId);
    if (entry.action === "Deallocate" && isParked) return finish("Then seen deallocated.");
    if (entry.state !== "sent") return undefined;
    // A deallocate that succeeded has had its one effect. Whoever started the machine again may have put work on it.
    if (entry.action === "Deallocate" && operation?.phase === "succeeded" && now >= operation.expiresAt)
      return finish("Azure reported it deallocated, and it was started again before a read showed that.");
    return machine && retryEvent(facts, entry, machine, operation);
  };

  const open = facts.ledger.filter(isOpen);
  const changed = open.flatMap((entry) => {
    const event = eventFor(entry);
    return event ? advance(entry, event, now) : [];
  });
  return step(changed, open.map(absenceBelievedAt));
}

function retryEvent(facts: Tracked, entry: Entry, machine: Machine, operation?: Operation): EntryEvent | undefined {
  const { now } = facts;
  if (isUnderWay(machine, entry) || (operation && !hasFailed(operation) && now < operation.expiresAt)) return undefined;
  const failure = operation?.failure ?? noEffect("The call had no effect that a read could show");
  const backoff = backOff(entry.retry, failure, facts);
  // Azure knows no such machine, so the listings that still show it may be stale, and its id given to another.
  const until = failure.kind === "notFound" ? Math.max(backoff.until, now + READ_LAG) : backoff.until;
  if (operation?.phase === "refused") return { type: "retry", retry: { ...backoff, until } };
  // Waiting out an unanswered call was the entry's backoff, the first time.
  const hasWaited = operation?.phase === "unanswered" && !entry.retry;
  // AKS may park a node that it is told to delete. The next growth would start it again, so its delete follows at once.
  const wasParkedInstead =
    entry.action === "Delete" && machine.stage === "parked" && (machine.parkedAt ?? 0) > (entry.sentAt ?? Infinity);
  const retry = { ...backoff, until: hasWaited || wasParkedInstead ? now : until };
  // Parking was all that a finished call did. An entry that has lapsed meanwhile ends now, before a growth wakes its node.
  const isOver = wasParkedInstead && operation?.phase === "succeeded";
  return { type: "retry", retry, inDoubtUntil: isOver ? undefined : now + READ_LAG };
}
