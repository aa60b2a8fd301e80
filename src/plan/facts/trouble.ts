// How long a machine has been out of order. No single read says: a reboot shows as `stopped`, a Node's readiness flaps,
// and a reply can leave out a power state.
import { isLackOfRoom } from "../../model/failure.ts";
import { isPoweredOn, type MachineRecord, type MachineStage } from "../../model/machine.ts";
import type { Streak } from "../../model/streak.ts";
import { extendStreak, hasLasted } from "../streak.ts";
import { DOWN_GRACE, UNREADY_GRACE } from "../timing.ts";
import type { Machine, Observed } from "./facts.ts";

const DOWN = "down";

type Troubled = Pick<MachineRecord, "stage" | "trouble">;

/** How long a machine's present trouble must be seen to last before it may be removed. */
export function graceOf({ policy, leaseMs }: Observed, stage: MachineStage, state: string | undefined): number {
  // The first read of a streak may be up to a lease fresher than the last.
  if (state === DOWN) return DOWN_GRACE + leaseMs;
  return stage === "running" ? UNREADY_GRACE : policy.startTimeoutMs;
}

export function isPastGrace(facts: Observed, { stage, trouble }: Troubled): boolean {
  return stage !== "unknown" && hasLasted(trouble, graceOf(facts, stage, trouble?.state));
}

export function isDown({ trouble }: Pick<Troubled, "trouble">): boolean {
  return trouble?.state === DOWN;
}

/** Down for longer than a reboot takes. */
export function hasStayedDown(machine: Pick<Troubled, "trouble">): boolean {
  return isDown(machine) && hasLasted(machine.trouble, DOWN_GRACE);
}

export function hasStayedStopped(machine: Machine): boolean {
  // A machine whose start failed counts as parked, and is billed all the same.
  return ["stopped", "parked"].includes(machine.state) && machine.seen.power === "stopped" && hasStayedDown(machine);
}

/** Azure itself says that it found no room to create the machine, so there is nothing to wait for. */
export function foundNoRoom({ newborn, seen }: Pick<Machine, "newborn" | "seen">): boolean {
  return newborn === true && seen.failure !== undefined && isLackOfRoom(seen.failure) && !isPoweredOn(seen);
}

export function hasJustGoneDown(machine: Pick<MachineRecord, "state" | "trouble">): boolean {
  return (machine.state === "stopped" || machine.state === "failed") && isDown(machine) && !hasStayedDown(machine);
}

export function mayBeRebooting(machine: Pick<Machine, "state" | "trouble" | "newborn" | "seen">): boolean {
  return hasJustGoneDown(machine) && !foundNoRoom(machine);
}

/** The machine has worked in this boot, and its Node is not Ready now. */
export function isUnready({ stage, trouble }: Troubled): boolean {
  return stage === "running" && trouble !== undefined;
}

export function mayHoldPods(machine: Machine): boolean {
  const { seen, node } = machine;
  if (seen.power === "deallocated" || seen.power === "deallocating") return false;
  if (isPoweredOn(seen) || seen.power === "unknown" || node?.ready) return true;
  return !hasStayedDown(machine) && !foundNoRoom(machine);
}

type Symptoms = Pick<Machine, "seen" | "stage" | "node"> & { booting: boolean };

export function trackTrouble(facts: Observed, previous: Streak | undefined, symptoms: Symptoms): Streak | undefined {
  const { seen, stage, node, booting } = symptoms;
  const { power, provisioning } = seen;
  const extend = (state: string): Streak => extendStreak(previous, state, graceOf(facts, stage, state), facts);
  if (stage === "deleting" || stage === "parking" || (stage === "parked" && power === "deallocated")) return undefined;
  const isOff = power === "none" ? provisioning === "Failed" : power !== "unknown" && !isPoweredOn(seen);
  if (isOff && !booting) return extend(DOWN);
  // A partial read adds nothing to a streak, and ends it only by showing another power state.
  if (stage === "unknown") return isPoweredOn(seen) && !previous?.state.startsWith(power) ? undefined : previous;
  if (stage === "running" && (!facts.spec.kubernetes || node?.ready)) return undefined;
  // Any step of a boot, and any change of the Node's readiness between two reads, starts the streak again.
  return extend(`${power} ${node?.readyChangedAt ?? "unjoined"}`);
}
