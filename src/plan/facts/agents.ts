// Which Azure Pipelines agents are on which machine, and what they show of it.
import { groupBy } from "../../model/collections.ts";
import type { MachineName, MachineRecord } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import {
  type AgentCall,
  type AgentRef,
  agentKey,
  type MachineAgent,
  type PipelineAgent,
  pipelinesSourceOf,
} from "../../model/pipelines.ts";
import type { PlanInput } from "../../model/plan.ts";
import { BLIND_SPELL } from "../timing.ts";
import { settleAgentCalls, settlesAt } from "./agent-calls.ts";

export interface AgentView {
  /** The key of the source, while the spec has one. */
  readonly source?: string;
  /** By `vmId`, for each machine that has any. Absent if the agents were not read. */
  readonly byMachine?: ReadonlyMap<string, readonly PipelineAgent[]>;
  /** Those that have the name of no machine that we know. */
  readonly unmatched: readonly PipelineAgent[];
  /** The pool's machines are known to register agents under names that we can match. */
  readonly namesMatch: boolean;
  /** By `agentKey`. */
  readonly calls: ReadonlyMap<string, AgentCall>;
}

type Viewed = PlanInput & { readonly agentView?: AgentView };

/** Nothing for a pool that has no agents, and has none left to enable. */
export function agentViewOf(input: PlanInput, found: Found): AgentView | undefined {
  const { record, agents: reading } = input;
  const source = pipelinesSourceOf(record.spec)?.key;
  if (!source && !record.pacing.agentCalls) return undefined;
  const listed = reading && reading.source === source && reading.agents.ok ? reading.agents.value : undefined;
  const calls = new Map(settleAgentCalls(input, source, listed).map((call) => [agentKey(call.agent), call]));
  // A pool at zero still has its call for the agent that it keeps.
  const hasCalled = [...calls.values()].some((call) => call.source === source);
  const wasMatched = hasCalled || record.machines.some(({ agent }) => agent?.isMatched);
  if (!listed) return { source, unmatched: [], namesMatch: wasMatched, calls };

  // A listing may lack a machine, or a parked one's computer name. A name that is used again is the later machine's.
  const absent = record.pacing.absences?.flatMap(({ machine }) => machine ?? []) ?? [];
  const machines: MachineName[] = [...absent, ...record.machines, ...found.machines];
  const vmIds = new Map(machines.flatMap((machine) => hostNamesOf(machine).map((name) => [name, machine.vmId])));
  const grouped = groupBy(listed, (agent) =>
    hostNamesOf(agent)
      .map((name) => vmIds.get(name))
      .find(Boolean),
  );
  const byMachine = new Map([...grouped].flatMap(([vmId, agents]) => (vmId ? [[vmId, agents]] : [])));
  const unmatched = grouped.get(undefined) ?? [];
  const namesMatch = byMachine.size > 0 || (hasCalled && !unmatched.some(({ isOnline }) => isOnline));
  return { source, byMachine, unmatched, namesMatch, calls };
}

export function hostNamesOf({ computerName, name }: { computerName?: string; name: string }): string[] {
  const host = computerName?.toLowerCase().replace(/\..*/, "");
  return host ? [host, name.toLowerCase()] : [name.toLowerCase()];
}

export function lastCallFor({ agentView }: Viewed, agent: AgentRef): AgentCall | undefined {
  return agentView?.calls.get(agentKey(agent));
}

export function trackAgent(facts: Viewed, vmId: string, previous?: MachineRecord): MachineAgent | undefined {
  const { agentView: view, readAt, now } = facts;
  if (!view?.source) return undefined;
  if (!view.byMachine) return { state: "unknown", isMatched: previous?.agent?.isMatched };
  const agents = view.byMachine.get(vmId);
  if (!agents) return { state: mayHideAgent(view) ? "unknown" : "none" };

  const calls = agents.flatMap((agent) => lastCallFor(facts, agent) ?? []);
  const isBusy = agents.some(({ isAssigned }) => isAssigned);
  const mayBeEnabled = calls.some((call) => call.kind === "enable" && readAt < settlesAt(call, facts));
  const isDisabled = !agents.some(({ isEnabled }) => isEnabled) && !mayBeEnabled;
  const { quietSince = now } = previous?.agent ?? {};
  return {
    state: isBusy ? "busy" : "idle",
    isMatched: true,
    isOnline: agents.some(({ isOnline }) => isOnline) || undefined,
    isEnabled: !isDisabled || undefined,
    isDisabledByOthers: (isDisabled && !calls.some(({ isOurs }) => isOurs)) || undefined,
    quietSince: isDisabled && !isBusy ? (now < quietSince + BLIND_SPELL ? quietSince : now) : undefined,
  };
}

/** An agent in a container, for one, has a name of its own. So one that matches no machine may be on any. */
function mayHideAgent({ unmatched, namesMatch }: AgentView): boolean {
  return unmatched.some(({ isAssigned, isOnline }) => isAssigned || (isOnline && !namesMatch));
}
