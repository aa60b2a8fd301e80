import type { Checker } from "../events.ts";
import { describeMachine } from "../trace.ts";

/** Azure never picks the victim of a scale set. */
export const noVictims: Checker = ({ sim, fail }) => ({
  wrote({ pool, kind, call, ids }) {
    const carriesSize = kind === "grow" || kind === "put";
    const hasEtag = kind === "grow" || sim.azure.world.switches.poolsHaveEtag;
    if (!carriesSize && (!ids?.length || ids.includes("*"))) fail(pool, `${call.name} named no machines.`);
    else if (kind !== "put" && call.victims.length > 0)
      fail(pool, `${call.name} let Azure pick ${call.victims.map(describeMachine)}.`);
    // Landing late, it could undo someone's growth.
    else if (carriesSize && hasEtag && (call.ifMatch ?? "*") === "*") fail(pool, `${call.name} carried no If-Match.`);
  },
});
