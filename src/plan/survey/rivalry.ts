import type { MachineRecord } from "../../model/machine.ts";
import { HOUR, MINUTE } from "../../model/time.ts";
import type { Draft } from "../draft.ts";
import { hasJoined, hasLostNodes } from "../nodes/right-cluster.ts";
import { extendStreak, hasLasted, nextReadAt } from "../streak.ts";
import { lostMachines } from "./failures.ts";

const REVERSALS_TO_YIELD = 3;
/** A change this soon after ours, and against it, looks like an answer to it. */
const ANSWER_WITHIN = 30 * MINUTE;
/** Cluster Autoscaler deletes its status when it stops, also for a restart. */
const AUTOSCALER_RESTART = 2 * MINUTE;

/** A cluster that cannot be read, or that may be the wrong one, leaves the last answer as it is. */
export function trackAutoscaler(draft: Draft): void {
  const { nodes, pacing, found, input } = draft;
  if (!input.cluster && !draft.spec.kubernetes) pacing.autoscaler = undefined;
  if (!nodes) return;
  const cluster = input.cluster?.name;
  if (nodes.snapshot.autoscalerGroups.includes(found.set.resource.name.toLowerCase())) {
    pacing.autoscaler = { cluster };
    return;
  }
  const { autoscaler } = pacing;
  const wasShownHere = autoscaler?.cluster === cluster && !hasLostNodes(draft.machines);
  if (!autoscaler || !(wasShownHere || hasJoined(draft) || draft.machines.length === 0)) return;
  const gone = extendStreak(autoscaler.gone, "gone", AUTOSCALER_RESTART, input);
  pacing.autoscaler = hasLasted(gone, AUTOSCALER_RESTART) ? undefined : { ...autoscaler, gone };
  if (pacing.autoscaler) draft.lookAgainAt(nextReadAt(gone, AUTOSCALER_RESTART, input));
}

/** Notices someone undoing our size again and again. The pool is theirs until they have left it alone for an hour. */
export function trackRivalry(draft: Draft, remembered: ReadonlyMap<string, MachineRecord>): void {
  const { now, found, pacing, input } = draft;
  const { rivalry } = pacing;
  if (input.record.report.observedAt === undefined || found.upgrading) return;
  const isWorking = ({ stage }: MachineRecord): boolean => stage === "running" || stage === "starting";
  const weGrew = input.record.operations.some(({ growth }) => growth);
  const gained = draft.machines.some((machine) => {
    const before = remembered.get(machine.vmId);
    return (
      isWorking(machine) &&
      machine.boot?.by === "other" &&
      (before ? before.stage === "parked" && !before.settled : !weGrew)
    );
  });
  // Azure takes Spot machines, and the spare ones that it creates when it overprovisions.
  const lost = !found.set.spot && !(found.set.overprovisions && weGrew) && lostMachines(draft, remembered).length > 0;

  const correction = rivalry.lastCorrection;
  rivalry.reversals = rivalry.reversals.filter((at) => now < at + HOUR);
  if (correction && now < correction.at + ANSWER_WITHIN && (correction.direction === "up" ? lost : gained)) {
    rivalry.reversals = [...rivalry.reversals, now];
    rivalry.lastCorrection = undefined;
  }
  const yielding = now < (rivalry.yieldUntil ?? 0);
  if (rivalry.reversals.length >= REVERSALS_TO_YIELD || (yielding && (gained || lost))) {
    rivalry.reversals = [];
    rivalry.yieldUntil = now + HOUR;
  } else if (!yielding) {
    rivalry.yieldUntil = undefined;
  }
}
