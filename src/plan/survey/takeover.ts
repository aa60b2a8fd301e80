import { clamp } from "../../model/collections.ts";
import { isUnsent } from "../../model/ledger.ts";
import { countsTowardTarget, isPoweredOn } from "../../model/machine.ts";
import type { PoolSummary } from "../../model/record.ts";
import type { Draft } from "../draft.ts";
import { joinDoubt } from "../nodes/drain.ts";
import { hasAutoscaler, isOwnerUnknown, otherScaler, refusalOf } from "../rules/refusals.ts";
import { isBusy, isStopped } from "./agent-pool.ts";
import { listingInDoubt, unexplainedGap } from "./listing.ts";
import { mayBeRebooting } from "./trouble.ts";

type Adoption = Pick<PoolSummary, "desired" | "desiredIsProvisional" | "desiredIsAdopted">;

/** For a count that somebody has stated. */
export const STATED = { desiredIsProvisional: undefined, desiredIsAdopted: undefined };

/**
 * Takes the pool's size as its desired count, when it has none. While we only watch, someone else goes on scaling it,
 * and a count from the first day would later read as an order to delete what they added.
 */
export function adoptCount(draft: Draft): void {
  const { record, policy, input } = draft;
  const follows = record.desiredIsProvisional || (record.desiredIsAdopted && hasAutoscaler(draft));
  if (!policy.bounds || (record.desired !== undefined && !follows)) return;
  const size = presentSize(draft);
  const onlyWatching = input.suspension?.fixed || refusalOf(draft) || otherScaler(draft) || isOwnerUnknown(draft);
  // A machine that is left out in mid-reboot would come back as a surplus.
  const mayRise = !draft.spec.kubernetes?.autoscale && draft.machines.some(mayBeRebooting);
  record.desired = size === undefined ? undefined : clamp(size, policy.bounds.min, policy.bounds.max);
  record.desiredIsProvisional = onlyWatching || mayRise ? true : undefined;
  record.desiredIsAdopted = true;
}

export function adoptionOf({ desired, desiredIsProvisional, desiredIsAdopted }: Adoption): Adoption {
  return { desired, desiredIsProvisional, desiredIsAdopted };
}

/** Nothing from a listing that may be short: the machines that it missed would later look like a surplus. */
function presentSize(draft: Draft): number | undefined {
  const { agentPool, upgrading } = draft.found;
  if (draft.spec.kubernetes?.autoscale) return 0;
  if (listingInDoubt(draft) === "capacityHigher" || (agentPool && isStopped(agentPool))) return undefined;
  // While AKS is at work, the machines are on their way to `count`.
  if (agentPool && (upgrading || isBusy(agentPool))) return agentPool.count;
  const chosen = draft
    .leaving()
    .filter(({ entry, machine }) => entry.cause === "scaleIn" && isUnsent(entry) && countsTowardTarget(machine.stage));
  // One that has failed only by the word of what may be the wrong cluster would come back as a surplus.
  const doubted = draft
    .inState("failed")
    .filter((machine) => isPoweredOn(machine.seen) && draft.nodes && joinDoubt(draft, draft.nodes, machine));
  return draft.counted().length + chosen.length + doubted.length + unexplainedGap(draft);
}

/** A replacement retires the old pool once it has a machine that came up well, and is free to grow in its place. */
export function trackReplacing(draft: Draft): void {
  const { record, spec, input } = draft;
  const able = !input.suspension && !refusalOf(draft) && !draft.replacement;
  const proven = able && draft.inState("running").some(({ seen }) => seen.provisioning === "Succeeded");
  record.retires = record.retires === spec.replaces || proven ? spec.replaces : undefined;
}
