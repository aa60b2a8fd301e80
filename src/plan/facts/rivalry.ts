// Whether someone else scales the pool.

import { isObject, sum } from "../../model/collections.ts";
import { countsTowardTarget, type MachineRecord, wasLastSeenParked } from "../../model/machine.ts";
import { type Pacing, type Rivalry, UNNAMED_RIVAL } from "../../model/pacing.ts";
import type { PoolRecord } from "../../model/record.ts";
import { scalerByTag, type Tags } from "../../model/tags.ts";
import { type Step, step } from "../step.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { AUTOSCALER_RESTART, RIVAL_ANSWERS_WITHIN, RIVAL_LINGERS, RIVAL_MEMORY } from "../timing.ts";
import { isRenewingNodes, isStopped } from "./agent-pool.ts";
import { hasJoined, hasLostNodes } from "./cluster.ts";
import type { Machine, Tracked } from "./facts.ts";

const REVERSALS_TO_YIELD = 3;

export function autoscalerOf({ pacing, found }: Tracked): "Cluster Autoscaler" | "AKS" | undefined {
  if (pacing.autoscaler) return "Cluster Autoscaler";
  return found.agentPool?.properties.enableAutoScaling === true ? "AKS" : undefined;
}

/** A cluster that cannot be read, or that may be the wrong one, leaves the last answer as it is. */
export function trackAutoscaler(facts: Tracked): Step<Pacing["autoscaler"]> {
  const { nodes, found, cluster, spec } = facts;
  const { autoscaler } = facts.pacing;
  if (!nodes) return step(cluster || spec.kubernetes ? autoscaler : undefined);
  if (nodes.snapshot.autoscalerGroups.includes(found.set.resource.name.toLowerCase()))
    return step({ cluster: cluster?.name });
  const wasShownHere = autoscaler?.cluster === cluster?.name && !hasLostNodes(facts);
  if (!autoscaler || !(wasShownHere || hasJoined(facts) || facts.machines.length === 0)) return step(autoscaler);
  const gone = extendStreak(autoscaler.gone, "gone", AUTOSCALER_RESTART, facts);
  if (hasLasted(gone, AUTOSCALER_RESTART)) return step(undefined);
  return step({ ...autoscaler, gone }, nextReadAt(gone, AUTOSCALER_RESTART, facts));
}

/** Notices another scaler by what declares it, or by its undoing our size again and again. */
export function trackRivalry(facts: Tracked): Rivalry {
  const { rival, reclaimedAt } = facts.pacing.rivalry;
  if (!facts.policy.bounds) return { reversals: [], reclaimedAt };
  const sign = declaredRival(facts);
  if (sign) return { reversals: [], rival: { sign, isDeclared: true }, reclaimedAt };
  if (!rival) return { ...trackReversals(facts), reclaimedAt };
  if (!rival.isDeclared) return facts.pacing.rivalry;
  // A setting that we may no longer read looks just like one that was deleted, so its absence alone ends nothing.
  const wasReclaimed = reclaimedAt !== undefined && facts.now < reclaimedAt + RIVAL_LINGERS;
  return wasReclaimed ? { reversals: [] } : { reversals: [], rival: { ...rival, isGone: true } };
}

function declaredRival({ found: { set, agentPool }, autoscaleSetting, pacing, now }: Tracked): string | undefined {
  const { id, seenAt = now } = autoscaleSetting ?? {};
  // While Resource Graph does not answer, a person's word outweighs what it last showed.
  const isOverruled = now >= seenAt + RIVAL_LINGERS && (pacing.rivalry.reclaimedAt ?? 0) > seenAt;
  if (id && !isOverruled) return `the Azure Monitor autoscale setting ${id} owns the size`;
  // AKS's own autoscaler is known by the pool's settings, and may leave its tags behind.
  if (agentPool?.properties.enableAutoScaling === true) return undefined;
  const tags = agentPool ? agentPool.properties.tags : set.tags;
  return isObject(tags) ? scalerByTag(tags as Tags) : undefined;
}

function trackReversals(facts: Tracked): Rivalry {
  const { now, found, record } = facts;
  const { rivalry } = facts.pacing;
  if (record.report.observedAt === undefined || found.upgrading || isRenewingNodes(facts)) return rivalry;
  const weGrew = record.operations.some(({ growth }) => growth);
  const gained = gainedMachines(facts).length + addedAmongOurs(facts).length > 0 || grewPastOurs(facts);
  // Azure takes Spot machines, and the spare ones that it creates when it overprovisions.
  const lost = !(found.set.overprovisions && weGrew) && lostMachines(facts).length > evictedMachines(facts).length;

  const ours = rivalry.lastCorrection;
  const isReversed = ours && now < ours.at + RIVAL_ANSWERS_WITHIN && (ours.direction === "up" ? lost : gained);
  const reversals = [...rivalry.reversals.filter((at) => now < at + RIVAL_MEMORY), ...(isReversed ? [now] : [])];
  if (reversals.length >= REVERSALS_TO_YIELD) return { reversals: [], rival: UNNAMED_RIVAL };
  return { lastCorrection: isReversed ? undefined : ours, reversals };
}

/** Machines that were created or started by no call of ours. */
export function gainedMachines({ machines, remembered, record }: Tracked): Machine[] {
  const weGrew = record.operations.some(({ growth }) => growth);
  return machines.filter(({ vmId, stage, boot, seen }) => {
    if (boot?.by !== "other" || (stage !== "running" && stage !== "starting")) return false;
    const before = remembered.get(vmId);
    // Just after we parked it, a read that shows it running may be stale. One that shows it starting is news.
    return before ? wasLastSeenParked(before) && (!before.settled || seen.power === "starting") : !weGrew;
  });
}

/** While we grow, the history takes every new machine for ours. Only spares and deletes make us get more than we asked for. */
export function addedAmongOurs({ machines, record, found }: Tracked): Machine[] {
  const known = new Set([...record.machines, ...(record.pacing.absences ?? [])].map(({ vmId }) => vmId));
  const newcomers = machines.filter(({ vmId }) => !known.has(vmId));
  const growths = record.operations.flatMap(({ growth }) => growth ?? []);
  const deletedLater = deletedAfterGrowths(record);
  const wasDeleting = record.machines.some(({ vmId, stage }) => stage === "deleting" && !deletedLater.has(vmId));
  const mayOvershoot = found.set.overprovisions || found.upgrading || wasDeleting;
  return growths.length > 0 && !mayOvershoot && newcomers.length > sum(growths.map(({ awaited }) => awaited))
    ? newcomers
    : [];
}

/** The count that AKS works on, if it is not our last call's. The history takes the nodes that it brings for that call's. */
export function countOverOurs({ found: { agentPool }, record, readAt, leaseMs }: Tracked): number | undefined {
  const last = record.operations.at(-1);
  if (!last?.put || ["unanswered", "refused"].includes(last.phase) || readAt < last.sentAt + leaseMs) return undefined;
  const { provisioningState, count, properties } = agentPool ?? {};
  const isScaledByHand = provisioningState === "Scaling" && properties?.enableAutoScaling !== true;
  return isScaledByHand && count !== last.put.count ? count : undefined;
}

/** A delete that was first sent once Azure had answered every growth cannot have made one overshoot. */
function deletedAfterGrowths({ operations, ledger }: PoolRecord): Set<string> {
  const answeredAt = operations.flatMap(({ growth, phase, sentAt }) =>
    growth ? (phase === "unanswered" ? Infinity : sentAt) : [],
  );
  const later = ledger.filter(({ sentAt = 0, retry }) => !retry && sentAt > Math.max(...answeredAt));
  return new Set(later.map(({ machine }) => machine.vmId));
}

/** The spares of a set that overprovisions hide whose the new machines are, and do not raise its capacity. */
function grewPastOurs({ found: { set }, record }: Tracked): boolean {
  const written = record.operations.flatMap(({ kind, growth }) => (kind === "grow" ? (growth?.capacity ?? []) : []));
  return (
    set.overprovisions && written.length > 0 && set.capacity > Math.max(record.pacing.lastCapacity ?? 0, ...written)
  );
}

export function evictedMachines(facts: Tracked): MachineRecord[] {
  return lostMachines(facts).filter(({ spot = facts.found.set.spot }) => spot);
}

/** Working machines that went away, or were deallocated, without a ledger entry. */
function lostMachines({ found, record, machines, remembered }: Tracked): MachineRecord[] {
  // AKS removes nodes of its own choice when we lower the count, and when it upgrades or stops a pool.
  if (found.upgrading || isStopped(found) || record.operations.some(({ put }) => put?.lowers)) return [];
  const stages = new Map(machines.map(({ vmId, stage }) => [vmId, stage]));
  return [...remembered.values()].filter(({ vmId, state, boot, settled }) => {
    const stage = stages.get(vmId) ?? "deleting";
    const away = stage === "deleting" || stage === "parking" || stage === "parked";
    // A machine that goes right after its start is first taken for a stale read, and by then looks as if it were booting.
    const hasRun = boot?.readyAt !== undefined || settled?.kind === "start";
    return away && countsTowardTarget(state) && hasRun;
  });
}
