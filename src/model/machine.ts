import type { Backoff, CloudFailure } from "./failure.ts";
import type { Streak } from "./streak.ts";
import type { Instant } from "./time.ts";

export const MACHINE_STATES = [
  "running",
  "starting",
  "warming",
  "unknown",
  "draining",
  "parking",
  "parked",
  "stopped",
  "failed",
  "deleting",
] as const;

export type MachineState = (typeof MACHINE_STATES)[number];

/** What a machine is doing, whatever we intend for it. */
export type MachineStage = Exclude<MachineState, "warming" | "draining">;

export type MachineCounts = Record<MachineState, number>;

export function countsTowardTarget(state: MachineState): boolean {
  return state === "running" || state === "starting" || state === "unknown";
}

export function countByState(machines: readonly { state: MachineState }[]): MachineCounts {
  const counts = Object.fromEntries(MACHINE_STATES.map((state) => [state, 0])) as MachineCounts;
  for (const { state } of machines) counts[state]++;
  return counts;
}

/** The id of exactly one machine. Azure reads `*`, and the absence of ids, as every machine. */
export type InstanceId = string & { readonly namesOneMachine: true };

export function isInstanceId(text: string): text is InstanceId {
  return /^[\p{L}\p{N}][\p{L}\p{N}_.-]*$/u.test(text);
}

export interface MachineName {
  /** Azure reuses these. */
  id: InstanceId;
  /** The only name that is never reused. */
  vmId: string;
  name: string;
  computerName?: string;
  nodeName?: string;
}

export function nameOf({ id, vmId, name, computerName, nodeName }: MachineName): MachineName {
  return { id, vmId, name, computerName, nodeName };
}

/** Every name that a user may know a machine by, in lower case. */
export function aliasesOf({ id, vmId, name, computerName, nodeName }: MachineName): string[] {
  return [...new Set([id, vmId, name, computerName, nodeName].flatMap((alias) => alias?.toLowerCase() ?? []))];
}

export type Provisioning = "Creating" | "Updating" | "Migrating" | "Succeeded" | "Failed" | "Deleting" | "Unknown";

/** `none`: the instance view has no power entry. `unknown`: there is no instance view, or a state that we don't know. */
export type Power =
  "starting" | "running" | "stopping" | "stopped" | "deallocating" | "deallocated" | "none" | "unknown";

export interface SeenMachine extends MachineName {
  /** See `machineKey`. */
  key: string;
  zone?: string;
  provisioning: Provisioning;
  power: Power;
  protected: boolean;
  outdated: boolean;
  /** The version that `latest` stood for when it was made. */
  imageVersion?: string;
  /** Why provisioning failed, when the instance view says. */
  failure?: CloudFailure;
}

export function isPoweredOn({ power }: SeenMachine): boolean {
  return power === "running" || power === "starting";
}

export interface Boot {
  at: Instant;
  by: "create" | "start" | "other";
  /** When it was first listed, which can be long after we asked for it. `startTimeout` runs from then. */
  seenAt?: Instant;
  readyAt?: Instant;
}

export interface FailedStart extends Backoff {
  operationId: string;
  /** Failures that were the machine's own fault. */
  strikes: number;
  /** A failure before this is the same fault as the last strike's, however often a user has ended the rest. */
  nextStrikeAt?: Instant;
}

/** What we remember of a machine between passes. */
export interface MachineRecord extends MachineName {
  zone?: string;
  state: MachineState;
  since: Instant;
  stage: MachineStage;
  stageSince: Instant;
  boot?: Boot;
  /** We watched it being created, and it has not run yet. */
  newborn?: boolean;
  /** Created to be parked. */
  warm?: boolean;
  /** Azure keeps no such clock. */
  parkedAt?: Instant;
  failedStart?: FailedStart;
  /** The reads in a row that showed it down, or powered on and not at work. */
  trouble?: Streak;
  /** Since when it may have been broken. Unlike `trouble`, this outlasts a blind spell. */
  suspectSince?: Instant;
  /** When it was first listed, or first seen powered on after it was parked. */
  activeSince?: Instant;
  /** When our cordon was first known to be on its Node. */
  cordonedAt?: Instant;
  unneededSince?: Instant;
  /** The last write that we saw take effect. For a short while it outweighs a read that says otherwise. */
  settled?: { kind: "start" | "deallocate"; at: Instant };
}
