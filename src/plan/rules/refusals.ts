import type { Held } from "../../model/held.ts";
import { NEEDS_SCALE_SET_WRITES } from "../../model/spec/kinds.ts";
import { isAksOwned } from "../../model/tags.ts";
import { timeOfDay } from "../../model/time.ts";
import type { Draft } from "../draft.ts";

export const AKS_MANAGED =
  "AKS owns this scale set, and Microsoft does not support writes to it. Manage its agent pool instead, or accept that with allowAksManaged.";
const EPHEMERAL_DISK =
  "Machines with ephemeral OS disks cannot be deallocated. Use Delete, or give the pool managed disks.";

export function writesRefused({ found, spec }: Draft): boolean {
  return !found.agentPool && isAksOwned(found.set.tags) && !spec.allowAksManaged;
}

/** What stops every write to the pool. */
export function refusalOf(draft: Draft): Held | undefined {
  const { tagProblem } = draft.record;
  if (tagProblem)
    return { reason: "InvalidTags", message: `Nothing is done until the scale set's tags are mended: ${tagProblem}` };
  return writesRefused(draft) ? { reason: "AksManaged", message: AKS_MANAGED } : undefined;
}

export function noteParkingObstacle(draft: Draft, parkedMin: number): void {
  const wantsParking = draft.mode === "Deallocate" || parkedMin > 0;
  const obstacle = parkingObstacle(draft);
  // Without a warm pool, AKS can do the parking itself.
  if (obstacle && wantsParking && (parkedMin > 0 || obstacle.code === "EphemeralDisk"))
    draft.hold(obstacle.code, obstacle.message);
}

export function hasAutoscaler({ pacing, found }: Draft): boolean {
  return pacing.autoscaler !== undefined || found.agentPool?.properties.enableAutoScaling === true;
}

/** Why the count is someone else's for now. */
export function otherScaler({ pacing, found }: Draft): Held | undefined {
  if (pacing.autoscaler) {
    const message = pacing.autoscaler.gone
      ? "Cluster Autoscaler has stopped naming this pool. poolkeeper takes the count over once that has lasted two minutes."
      : "Cluster Autoscaler's status shows that it manages this pool, so poolkeeper leaves the count alone. Take the pool away from it, or remove capacity from the spec.";
    return { reason: "OtherScaler", message };
  }
  if (found.agentPool?.properties.enableAutoScaling === true) {
    return {
      reason: "OtherScaler",
      message:
        "AKS's autoscaler is on, so poolkeeper leaves the count alone. Set enableAutoScaling: false, or remove capacity from the spec.",
    };
  }
  const { yieldUntil } = pacing.rivalry;
  if (yieldUntil === undefined) return undefined;
  const message = `Something else has undone this pool's size three times within an hour, so poolkeeper leaves the count alone. Turn the other scaler off and scale the pool, or remove capacity from the spec. Next try at ${timeOfDay(yieldUntil)}.`;
  return { reason: "OtherScaler", message, lookAgainAt: yieldUntil };
}

/** Only the cluster can say whether a Cluster Autoscaler has the pool, and only a replacement whether it still retires it. */
export function isOwnerUnknown({ spec, nodes, replacement }: Draft): boolean {
  return (spec.kubernetes !== undefined && !nodes) || replacement?.expired === true;
}

/** Why a machine that we name cannot be parked, if it cannot. */
export function parkingObstacle({
  found,
  abilities,
}: Draft): { code: "EphemeralDisk" | "AksManaged"; message: string } | undefined {
  if (found.set.ephemeralDisk) return { code: "EphemeralDisk", message: EPHEMERAL_DISK };
  if (!abilities.namesPower)
    return { code: "AksManaged", message: `${NEEDS_SCALE_SET_WRITES}. Or ask for the action Delete.` };
  if (!found.agentPool || found.agentPool.properties.scaleDownMode === "Deallocate") return undefined;
  return {
    code: "AksManaged",
    message: "AKS deletes parked nodes unless the pool's scaleDownMode is Deallocate. Set that first.",
  };
}

/** A working machine may be named for removal if it is no Node, or if we can drain it. */
export function canRemoveWorking({ abilities, spec }: Draft): boolean {
  return !abilities.alwaysNodes || spec.kubernetes !== undefined;
}
