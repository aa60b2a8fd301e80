import { wantedProperties } from "../../model/agent-pool/rules.ts";
import type { Held } from "../../model/held.ts";
import type { WithoutSet } from "../../model/observation.ts";
import type { PlanInput } from "../../model/plan.ts";
import { resourceOf } from "../../model/resource-id.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import { targetOf } from "../demand/target.ts";
import { aksMemoryOf, hasFailedState, isBusy, settingsOf } from "../facts/agent-pool.ts";
import { nextApplied } from "../facts/settings/owned-keys.ts";
import { hold, type Step, step } from "../step.ts";
import { creationPollMs, RECHECK } from "../timing.ts";
import { CLUSTER_STOPPED } from "./agent-pool.ts";
import { createBody, updateBody } from "./aks-body.ts";
import { afterPut } from "./aks-update.ts";
import type { Writes } from "./kind.ts";

/** The write that brings an agent pool into being. Absent for a pool that is neither there nor to be created. */
export function planCreation(input: PlanInput, observation: WithoutSet): Step<Writes> | undefined {
  const { record, now, leaseMs } = input;
  const pool = resourceOf(record.spec);
  const from = observation.kind === "bare" ? observation.agentPool : undefined;
  const cluster = observation.kind === "bare" ? observation.agentPool.cluster : observation.cluster;
  if (pool.kind !== "agentPool" || !cluster || !(from || record.spec.create)) return undefined;

  const wait = (held: Held): Step<Writes> => step({ writes: [] }, held);
  const underWay = (message: string): Held => hold("OperationInProgress", message, now + creationPollMs(leaseMs));
  const noSet =
    "No scale set in the cluster's node group belongs to this pool. Only pools of type VirtualMachineScaleSets can be managed.";
  const { update } = record.pacing.backoffs;
  if (cluster.stopped) return wait(hold("PoolStopped", CLUSTER_STOPPED, now + RECHECK.later));
  if (isBusy(cluster) || (from && isBusy(from)))
    return wait(underWay("AKS is at work, and the pool has no scale set yet."));
  if (from && !(hasFailedState(from) && record.aks?.ownsOutcome))
    return wait(hold("NoScaleSet", noSet, now + RECHECK.later));
  if (isWaiting(update, now)) return wait(heldByBackoff("create the pool", update));
  const creating = underWay("The pool is being created.");
  if (record.operations.length > 0) return wait(creating);

  const wanted = wantedProperties(record.spec);
  const size = targetOf({ ...record, desired: record.desired ?? wanted.count ?? 1 }, input).value?.count;
  const properties = from
    ? updateBody({ ...settingsOf(record, from), differences: [], count: size ?? from.count })
    : createBody({ wanted, count: size });
  const { count } = properties;
  const write = { kind: "putPool", pool, properties, count, from, fields: [] } as const;
  const reason = from ? "Its creation failed." : "The pool does not exist, and the spec says create.";
  const aks = { ...afterPut(aksMemoryOf(record), now), applied: nextApplied({ wanted, live: {}, applied: {} }) };
  return step({ writes: [{ write, reason, put: { count, lowers: false, differences: [] } }], aks }, creating);
}
