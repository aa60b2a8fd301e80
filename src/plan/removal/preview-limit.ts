// A request with a preview's token stops no more machines than that preview showed, if nothing else changes afterwards.

import { type Entry, isOpen, type Terms } from "../../model/ledger.ts";
import type { PreviewLimit } from "../../model/pacing.ts";
import type { PoolRecord } from "../../model/record.ts";
import type { Stops } from "../../model/tally.ts";
import type { Goal } from "../demand/target.ts";
import { activeNodes } from "../facts/agent-pool.ts";
import { inState } from "../facts/counts.ts";
import { isUnderWay } from "../facts/entries.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { listingInDoubt } from "../facts/listing.ts";
import { AT_REST_AFTER } from "../timing.ts";
import { hasChanged, machineCircumstances, situationOf } from "./circumstances.ts";

export function minusStops(stops: Stops, entries: readonly Pick<Terms, "action">[]): Stops {
  const deletes = entries.filter(({ action }) => action === "Delete").length;
  return { park: stops.park - entries.length + deletes, delete: stops.delete - deletes };
}

type Stop = Pick<Entry, "action"> & { readonly machine: Pick<Machine, "vmId"> };

const stopOf = ({ action, machine }: Stop): string => `${action} ${machine.vmId}`;

/** Such a stop may be sent again. One that comes to nothing leaves no room for another. */
export function wasSentEarlier({ earlier = [] }: PreviewLimit, stop: Stop): boolean {
  return earlier.includes(stopOf(stop));
}

/** `facts` and `goal` are of the request's own read. A preview does not count calls that were sent before it. */
export function previewLimitOf(facts: Facts, goal: Goal, shown: Stops): PreviewLimit {
  const sent = facts.ledger.filter((entry) => entry.state === "sent" || needsNoOtherCall(facts, entry));
  // A later read may leave the state out, and the call is then sent for a machine that is parked already.
  const parked = new Set(facts.machines.flatMap(({ vmId, stage }) => (stage === "parked" ? vmId : [])));
  const needless = facts.record.ledger.filter(
    (entry) => isOpen(entry) && entry.action === "Deallocate" && parked.has(entry.machine.vmId),
  );
  const earlier = [...sent, ...needless, ...endedEntries(facts)].map(stopOf);
  const left = { ...shown };
  const picked = (state: "parking" | "deleting"): number => inState(facts, state).filter(({ entry }) => !entry).length;
  for (const { put } of facts.operations) {
    if (!put?.lowers) continue;
    left.park += picked("parking");
    left.delete += picked("deleting");
    left[facts.abilities.mode === "Delete" ? "delete" : "park"] += Math.max(0, activeNodes(facts) - put.count);
  }
  const asRead = facts.storedAt === undefined ? situationOf(facts, goal) : undefined;
  const hadGap =
    facts.found.set.capacity > facts.machines.length || listingInDoubt(facts) === "capacityHigher" || undefined;
  return { left, earlier, ...asRead, readAt: facts.readAt, activeNodes: activeNodes(facts), hadGap };
}

/** Its call seemed to fail, and the machine is going or gone all the same. */
function needsNoOtherCall({ machines }: Facts, entry: Entry): boolean {
  const machine = machines.find(({ vmId }) => vmId === entry.machine.vmId);
  return isOpen(entry) && entry.sentAt !== undefined && (!machine || isUnderWay(machine, entry));
}

/** The facts without the limit, if it is over. */
export function withPreviewLimit(facts: Facts, goal: Goal): Facts {
  const limit = facts.pacing.previewLimit;
  if (!limit) return facts;
  const present = situationOf(facts, goal);
  const dated = withUndatedChanges(facts, limit.circumstances ? limit : { ...limit, ...present });
  const isOver = hasRested(facts.record, facts.now) || hasChanged(facts, dated, present);
  return { ...facts, pacing: { ...facts.pacing, previewLimit: isOver ? undefined : dated } };
}

/** Up to the first read that cannot lag behind the request, what a read shows anew may be older than the request. */
function withUndatedChanges(facts: Facts, limit: PreviewLimit): PreviewLimit {
  const { undatedUntil, circumstances = [] } = limit;
  if (undatedUntil === undefined) return limit;
  return {
    ...limit,
    circumstances: [...new Set([...circumstances, ...machineCircumstances(facts)])],
    undatedUntil: facts.readAt < undatedUntil ? undatedUntil : undefined,
  };
}

/** The limit less the removals that have ended in this pass. */
export function limitAfterEndings(facts: Facts): PreviewLimit | undefined {
  const limit = facts.pacing.previewLimit;
  if (!limit) return undefined;
  const ended = endedEntries(facts);
  // The preview took a machine for deleted that AKS has only parked, so its delete may be sent again.
  const isOver = ({ state, action }: Entry): boolean => state === "done" || action !== "Delete";
  const over = new Set(ended.filter(isOver).map(stopOf));
  const wasParkedEarlier = ({ state, sentAt = 0 }: Entry): boolean => state === "cancelled" && sentAt < limit.readAt;
  const charged = ended.filter((entry) => !wasSentEarlier(limit, entry) && !wasParkedEarlier(entry));
  const earlier = [...(limit.earlier ?? []), ...charged.map(stopOf)].filter((stop) => !over.has(stop));
  return { ...limit, left: minusStops(limit.left, charged), earlier };
}

function endedEntries({ ledger, record, machines }: Facts): Entry[] {
  const endedBefore = new Set(record.ledger.filter((entry) => !isOpen(entry)).map(({ id }) => id));
  // AKS may park a node that it is told to delete, and the entry then lapses.
  const wasParked = ({ state, machine, requestedAt }: Entry): boolean =>
    state === "cancelled" &&
    machines.some(
      ({ vmId, stage, parkedAt = 0 }) => vmId === machine.vmId && stage === "parked" && parkedAt > requestedAt,
    );
  return ledger.filter(
    (entry) => !endedBefore.has(entry.id) && entry.sentAt !== undefined && (entry.state === "done" || wasParked(entry)),
  );
}

/** The request's work is done, so whatever calls for a removal now is something else. */
function hasRested({ report, operations, machines }: PoolRecord, now: number): boolean {
  const { conditions, held, observedAt = now } = report;
  const isReady = conditions.some(({ type, status }) => type === "Ready" && status === "True");
  const goesLater = machines.some(({ warm, unneededSince }) => warm || unneededSince !== undefined);
  return (
    isReady && !goesLater && !report.work && held.length + operations.length === 0 && now >= observedAt + AT_REST_AFTER
  );
}
