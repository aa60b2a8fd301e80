import type { Found, Observation } from "../model/observation.ts";
import type { Outcomes, Plan, PlanInput } from "../model/plan.ts";
import { resourceOf } from "../model/resource-id.ts";
import { clusterOf, policyOf } from "../model/spec/policy.ts";
import { SECOND } from "../model/time.ts";
import { describePlan } from "./actions.ts";
import { backOff } from "./backoff.ts";
import { planCreation } from "./creation.ts";
import type { Draft } from "./draft.ts";
import { concludeForgetting } from "./forgetting.ts";
import { podDemand } from "./nodes/demand.ts";
import { paceNodeActions, reportNodes, tendMarks } from "./nodes/upkeep.ts";
import { withOutcome } from "./operations.ts";
import { bindReplaced } from "./peers.ts";
import { finish } from "./report.ts";
import { followTags, mayPredateTags } from "./requests/declare.ts";
import { heldBySuspension, suspensionBySpec } from "./requests/suspension-status.ts";
import { decide } from "./rules/decide.ts";
import { publishShortfall } from "./rules/shortfall.ts";
import { watchProgress } from "./rules/stuck.ts";
import { withinAksLimits } from "./survey/agent-pool.ts";
import { survey } from "./survey/survey.ts";
import { type Target, targetOf } from "./target.ts";
import { planAbsent, planUnreadable } from "./unseen.ts";

/** What to do about a pool, and why anything is held back. Passes, dry runs and status all come through here. */
export function planPool(input: PlanInput): Plan {
  return planWith(input, input.suspension === undefined);
}

/** The record after a pass's calls were answered. What should happen next is left for the next pass. */
export function reviewPool(input: PlanInput, { writes, nodeFailure, cordoned = [] }: Outcomes): Plan {
  const { startTimeoutMs } = policyOf(input.record.spec);
  const operations = input.record.operations.map((operation) => {
    const outcome = writes.get(operation.id);
    return outcome ? withOutcome(operation, outcome, input.now, startTimeoutMs) : operation;
  });
  const { pacing } = input.record;
  const failure = nodeFailure && ({ kind: "transient", code: nodeFailure.kind, message: nodeFailure.message } as const);
  const backoffs = failure
    ? { ...pacing.backoffs, nodes: backOff(pacing.backoffs.nodes, failure, input) }
    : pacing.backoffs;
  const record = { ...input.record, operations, pacing: { ...pacing, backoffs } };
  // The observation is older than the calls, so it may not even be usable. Then the next pass reviews them.
  if (input.observation.kind !== "found")
    return { record: { ...record, nextLookAt: input.now }, actions: [], held: record.report.held };
  // Polls were applied when the plan was made.
  const plan = planWith({ ...input, record, reports: new Map() }, false);
  const machines = plan.record.machines.map((machine) =>
    cordoned.includes(machine.nodeName ?? "") ? { ...machine, cordonedAt: input.now } : machine,
  );
  return { ...plan, record: { ...plan.record, machines } };
}

function planWith(input: PlanInput, mayAct: boolean): Plan {
  const { observation } = input;
  if (observation.kind === "unreadable") return concludeForgetting(planUnreadable(input, observation.failure), input);
  if (observation.kind !== "found") return concludeForgetting(planMissing(input, observation, mayAct), input);
  if (mayPredateTags(input, observation.set)) {
    const message = "The scale set was read without the tag poolkeeper-enabled, which it had a moment ago";
    return planUnreadable(input, { kind: "transient", code: "TagMissing", message });
  }

  const declared = bindReplaced(followTags(input.record, observation.set, input), input.peers);
  // Tags that suspend the pool hold for all else that they change, such as a count to adopt or a pool to replace.
  const tagsSuspend = declared.spec.suspended && !input.record.spec.suspended;
  const suspension = tagsSuspend ? suspensionBySpec(declared) : input.suspension;
  const current = withOwnCluster({ ...input, record: declared, suspension });
  const { draft, target } = assess(current, observation);
  if (current.record.forgettingSince !== undefined) {
    draft.hold("Forgetting", "The pool is no longer managed, and is forgotten once its last calls have ended.");
    if (mayAct && draft.nodes) tendMarks(draft, draft.nodes);
  } else if (Boolean(declared.spec.suspended) !== Boolean(input.record.spec.suspended)) {
    // The tags have changed the suspension that this plan was given.
    draft.lookAgainAt(draft.now);
  } else if (mayAct) {
    decide(draft, target);
  } else {
    rehearse(draft, target);
  }
  if (draft.spec.kubernetes && !current.cluster) draft.lookAgainAt(draft.now);
  paceNodeActions(draft);
  reportNodes(draft);
  watchProgress(draft);
  const record = finish(draft, target);
  return concludeForgetting(
    { record, actions: draft.actions, nodeActions: draft.nodeActions, held: record.report.held },
    input,
  );
}

/** The spec may have come to name another cluster since the read, and the Nodes of the old one say nothing of it. */
function withOwnCluster(input: PlanInput): PlanInput {
  const named = clusterOf(input.record.spec);
  return named === undefined || named === input.cluster?.name ? input : { ...input, cluster: undefined };
}

function planMissing(input: PlanInput, observation: Observation & { kind: "absent" | "bare" }, mayAct: boolean): Plan {
  const { spec } = input.record;
  const resource = resourceOf(spec);
  const agentPool = observation.kind === "bare" ? observation.agentPool : undefined;
  const cluster = observation.kind === "bare" ? observation.agentPool.cluster : observation.cluster;
  const comingIntoBeing = resource.kind === "agentPool" && cluster && (agentPool || spec.create);
  return comingIntoBeing ? planCreation(input, resource, { cluster, agentPool }, mayAct) : planAbsent(input);
}

export function assess(input: PlanInput, found: Found): { draft: Draft; target?: Target } {
  const draft = survey(input, found);
  const target = withinAksLimits(
    targetOf(draft.record, { peers: input.peers, pods: (max) => podDemand(draft, max) }, input.now),
    found,
  );
  const { pacing } = draft;
  pacing.carrying =
    (target && (target.carried > 0 || (pacing.carrying && draft.counted().length > target.count))) || undefined;
  publishShortfall(draft, draft.record.forgettingSince === undefined ? target : undefined);
  return { draft, target };
}

/** Decides on a second draft, and keeps only what that one says about waiting. */
function rehearse(draft: Draft, target: Target | undefined): void {
  const rehearsal = survey({ ...draft.input, upgradeChecked: true }, draft.found);
  decide(rehearsal, target);
  paceNodeActions(rehearsal);
  draft.held.push(...rehearsal.held);
  draft.lookAgainAt(rehearsal.nextLookAt);
  const { suspension } = draft.input;
  if (suspension) draft.held.push(heldBySuspension(suspension, outlook(rehearsal)));
  else if (rehearsal.actions.length > 0) draft.lookAgainAt(draft.now + SECOND);
  // The snapshot is older than this pass's calls to the cluster, so those show as still to do.
  else if (rehearsal.nodeActions.length > 0) draft.lookAgainAt(draft.now + draft.input.leaseMs / 6);
}

function outlook(rehearsal: Draft): string {
  return ` Resuming would ${
    describePlan(rehearsal)
      .map(({ summary }) => summary)
      .join("; ") || "change nothing"
  }.`;
}
