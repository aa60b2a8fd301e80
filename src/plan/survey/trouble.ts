// How long a machine has been out of order. No single read says: a reboot shows as `stopped`, a Node's readiness flaps,
// and a reply can leave out a power state.
import { isLackOfRoom } from "../../model/failure.ts";
import type { Node } from "../../model/kubernetes/objects.ts";
import { isPoweredOn, type MachineRecord, type MachineStage, type SeenMachine } from "../../model/machine.ts";
import type { Streak } from "../../model/streak.ts";
import { MINUTE } from "../../model/time.ts";
import type { Draft, Machine } from "../draft.ts";
import { extendStreak, hasLasted } from "../streak.ts";

/** Longer than a reboot. */
const DOWN_GRACE = 2 * MINUTE;
const UNREADY_GRACE = 20 * MINUTE;

const DOWN = "down";

type Troubled = Pick<MachineRecord, "stage" | "trouble">;

/** How long its present trouble must be seen to last before the machine may be removed for it. */
export function graceOf({ policy, input }: Draft, stage: MachineStage, state: string | undefined): number {
  // The first read of a streak may be up to a lease fresher than the last.
  if (state === DOWN) return DOWN_GRACE + input.leaseMs;
  return stage === "running" ? UNREADY_GRACE : policy.startTimeoutMs;
}

export function isPastGrace(draft: Draft, { stage, trouble }: Troubled): boolean {
  return stage !== "unknown" && hasLasted(trouble, graceOf(draft, stage, trouble?.state));
}

export function isDown({ trouble }: Pick<Troubled, "trouble">): boolean {
  return trouble?.state === DOWN;
}

/** Down for longer than a reboot takes. */
export function hasStayedDown(machine: Pick<Troubled, "trouble">): boolean {
  return isDown(machine) && hasLasted(machine.trouble, DOWN_GRACE);
}

/** Azure itself says that it found no room to create it, so there is nothing to wait for. */
export function foundNoRoom({ newborn, seen }: Pick<Machine, "newborn" | "seen">): boolean {
  return newborn === true && seen.failure !== undefined && isLackOfRoom(seen.failure) && !isPoweredOn(seen);
}

export function hasJustGoneDown(machine: Pick<MachineRecord, "state" | "trouble">): boolean {
  return (machine.state === "stopped" || machine.state === "failed") && isDown(machine) && !hasStayedDown(machine);
}

export function mayBeRebooting(machine: Pick<Machine, "state" | "trouble" | "newborn" | "seen">): boolean {
  return hasJustGoneDown(machine) && !foundNoRoom(machine);
}

/** It has worked in this boot, and its Node is not Ready now. */
export function isUnready({ stage, trouble }: Troubled): boolean {
  return stage === "running" && trouble !== undefined;
}

export function mayHoldPods(machine: Machine): boolean {
  const { seen, node } = machine;
  if (seen.power === "deallocated" || seen.power === "deallocating") return false;
  if (isPoweredOn(seen) || seen.power === "unknown" || node?.ready) return true;
  return !hasStayedDown(machine) && !foundNoRoom(machine);
}

interface Reading {
  seen: SeenMachine;
  stage: MachineStage;
  node?: Node;
  booting: boolean;
}

export function trackTrouble(draft: Draft, previous: Streak | undefined, reading: Reading): Streak | undefined {
  const { seen, stage, node, booting } = reading;
  const { power, provisioning } = seen;
  const extend = (state: string): Streak => extendStreak(previous, state, graceOf(draft, stage, state), draft.input);
  if (stage === "deleting" || stage === "parking" || (stage === "parked" && power === "deallocated")) return undefined;
  const isOff = power === "none" ? provisioning === "Failed" : power !== "unknown" && !isPoweredOn(seen);
  if (isOff && !booting) return extend(DOWN);
  // A partial read adds nothing to a streak, and ends it only by showing another power state.
  if (stage === "unknown") return isPoweredOn(seen) && !previous?.state.startsWith(power) ? undefined : previous;
  if (stage === "running" && (!draft.spec.kubernetes || node?.ready)) return undefined;
  // Any step of a boot, and any change of the Node's readiness between two reads, starts the streak again.
  return extend(`${power} ${node?.readyChangedAt ?? "unjoined"}`);
}
