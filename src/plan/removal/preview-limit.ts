// A request with a preview's token stops no more machines than that preview showed, if nothing else changes afterwards.

import { digest } from "../../model/digest.ts";
import { DEPARTURES, SOMEONE_ELSE } from "../../model/history.ts";
import type { Pod } from "../../model/kubernetes/objects.ts";
import { type Entry, isOpen, type Terms } from "../../model/ledger.ts";
import type { MachineRecord } from "../../model/machine.ts";
import type { PreviewLimit } from "../../model/pacing.ts";
import type { PoolRecord } from "../../model/record.ts";
import type { Stops } from "../../model/tally.ts";
import { CLOCK_SKEW } from "../../model/time.ts";
import { shortfallsFor } from "../demand/fallback.ts";
import type { Goal } from "../demand/target.ts";
import { workCalledFor } from "../demand/work.ts";
import { logFor } from "../demand/work-log.ts";
import { activeNodes } from "../facts/agent-pool.ts";
import { inState } from "../facts/counts.ts";
import { isUnderWay } from "../facts/entries.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { agedAt } from "../facts/parked.ts";
import { isDueForRefresh } from "../facts/refresh.ts";
import { addedAmongOurs, countOverOurs } from "../facts/rivalry.ts";
import { isUnready } from "../facts/trouble.ts";
import { mayReplace } from "../peers.ts";
import { AT_REST_AFTER } from "../timing.ts";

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
  const picked = inState(facts, "parking", "deleting").filter(({ entry }) => !entry).length;
  for (const { put } of facts.operations)
    if (put?.lowers)
      left[facts.abilities.mode === "Delete" ? "delete" : "park"] +=
        picked + Math.max(0, activeNodes(facts) - put.count);
  const circumstances = facts.storedAt === undefined ? circumstancesOf(facts, goal) : undefined;
  const hadGap = facts.found.set.capacity > facts.machines.length || undefined;
  return { left, earlier, circumstances, readAt: facts.readAt, activeNodes: activeNodes(facts), hadGap };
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
  const present = circumstancesOf(facts, goal);
  const { circumstances = present } = limit;
  const known = new Set([...circumstances, ...listedLate(facts, limit).map(({ vmId }) => `Added ${vmId}`)]);
  const isOver = hasRested(facts.record, facts.now) || present.some((each) => !known.has(each));
  return { ...facts, pacing: { ...facts.pacing, previewLimit: isOver ? undefined : { ...limit, circumstances } } };
}

/** They were there at the request, whose listing left them out. */
function listedLate({ machines }: Facts, { hadGap, readAt }: PreviewLimit): Machine[] {
  return hadGap ? machines.filter(({ seen }) => (seen.createdAt ?? readAt) < readAt - CLOCK_SKEW) : [];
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

/** All that can call for a removal, besides a request and our own work. One that is new is "something else". */
function circumstancesOf(facts: Facts, { target, authority }: Goal): string[] {
  const { machines, nodes, spec, now } = facts;
  // The nodes that an upgrade adds and takes away are Azure's doing, and leave the pool as it was.
  const byOthers = facts.notes.filter(({ by, action }) => by === SOMEONE_ELSE || action === DEPARTURES.evicted);
  const broken = machines.filter((each) => each.stage === "failed" || each.stage === "stopped" || isUnready(each));
  const aged = inState(facts, "parked").filter((machine) => now >= agedAt(facts, machine));
  const kept = machines.filter((machine) => machine.seen.protected || isKeptWithoutProtectedPod(facts, machine));
  const foreignCount = countOverOurs(facts);
  // What a cluster that cannot be read would show is unknown, and no change.
  const isKnown = !spec.kubernetes || nodes;
  return [
    ...byOthers.flatMap(({ action, machines }) => machines?.map(({ vmId }) => `${action} ${vmId}`) ?? action),
    ...broken.map(({ vmId }) => `broken ${vmId}`),
    // One that was broken at the request can be parked, started and break again.
    ...broken.flatMap(({ vmId, boot }) => (boot?.by === "start" ? `broken ${vmId} ${boot.at}` : [])),
    ...machines.flatMap(({ vmId, seen }) => (seen.provisioning === "Failed" ? `failed ${vmId}` : [])),
    ...readyAgain(facts).map(({ vmId }) => `ready ${vmId}`),
    ...parkedUnready(facts).map(({ vmId }) => `parked ${vmId}`),
    ...failedCreations(facts).map(({ vmId }) => `failed ${vmId}`),
    ...aged.map(({ vmId }) => `aged ${vmId}`),
    ...workCircumstances(facts),
    ...(target && !facts.replacement ? [`bounds ${target.min} ${target.max} ${target.parkedMin}`] : []),
    // What such a block held back was not shown, and only someone else can end it.
    `blocked by ${authority.refusal?.reason ?? authority.rival?.reason}`,
    `carrying ${shortfallsFor(facts.record, facts).refused}`,
    // A preview plays the pool's replacements too, so its retirement is no news. A new spec of theirs is.
    ...facts.peers.flatMap((peer) =>
      mayReplace(peer, facts.record) ? `replaced by ${peer.spec.name} ${peer.declaredAt}` : [],
    ),
    ...addedAmongOurs(facts).map(({ vmId }) => `Added ${vmId}`),
    ...(foreignCount === undefined ? [] : [`count ${foreignCount}`]),
    ...(isKnown ? [`kept ${digest(kept.map(({ vmId }) => vmId).sort())}`] : []),
    ...(nodes
      ? [
          `pods ${workloadsOf(spec.kubernetes?.autoscale ? nodes.snapshot.pods : nodes.snapshot.pods.filter(isProtectedPod))}`,
        ]
      : []),
  ];
}

function workCircumstances(facts: Facts): string[] {
  const { spec, demand, machines } = facts;
  const { reading } = logFor(spec, demand);
  const busy = machines.flatMap(({ vmId, work, agent }) =>
    work?.state === "busy" || agent?.state === "busy" ? vmId : [],
  );
  return [
    ...(spec.demand ? [`work ${reading?.work} ${workCalledFor(facts)?.isUnknown} ${digest(busy.sort())}`] : []),
    ...machines.flatMap(({ vmId, work }) => (work?.isSpent ? `spent ${vmId}` : [])),
    ...machines.flatMap((machine) => (isDueForRefresh(facts, machine) ? `outdated ${machine.vmId}` : [])),
  ];
}

/** Azure takes away a machine for which it finds no room after all, and the history has no note of that. */
function failedCreations({ machines, remembered, record, found }: Facts): MachineRecord[] {
  if (found.set.overprovisions) return [];
  const listed = new Set(machines.map(({ vmId }) => vmId));
  const deleted = new Set(record.ledger.flatMap(({ action, machine }) => (action === "Delete" ? machine.vmId : [])));
  const isNew = ({ boot }: MachineRecord): boolean => boot?.by === "create" && boot.readyAt === undefined;
  return [...remembered.values()].filter((each) => isNew(each) && !listed.has(each.vmId) && !deleted.has(each.vmId));
}

/** Machines that had been given up count again and can be a surplus, and a refresh may have waited for any of these. */
function readyAgain({ machines, remembered }: Facts): Machine[] {
  return machines.filter(({ vmId, state, node }) => {
    const before = remembered.get(vmId);
    if (!before || !node || state !== "running") return false;
    return before.state === "failed" || (isUnready(before) && node.ready);
  });
}

/** The history tells only of machines that were at work. One that is evicted while it boots takes a parked place too. */
function parkedUnready({ machines, remembered, record }: Facts): Machine[] {
  if (record.operations.some(({ put }) => put?.lowers)) return [];
  const entered = new Set(record.ledger.map(({ machine }) => machine.vmId));
  return machines.filter(({ vmId, stage, seen }) => {
    const before = remembered.get(vmId);
    const wasBooting =
      before?.activeSince !== undefined && before.boot !== undefined && before.boot.readyAt === undefined;
    // A start that got no answer counts as under way until it expires, even once it has failed.
    const hasFallenBack = stage === "starting" && seen.power === "deallocated" && seen.provisioning === "Failed";
    return wasBooting && (hasFallenBack || (!entered.has(vmId) && (stage === "parked" || stage === "parking")));
  });
}

function isProtectedPod({ safeToEvict, doNotDisrupt }: Pod): boolean {
  return safeToEvict === false || doNotDisrupt === true;
}

/** Protected pods count wherever they are, since it is no news when one that was waiting lands on a Node. */
function isKeptWithoutProtectedPod({ retiredBy, nodes }: Facts, { node }: Machine): boolean {
  const tenants = !nodes || retiredBy || nodes.waitsForIdle ? [] : nodes.tenantsOf(node);
  return (
    node?.scaleDownDisabled || tenants.some(({ pod, verdict }) => verdict.kind === "blocks" && !isProtectedPod(pod))
  );
}

/** A pod that is evicted and replaced leaves this as it is. */
function workloadsOf(pods: readonly Pod[]): string {
  const staying = pods.filter(({ nodeBound, goneBy }) => !nodeBound && goneBy === undefined);
  return digest(staying.map(({ namespace, name, controller }) => `${namespace}/${controller?.name ?? name}`).sort());
}
