import { isOpen, isUnsent, type Terms } from "../../../model/ledger.ts";
import { READ_LAG } from "../../../model/time.ts";
import { type Leaving, leaving } from "../../facts/counts.ts";
import { isProtectedFrom } from "../../facts/parked.ts";
import { hold, soonestAhead, step } from "../../step.ts";
import { limitAfterEndings, minusStops, wasSentEarlier } from "../preview-limit.ts";
import { type Guard, holdBack } from "../removal.ts";

/** A fault can change the order of a request's work, and leave a machine to stop that its preview did not show. */
export const previewed: Guard = (facts, removals, { when }) => {
  const { ledger, abilities } = facts;
  const previewLimit = limitAfterEndings(facts);
  if (!previewLimit || when === "asked") return step(removals);
  const isSettled = (entry: Terms): boolean => entry.cause === "request" || entry.sentAt !== undefined;
  // A preview does not show a removal that only another change can free, and that change ends the limit.
  const cannotPark = abilities.mode === "Delete" && abilities.parkingObstacle !== undefined;
  const isKept = ({ machine, entry }: Leaving): boolean =>
    isUnsent(entry) && (isProtectedFrom(machine, entry) || (cannotPark && entry.action === "Deallocate"));
  const kept = new Set(leaving(facts).flatMap((removal) => (isKept(removal) ? removal.machine.vmId : [])));
  const counted = ledger.filter(
    (entry) =>
      isOpen(entry) &&
      !kept.has(entry.machine.vmId) &&
      !wasSentEarlier(previewLimit, entry) &&
      (when === "chosen" || !isUnsent(entry) || isSettled(entry)),
  );
  let left = minusStops(previewLimit.left, counted);
  const over = removals.filter(({ machine, entry, standsForAny }) => {
    if (isSettled(entry) || wasSentEarlier(previewLimit, { action: entry.action, machine })) return false;
    const action = standsForAny ? abilities.mode : entry.action;
    const after = minusStops(left, [{ action }]);
    // Parking a machine that was to be deleted does no more harm than was shown.
    const fits = after.park + after.delete >= 0 && (action !== "Delete" || after.delete >= 0);
    if (fits) left = after;
    return !fits;
  });
  return holdBack(removals, over, (names) =>
    hold(
      "MoreThanPreviewed",
      `Stopping ${names} would be more than the last request's preview showed. Retry the pool to let it go on.`,
      soonestAhead([previewLimit.readAt + READ_LAG], facts.now),
    ),
  );
};
