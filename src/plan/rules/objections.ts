import { isUnsent } from "../../model/ledger.ts";
import type { Draft, Leaving } from "../draft.ts";
import { keptBecause } from "../nodes/victims.ts";
import { isDown, isPastGrace } from "../survey/trouble.ts";
import { isPastParkedLimits, reserve } from "./parked.ts";
import { parkingObstacle } from "./refusals.ts";
import { faultOf } from "./repair.ts";

/** Why an automatic removal is no longer right, if it is not. */
export function objection(draft: Draft, { entry, machine }: Leaving, ownsCount: boolean): string | undefined {
  if (entry.cause === "request") return undefined;
  if (machine.seen.protected) return "it is protected now.";
  if (entry.cause === "parkedLimit") {
    if (machine.stage !== "parked") return "it is no longer parked.";
    return isPastParkedLimits(draft, machine) ? undefined : "the limits on parked machines now let it stay.";
  }
  if (!ownsCount) return "the count is no longer ours.";
  if (entry.mustDrain && !draft.spec.kubernetes) return "its Node can no longer be drained.";
  const mayPark = draft.mode === "Deallocate" && !parkingObstacle(draft);
  if (entry.cause !== "repair" && entry.action === "Delete" && mayPark && hasRoomToPark(draft))
    return "it can now be parked instead.";
  if (entry.cause === "repair") return faultOf(draft, machine) ? undefined : "it no longer looks broken.";
  if (entry.cause === "stopped")
    return machine.seen.power === "stopped" && isDown(machine) && isPastGrace(draft, machine)
      ? undefined
      : "it has not stayed stopped.";
  if (draft.spec.scaleIn === "OnRequest") return "machines now go only when they are named.";
  const kept = entry.cause === "scaleIn" && draft.nodes && keptBecause(draft, draft.nodes, machine);
  if (kept) return `${kept}.`;
  // Azure took it first, or its owner did. Deleting it now would go past what scale-in is for.
  return machine.stage === "parked" ? "it is parked already." : undefined;
}

export function withdrawOutdated(draft: Draft, ownsCount: boolean): void {
  for (const leaving of draft.leaving()) {
    const why = isUnsent(leaving.entry) && objection(draft, leaving, ownsCount);
    if (why) draft.advance(leaving.entry, { type: "cancel", why }, leaving.machine);
  }
}

function hasRoomToPark(draft: Draft): boolean {
  const { parkedMax } = draft.policy;
  return parkedMax === Infinity || (parkedMax > 0 && reserve(draft).length < parkedMax);
}
