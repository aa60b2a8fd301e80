import { take } from "../../model/collections.ts";
import { isPoweredOn } from "../../model/machine.ts";
import { formatDuration } from "../../model/time.ts";
import { listed, plural } from "../../model/wording.ts";
import type { Draft, Machine } from "../draft.ts";
import { joinDoubt } from "../nodes/drain.ts";
import { foundNoRoom, isDown, isPastGrace, isUnready } from "../survey/trouble.ts";
import { unprotected, withinBrake } from "./brake.ts";
import { isStuck } from "./stuck.ts";

const STRIKES_TO_DELETE = 3;

function isStruckOut({ stage, failedStart }: Machine): boolean {
  return stage === "parked" && (failedStart?.strikes ?? 0) >= STRIKES_TO_DELETE;
}

/** What this one read makes of it. */
function looksBroken(machine: Machine): boolean {
  return !machine.node?.ready && (machine.stage === "failed" || isUnready(machine) || isStruckOut(machine));
}

/** Why a machine is beyond use, if it is and has been for its whole grace period. */
export function faultOf(draft: Draft, machine: Machine): string | undefined {
  const { stage, seen, newborn, failedStart } = machine;
  if (!looksBroken(machine)) return undefined;
  if (foundNoRoom(machine)) return "Its creation failed.";
  // Its Node may be Ready.
  if (draft.spec.kubernetes && !draft.nodes) return undefined;
  if (isStruckOut(machine))
    return `It failed to start ${failedStart?.strikes} times, last with ${failedStart?.failure.code}.`;
  if (!isPastGrace(draft, machine)) return undefined;
  if (stage === "running") return "Its Node has not been Ready for 20 minutes.";
  if (seen.provisioning !== "Failed" || !isDown(machine))
    return `It was not ready within startTimeout (${formatDuration(draft.policy.startTimeoutMs)}).`;
  return newborn ? "Its creation failed." : "Its last operation failed, and it is not running.";
}

function neverWorked({ newborn, seen }: Machine): boolean {
  return newborn === true && seen.provisioning === "Failed" && !isPoweredOn(seen);
}

export function repair(draft: Draft): void {
  const suspects = draft.machines.filter(
    (machine) =>
      !draft.entryOf(machine) && (faultOf(draft, machine) || (machine.stage === "failed" && looksBroken(machine))),
  );
  if (suspects.length === 0) return;
  if (draft.found.upgrading) {
    draft.hold(
      "UpgradeInProgress",
      `The repair of ${plural(suspects.length, "machine")} waits until the upgrade ends.`,
    );
    return;
  }
  const candidates = unprotected(draft, beyondDoubt(draft, suspects));
  const isDue = (machine: Machine): boolean => faultOf(draft, machine) !== undefined;
  const mayHaveWorked = candidates.filter((machine) => !neverWorked(machine));
  const unhalted = unlessMostLookBroken(draft, mayHaveWorked);
  const watched = unhalted.filter((machine) => !isDue(machine)).map(({ name }) => name);
  if (watched.length > 0)
    draft.hold(
      "OperationInProgress",
      `Repair will delete ${listed(watched)}, if the fault lasts for its grace period.`,
    );
  const victims = [...candidates.filter(neverWorked).filter(isDue), ...aFifthAtATime(draft, unhalted.filter(isDue))];
  for (const machine of withinBrake(draft, victims))
    draft.open(machine, "Delete", "repair", faultOf(draft, machine) ?? "");
}

/** A machine that seems to have no Node may be one that we failed to join to it. */
function beyondDoubt(draft: Draft, faulty: Machine[]): Machine[] {
  const view = draft.nodes;
  const doubtOf = (machine: Machine): string | undefined => view && joinDoubt(draft, view, machine);
  const doubt = faulty.map(doubtOf).find(Boolean);
  if (doubt) draft.hold("NodeUnmatched", `Machines without a Node are not repaired. ${doubt}`);
  return faulty.filter((machine) => !doubtOf(machine));
}

/** Parked and starting machines say nothing for or against our view of the others. */
function activeMachines(draft: Draft): Machine[] {
  return draft.machines.filter(
    (machine) =>
      !neverWorked(machine) &&
      (!["deleting", "parked", "parking", "starting"].includes(machine.stage) || looksBroken(machine)),
  );
}

/** A machine that came after a suspect broke may be its replacement, and must not outvote it. */
function unlessMostLookBroken(draft: Draft, suspects: Machine[]): Machine[] {
  const active = activeMachines(draft);
  // One that this read cannot judge, or lacks, stays what it was.
  const isBroken = (machine: Machine): boolean =>
    machine.stage === "unknown" ? machine.suspectSince !== undefined : looksBroken(machine);
  const brokenMachines = [...active.filter(isBroken), ...draft.unlisted.filter(({ suspectSince }) => suspectSince)];
  const broken = brokenMachines.length;
  const healthy = active.filter((machine) => machine.stage === "running" && !isBroken(machine));
  // A broken machine that repair may not take, such as a protected one, gets a replacement too.
  const firstBrokeAt = Math.min(...brokenMachines.map(({ suspectSince = draft.now }) => suspectSince));
  const voters = healthy.filter(({ activeSince = draft.now }) => activeSince <= firstBrokeAt).length;
  if (suspects.length === 0 || broken <= Math.max(1, voters)) return suspects;
  const message = `${broken} of ${broken + voters} machines look broken, so the fault may be in our view of them and none is deleted. Check them, and remove by name those that are.`;
  draft.hold("RepairHalted", message);
  return [];
}

/** These may once have worked, so a misreading must not be able to take many. */
function aFifthAtATime(draft: Draft, suspects: Machine[]): Machine[] {
  const active = activeMachines(draft);
  const underWay = draft
    .leaving()
    .filter(
      ({ entry, machine }) => entry.cause === "repair" && !machine.newborn && !isStuck(draft, entry.requestedAt),
    ).length;
  const allowed = take(suspects, Math.max(1, Math.floor(active.length / 5)) - underWay);
  if (allowed.length < suspects.length) {
    draft.hold(
      "RepairLimited",
      `${plural(suspects.length - allowed.length, "more machine")} will be repaired; a fifth of the pool goes at a time.`,
    );
  }
  return allowed;
}
