import { type ChangeKind, describeDifferences } from "../../model/agent-pool/difference.ts";
import { wantedProperties } from "../../model/agent-pool/rules.ts";
import type { BlockingReason, Held } from "../../model/held.ts";
import type { AgentPool } from "../../model/observation.ts";
import { type Instant, timeOfDay } from "../../model/time.ts";
import type { Target } from "../demand/demand.ts";
import { aksMemoryOf, hasFailedState, isBusy, isStopped, unresolvedPoolCalls } from "../facts/agent-pool.ts";
import type { Facts } from "../facts/facts.ts";
import { isPolled } from "../operations.ts";
import type { Cleared } from "../removal/clearance.ts";
import { hold, type Step, step } from "../step.ts";
import { isStuck, nextPollAt, READ_WHILE_POLLED } from "../timing.ts";
import { afterPut, type CountChange, planUpdate } from "./aks-update.ts";
import { machineCalls } from "./calls.ts";
import { planGrowth } from "./growth.ts";
import type { Kind, Writes } from "./kind.ts";

export const CLUSTER_STOPPED = "The cluster is stopped. Start it to go on.";

const UNWRITTEN: Partial<Record<ChangeKind, BlockingReason>> = {
  NeedsNewPool: "NeedsNewPool",
  Downgrade: "VersionRefused",
  AheadOfControlPlane: "VersionRefused",
  Refused: "SettingRefused",
  GivenUp: "DifferencePersists",
};

/** The count and the settings go in one PUT to AKS, and nodes are deleted through AKS by name. */
export function agentPoolKind(pool: AgentPool): Kind {
  return {
    pause(facts) {
      const wait = aksWait(facts, pool);
      const staysStopped = pool.stopped && wantedProperties(facts.spec).powerState?.code === undefined;
      const stopped = staysStopped && hold("PoolStopped", "The pool is stopped. Start it to go on.");
      return step(wait !== undefined || pool.stopped, unwrittenSettings(facts), wait ?? stopped);
    },
    writes: (intent, target) => (aksWait(intent.facts, pool) ? step({ writes: [] }) : poolWrites(intent, pool, target)),
    unready(facts) {
      if (hasFailedState(pool)) return "ProvisioningFailed";
      if (isStopped(facts.found)) return "Stopped";
      return isBusy(pool) || unresolvedPoolCalls(facts).length > 0 ? "Updating" : undefined;
    },
  };
}

function poolWrites(intent: Cleared, pool: AgentPool, target: Target | undefined): Step<Writes> {
  const { facts, create, lower } = intent;
  const calls = machineCalls(intent);
  // A higher count would only wake parked nodes, so the warm pool grows through the scale set.
  const wakesParked = !create?.forParking;
  const grown = planGrowth(intent, target, { after: calls.value, wakesParked });
  const { raise, pacing } = grown.value;
  const others = raise && !wakesParked ? [...calls.value, raise] : calls.value;
  let change: CountChange | undefined;
  if (raise && wakesParked) change = { by: raise.growth.asked, reason: raise.reason, growth: raise.growth };
  else if (lower) change = { by: -lower.by, reason: `${lower.reason} AKS picks the nodes and drains them.` };
  const put = planUpdate(facts, pool, { target, change, hasOtherCalls: others.length > 0 });

  const memory = put.value ? afterPut(aksMemoryOf(facts), facts.now) : aksMemoryOf(facts);
  const parked = new Set(facts.machines.filter(({ stage }) => stage === "parked").map(({ vmId }) => vmId));
  const deleted = others.flatMap(({ write }) => (write.kind === "delete" ? write.machines : []));
  const deletesParked = deleted.length > 0 && deleted.every(({ vmId }) => parked.has(vmId));
  const parkedDeletes = deletesParked ? { ...memory.parkedDeletes, countBefore: pool.count } : memory.parkedDeletes;
  const aks = { ...memory, parkedDeletes };
  return step({ writes: put.value ? [...others, put.value] : others, pacing, aks }, calls, grown, put);
}

function unwrittenSettings({ differences }: Facts): Held[] {
  return [...new Set(Object.values(UNWRITTEN))].flatMap((reason) => {
    const unwritten = differences.filter(({ change }) => UNWRITTEN[change] === reason);
    return unwritten.length > 0 ? hold(reason, describeDifferences(unwritten)) : [];
  });
}

/** Why AKS can take no call on this pool now. It runs one operation at a time, and a PUT always carries a count. */
function aksWait(facts: Facts, pool: AgentPool): Held | undefined {
  const { busySince = facts.now, ownsOutcome } = aksMemoryOf(facts);
  const [call] = unresolvedPoolCalls(facts);
  const readAgain = (since: Instant): Instant =>
    call && isPolled(call) ? facts.now + READ_WHILE_POLLED : nextPollAt(facts, since);
  const again = readAgain(busySince);
  const busy = [pool, pool.cluster].find(isBusy);
  if (pool.cluster.stopped) return hold("PoolStopped", CLUSTER_STOPPED);
  if (facts.found.upgrading && (busy || !ownsOutcome)) {
    const failed = "An upgrade of the pool failed halfway. Nothing is changed until it is run again and ends.";
    return hold("UpgradeInProgress", busy ? "AKS is upgrading, and nothing is changed until it ends." : failed, again);
  }
  if (busy) {
    const message = `AKS is at work on the ${busy === pool ? "pool" : "cluster"} (${busy.provisioningState}), since ${timeOfDay(busySince)}.`;
    return hold(isStuck(busySince, facts.now) ? "OperationStuck" : "OperationInProgress", message, again);
  }
  if (!call) return undefined;
  if (call.phase === "unanswered") {
    const message = `A call to AKS got no answer and may still take effect, so the next waits until ${timeOfDay(call.expiresAt)}.`;
    return hold("OutcomeUnknown", message, call.expiresAt);
  }
  return hold("OperationInProgress", "Waiting for AKS to finish our last call.", readAgain(call.sentAt));
}
