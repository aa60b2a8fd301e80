import { hold, step } from "../../step.ts";
import { type Guard, holdBack } from "../removal.ts";

/** Azure refuses to deallocate a machine with an ephemeral disk, and AKS deletes a parked node that it does not expect. */
export const parking: Guard = ({ abilities: { parkingObstacle } }, removals, { when }) => {
  if (!parkingObstacle) return step(removals);
  const { reason, message } = parkingObstacle;
  const parks = removals.filter(({ entry }) => entry.action === "Deallocate");
  // A spec that asks for parking in vain is reported as such, whether or not a machine is due.
  return holdBack(removals, parks, (names) => when !== "chosen" && hold(reason, `Cannot park ${names}. ${message}`));
};
