// Whether someone else scales the pool.
import { countsTowardTarget, type MachineRecord } from "../../model/machine.ts";
import type { Pacing, Rivalry } from "../../model/record.ts";
import { type Step, step } from "../step.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { AUTOSCALER_RESTART, RIVAL_ANSWERS_WITHIN, RIVAL_MEMORY } from "../timing.ts";
import { isStopped } from "./agent-pool.ts";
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

/** Notices someone undoing our size again and again. The pool is theirs until they have left it alone for an hour. */
export function trackRivalry(facts: Tracked): Rivalry {
  const { now, found, record } = facts;
  const { rivalry } = facts.pacing;
  if (record.report.observedAt === undefined || found.upgrading) return rivalry;
  const weGrew = record.operations.some(({ growth }) => growth);
  const gained = gainedMachines(facts).length > 0;
  // Azure takes Spot machines, and the spare ones that it creates when it overprovisions.
  const lost = !(found.set.overprovisions && weGrew) && lostMachines(facts).length > evictedMachines(facts).length;

  const ours = rivalry.lastCorrection;
  const isReversed = ours && now < ours.at + RIVAL_ANSWERS_WITHIN && (ours.direction === "up" ? lost : gained);
  const reversals = [...rivalry.reversals.filter((at) => now < at + RIVAL_MEMORY), ...(isReversed ? [now] : [])];
  const lastCorrection = isReversed ? undefined : ours;
  const yielding = now < (rivalry.yieldUntil ?? 0);
  if (reversals.length >= REVERSALS_TO_YIELD || (yielding && (gained || lost)))
    return { lastCorrection, reversals: [], yieldUntil: now + RIVAL_MEMORY };
  return { lastCorrection, reversals, yieldUntil: yielding ? rivalry.yieldUntil : undefined };
}

/** Machines that were created or started by no call of ours. */
export function gainedMachines({ machines, remembered, record }: Tracked): Machine[] {
  const weGrew = record.operations.some(({ growth }) => growth);
  return machines.filter(({ vmId, stage, boot }) => {
    if (boot?.by !== "other" || (stage !== "running" && stage !== "starting")) return false;
    const before = remembered.get(vmId);
    return before ? before.stage === "parked" && !before.settled : !weGrew;
  });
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
