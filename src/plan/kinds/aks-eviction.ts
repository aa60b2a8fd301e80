// Some writes let AKS evict pods from whichever nodes it likes, so they wait until any node could be emptied.
import type { Held } from "../../model/held.ts";
import { podName } from "../../model/kubernetes/objects.ts";
import { joinDoubt } from "../facts/cluster.ts";
import { inState } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { describeTenant } from "../facts/node-view.ts";
import { isHeldByProtection } from "../facts/parked.ts";
import { mayHoldPods } from "../facts/trouble.ts";
import { hold } from "../step.ts";
import { RECHECK } from "../timing.ts";

/** Why a setting, or the resuming of an upgrade, may not be written yet. */
export function heldByEviction(facts: Facts, what: string): Held | undefined {
  return waitingFor(facts, `${what} makes AKS evict pods, so it waits.`, podThatMustStay(facts));
}

/** Why the count may not be lowered yet. */
export function heldByAksChoice(facts: Facts, reason: string): Held | undefined {
  const unsettled = `${reason} AKS picks the nodes that go, so the count is lowered once every node has settled.`;
  if (!inState(facts, "starting", "draining", "unknown", "warming").every(isHeldByProtection))
    return hold("OperationInProgress", unsettled);
  const pinned = facts.machines.find(({ node }) => node?.scaleDownDisabled);
  const annotated = pinned && hold("DrainBlocked", `The Node of ${pinned.name} is annotated scale-down-disabled.`);
  const objection = podThatMustStay(facts) ?? runningJob(facts) ?? annotated;
  return waitingFor(facts, `${reason} AKS would pick the nodes that go, so the count waits.`, objection);
}

function waitingFor({ now }: Facts, preface: string, objection: Held | undefined): Held | undefined {
  return objection && hold(objection.reason, `${preface} ${objection.message}`, now + RECHECK.soon);
}

function podThatMustStay(facts: Facts): Held | undefined {
  const { nodes: view, spec } = facts;
  if (!spec.kubernetes) return undefined;
  if (!view) return hold("ClusterUnreadable", "The pods cannot be seen.");
  const reason = view.waitsForIdle ? "AwaitingIdle" : "DrainBlocked";
  for (const machine of facts.machines.filter(mayHoldPods)) {
    const tenant = view.immovableOn(machine.node);
    if (tenant) return hold(reason, `${describeTenant(tenant)}.`);
    const doubt = joinDoubt(facts, machine);
    if (doubt) return hold(reason, `The pods of ${machine.name} cannot be told. ${doubt}`);
  }
  return undefined;
}

/** Under autoscale, a Job that AKS evicts starts again and calls back the machine that went, without end. */
function runningJob({ nodes: view, machines }: Facts): Held | undefined {
  if (!view?.spec.autoscale) return undefined;
  const job = machines.flatMap(({ node }) => view.tenantsOf(node)).find(({ pod }) => pod.controller?.kind === "Job");
  return job && hold("AwaitingIdle", `Pod ${podName(job.pod)} belongs to a Job, which would start again.`);
}
