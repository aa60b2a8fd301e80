import { namesOf } from "../../../model/wording.ts";
import { awaited, inState, mayNeverWork, worstDeficit } from "../../facts/counts.ts";
import type { Machine } from "../../facts/facts.ts";
import { hold, soonestAhead, step } from "../../step.ts";
import { isStuck } from "../../timing.ts";
import { proposals, type Reason } from "../removal.ts";

const reason = "It was created for the warm pool, and has had its time to set itself up.";

/** A machine that was created for the warm pool is parked once it has set itself up. */
export const warmed: Reason = {
  cause: "warmedUp",
  needsCount: true,
  propose(facts, { owned }) {
    const { now, policy } = facts;
    if (!owned || facts.abilities.parkingObstacle) return step([]);
    const warming = inState(facts, "warming");
    const warmAt = ({ boot }: Machine): number => (boot?.readyAt ?? Infinity) + policy.warmUpMs;
    const waits = soonestAhead(warming.map(warmAt), now);
    // A VM runs all through its provisioning and its extensions, and must not be parked half set up.
    const isSetUp = ({ seen, stageSince }: Machine): boolean =>
      seen.provisioning !== "Creating" || isStuck(stageSince, now);
    const ready = warming.filter((machine) => now >= warmAt(machine) && isSetUp(machine));
    if (ready.length === 0) return step([], waits);
    // Under OnRequest only the machine knows when its set-up is done, so it asks to be parked.
    const onRequest = `Under scaleIn: OnRequest, a warming machine is parked only when it is named: ${namesOf(ready)}.`;
    if (facts.spec.scaleIn === "OnRequest") return step([], waits, hold("AwaitingRequests", onRequest));
    const mayBeNeeded = Math.max(0, worstDeficit(facts, owned) + mayNeverWork(facts).length + awaited(facts, "work"));
    return step(proposals(ready.slice(mayBeNeeded), { action: "Deallocate", cause: "warmedUp", reason }), waits);
  },
  lapse({ spec }, { machine }) {
    if (spec.scaleIn === "OnRequest") return "machines now go only when they are named.";
    return machine.stage === "parked" ? "it is parked already." : undefined;
  },
};
