// The last step: the record that is committed before any of a decision's calls is sent.
import type { CheckIn } from "../model/check-in.ts";
import { countsAgainstRateLimit } from "../model/ledger.ts";
import type { MachineRecord } from "../model/machine.ts";
import type { Rivalry } from "../model/pacing.ts";
import type { AgentAction } from "../model/pipelines.ts";
import type { Action, NodeAction, Plan } from "../model/plan.ts";
import type { PoolRecord } from "../model/record.ts";
import type { Instant } from "../model/time.ts";
import { refreshTargetOf } from "./demand/refresh.ts";
import type { Goal } from "./demand/target.ts";
import { lastZoneStep, nextZoneStep } from "./demand/zones.ts";
import { withAgentActions } from "./facts/agent-calls.ts";
import { leaving } from "./facts/counts.ts";
import type { Facts, Machine } from "./facts/facts.ts";
import { fingerprintsOf } from "./facts/fingerprints.ts";
import { lastReadOf } from "./facts/last-read.ts";
import { membersToRead } from "./facts/members.ts";
import { afterEntries } from "./facts/projection.ts";
import { shownStateOf } from "./facts/refresh.ts";
import { withHistory } from "./history.ts";
import { afterStopCalls } from "./kinds/calls.ts";
import type { Writes } from "./kinds/kind.ts";
import { advance } from "./ledger.ts";
import { nextPollOf, withOperations } from "./operations.ts";
import { limitAfterEndings } from "./removal/preview-limit.ts";
import { actionNote, describePlan, sideNotes, stopsMachines } from "./status/actions.ts";
import { remarksOf } from "./status/events.ts";
import { summarizeNodes } from "./status/nodes.ts";
import { watchProgress } from "./status/progress.ts";
import { historyOf, nextLookOf, reportOf } from "./status/report.ts";
import { shortfallOf } from "./status/shortfall.ts";
import { describeResuming, heldBySuspension } from "./status/suspension.ts";
import { keptMachines, workloadReport } from "./status/workloads.ts";
import { type Step, step, type Wait } from "./step.ts";
import { doubtWindowMs, RECHECK, shortestPollMs } from "./timing.ts";

export interface Decision extends Writes {
  /** The facts with the decision's entries opened or cancelled, and its machines starting. */
  readonly facts: Facts;
  readonly nodeActions: readonly NodeAction[];
  readonly agentActions: readonly AgentAction[];
  /** See `Clearance`. */
  readonly unread?: readonly Machine[];
}

/** A decision that may not be carried out still says what the pool waits for, and changes nothing else. */
export function recordPlan(before: Facts, goal: Goal, decided: Step<Decision>, mayAct: boolean): Plan {
  const decision = decided.value;
  const isFree = mayAct && !before.suspension;
  // Nobody has asked whether a rolling upgrade runs, and unknown is not "no".
  const needsUpgradeCheck = isFree && !before.upgradeChecked && decision.writes.some(stopsMachines);
  const acts = isFree && !needsUpgradeCheck;
  const { facts, actions } = acts ? afterWrites(decision) : { facts: before, actions: [] };
  const { nodeActions = [], agentActions = [] } = acts ? decision : {};
  const shortfall = shortfallOf(before, goal);
  const nodes = summarizeNodes(facts, goal, nodeActions);
  const { unread = [] } = decision;
  const planned = step(undefined, decided, !acts && leftUndone(before, decision), shortfall, nodes);
  const waits = step(undefined, planned, watchProgress(facts, goal, planned.held));
  const kept = keptMachines(facts, goal.target, waits.held);
  const report = { ...reportOf(facts, goal, waits.held, nodeActions), ...workloadReport(facts, goal.target, kept) };
  const zones = acts && decision.writes.some(({ growth }) => growth) && goal.target?.pods?.zoneStep?.zones;
  const zoneStep = zones ? nextZoneStep(facts, zones) : lastZoneStep(facts);
  const record: PoolRecord = {
    ...goal.authority.record,
    report,
    nextLookAt: nextLookOf(waits),
    nextPollAt: nextPollOf(facts.operations, facts),
    stopCallsRestoredAt: afterStopCalls(facts, acts ? decision.writes : []),
    lastRead: lastReadOf(facts),
    machines: machineRecords(facts, goal, kept, nodeActions),
    operations: facts.operations,
    ledger: facts.ledger,
    pacing: {
      ...facts.pacing,
      zoneStep,
      carrying: goal.target?.carrying,
      previewLimit: limitAfterEndings(facts),
      refreshTarget: refreshTargetOf(facts, goal.target),
    },
    aks: facts.aks,
    savings: facts.savings,
    scaleSetId: facts.scaleSetId,
    shortfall: shortfall.value,
    replacementName: facts.replacement?.name,
    nodes: nodes.value,
    fingerprints: fingerprintsOf(facts),
  };
  const notes = historyOf(facts, report, [...actions.map(actionNote), ...sideNotes({ nodeActions, agentActions })]);
  const needs = { needsUpgradeCheck, membersToRead: isFree ? membersToRead(decision.facts, unread) : [] };
  // A pool that is being forgotten has nothing more to say to waiting pods.
  const serving = goal.authority.forgetting ? undefined : goal.target;
  const remarks = acts ? remarksOf(facts, serving, { actions, nodeActions, held: waits.held }) : [];
  const calls = { actions, nodeActions, agentActions, restsOn: checkInsBehind(facts, actions) };
  return { record: withHistory(record, notes, facts), ...calls, held: report.held, remarks, ...needs };
}

/** A machine that has no row yet is given one, so that its first check-in and its removal exclude each other too. */
function checkInsBehind({ checkIns }: Facts, actions: readonly Action[]): CheckIn[] | undefined {
  if (!checkIns) return undefined;
  const stopped = actions.flatMap(({ write }) => ("machines" in write && write.kind !== "start" ? write.machines : []));
  return stopped.map(({ vmId }): CheckIn => checkIns.get(vmId) ?? { vmId }).filter(({ isUnreadable }) => !isUnreadable);
}

function leftUndone({ suspension, ifResumed, now, leaseMs }: Facts, decision: Decision): Wait {
  const { writes, nodeActions, agentActions } = decision;
  if (suspension) {
    const firstSteps = describePlan({ actions: writes, nodeActions, agentActions }).map(({ summary }) => summary);
    return heldBySuspension(suspension, describeResuming(ifResumed, firstSteps));
  }
  if (writes.length > 0) return now + RECHECK.atOnce;
  // The read is older than this pass's calls for Nodes and agents, so those show as still to do.
  return nodeActions.length + agentActions.length > 0 && now + shortestPollMs(leaseMs);
}

/** The facts with an operation for each write, and the entries that the writes carry marked as sent. */
function afterWrites(decision: Decision): { facts: Facts; actions: Action[] } {
  const { facts, writes } = decision;
  const { now, pacing } = facts;
  const [actions, operations] = withOperations(writes, facts);
  const stops = operations.filter(({ kind }) => kind !== "start");
  const calls = new Map(stops.flatMap(({ id, vmIds }) => vmIds.map((vmId) => [vmId, id])));
  const sending = leaving(facts).filter(({ machine }) => calls.has(machine.vmId));
  const sent = sending.map(({ entry }) =>
    advance(entry, { type: "send", operationId: calls.get(entry.machine.vmId) ?? "" }, now),
  );
  const automatic =
    sending.filter(({ entry }) => countsAgainstRateLimit(entry)).length + (writes.at(-1)?.lowersBy ?? 0);
  const removals = facts.policy.maxRemovalsPerHour < Infinity ? Array<Instant>(automatic).fill(now) : [];
  const rivalry = { ...pacing.rivalry, lastCorrection: correctionIn(decision) ?? pacing.rivalry.lastCorrection };
  const agentCalls = withAgentActions(pacing.agentCalls, decision.agentActions, facts.agentView?.source ?? "", now);
  const next = {
    ...afterEntries(facts, sent),
    operations: [...facts.operations, ...operations],
    pacing: { ...pacing, ...decision.pacing, removals: [...pacing.removals, ...removals], rivalry, agentCalls },
    aks: decision.aks ?? facts.aks,
  };
  return { facts: next, actions };
}

/** Which way a decision moves the pool's size, so that a rival's answer to it can be told. */
function correctionIn({ facts, writes }: Decision): Rivalry["lastCorrection"] {
  const opened = facts.ledger.slice(facts.record.ledger.length);
  // A machine from a standby pool can be outdated as it comes, and then a refresh takes it before scale-in does.
  const ofOthers = new Set(facts.machines.flatMap(({ vmId, boot }) => (boot?.by === "other" ? vmId : [])));
  const scalesIn = opened.some(
    ({ cause, state, machine }) =>
      state !== "done" && (cause === "scaleIn" || (cause === "outdated" && ofOthers.has(machine.vmId))),
  );
  if (writes.some(({ growth }) => growth && !growth.forParking)) return { direction: "up", at: facts.now };
  // A rival's machines may also have gone into the warm pool, and pushed others out of it.
  const { reversals, lastCorrection } = facts.pacing.rivalry;
  const trims = reversals.length > 0 && !lastCorrection && opened.some(({ cause }) => cause === "parkedLimit");
  if (scalesIn || trims || writes.some(({ put }) => put?.lowers)) return { direction: "down", at: facts.now };
  return facts.plannedStarts.size > 0 ? { direction: "up", at: facts.now } : undefined;
}

function machineRecords(
  { record, machines, now, leaseMs }: Facts,
  { target }: Goal,
  kept: ReadonlyMap<string, string>,
  nodeActions: readonly NodeAction[],
): MachineRecord[] {
  const before = new Map(record.machines.map(({ vmId, state }) => [vmId, state]));
  const unneeded = target?.pods?.unneededSince;
  const uncordoned = new Set(nodeActions.flatMap(({ kind, node }) => (kind === "unmark" ? node.name : [])));
  // A copy with fields blanked is several times faster than one that leaves them out, and stores the same.
  return machines.map((machine) => ({
    ...machine,
    state: shownStateOf(machine),
    since: before.get(machine.vmId) === shownStateOf(machine) ? machine.since : now,
    unneededSince: unneeded ? unneeded.get(machine.vmId) : machine.unneededSince,
    // An uncordon can land late, and no drain may rest on a cordon that it would take off.
    cordonedAt: uncordoned.has(machine.nodeName ?? "") ? now + doubtWindowMs(leaseMs) : machine.cordonedAt,
    keptBecause: kept.get(machine.vmId),
    seen: undefined,
    node: undefined,
    entry: undefined,
  }));
}
