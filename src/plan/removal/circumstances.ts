// Whether something else has changed since a request, which ends the limit of its preview.

import { wantedProperties } from "../../model/agent-pool/rules.ts";
import { digest } from "../../model/digest.ts";
import { DEPARTURES, SOMEONE_ELSE } from "../../model/history.ts";
import type { Pod } from "../../model/kubernetes/objects.ts";
import type { MachineRecord } from "../../model/machine.ts";
import type { PreviewLimit } from "../../model/pacing.ts";
import { CLOCK_SKEW, READ_LAG } from "../../model/time.ts";
import { shortfallsFor } from "../demand/fallback.ts";
import { limitsAt } from "../demand/schedule.ts";
import type { Goal } from "../demand/target.ts";
import { workCalledFor } from "../demand/work.ts";
import { logFor } from "../demand/work-log.ts";
import { hasUpgradeJustFailed } from "../facts/agent-pool.ts";
import { inState } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { agedAt } from "../facts/parked.ts";
import { isDueForRefresh } from "../facts/refresh.ts";
import { addedAmongOurs, autoscalerOf, countOverOurs } from "../facts/rivalry.ts";
import { isUnready } from "../facts/trouble.ts";
import { mayReplace } from "../peers.ts";

type Situation = Required<Pick<PreviewLimit, "circumstances" | "pinned">>;

const UNBLOCKED = "unblocked";

export function situationOf(facts: Facts, goal: Goal): Situation {
  const pinned = facts.machines.flatMap((machine) => (isPinned(facts, machine) ? machine.vmId : []));
  return { circumstances: circumstancesOf(facts, goal), pinned };
}

export function hasChanged(facts: Facts, limit: PreviewLimit, present: Situation): boolean {
  const { circumstances = [], pinned = [] } = limit;
  const known = new Set([...circumstances, ...listedLate(facts, limit).map(({ vmId }) => `Added ${vmId}`)]);
  // A read that lags behind the request's own may lack the block that the preview showed.
  if (facts.readAt < limit.readAt + READ_LAG) known.add(UNBLOCKED);
  // Only a pod that goes can free a machine. One that was waiting and lands on a Node is no news.
  const isFreed = ({ vmId, node, stage }: Machine): boolean =>
    node !== undefined && stage === "running" && pinned.includes(vmId) && !present.pinned.includes(vmId);
  const isUnshielded = (machine: Machine): boolean => shieldsOf(machine, false).some((each) => known.has(each));
  return (
    present.circumstances.some((each) => !known.has(each)) ||
    facts.machines.some((machine) => isFreed(machine) || isUnshielded(machine))
  );
}

/** The ways of keeping a machine from scale-in that are known to be on, or off. One that was not read is neither. */
function shieldsOf({ vmId, seen, node }: Machine, isOn: boolean): string[] {
  return [
    ...(seen.protected === isOn ? [`protected ${vmId}`] : []),
    ...(node && Boolean(node.scaleDownDisabled) === isOn ? [`scale-down disabled ${vmId}`] : []),
  ];
}

/** They were there at the request, whose listing left them out. */
function listedLate({ machines }: Facts, { hadGap, readAt }: PreviewLimit): Machine[] {
  return hadGap ? machines.filter(({ seen }) => (seen.createdAt ?? readAt) < readAt - CLOCK_SKEW) : [];
}

/** All that can call for a removal, besides a request and our own work. One that is new is "something else". */
function circumstancesOf(facts: Facts, { authority }: Goal): string[] {
  const { machines, nodes, spec, now } = facts;
  const aged = inState(facts, "parked").filter((machine) => now >= agedAt(facts, machine));
  // Not the target's, which is absent until a count is adopted.
  const { bounds, parkedMin } = facts.policy;
  const limits = bounds && limitsAt(spec.schedules ?? [], { ...bounds, parkedMin }, now);
  return [
    ...machineCircumstances(facts),
    ...aged.map(({ vmId }) => `aged ${vmId}`),
    ...workCircumstances(facts),
    ...(limits && !facts.replacement ? [`bounds ${limits.min} ${limits.max} ${limits.parkedMin}`] : []),
    blockOf(facts, authority),
    `carrying ${shortfallsFor(facts.record, facts).refused}`,
    // A preview plays the pool's replacements too, so its retirement is no news. A new spec of theirs is.
    ...facts.peers.flatMap((peer) =>
      mayReplace(peer, facts.record) ? `replaced by ${peer.spec.name} ${peer.declaredAt}` : [],
    ),
    ...machines.flatMap((machine) => shieldsOf(machine, true)),
    ...(nodes
      ? [
          `pods ${workloadsOf(spec.kubernetes?.autoscale ? nodes.snapshot.pods : nodes.snapshot.pods.filter(isProtectedPod))}`,
        ]
      : []),
  ];
}

/** What has befallen the machines, which a read that lags shows late. */
export function machineCircumstances(facts: Facts): string[] {
  const { machines } = facts;
  // The nodes that an upgrade adds and takes away are Azure's doing, and leave the pool as it was.
  const byOthers = facts.notes.filter(({ by, action }) => by === SOMEONE_ELSE || action === DEPARTURES.evicted);
  const broken = machines.filter((each) => each.stage === "failed" || each.stage === "stopped" || isUnready(each));
  // Such a machine passes for starting until the call for it has expired.
  const fellBack = machines.filter(({ seen }) => seen.provisioning === "Failed" && seen.power === "stopped");
  const foreignCount = countOverOurs(facts);
  return [
    ...byOthers.flatMap(({ action, machines }) => machines?.map(({ vmId }) => `${action} ${vmId}`) ?? action),
    ...[...broken, ...fellBack].map(({ vmId }) => `broken ${vmId}`),
    // One that was broken at the request can be parked, started and break again.
    ...broken.flatMap(({ vmId, boot }) => (boot?.by === "start" ? `broken ${vmId} ${boot.at}` : [])),
    ...machines.flatMap(({ vmId, seen }) => (seen.provisioning === "Failed" ? `failed ${vmId}` : [])),
    ...readyAgain(facts).map(({ vmId }) => `ready ${vmId}`),
    ...parkedUnready(facts).map(({ vmId }) => `parked ${vmId}`),
    ...failedCreations(facts).map(({ vmId }) => `failed ${vmId}`),
    ...(hasUpgradeJustFailed(facts) ? [`upgrade failed after ${facts.record.report.observedAt}`] : []),
    ...addedAmongOurs(facts).map(({ vmId }) => `Added ${vmId}`),
    ...(foreignCount === undefined ? [] : [`count ${foreignCount}`]),
  ];
}

/** What a block held back was not shown. AKS's autoscaler is no news if the spec turns it on or off. */
function blockOf(facts: Facts, { refusal, rival }: Goal["authority"]): string {
  const isOursToSwitch = autoscalerOf(facts) === "AKS" && wantedProperties(facts.spec).enableAutoScaling !== undefined;
  const block = refusal ?? (isOursToSwitch ? undefined : rival);
  return block ? `blocked by ${block.reason}` : UNBLOCKED;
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
function parkedUnready({ machines, remembered, record, readAt }: Facts): Machine[] {
  // AKS parks nodes of its choice for a lower count, and the surge nodes of an update.
  if (record.operations.some(({ put }) => put?.lowers || put?.differences.some(({ disruptive }) => disruptive)))
    return [];
  const entered = new Set(record.ledger.map(({ machine }) => machine.vmId));
  return machines.filter(({ vmId, stage, seen }) => {
    const before = remembered.get(vmId);
    const wasBooting =
      before?.activeSince !== undefined && before.boot !== undefined && before.boot.readyAt === undefined;
    // A read that lags can still show our own parking of a machine that we have started since.
    const { kind, at = 0 } = before?.settled ?? {};
    if (stage === "parking" && kind === "deallocate" && readAt < at + READ_LAG) return false;
    // A start that got no answer counts as under way until it expires, even once it has failed.
    const hasFallenBack = stage === "starting" && seen.power === "deallocated" && seen.provisioning === "Failed";
    return wasBooting && (hasFallenBack || (!entered.has(vmId) && (stage === "parked" || stage === "parking")));
  });
}

function isProtectedPod({ safeToEvict, doNotDisrupt }: Pod): boolean {
  return safeToEvict === false || doNotDisrupt === true;
}

/** A pod that may not be evicted keeps the machine. Protected pods are left out, since they count wherever they are. */
function isPinned({ retiredBy, nodes }: Facts, { node }: Machine): boolean {
  const tenants = !nodes || retiredBy || nodes.waitsForIdle ? [] : nodes.tenantsOf(node);
  return tenants.some(({ pod, verdict }) => verdict.kind === "blocks" && !isProtectedPod(pod));
}

/** A pod that is evicted and replaced leaves this as it is. */
function workloadsOf(pods: readonly Pod[]): string {
  const staying = pods.filter(({ nodeBound, goneBy }) => !nodeBound && goneBy === undefined);
  return digest(staying.map(({ namespace, name, controller }) => `${namespace}/${controller?.name ?? name}`).sort());
}
