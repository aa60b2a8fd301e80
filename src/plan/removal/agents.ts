// Keeps Azure Pipelines agents in step with the ledger, and removes those of machines that are gone.
import { take } from "../../model/collections.ts";
import { isPoweredOn } from "../../model/machine.ts";
import type { AgentAction, AgentCall, AgentRef } from "../../model/pipelines.ts";
import { heldByBackoff, isWaiting } from "../backoff.ts";
import { settlesAt } from "../facts/agent-calls.ts";
import { type AgentView, hostNamesOf, lastCallFor } from "../facts/agents.ts";
import { machinesInDoubt } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { listingInDoubt, unexplainedGap } from "../facts/listing.ts";
import { heldByUnreadAgents } from "../status/agents.ts";
import { type Step, step, type Wait } from "../step.ts";
import { nextReadAt } from "../streak.ts";
import { agentSettlesMs, RECHECK, UNEXPLAINED_GAP_WAIT } from "../timing.ts";

/** They are sent inside the write window, and Azure DevOps delays a caller who sends many. */
const MOST_AGENT_ACTIONS = 50;

export function tendAgents(facts: Facts): Step<AgentAction[]> {
  const { agentView: view, record, readAt, now } = facts;
  if (!view) return step([]);
  const isManaged = ({ source }: Pick<AgentView, "source">): boolean =>
    source !== undefined && source === view.source && record.forgettingSince === undefined;
  const calls = [...view.calls.values()];
  const released = calls.filter((call) => call.isOurs && !isManaged(call));
  const managed = isManaged(view) ? [ofMachines, ofLostMachines, ofDeletedMachines].map((of) => of(facts, view)) : [];
  const wanted = [...release(facts, released), ...managed.flatMap(({ value }) => value)];
  const paced = wanted.map((action) => whenDue(facts, action));
  // A call that may yet land can undo what the next read shows, or show that it was not needed.
  const settling = calls.filter((call) => call.unanswered > 0 || readAt < settlesAt(call, facts));
  return step(
    take(
      paced.flatMap(({ value }) => value ?? []),
      MOST_AGENT_ACTIONS,
    ),
    managed,
    paced,
    settling.map((call) => call.isOurs && Math.max(settlesAt(call, facts), now + RECHECK.atOnce)),
  );
}

/** A removal is over once its machine is seen parked, while its call may still land on a machine that was started again. */
function beingStopped(facts: Facts): Set<string> {
  const leaving = facts.machines.filter(
    ({ entry, stage }) => (entry && entry.state !== "pending") || stage === "parking" || stage === "deleting",
  );
  return new Set([...leaving.map(({ vmId }) => vmId), ...machinesInDoubt(facts, "deallocate", "delete")]);
}

function refOf({ organization, poolId, id, name }: AgentRef): AgentRef {
  return { organization, poolId, id, name };
}

function ofMachines(facts: Facts, { byMachine, calls }: AgentView): Step<AgentAction[]> {
  const stopping = beingStopped(facts);
  const staysAtWork = ({ vmId, seen }: Machine): boolean => isPoweredOn(seen) && !stopping.has(vmId);
  if (!byMachine) {
    // A new machine that reuses a name takes over that agent, disabled as it is.
    const ours = [...calls.values()].filter(({ isOurs }) => isOurs);
    const disabled = new Set(ours.flatMap(({ vmId, agent }) => [vmId, ...hostNamesOf(agent)]));
    const isDisabled = (machine: Machine): boolean =>
      [machine.vmId, ...hostNamesOf(machine)].some((name) => disabled.has(name));
    const waiting = facts.machines.some((machine) => staysAtWork(machine) && isDisabled(machine));
    return step([], waiting && heldByUnreadAgents(facts));
  }
  const actions = facts.machines.flatMap((machine) =>
    (byMachine.get(machine.vmId) ?? []).flatMap((listed): AgentAction | [] => {
      const { vmId, entry } = machine;
      const agent = refOf(listed);
      if (listed.isEnabled)
        return entry && entry.state !== "pending" ? { kind: "disable", agent, vmId, reason: entry.reason } : [];
      const isDue = lastCallFor(facts, agent)?.isOurs && staysAtWork(machine);
      return isDue ? { kind: "enable", agent, vmId, reason: "Its machine is at work again." } : [];
    }),
  );
  // Jobs wait for an agent that is to be enabled.
  return step(actions.toSorted((a, b) => Number(b.kind === "enable") - Number(a.kind === "enable")));
}

/** This is the last pass to know the name of a machine that went by itself. Disabling its agent makes that ours to remove. */
function ofLostMachines(facts: Facts, { byMachine }: AgentView): Step<AgentAction[]> {
  const known = new Set([...facts.machines, ...facts.unlisted].map(({ vmId }) => vmId));
  const lost = [...(byMachine ?? [])].filter(([vmId]) => !known.has(vmId));
  const mayBeListedShort = unexplainedGap(facts) > 0;
  const actions = lost.flatMap(([vmId, agents]) =>
    agents
      .filter(({ isEnabled, isOnline }) => isEnabled && !(isOnline && mayBeListedShort))
      .map((agent): AgentAction => ({ kind: "disable", agent: refOf(agent), vmId, reason: "Its machine is gone." })),
  );
  return step(actions, lost.length > 0 && facts.now + RECHECK.later);
}

/** With no agent registered Azure Pipelines fails a job instead of queueing it, so the newest stays while it is the last. */
function ofDeletedMachines(facts: Facts, { byMachine, unmatched, calls }: AgentView): Step<AgentAction[]> {
  if (!byMachine) {
    const listed = new Set(facts.machines.map(({ vmId }) => vmId));
    const orphans = [...calls.values()].filter(({ isOurs, vmId }) => isOurs && !listed.has(vmId));
    return step([], orphans.length > (listed.size > 0 ? 0 : 1) && facts.now + RECHECK.afterPerson);
  }
  const left = unmatched.flatMap((agent) => {
    const call = lastCallFor(facts, agent);
    return call?.isOurs ? { agent, call } : [];
  });
  const [newest] = left.filter(({ call }) => call.kind !== "remove").sort((a, b) => b.agent.id - a.agent.id);
  const needless = left.filter((each) => byMachine.size > 0 || each !== newest);
  // A parked machine that a listing lacks could never register again. An agent that is online has a machine, whatever that says.
  const isListedWhole = !listingInDoubt(facts) && !facts.pacing.gap?.unexplained;
  const dead = needless.filter(({ agent }) => isListedWhole && !agent.isOnline && !agent.isAssigned);
  const actions = dead.map(
    ({ call: { agent, vmId } }): AgentAction => ({ kind: "remove", agent, vmId, reason: "Its machine is gone." }),
  );
  const short = facts.pacing.gap?.streak;
  const readAgain = [facts.now + RECHECK.later, short && nextReadAt(short, UNEXPLAINED_GAP_WAIT, facts)];
  return step(actions, dead.length < needless.length && readAgain);
}

/** Nobody else would know to enable these, so it is done without a read, for parked machines too. */
function release(facts: Facts, calls: readonly AgentCall[]): AgentAction[] {
  const stopping = beingStopped(facts);
  const reason = "Its agent pool is no longer managed.";
  return calls.flatMap(({ agent, vmId }) => (stopping.has(vmId) ? [] : { kind: "enable", agent, vmId, reason }));
}

/** No call is sent while an opposite one may still land, or before a read could show the last one of its kind. */
function whenDue(facts: Facts, action: AgentAction): Step<AgentAction | undefined> {
  const { readAt, now, leaseMs } = facts;
  const last = lastCallFor(facts, action.agent);
  const wait = (until: Wait): Step<undefined> => step(undefined, until);
  if (!last) return step(action);
  if (last.kind !== action.kind) return last.unanswered > 0 ? wait(settlesAt(last, facts)) : step(action);
  if (isWaiting(last.retry, now))
    return wait(heldByBackoff(`${action.kind} the agent ${action.agent.name}`, last.retry));
  const shownAt = last.at + agentSettlesMs(leaseMs);
  return readAt < shownAt ? wait(Math.max(shownAt, now + RECHECK.atOnce)) : step(action);
}
