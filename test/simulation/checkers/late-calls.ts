import { type Checker, type Exchange, type Sending, stopsMachines } from "../events.ts";

/** Why the earlier call, landing after the later one, could do harm. */
function wouldSpoil(earlier: Sending, later: Sending): string | undefined {
  const sameMachine = later.ids.some((id) => earlier.ids.includes(id)) ? "it names the same machine" : undefined;
  if (!stopsMachines(earlier.kind))
    return earlier.kind === "start" && later.kind === "deallocate" ? sameMachine : undefined;
  if (later.kind === "grow" || later.kind === "put") return "a new machine could take the id that it names";
  return later.kind === "start" ? sameMachine : undefined;
}

/** For two lease periods after a call that got no clear answer, nothing is done that it could spoil by landing late. */
export const lateCalls: Checker = ({ sim, fail }) => {
  const unanswered = new Set<Exchange>();

  return {
    sending(later) {
      for (const earlier of unanswered as Set<Sending>) {
        const agoMs = later.sentAt - earlier.sentAt;
        if (agoMs >= 2 * sim.settings.leaseMs) unanswered.delete(earlier);
        else if (earlier.commit?.pool === later.commit?.pool && earlier.invocation !== later.invocation) {
          const why = wouldSpoil(earlier, later);
          const what = `A ${later.kind} was sent ${Math.round(agoMs / 1000)} s after a ${earlier.kind} that got no answer`;
          if (why) fail(later.commit?.pool, `${what}, and ${why}.`);
        }
      }
      unanswered.add(later);
    },

    answered(exchange) {
      if (exchange.call.status < 500) unanswered.delete(exchange);
    },
  };
};
