// What poolkeeper may do with a pool: whether it may write at all, who owns the count, and which count it adopts.
import { clamp } from "../model/collections.ts";
import type { Held } from "../model/held.ts";
import { countsTowardTarget } from "../model/machine.ts";
import type { PoolRecord, PoolSummary } from "../model/record.ts";
import { desiredIsFloor } from "../model/spec/policy.ts";
import { countUnderWay, isStopped } from "./facts/agent-pool.ts";
import { joinDoubt } from "./facts/cluster.ts";
import {
  counted,
  failedButPoweredOn,
  hasUntoldNewcomers,
  inState,
  mayBeStandby,
  notYetSentOff,
} from "./facts/counts.ts";
import type { Facts } from "./facts/facts.ts";
import { listingInDoubt, unexplainedGap } from "./facts/listing.ts";
import { awaitingReplacement } from "./facts/refresh.ts";
import { autoscalerOf } from "./facts/rivalry.ts";
import { mayBeRebooting } from "./facts/trouble.ts";
import { hold } from "./step.ts";

export interface Authority {
  /** The pool is no longer managed, so only our marks come off its Nodes. */
  readonly forgetting?: Held;
  /** What stops every write to the pool. */
  readonly refusal?: Held;
  /** Who sets the count. While that is unknown, automatic removals wait, and none is withdrawn. */
  readonly owner: "us" | "another" | "unknown";
  /** The other scaler, where the spec gives the count to us. */
  readonly rival?: Held;
  /** The stored record, with the count that it adopts and the pool that it retires. */
  readonly record: PoolRecord;
}

type Adoption = Pick<PoolSummary, "desired" | "desiredIsProvisional" | "desiredIsAdopted">;

/** For a count that somebody has stated. */
export const STATED = { desiredIsProvisional: undefined, desiredIsAdopted: undefined };

export function authorityOver(facts: Facts): Authority {
  const { record, spec, policy, nodes, replacement } = facts;
  const invalidTags = `Nothing is done until the scale set's tags are mended: ${record.tagProblem}`;
  const refusal = record.tagProblem ? hold("InvalidTags", invalidTags) : facts.abilities.writeObstacle;
  const rival = otherScaler(facts);
  // Only the cluster can say whether Cluster Autoscaler has the pool, and only a replacement whether it still retires it.
  const isUnknown = (spec.kubernetes !== undefined && !nodes) || replacement?.expired === true;
  const owner = !policy.bounds || rival ? "another" : isUnknown ? "unknown" : "us";
  const onlyWatching = Boolean(facts.suspension?.fixed || refusal) || owner !== "us";
  // A replacement retires the old pool once it has a machine that came up well, and is free to grow in its place.
  const isFree = !facts.suspension && !refusal && !replacement;
  const isProven = isFree && inState(facts, "running").some(({ seen }) => seen.provisioning === "Succeeded");
  const retires = record.retires === spec.replaces || isProven ? spec.replaces : undefined;
  const adopted = { ...record, ...adoptCount(facts, onlyWatching), retires };
  return { forgetting: heldByForgetting(record), refusal, owner, rival, record: adopted };
}

export function heldByForgetting({ forgettingSince }: PoolSummary): Held | undefined {
  const message = "The pool is no longer managed, and is forgotten once its last calls have ended.";
  return forgettingSince === undefined ? undefined : hold("Forgetting", message);
}

function otherScaler(facts: Facts): Held | undefined {
  const { autoscaler, rivalry } = facts.pacing;
  const alone = "so poolkeeper leaves the count alone.";
  const stopped =
    "Cluster Autoscaler has stopped naming this pool. poolkeeper takes the count over once that has lasted two minutes.";
  if (autoscaler?.gone) return hold("OtherScaler", stopped);
  const managed = `Cluster Autoscaler's status shows that it manages this pool, ${alone} Take the pool away from it, or remove capacity from the spec.`;
  const byAks = `AKS's autoscaler is on, ${alone} Set enableAutoScaling: false, or remove capacity from the spec.`;
  if (autoscalerOf(facts)) return hold("OtherScaler", autoscaler ? managed : byAks);
  const { rival } = rivalry;
  if (!rival) return undefined;
  const vanished = `It was seen that ${rival.sign}, ${alone} That no longer shows; retry the pool to take the count back.`;
  const present = `It seems that ${rival.sign}, ${alone} Turn the other scaler off and retry the pool, or remove capacity from the spec.`;
  const { repairsItself, rebalancesZones } = facts.found.set;
  const mayBeAzure = !rival.isDeclared && (repairsItself || rebalancesZones);
  const hint = mayBeAzure ? " It may be the scale set's own automatic repairs or zone rebalancing." : "";
  return hold("OtherScaler", rival.isGone ? vanished : present + hint);
}

/**
 * Takes the pool's size as its desired count, when it has none. While we only watch, someone else goes on scaling it,
 * and a count from the first day would later read as an order to delete what they added.
 */
function adoptCount(facts: Facts, onlyWatching: boolean): Adoption {
  const { record, policy, spec } = facts;
  const follows =
    record.desiredIsProvisional || (record.desiredIsAdopted && (autoscalerOf(facts) || facts.pacing.rivalry.rival));
  if (!policy.bounds || (record.desired !== undefined && !follows)) return {};
  const size = desiredIsFloor(spec) ? 0 : presentSize(facts);
  // A machine that is left out in mid-reboot would come back as a surplus.
  const mayRise = !desiredIsFloor(spec) && facts.machines.some(mayBeRebooting);
  return {
    desired: size === undefined ? undefined : clamp(size, policy.bounds.min, policy.bounds.max),
    desiredIsProvisional: onlyWatching || mayRise || undefined,
    desiredIsAdopted: true,
  };
}

export function adoptionOf({ desired, desiredIsProvisional, desiredIsAdopted }: Adoption): Adoption {
  return { desired, desiredIsProvisional, desiredIsAdopted };
}

/** Unknown from a listing that may be short: the machines that it missed would later look like a surplus. */
export function presentSize(facts: Facts): number | undefined {
  if (listingInDoubt(facts) === "capacityHigher" || isStopped(facts.found)) return undefined;
  if (mayBeStandby(facts) > 0 || hasUntoldNewcomers(facts)) return undefined;
  // What the listing lacks may be members, or the standby pool.
  if (facts.found.standby && facts.pacing.countsStandby === undefined && unexplainedGap(facts) > 0) return undefined;
  // A machine that has failed only by the word of what may be the wrong cluster would come back as a surplus too.
  const doubted = failedButPoweredOn(facts).filter((machine) => joinDoubt(facts, machine));
  const present = counted(facts).length + notYetSentOff(facts, "scaleIn").length + doubted.length + unreplaced(facts);
  return countUnderWay(facts.found) ?? present + unexplainedGap(facts);
}

/** Outdated machines that work on, and for which no replacement counts yet. */
function unreplaced(facts: Facts): number {
  const atWork = awaitingReplacement(facts).filter(({ machine }) => countsTowardTarget(machine.stage));
  return clamp((facts.pacing.refreshTarget ?? 0) - counted(facts).length, 0, atWork.length);
}
