import type { CheckIn, MachineWork, WorkState } from "./check-in.ts";
import type { Backoff, CloudFailure } from "./failure.ts";
import type { MachineAgent } from "./pipelines.ts";
import type { Streak } from "./streak.ts";
import { CLOCK_SKEW, type Instant } from "./time.ts";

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

export type MachineCounts = Readonly<Record<MachineState, number>>;

export function countsTowardTarget(state: MachineState): boolean {
  return state === "running" || state === "starting" || state === "unknown";
}

/** The machine table's upper rows: what we intend for a machine outranks what it is doing. */
export function stateOf({ stage, warm }: Pick<MachineRecord, "stage" | "warm">, isLeaving: boolean): MachineState {
  if (stage === "deleting" || stage === "parking") return stage;
  if (isLeaving) return "draining";
  return warm && (stage === "running" || stage === "starting") ? "warming" : stage;
}

export function describeCounts(counts: MachineCounts): string {
  const present = MACHINE_STATES.filter((state) => counts[state] > 0);
  return present.map((state) => `${counts[state]} ${state}`).join(", ") || "no machines";
}

export function machineTotal(counts: MachineCounts): number {
  return MACHINE_STATES.reduce((total, state) => total + counts[state], 0);
}

export function countByState(machines: readonly { state: MachineState }[]): MachineCounts {
  const counts = Object.fromEntries(MACHINE_STATES.map((state) => [state, 0])) as Record<MachineState, number>;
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
  readonly id: InstanceId;
  /** The only name that is never reused. */
  readonly vmId: string;
  readonly name: string;
  readonly computerName?: string;
  readonly nodeName?: string;
}

export function nameOf({ id, vmId, name, computerName, nodeName }: MachineName): MachineName {
  return { id, vmId, name, computerName, nodeName };
}

/** Every name that a user may know a machine by, in lower case. */
export function aliasesOf({ id, vmId, name, computerName, nodeName }: MachineName): string[] {
  const aliases = [id, vmId, name, computerName, nodeName].map((alias) => alias?.toLowerCase());
  return aliases.filter((alias, i): alias is string => alias !== undefined && aliases.indexOf(alias) === i);
}

export type Provisioning = "Creating" | "Updating" | "Migrating" | "Succeeded" | "Failed" | "Deleting" | "Unknown";

/** `none`: the instance view has no power entry. `unknown`: there is no instance view, or a state that we don't know. */
export type Power =
  "starting" | "running" | "stopping" | "stopped" | "deallocating" | "deallocated" | "none" | "unknown";

export interface SeenMachine extends MachineName {
  /** See `machineKey`. */
  readonly key: string;
  readonly zone?: string;
  readonly provisioning: Provisioning;
  readonly power: Power;
  /** Absent while unknown: no list shows a Flexible machine's protection, only a read of that one member. */
  readonly protected: boolean | undefined;
  /** Why the read of the member failed, if it did. */
  readonly protectionFailure?: CloudFailure;
  /** A Flexible machine's own priority, which need not be its set's. */
  readonly spot?: boolean;
  readonly outdated: boolean;
  /** The version that `latest` stood for when it was made. */
  readonly imageVersion?: string;
  /** By Azure's clock. */
  readonly createdAt?: Instant;
  /** Why provisioning failed, when the instance view says. */
  readonly failure?: CloudFailure;
}

/** A read that leaves its state out changes nothing about that. */
export function wasLastSeenParked({ stage, parkedAt, boot }: MachineRecord): boolean {
  return stage === "parked" || (stage === "unknown" && parkedAt !== undefined && !boot);
}

export function isPoweredOn({ power }: SeenMachine): boolean {
  return power === "running" || power === "starting";
}

export interface Boot {
  readonly at: Instant;
  readonly by: "create" | "start" | "other";
  /** When it was first listed, which can be long after we asked for it. `startTimeout` runs from then. */
  readonly seenAt?: Instant;
  readonly readyAt?: Instant;
}

/** What a machine last said, unless it said that before its present boot. `voidedAt` is that of its `MachineWork`. */
export function saidInBoot(boot: Boot | undefined, { last }: CheckIn, voidedAt?: Instant): WorkState | undefined {
  if (!boot || !last || last.at === voidedAt) return undefined;
  return boot.readyAt !== undefined || last.at >= boot.at - CLOCK_SKEW ? last.state : undefined;
}

export interface FailedStart extends Backoff {
  readonly operationId: string;
  /** Failures that were the machine's own fault. */
  readonly strikes: number;
  /** A failure before this is the same fault as the last strike's, however often a user has ended the rest. */
  readonly nextStrikeAt?: Instant;
}

/** Why a machine is outdated: a `roll`, `refresh.maxLifetime`, the set's model, or a newer version of its image. */
export type Staleness = "roll" | "age" | "model" | "image";

/** What we remember of a machine between passes. */
export interface MachineRecord extends MachineName, Pick<SeenMachine, "zone" | "spot" | "imageVersion"> {
  /** Where Azure does not say, the first that we knew of it. */
  readonly createdAt?: Instant;
  /** When our growth took it, if that was after its creation, as from a standby pool. */
  readonly joinedAt?: Instant;
  readonly outdated?: Staleness;
  /** Present under `checkIn`. */
  readonly work?: MachineWork;
  /** Present under `demand.azurePipelines`. */
  readonly agent?: MachineAgent;
  /** When a Flexible machine was last read as protected. It counts as protected until a read says otherwise. */
  readonly protectedAt?: Instant;
  readonly state: MachineState;
  readonly since: Instant;
  readonly stage: MachineStage;
  readonly stageSince: Instant;
  readonly boot?: Boot;
  /** We watched it being created, and it has not run yet. */
  readonly newborn?: boolean;
  /** Created to be parked. */
  readonly warm?: boolean;
  /** Azure keeps no such clock. */
  readonly parkedAt?: Instant;
  readonly failedStart?: FailedStart;
  /** The reads in a row that showed it down, or powered on and not at work. */
  readonly trouble?: Streak;
  /** Since when it may have been broken. Unlike `trouble`, this outlasts a blind spell. */
  readonly suspectSince?: Instant;
  /** When it was first listed, or first seen powered on after it was parked. */
  readonly activeSince?: Instant;
  /** When our cordon was first known to be on its Node to stay. That lies ahead while an uncordon may still land. */
  readonly cordonedAt?: Instant;
  readonly unneededSince?: Instant;
  /** Why it stays although its Node looks unneeded. */
  readonly keptBecause?: string;
  /** The last write that we saw take effect. For a short while it outweighs a read that says otherwise. */
  readonly settled?: Readonly<{ kind: "start" | "deallocate"; at: Instant }>;
}
