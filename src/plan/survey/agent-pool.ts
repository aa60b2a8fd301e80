import { wantedProperties } from "../../model/agent-pool/rules.ts";
import { compareVersions } from "../../model/agent-pool/version.ts";
import { isLackOfRoom } from "../../model/failure.ts";
import type { MachineRecord } from "../../model/machine.ts";
import type { AgentPool, Found } from "../../model/observation.ts";
import type { Operation, PoolPut } from "../../model/operation.ts";
import type { AksMemory, PoolRecord } from "../../model/record.ts";
import { backOff, isWaiting } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import { applyBreaker, countWrite, forgetMended } from "../settings/breaker.ts";
import { diffSettings, type PoolSettings } from "../settings/diff.ts";
import { nextApplied } from "../settings/owned-keys.ts";
import type { Target } from "../target.ts";
import { noteMissingMachines } from "./growth.ts";

export function aksMemoryOf({ aks }: PoolRecord): AksMemory {
  return aks ?? { applied: {}, breaker: [] };
}

export function rememberAks({ record }: Draft, changes: Partial<AksMemory>): void {
  record.aks = { ...aksMemoryOf(record), ...changes };
}

export function settingsOf(record: PoolRecord, { properties, cluster }: AgentPool): PoolSettings {
  return {
    wanted: wantedProperties(record.spec),
    live: properties,
    applied: aksMemoryOf(record).applied,
    controlPlaneVersion: cluster.version,
  };
}

export function hasFailedState({ provisioningState }: { provisioningState: string }): boolean {
  return provisioningState === "Failed" || provisioningState === "Canceled";
}

/** A state that we don't know counts as busy. */
export function isBusy(resource: { provisioningState: string }): boolean {
  return resource.provisioningState !== "Succeeded" && !hasFailedState(resource);
}

export function isStopped({ stopped, cluster }: AgentPool): boolean {
  return stopped || cluster.stopped;
}

/** AKS refuses to empty a system pool, whatever the spec allows. */
export function fewestNodes({ agentPool }: Found): number {
  return agentPool?.properties.mode === "System" ? 1 : 0;
}

export function withinAksLimits(target: Target | undefined, found: Found): Target | undefined {
  const fewest = fewestNodes(found);
  if (!target || target.min >= fewest) return target;
  const raised = target.count < fewest && { count: fewest, reason: "the least that a system pool may have" };
  return { ...target, min: fewest, max: Math.max(target.max, fewest), ...raised };
}

/** Also an upgrade that failed halfway: its surge nodes are not a surplus, and any PUT would resume it. */
export function isUpgrading({ agentPool, machines }: Found, record: PoolRecord): boolean {
  if (!agentPool) return false;
  if ([agentPool, agentPool.cluster].some(({ provisioningState }) => provisioningState.startsWith("Upgrading")))
    return true;
  const { orchestratorVersion: asked, currentOrchestratorVersion: running } = agentPool.properties;
  const versionBehind = typeof asked === "string" && typeof running === "string" && compareVersions(asked, running) > 0;
  const surged =
    !record.aks?.ownsOutcome && machines.filter(({ power }) => power === "running").length > agentPool.count;
  return hasFailedState(agentPool) && (versionBehind || surged);
}

/** The machines that AKS's `count` stands for: all but the parked, and those on their way out. */
export function activeNodes(draft: Draft): number {
  const isActive = ({ stage }: MachineRecord): boolean =>
    stage !== "parked" && stage !== "parking" && stage !== "deleting";
  // A machine whose start failed counts as parked for us, but AKS sees that it is not deallocated.
  const stopped = draft.machines.filter(({ stage, seen }) => stage === "parked" && seen.power === "stopped");
  return draft.machines.filter(isActive).length + stopped.length + draft.unlisted.filter(isActive).length;
}

/** A pool PUT, until the reads show what it did. */
export function settlePut(draft: Draft, operation: Operation, put: PoolPut): Operation | undefined {
  const { phase, failure, growth } = operation;
  const { backoffs } = draft.pacing;
  if (failure && (!growth || (put.differences.length > 0 && !isLackOfRoom(failure))))
    backoffs.update = backOff(backoffs.update, failure, draft);
  const ended = phase === "succeeded" || phase === "lost";
  if (ended) rememberAks(draft, { breaker: countWrite(aksMemoryOf(draft.record).breaker, put.differences) });
  const pool = draft.found.agentPool;
  const shows = pool && !isBusy(pool) && (!put.etag || pool.etag !== put.etag);
  const reached = activeNodes(draft) === put.count;
  if (phase === "succeeded" && reached) backoffs.update = undefined;
  if (draft.now >= operation.expiresAt) {
    noteMissingMachines(draft, operation);
    const message = `AKS accepted a count of ${put.count}, and the pool has ${activeNodes(draft)} nodes`;
    if (put.lowers && ended && !reached)
      backoffs.update = backOff(backoffs.update, { kind: "transient", code: "NoEffect", message }, draft);
    return undefined;
  }
  if (phase === "refused" || (ended && shows && (reached || !(growth || put.lowers)))) return undefined;
  return { ...operation, failure: undefined, put: ended ? { ...put, differences: [] } : put };
}

/** Our calls to AKS that it may still be working on, or has yet to show. */
export function unresolvedPoolCalls(draft: Draft): Operation[] {
  return draft.operations.filter(({ kind, phase }) => (kind === "putPool" || kind === "delete") && phase !== "failed");
}

export function trackAgentPool(draft: Draft, pool: AgentPool): void {
  const { record, now, pacing } = draft;
  const memory = aksMemoryOf(record);
  const settings = settingsOf(record, pool);
  const found = diffSettings(settings);
  const writeUnresolved = unresolvedPoolCalls(draft).length > 0;
  const atRest = !writeUnresolved && !isBusy(pool);
  const breaker = writeUnresolved ? memory.breaker : forgetMended(memory.breaker, found, pool.properties);
  const countBefore = memory.parkedDeletes?.countBefore;
  draft.differences = applyBreaker(found, breaker);
  record.scaleSetId = draft.found.set.resource.id;
  rememberAks(draft, {
    breaker,
    applied: nextApplied({ ...settings, writeUnresolved }),
    busySince: isBusy(pool) || isBusy(pool.cluster) || draft.found.upgrading ? (memory.busySince ?? now) : undefined,
    ownsOutcome:
      atRest && !hasFailedState(pool) && !isWaiting(pacing.backoffs.update, now) ? undefined : memory.ownsOutcome,
    parkedDeletes: atRest && countBefore !== undefined ? verdictOn(draft, pool, countBefore) : memory.parkedDeletes,
  });
}

function verdictOn(draft: Draft, pool: AgentPool, countBefore: number): AksMemory["parkedDeletes"] {
  if (pool.count !== countBefore) return { verdict: "moveCount" };
  // A delete that came to nothing proves nothing.
  return draft.openEntries().some(({ cause }) => cause === "parkedLimit") ? undefined : { verdict: "harmless" };
}
