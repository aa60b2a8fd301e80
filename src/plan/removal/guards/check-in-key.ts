import { mayHoldPods } from "../../facts/trouble.ts";
import { step } from "../../step.ts";
import type { Guard } from "../removal.ts";

/** Whoever spoke for a machine with a wrong key may not be the machine. The status reports it, whether or not it is due to go. */
export const checkInKey: Guard = ({ policy }, removals, { when }) => {
  if (!policy.checkIn || when === "asked") return step(removals);
  return step(
    removals.filter(
      ({ machine, entry }) => entry.cause === "request" || !machine.work?.hasWrongKey || !mayHoldPods(machine),
    ),
  );
};
