import type { MachineWork } from "../../model/check-in.ts";
import { type CloudFailure, isLackOfRoom } from "../../model/failure.ts";
import type { Node } from "../../model/kubernetes/objects.ts";
import { isSetUp } from "../../model/kubernetes/taints.ts";
import type { Entry } from "../../model/ledger.ts";
import type { Boot, FailedStart, MachineRecord, SeenMachine } from "../../model/machine.ts";
import { isPoweredOn, stateOf } from "../../model/machine.ts";
import { hasFailed, type MachineVerb, type Operation, wasAccepted } from "../../model/operation.ts";
import type { MachineAgent } from "../../model/pipelines.ts";
import { CLOCK_SKEW, formatDuration, type Instant } from "../../model/time.ts";
import { backOff } from "../backoff.ts";
import { LASTING_FAULT } from "../timing.ts";
import { trackAgent } from "./agents.ts";
import type { Machine, Observed } from "./facts.ts";
import { trackProtection } from "./members.ts";
import { isBooting, type StageFacts, stageOf } from "./stage.ts";
import { stalenessOf } from "./staleness.ts";
import { foundNoRoom, hasStayedDown, isUnready, mayBeRebooting, trackTrouble } from "./trouble.ts";
import { trackWork } from "./work.ts";

type SeenWrite = MachineRecord["settled"];

export interface Evidence {
  seen: SeenMachine;
  previous?: MachineRecord;
  /** Our latest operation that names the machine. */
  operation?: Operation;
  /** Our growth that the machine came from: it is new, or AKS woke it for us. */
  createdBy?: Operation;
  entry?: Entry;
  /** We already saw the machine deleted, so this listing is stale. */
  isDeleted: boolean;
}

export function tookEffect({ kind }: Operation, { power }: SeenMachine): boolean {
  return (kind === "start" && power === "running") || (kind === "deallocate" && power === "deallocated");
}

/** Joins what Azure shows of one machine with what we remember of it. */
export function trackMachine(facts: Observed, evidence: Evidence): Machine {
  const { seen, previous, createdBy, entry } = evidence;
  const { now } = facts;
  const settled = settledWrite(facts, evidence);
  const inEffect = evidence.isDeleted ? "delete" : writeInEffect(facts, evidence, settled);
  const newFailure = failedStartOf(facts, evidence);
  const failedStart = seen.power === "running" ? undefined : (newFailure ?? previous?.failedStart);
  const boot = newFailure ? undefined : bootOf(facts, evidence, inEffect);
  const born = previous ? previous.newborn : createdBy !== undefined || seen.provisioning === "Creating";
  const mayHaveRun = ["running", "stopping", "deallocating"].includes(seen.power) || inEffect === "deallocate";
  const newborn = (born && !mayHaveRun && seen.provisioning !== "Succeeded") || undefined;
  const overdue = now >= readyBy(facts, boot);
  const node = facts.nodes?.nodeOf(seen.key);
  // A running machine's power entry can go missing from a read, so its absence is believed only if it lasts.
  const wasDown = previous && (hasStayedDown(previous) || (previous.stage === "failed" && previous.boot === undefined));
  const powerless = (seen.power === "none" && wasDown) || foundNoRoom({ newborn, seen });
  const work = trackWork(facts, evidence, boot);
  const agent = trackAgent(facts, seen.vmId, previous);
  const setUp = work ? checkInState(work, boot) : agent ? agentState(facts, agent, boot) : nodeState(facts, node, boot);
  const stage = stageOf({ seen, setUp, inEffect, overdue, powerless, newborn, failedStart });
  const trouble = trackTrouble(facts, previous?.trouble, { seen, stage, node, booting: isBooting(seen, inEffect) });
  const isSuspect = stage === "failed" || isUnready({ stage, trouble }) || failedStart !== undefined;
  const suspectSince = previous?.suspectSince ?? (isSuspect ? mayHaveBrokenAt(facts, previous) : undefined);
  const stillWarm =
    ["running", "starting", "unknown"].includes(stage) || mayBeRebooting({ state: stage, trouble, newborn, seen });
  const warm = (stillWarm && (previous?.warm ?? createdBy?.growth?.forParking)) || undefined;
  const hasLeftParking = seen.power === "running" || stage === "stopped";
  const createdAt = seen.createdAt ?? previous?.createdAt ?? createdBy?.sentAt ?? now;
  const protection = trackProtection(facts, seen, previous);

  // Every field is written out: adding any to a spread copy makes a large pool's plan several times slower.
  return {
    seen: protection.seen,
    protectedAt: protection.protectedAt,
    node,
    entry,
    nodeName: node?.name ?? previous?.nodeName,
    id: seen.id,
    vmId: seen.vmId,
    name: seen.name,
    // The instance view of a parked machine no longer has it.
    computerName: seen.computerName ?? previous?.computerName,
    zone: seen.zone,
    spot: seen.spot,
    imageVersion: seen.imageVersion,
    createdAt,
    joinedAt: previous ? previous.joinedAt : createdBy && createdBy.sentAt > createdAt ? createdBy.sentAt : undefined,
    outdated: stalenessOf(facts, seen, { previous, createdAt }),
    work,
    agent,
    state: stateOf({ stage, warm }, entry !== undefined),
    since: previous?.since ?? now,
    stage,
    stageSince: previous?.stage === stage ? previous.stageSince : now,
    boot: boot && stage === "running" && boot.readyAt === undefined ? { ...boot, readyAt: now } : boot,
    newborn,
    warm,
    parkedAt: hasLeftParking ? undefined : (previous?.parkedAt ?? (stage === "parked" ? now : undefined)),
    failedStart,
    settled,
    trouble,
    suspectSince: isSuspect || trouble ? suspectSince : undefined,
    activeSince: stage === "parked" || stage === "parking" ? undefined : activeSince(evidence, now),
    cordonedAt: facts.nodes ? cordonedAt(node, previous, now) : previous?.cordonedAt,
    // Nobody can say that a node stayed unneeded while its cluster could not be read.
    unneededSince: facts.nodes && previous?.unneededSince,
    keptBecause: undefined,
  };
}

/** A machine that was active may have broken at any time since the last read that told its state. */
function mayHaveBrokenAt({ now, record }: Observed, previous: MachineRecord | undefined): Instant {
  if (previous?.activeSince === undefined) return now;
  return previous.stage === "unknown" ? previous.stageSince : (record.report.observedAt ?? now);
}

/** A start that we sent may land late or never, so a parked machine is active only once a read shows it powered on. */
function activeSince({ seen, previous }: Evidence, now: Instant): Instant | undefined {
  return previous?.activeSince ?? (!previous || isPoweredOn(seen) ? now : undefined);
}

/** The time in our mark is when the cordon was sent, and it may have landed much later. */
function cordonedAt(node: Node | undefined, previous: MachineRecord | undefined, now: Instant): Instant | undefined {
  if (!node?.mark || !node.unschedulable) return undefined;
  const known = previous?.cordonedAt;
  return known !== undefined && known >= node.mark.at ? known : Math.max(now, node.mark.at);
}

/** When a boot passes `startTimeout`. */
export function readyBy({ policy }: Observed, boot: Boot | undefined): number {
  return boot && boot.readyAt === undefined ? (boot.seenAt ?? boot.at) + policy.startTimeoutMs : Infinity;
}

/** A machine that may have no agent is set up once it runs, as it was before the pool had `checkIn`. */
function checkInState({ state, isOlder, isSilent }: MachineWork, boot?: Boot): StageFacts["setUp"] {
  if (isSilent) return "silent";
  return state || isOlder || boot?.readyAt !== undefined ? "ready" : "awaited";
}

/** An agent is waited for only after a boot of ours, and only in a pool where one has been matched to a machine. */
function agentState({ agentView }: Observed, { isOnline }: MachineAgent, boot?: Boot): StageFacts["setUp"] {
  if (isOnline || !boot || boot.by === "other" || boot.readyAt !== undefined || !agentView?.namesMatch) return "ready";
  return agentView.byMachine ? "awaited" : "unreadable";
}

function nodeState(
  { spec: { kubernetes }, nodes, retiredBy }: Observed,
  node?: Node,
  boot?: Boot,
): StageFacts["setUp"] {
  if (!kubernetes) return "ready";
  if (!nodes) return "unreadable";
  if (boot?.readyAt !== undefined) return "ready";
  if (!node || !isSetUp(node, kubernetes.startupTaints ?? [])) return "awaited";
  if (!boot || boot.by === "other") return "ready";
  // A Node can still say Ready from before its machine was parked, or from an earlier machine with this id.
  const ofThisBoot = Math.max(node.readyChangedAt, node.heartbeatAt ?? 0) >= boot.at - CLOCK_SKEW;
  if (!ofThisBoot) return "awaited";
  // A Node takes no pods until our mark is off, except that a retired pool's marks stay.
  return node.mark && !retiredBy ? "marked" : "ready";
}

/** One pass can see a machine parked and send its start, so the time alone does not tell which call settled. */
function hasSettled({ kind, sentAt }: Operation, previous: MachineRecord | undefined): boolean {
  return previous?.settled?.kind === kind && previous.settled.at >= sentAt;
}

function settledWrite({ now, leaseMs }: Observed, { seen, previous, operation }: Evidence): SeenWrite {
  if (operation && tookEffect(operation, seen) && !hasSettled(operation, previous))
    return { kind: operation.kind === "start" ? "start" : "deallocate", at: now };
  const earlier = previous?.settled;
  return earlier && (operation?.phase === "unanswered" || now < earlier.at + leaseMs) ? earlier : undefined;
}

function writeInEffect(facts: Observed, { seen, operation }: Evidence, settled: SeenWrite): MachineVerb | undefined {
  if (operation && !hasFailed(operation) && facts.now < operation.expiresAt) {
    if ((operation.kind === "delete" || operation.kind === "deallocate") && wasAccepted(operation))
      return operation.kind;
    // An unanswered start counts too: starting another machine in its place could pass the maximum.
    if (operation.kind === "start" && facts.now < operation.sentAt + facts.policy.startTimeoutMs) return "start";
  }
  // Reads can go back in time. A read that undoes what we just saw happen is believed only if it lasts.
  const undone = settled?.kind === "start" ? seen.power === "deallocated" : seen.power === "running";
  return settled && undone && facts.now < settled.at + facts.leaseMs ? settled.kind : undefined;
}

function bootOf(facts: Observed, evidence: Evidence, inEffect?: MachineVerb): Boot | undefined {
  const { seen, previous, operation, createdBy } = evidence;
  const boot = previous?.boot;
  const booting = isBooting(seen, inEffect);
  const begin = (): Boot => {
    if (createdBy) return { at: createdBy.sentAt, by: previous ? "start" : "create", seenAt: facts.now };
    return operation?.kind === "start" ? { at: operation.sentAt, by: "start" } : { at: facts.now, by: "other" };
  };
  if (seen.power === "running") return boot ?? begin();
  if (seen.power === "unknown" || seen.power === "none") return boot ?? (booting || createdBy ? begin() : undefined);
  if (booting) return boot && boot.readyAt === undefined ? boot : begin();
  // A start that Azure may never have received says nothing against the machine, however long ago it was sent.
  const wasTried = operation?.kind !== "start" || wasAccepted(operation);
  return wasTried && facts.now >= readyBy(facts, boot) && seen.power === "stopped" ? boot : undefined;
}

function failedStartOf(facts: Observed, { seen, previous, operation }: Evidence): FailedStart | undefined {
  if (operation?.kind !== "start" || previous?.failedStart?.operationId === operation.id) return undefined;
  if (isPoweredOn(seen) || hasSettled(operation, previous)) return undefined;
  const verdict = startVerdict(facts, seen, operation);
  if (!verdict) return undefined;
  const { strikes = 0, nextStrikeAt = 0 } = previous?.failedStart ?? {};
  const isStrike = verdict.blamed && !isLackOfRoom(verdict.failure) && facts.now >= nextStrikeAt;
  return {
    ...backOff(previous?.failedStart, verdict.failure, facts, LASTING_FAULT),
    operationId: operation.id,
    strikes: isStrike ? strikes + 1 : strikes,
    nextStrikeAt: isStrike ? facts.now + LASTING_FAULT * (strikes + 1) : nextStrikeAt,
  };
}

/** A refusal that any machine would have met is the pool's failure, and gives no verdict on this one. */
export function refusesMachine(failure: CloudFailure): boolean {
  return isLackOfRoom(failure) || failure.kind === "invalid";
}

type StartVerdict = { failure: CloudFailure; blamed: boolean } | undefined;

function startVerdict({ now, policy, found }: Observed, seen: SeenMachine, operation: Operation): StartVerdict {
  const { phase, failure } = operation;
  if (phase === "refused") return failure && refusesMachine(failure) ? { failure, blamed: false } : undefined;
  if (phase === "failed" && failure) {
    const own = seen.failure ?? failure;
    return { failure: isLackOfRoom(failure) && !isLackOfRoom(own) ? failure : own, blamed: true };
  }
  const timedOut = now >= operation.sentAt + policy.startTimeoutMs;
  if (!wasAccepted(operation) || seen.power !== "deallocated" || !(timedOut || now >= operation.expiresAt))
    return undefined;
  const message = timedOut
    ? `It did not start within ${formatDuration(policy.startTimeoutMs)}`
    : "Its start ended, and it is still deallocated";
  // A Spot machine may have started and been evicted between two reads.
  const blamed = timedOut && !(seen.spot ?? found.set.spot);
  return { failure: seen.failure ?? { kind: "machine", code: "StartTimeout", message }, blamed };
}
