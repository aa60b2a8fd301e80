import { take } from "../../../model/collections.ts";
import { listed } from "../../../model/wording.ts";
import { isWaiting } from "../../backoff.ts";
import { settledAfterMs } from "../../facts/absences.ts";
import { counted, deficit, isUnproven, notYetSentOff, worstDeficit } from "../../facts/counts.ts";
import { unresolvedStarts } from "../../facts/entries.ts";
import { faultOf } from "../../facts/faults.ts";
import { mayHaveSpares } from "../../facts/listing.ts";
import { isPastGrace } from "../../facts/trouble.ts";
import { hold, step } from "../../step.ts";
import { nextReadAt } from "../../streak.ts";
import { RECHECK } from "../../timing.ts";
import { type Guard, holdBack, inTurn, type Removal } from "../removal.ts";

/** A surplus or a warmed machine may be Azure's own spares, or machines that a stale listing still shows. */
const surplusInDoubt: Guard = (facts, removals) => {
  const inDoubt = mayHaveSpares(facts);
  const stopped = removals.filter(({ entry }) => inDoubt && (entry.cause === "scaleIn" || entry.cause === "warmedUp"));
  return holdBack(removals, stopped, (names) =>
    hold("OperationInProgress", `Waiting to remove ${names} until the scale set's capacity and its listing settle.`),
  );
};

/** If a recent listing lacked the machine, this one may be stale, and the id a new machine's by now. */
const presenceInDoubt: Guard = (facts, removals) => {
  const absences = new Map(facts.pacing.absences?.map((absence) => [absence.vmId, absence]));
  const stopped = removals.filter(({ machine }) => absences.has(machine.vmId));
  const waits = stopped.flatMap(({ machine }) => absences.get(machine.vmId) ?? []);
  return holdBack(removals, stopped, (names) => [
    hold("OperationInProgress", `The listings disagree on whether ${names} is still there.`),
    waits.map((absence) => nextReadAt(absence.streak, settledAfterMs(absence), facts)),
  ]);
};

/** The machine is needed again and cannot be taken back yet, or it is needed unless others return. */
const needInDoubt: Guard = (facts, removals, { target }) => {
  // A machine that was never seen at work counts toward the target, and may prove to be parked.
  const mayLack = target ? worstDeficit(facts, target) + counted(facts).filter(isUnproven).length : 0;
  if (!target || mayLack <= 0) return step(removals);
  const returnable = take(notYetSentOff(facts, "scaleIn", "warmedUp"), mayLack);
  const stopped = removals.filter(({ machine }) => returnable.some((each) => each.machine === machine));
  return holdBack(removals, stopped, (names) =>
    deficit(facts, target) > 0
      ? hold("OutcomeUnknown", `${names} will stay, once it is sure that an earlier call had no effect.`)
      : hold("OperationInProgress", `${names} will stay, unless machines that dropped out are back.`),
  );
};

/** A start that lands after the deallocate would undo it. */
const startInDoubt: Guard = (facts, removals) => {
  const starting = new Set([...unresolvedStarts(facts), ...facts.plannedStarts]);
  const stopped = removals.filter(({ machine, entry }) => entry.action === "Deallocate" && starting.has(machine.vmId));
  return holdBack(removals, stopped, (names) =>
    hold("OperationInProgress", `An earlier start of ${names} must end before it can be parked.`),
  );
};

/** A peer that cannot be read may still need the machines that are carried for it, or have no room for evicted pods. */
const peersInDoubt: Guard = ({ unknownPeers = [], spec, nodes, now }, removals) => {
  const bearsOnAll = unknownPeers.some(({ namesThis }) => namesThis);
  const bearsOnPods = unknownPeers.length > 0 && spec.kubernetes?.autoscale;
  const stopped = removals.filter(
    ({ entry, machine }) => entry.cause === "scaleIn" && (bearsOnAll || (bearsOnPods && !nodes?.isIdle(machine.node))),
  );
  return holdBack(removals, stopped, (names) => {
    const peers = listed(unknownPeers.map(({ name }) => `"${name}"`));
    const message = `Scale-in leaves ${names} alone while it is not known what ${peers} needs: that record cannot be read, or was mended a moment ago.`;
    return hold("PeerUnreadable", message, now + RECHECK.later);
  });
};

/** After a call that failed, the machine must be seen broken or stopped for a whole grace period again. */
const faultInDoubt: Guard = (facts, removals) => {
  const isInGrace = ({ machine, entry: { cause } }: Removal): boolean =>
    cause === "repair" ? !faultOf(facts, machine) : cause === "stopped" && !isPastGrace(facts, machine);
  const stopped = removals.filter((removal) => !isWaiting(removal.entry.retry, facts.now) && isInGrace(removal));
  return holdBack(removals, stopped, (names) =>
    hold("OperationInProgress", `The removal of ${names} is tried again, if the fault lasts for its grace period.`),
  );
};

const CHECKS = {
  asked: [],
  chosen: [peersInDoubt, surplusInDoubt],
  sending: [peersInDoubt, presenceInDoubt, needInDoubt, startInDoubt, faultInDoubt],
};

/** No machine goes on the strength of something that may not be so. A user's request is stored, and then waits. */
export const doubt: Guard = (facts, removals, at) => inTurn(CHECKS[at.when], facts, removals, at);
