import { wantedProperties } from "../model/agent-pool/rules.ts";
import type { Held } from "../model/held.ts";
import type { AgentPool, ManagedCluster } from "../model/observation.ts";
import { type AgentPoolWrite, hasFailed } from "../model/operation.ts";
import type { Plan, PlanInput } from "../model/plan.ts";
import type { PoolRecord } from "../model/record.ts";
import type { AgentPoolId } from "../model/resource-id.ts";
import { MINUTE } from "../model/time.ts";
import { actionNote } from "./actions.ts";
import { backOff, heldByBackoff, isWaiting } from "./backoff.ts";
import { withHistory } from "./history.ts";
import { failureNote, newOperation, withReport } from "./operations.ts";
import { heldBySuspension } from "./requests/suspension-status.ts";
import { afterPut } from "./rules/agent-pool.ts";
import { createBody, updateBody } from "./settings/body.ts";
import { nextApplied } from "./settings/owned-keys.ts";
import { aksMemoryOf, hasFailedState, isBusy, settingsOf } from "./survey/agent-pool.ts";
import { targetOf } from "./target.ts";
import { blocked, withoutOffer } from "./unseen.ts";

/** An agent pool that is to be created, or that exists and has no scale set yet. */
export function planCreation(
  input: PlanInput,
  resource: AgentPoolId,
  seen: { cluster: ManagedCluster; agentPool?: AgentPool },
  mayAct: boolean,
): Plan {
  const { now, leaseMs } = input;
  const record = withoutOffer(settleCreation(input), "it has no scale set");
  const held = obstacle({ ...input, record }, seen);
  const soon: Held = {
    reason: "OperationInProgress",
    message: "The pool is being created.",
    lookAgainAt: now + leaseMs / 4,
  };
  if (held || !mayAct || record.operations.length > 0) return blocked(input, record, held ?? soon);

  const write = putOf({ ...input, record }, resource, seen.agentPool);
  const operation = { ...newOperation(write, 0, input), put: { count: write.count, lowers: false, differences: [] } };
  const reason = seen.agentPool ? "Its creation failed." : "The pool does not exist, and the spec says create.";
  const action = { operationId: operation.id, write, reason };
  const memory = aksMemoryOf(record);
  const applied = nextApplied({ wanted: wantedProperties(record.spec), live: {}, applied: {} });
  const aks = { ...memory, applied, ownsOutcome: true, putsRestoredAt: afterPut(memory.putsRestoredAt, now) };
  const plan = blocked(
    input,
    withHistory({ ...record, aks, operations: [operation] }, [actionNote(action)], input),
    soon,
  );
  return { ...plan, actions: [action] };
}

function settleCreation(input: PlanInput): PoolRecord {
  const { record, reports, now } = input;
  const operations = record.operations.map((operation) => withReport(operation, reports.get(operation.id), now));
  const over = operations.filter((operation) => hasFailed(operation) || now >= operation.expiresAt);
  const failure = over.find((operation) => operation.failure)?.failure;
  const { backoffs } = record.pacing;
  const pacing = failure
    ? { ...record.pacing, backoffs: { ...backoffs, update: backOff(backoffs.update, failure, input, MINUTE) } }
    : record.pacing;
  return withHistory(
    { ...record, pacing, operations: operations.filter((operation) => !over.includes(operation)) },
    over.flatMap(failureNote),
    input,
  );
}

function obstacle(
  { record, suspension, now, leaseMs }: PlanInput,
  { cluster, agentPool }: { cluster: ManagedCluster; agentPool?: AgentPool },
): Held | undefined {
  const { update } = record.pacing.backoffs;
  const lookAgainAt = now + 5 * MINUTE;
  if (suspension) return heldBySuspension(suspension, agentPool ? "" : " Resuming would create the pool.");
  if (record.forgettingSince !== undefined) return { reason: "Forgetting", message: "The pool is no longer managed." };
  if (cluster.stopped)
    return { reason: "PoolStopped", message: "The cluster is stopped. Start it to go on.", lookAgainAt };
  if (isBusy(cluster) || (agentPool && isBusy(agentPool))) {
    return {
      reason: "OperationInProgress",
      message: "AKS is at work, and the pool has no scale set yet.",
      lookAgainAt: now + leaseMs / 4,
    };
  }
  if (agentPool && !(hasFailedState(agentPool) && record.aks?.ownsOutcome)) {
    const message =
      "No scale set in the cluster's node group belongs to this pool. Only pools of type VirtualMachineScaleSets can be managed.";
    return { reason: "NoScaleSet", message, lookAgainAt };
  }
  return isWaiting(update, now) ? heldByBackoff("create the pool", update) : undefined;
}

function putOf(input: PlanInput, pool: AgentPoolId, from: AgentPool | undefined): AgentPoolWrite & { kind: "putPool" } {
  const { record, now } = input;
  const wanted = wantedProperties(record.spec);
  const count = targetOf({ ...record, desired: record.desired ?? wanted.count ?? 1 }, input, now)?.count;
  const properties = from
    ? updateBody({ ...settingsOf(record, from), differences: [], count: count ?? from.count })
    : createBody({ wanted, count });
  return { kind: "putPool", pool, properties, count: properties.count, from, fields: [] };
}
