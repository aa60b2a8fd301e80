import { hold } from "../../step.ts";
import { type Guard, holdBack } from "../removal.ts";

/** Azure refuses to deallocate a machine with an ephemeral disk, and AKS deletes a parked node that it does not expect. */
export const parking: Guard = ({ abilities: { parkingObstacle: obstacle } }, removals, { when }) =>
  holdBack(
    removals,
    ({ entry }) => entry.action === "Deallocate" && obstacle !== undefined,
    // A spec that asks for parking in vain is reported as such, whether or not a machine is due.
    (names) => when !== "chosen" && obstacle && hold(obstacle.reason, `Cannot park ${names}. ${obstacle.message}`),
  );
