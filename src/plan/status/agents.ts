import { describeFailure } from "../../model/failure.ts";
import { DETAILS_MARK, type Held } from "../../model/held.ts";
import type { Instant } from "../../model/time.ts";
import { namesOf } from "../../model/wording.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { hold, soonestAhead, type Wait } from "../step.ts";
import { RECHECK, shortestPollMs, UNKNOWN_REPORTED_AFTER } from "../timing.ts";

/** By when the machine's agent should have come online. */
export function agentDueAt({ policy }: Facts, { boot, stageSince }: Machine): Instant {
  return (boot?.seenAt ?? boot?.at ?? stageSince) + policy.startTimeoutMs;
}

export function heldByUnreadAgents({ agents, agentView, now, leaseMs }: Facts): Held {
  const failure = agents && agents.source === agentView?.source && !agents.agents.ok && agents.agents.failure;
  if (!failure)
    return hold("NotReadAfresh", "The pool's agents have not been read yet.", now + shortestPollMs(leaseMs));
  const message =
    "The agents cannot be read from Azure Pipelines, so none is enabled and no running machine is stopped. If that lasts, run `poolkeeper doctor`.";
  const lookAgainAt = failure.retryAt ?? now + (failure.kind === "transient" ? RECHECK.soon : RECHECK.later);
  return hold("AgentsUnreadable", `${message}${DETAILS_MARK}${describeFailure(failure)}`, lookAgainAt);
}

export function drainsUnderJob({ entry, agent }: Machine): boolean {
  return entry?.state === "draining" && agent?.state === "busy";
}

export function awaitedAgents({ agentView, machines }: Facts): number[] | undefined {
  const agents = machines.filter(drainsUnderJob).flatMap(({ vmId }) => agentView?.byMachine?.get(vmId) ?? []);
  return agents.length > 0 ? agents.flatMap(({ id, isAssigned }) => (isAssigned ? id : [])) : undefined;
}

/** Reports the machines that count toward the target and can take no job. */
export function watchAgents(facts: Facts): Wait {
  const { agentView, machines, spec, now } = facts;
  const running = machines.filter(({ state }) => state === "running");
  if (!agentView?.byMachine) return spec.demand?.azurePipelines && watchUnreadAgents(facts, running);
  const disabled = running.filter(({ agent }) => agent?.isDisabledByOthers);
  const offline = running.filter(({ agent }) => !agent?.isOnline);
  const late = offline.filter((machine) => now >= agentDueAt(facts, machine));
  const byOthers = `Someone else disabled the agent of ${namesOf(disabled)}, so it runs and takes no job. Enable the agent, or remove the machine.`;
  const missing = `No agent with the computer name of ${namesOf(late)} is online, so it runs and takes no job. Start the agent, or remove the machine.`;
  return [
    disabled.length > 0 && hold("AgentUnavailable", byOthers, now + RECHECK.afterPerson),
    late.length > 0 && hold("AgentUnavailable", missing, now + RECHECK.afterPerson),
    soonestAhead(
      offline.map((machine) => agentDueAt(facts, machine)),
      now,
    ),
  ];
}

function watchUnreadAgents(facts: Facts, running: readonly Machine[]): Wait {
  const { machines, now } = facts;
  const isUntoldForLong = ({ stage, seen, stageSince }: Machine): boolean =>
    stage === "unknown" && seen.power === "running" && now >= stageSince + UNKNOWN_REPORTED_AFTER;
  // Nothing tells when agents can be read again, and that of a running machine may be down.
  return machines.some(isUntoldForLong) ? heldByUnreadAgents(facts) : running.length > 0 && now + RECHECK.afterPerson;
}
