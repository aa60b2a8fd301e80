import { MINUTE } from "../../model/time.ts";
import type { Draft } from "../draft.ts";
import { tendMarks } from "../nodes/upkeep.ts";
import type { Target } from "../target.ts";
import { aksWait, mayWriteSettings, noteStopped, noteUnwritten, writeAgentPool } from "./agent-pool.ts";
import { dispatch } from "./dispatch.ts";
import { grow } from "./growth.ts";
import { noteLinks } from "./links.ts";
import { withdrawOutdated } from "./objections.ts";
import { parkWarmed, trimParked, warmShortage } from "./parked.ts";
import { isOwnerUnknown, noteParkingObstacle, otherScaler, refusalOf } from "./refusals.ts";
import { repair } from "./repair.ts";
import { scaleIn } from "./scale-in.ts";
import { reclaim, startParked, worstDeficit } from "./supply.ts";

/** Every rule, in the order in which they get their say. */
export function decide(draft: Draft, target: Target | undefined): void {
  const refusal = refusalOf(draft);
  if (refusal) {
    draft.held.push(refusal);
    return;
  }
  noteParkingObstacle(draft, target?.parkedMin ?? 0);
  noteUnwritten(draft);
  noteLinks(draft);
  const rival = target && otherScaler(draft);
  if (rival) draft.held.push(rival);
  const owned = rival || isOwnerUnknown(draft) ? undefined : target;
  // While the owner is unknown, our removals wait. They are withdrawn only for an owner that is known.
  withdrawOutdated(draft, target !== undefined && !rival);

  const { agentPool } = draft.found;
  const wait = agentPool && aksWait(draft, agentPool);
  if (wait) draft.held.push(wait);
  else if (agentPool?.stopped) noteStopped(draft);
  else if (owned) keepAtTarget(draft, owned);
  else leaveCountAlone(draft, target);
  if (agentPool && !wait && mayWriteSettings(draft, agentPool)) writeAgentPool(draft, agentPool, owned);
  if (draft.nodes) tendMarks(draft, draft.nodes);
}

function keepAtTarget(draft: Draft, target: Target): void {
  repair(draft);
  reclaim(draft, target);
  const toCreate = startParked(draft, target);
  scaleIn(draft, target);
  parkWarmed(draft, target);
  if (worstDeficit(draft, target) <= 0) trimParked(draft, target.parkedMin);
  dispatch(draft, target, { ownsCount: true });
  grow(
    draft,
    target,
    toCreate > 0 ? { count: toCreate, forParking: false } : { count: warmShortage(draft, target), forParking: true },
  );
}

function leaveCountAlone(draft: Draft, target: Target | undefined): void {
  if (draft.policy.bounds && !target) {
    draft.hold(
      "CapacityMismatch",
      "The scale set's capacity is above what it lists, so its size is not adopted yet. This mends itself.",
    );
    return;
  }
  const { replacement } = draft;
  if (replacement && !draft.policy.bounds)
    draft.hold(
      "OtherScaler",
      `"${replacement.name}" replaces this pool, but its count is someone else's. Give it capacity, so that it can be retired.`,
    );
  else if (replacement?.expired)
    draft.hold(
      "Replacing",
      `"${replacement.name}" replaces this pool, and has not been read for hours. The count is left alone until it is.`,
      draft.now + 5 * MINUTE,
    );
  trimParked(draft, target?.parkedMin ?? 0);
  dispatch(draft, target, { ownsCount: false });
}
