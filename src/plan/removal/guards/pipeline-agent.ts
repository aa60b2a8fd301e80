import { namesOf } from "../../../model/wording.ts";
import type { Facts, Machine } from "../../facts/facts.ts";
import { mayHoldPods } from "../../facts/trouble.ts";
import { agentDueAt, heldByUnreadAgents } from "../../status/agents.ts";
import { hold, step, type Wait } from "../../step.ts";
import { agentSettlesMs, RECHECK } from "../../timing.ts";
import { type Guard, holdBack } from "../removal.ts";

/** No machine is stopped until two passes have read its agents as disabled and without a job. Its drain disables them. */
export const pipelineAgent: Guard = (facts, removals, { when }) => {
  if (!facts.agentView?.source || when !== "sending") return step(removals);
  const unready = removals.filter(
    ({ machine, entry }) => !entry.skipDrain && mayHoldPods(machine) && !isOutOfReach(facts, machine),
  );
  const machines = unready.map(({ machine }) => machine);
  const waits = (): Wait => (facts.agentView?.byMachine ? whyWaiting(facts, machines) : heldByUnreadAgents(facts));
  // The agent of a machine that goes at once is disabled too, which makes it ours to remove.
  return { ...holdBack(removals, unready, waits), drains: removals.map((removal) => ({ removal, actions: [] })) };
};

/** No job can come to the machine. */
function isOutOfReach(facts: Facts, machine: Machine): boolean {
  const { state, quietSince = Infinity } = machine.agent ?? {};
  if (mayYetRegister(facts, machine)) return false;
  return state === "none" || facts.readAt >= quietSince + agentSettlesMs(facts.leaseMs);
}

/** The offline agent of a new machine may be that of a deleted namesake. */
function mayYetRegister(facts: Facts, machine: Machine): boolean {
  const { agent, boot, createdAt = 0 } = machine;
  // A reboot in the middle of its set-up ends its first boot.
  const isNew = boot?.by === "create" || facts.now < createdAt + facts.policy.startTimeoutMs;
  const isUnregistered = agent?.state === "none" || (agent?.state === "idle" && !agent.isOnline && isNew);
  return isUnregistered && facts.now < agentDueAt(facts, machine);
}

function whyWaiting(facts: Facts, machines: readonly Machine[]): Wait {
  const { now, leaseMs } = facts;
  const none = machines.filter((machine) => mayYetRegister(facts, machine));
  const inState = (state: string): Machine[] =>
    machines.filter((machine) => machine.agent?.state === state && !none.includes(machine));
  const [busy, idle, unknown] = [inState("busy"), inState("idle"), inState("unknown")];
  const unmatched = `No agent has the computer name of ${namesOf(unknown)}, and one that matches no machine may be at work there. Name each agent after its machine, name the machine with skipDrain, or cancel the removal.`;
  return [
    unknown.length > 0 && hold("AgentUnmatched", unmatched, now + RECHECK.later),
    busy.length > 0 && hold("AwaitingIdle", `Waiting for ${namesOf(busy)} to finish the job in hand.`),
    idle.length > 0 && hold("Draining", `Waiting to see the agent of ${namesOf(idle)} disabled and idle twice.`),
    none.length > 0 &&
      hold("Draining", `${namesOf(none)} goes once its agent has registered, or startTimeout has passed.`),
    idle.map(({ agent }) => {
      const quietAt = (agent?.quietSince ?? Infinity) + agentSettlesMs(leaseMs);
      return Math.max(quietAt, now + RECHECK.atOnce);
    }),
  ];
}
