// What AKS shows of an agent pool. For a scale set, each of these gives the answer that holds nothing back.
import { wantedProperties } from "../../model/agent-pool/rules.ts";
import { compareVersions } from "../../model/agent-pool/version.ts";
import { type CloudFailure, isLackOfRoom } from "../../model/failure.ts";
import { isOpen } from "../../model/ledger.ts";
import type { MachineRecord } from "../../model/machine.ts";
import type { AgentPool, Found, WithoutSet } from "../../model/observation.ts";
import { hasEnded, type Operation, type PoolPut } from "../../model/operation.ts";
import type { AksMemory, PoolRecord } from "../../model/record.ts";
import { isWaiting } from "../backoff.ts";
import { noEffect, type Settled } from "../operations.ts";
import type { Facts, Machine, Tracked } from "./facts.ts";
import { missingMachines } from "./growth.ts";
import { applyBreaker, countWrite, forgetMended } from "./settings/breaker.ts";
import { diffSettings, type PoolSettings } from "./settings/diff.ts";
import { nextApplied } from "./settings/owned-keys.ts";

export function aksMemoryOf({ aks }: Pick<PoolRecord, "aks">): AksMemory {
  return aks ?? { applied: {}, breaker: [] };
}

export function settingsOf(pool: Pick<PoolRecord, "spec" | "aks">, { properties, cluster }: AgentPool): PoolSettings {
  const { applied } = aksMemoryOf(pool);
  return { wanted: wantedProperties(pool.spec), live: properties, applied, controlPlaneVersion: cluster.version };
}

export function hasFailedState({ provisioningState }: { provisioningState: string }): boolean {
  return provisioningState === "Failed" || provisioningState === "Canceled";
}

/** A state that we don't know counts as busy. */
export function isBusy(resource: { provisioningState: string }): boolean {
  return resource.provisioningState !== "Succeeded" && !hasFailedState(resource);
}

export function isStopped({ agentPool }: Found): boolean {
  return agentPool !== undefined && (agentPool.stopped || agentPool.cluster.stopped);
}

export function isBeingCreated(seen: Found | WithoutSet): boolean {
  return seen.kind !== "absent" && seen.agentPool?.provisioningState === "Creating";
}

export function takesNoNewNodes({ agentPool, upgrading }: Found): boolean {
  return agentPool !== undefined && (agentPool.stopped || upgrading);
}

/** While AKS is at work, the machines are on their way to this count. */
export function countUnderWay({ agentPool, upgrading }: Found): number | undefined {
  return agentPool && (upgrading || isBusy(agentPool)) ? agentPool.count : undefined;
}

/** AKS brings nodes back or replaces them under the same count, as in a start or a reimage. That is nobody's scaling. */
export function isRenewingNodes(facts: Tracked): boolean {
  const pool = facts.found.agentPool;
  const { busySince, wasStopped } = aksMemoryOf(facts.record);
  return (
    pool !== undefined && (isBusy(pool) || busySince !== undefined || wasStopped === true) && keepsCount(facts, pool)
  );
}

function keepsCount({ found, record }: Tracked, pool: AgentPool): boolean {
  const weResize = record.operations.some(({ growth, put, kind }) => growth || put?.lowers || kind === "delete");
  return isStopped(found) || (pool.count === record.aks?.restingCount && !weResize);
}

/** Whether deleting a parked machine moves a count. Nobody documents it for AKS, so it is unknown until we have seen. */
export function parkedDeleteVerdict({ found, aks }: Facts): "harmless" | "moveCount" | undefined {
  return found.agentPool ? aks?.parkedDeletes?.verdict : "harmless";
}

/** Also an upgrade that failed halfway: its surge nodes are not a surplus, and any PUT would resume it. */
export function isUnderUpgrade({ agentPool, machines, upgrading }: Found, { aks }: PoolRecord): boolean {
  if (upgrading || !agentPool) return upgrading;
  if ([agentPool, agentPool.cluster].some(({ provisioningState }) => provisioningState.startsWith("Upgrading")))
    return true;
  const { orchestratorVersion: asked, currentOrchestratorVersion: running } = agentPool.properties;
  const versionBehind = typeof asked === "string" && typeof running === "string" && compareVersions(asked, running) > 0;
  const surged = !aks?.ownsOutcome && machines.filter(({ power }) => power === "running").length > agentPool.count;
  return hasFailedState(agentPool) && (versionBehind || surged);
}

/** A failed upgrade of ours leaves its surge nodes, which become a surplus. */
export function hasUpgradeJustFailed({ found: { agentPool, upgrading }, record }: Tracked): boolean {
  return Boolean(record.pacing.upgrading && !upgrading && agentPool && hasFailedState(agentPool));
}

/** The machines that AKS's `count` stands for: all but the parked, and those on their way out. */
export function activeNodes({ machines, unlisted }: Tracked): number {
  const isActive = ({ stage }: MachineRecord): boolean => !["parked", "parking", "deleting"].includes(stage);
  // AKS goes by power: a failed start can leave a parked machine stopped, and a failed new one can be deallocated.
  const isCounted = (machine: Machine): boolean => {
    if (machine.stage === "parked") return machine.seen.power === "stopped";
    return machine.stage === "failed" ? machine.seen.power !== "deallocated" : isActive(machine);
  };
  return machines.filter(isCounted).length + unlisted.filter(isActive).length;
}

/** Unless its mode is Deallocate, AKS deletes parked nodes when it scales. */
export function parkedThatAksMayDelete({ found: { agentPool }, machines }: Tracked): MachineRecord[] {
  const isScaling = agentPool && isBusy(agentPool) && agentPool.properties.scaleDownMode !== "Deallocate";
  return isScaling ? machines.filter(({ stage }) => stage === "parked" || stage === "parking") : [];
}

/** A pool PUT is kept until the reads show what it did. */
export function settlePut(facts: Tracked, operation: Operation, put: PoolPut): Settled {
  const { phase, failure, growth } = operation;
  const pool = facts.found.agentPool;
  const ended = hasEnded(operation);
  const reached = activeNodes(facts) === put.count;
  const backoffs: ["update", CloudFailure | undefined][] = [];
  if (failure && (!growth || (put.differences.length > 0 && !isLackOfRoom(failure))))
    backoffs.push(["update", failure]);
  if (phase === "succeeded" && reached) backoffs.push(["update", undefined]);
  if (facts.now >= operation.expiresAt) {
    const message = `AKS accepted a count of ${put.count}, and the pool has ${activeNodes(facts)} nodes`;
    if (put.lowers && ended && !reached) backoffs.push(["update", noEffect(message)]);
    return { backoffs: [...backoffs, ...missingMachines(operation)] };
  }
  const shows = pool && !isBusy(pool) && (!put.etag || pool.etag !== put.etag);
  if (phase === "refused" || (ended && shows && (reached || !(growth || put.lowers)))) return { backoffs };
  return { kept: { ...operation, failure: undefined, put: ended ? { ...put, differences: [] } : put }, backoffs };
}

/** Our calls to AKS that it may still be working on, or has yet to show. */
export function unresolvedPoolCalls({ operations }: Tracked): Operation[] {
  return operations.filter(({ kind, phase }) => (kind === "putPool" || kind === "delete") && phase !== "failed");
}

type AksFacts = Pick<Facts, "aks" | "differences" | "scaleSetId">;

/** `unsettled`: the operations before those that are over were dropped. */
export function trackAgentPool(facts: Tracked, unsettled: readonly Operation[]): AksFacts {
  const { record, found, now } = facts;
  const pool = found.agentPool;
  if (!pool) return { differences: [] };
  const memory = aksMemoryOf(record);
  const settings = settingsOf(record, pool);
  const differences = diffSettings(settings);
  const writeUnresolved = unresolvedPoolCalls(facts).length > 0;
  const atRest = !writeUnresolved && !isBusy(pool);
  const endedPuts = unsettled.filter(hasEnded).map(({ put }) => put?.differences ?? []);
  const written = endedPuts.reduce(countWrite, memory.breaker);
  const breaker = writeUnresolved ? written : forgetMended(written, differences, pool.properties);
  const isHealthy = atRest && !hasFailedState(pool) && !isWaiting(facts.pacing.backoffs.update, now);
  const countBefore = atRest ? memory.parkedDeletes?.countBefore : undefined;
  const aks = {
    ...memory,
    breaker,
    applied: nextApplied({ ...settings, writeUnresolved }),
    busySince: isBusy(pool) || isBusy(pool.cluster) || found.upgrading ? (memory.busySince ?? now) : undefined,
    wasStopped: isStopped(found) || undefined,
    restingCount: keepsCount(facts, pool) ? memory.restingCount : atRest ? pool.count : undefined,
    ownsOutcome: isHealthy ? undefined : memory.ownsOutcome,
    parkedDeletes: countBefore === undefined ? memory.parkedDeletes : verdictOn(facts, pool.count !== countBefore),
  };
  return { aks, differences: applyBreaker(differences, breaker), scaleSetId: found.set.resource.id };
}

function verdictOn({ ledger }: Tracked, countMoved: boolean): AksMemory["parkedDeletes"] {
  if (countMoved) return { verdict: "moveCount" };
  // A delete that came to nothing proves nothing.
  return ledger.some((entry) => isOpen(entry) && entry.cause === "parkedLimit") ? undefined : { verdict: "harmless" };
}
