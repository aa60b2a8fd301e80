// What a pool can do for the waiting pods of its cluster.
import type { OfferedMachine, PoolOffer } from "../../model/kubernetes/offer.ts";
import type { Authority } from "../authority.ts";
import { isWaiting } from "../backoff.ts";
import { awaited, inState } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { isHeldByProtection } from "../facts/parked.ts";
import { mayFallBack } from "../peers.ts";
import { zoneOfferOf } from "./zones.ts";

/** What the pool could add if nothing but its maximum stood in the way. */
export function offerOf(facts: Facts, max: number): PoolOffer {
  const { spec, found, abilities, now } = facts;
  const offered = ({ zone, node }: Machine): OfferedMachine => ({ zone, nodeName: node?.name });
  const running = inState(facts, "running").map(offered);
  const unlisted = Array.from({ length: awaited(facts, "work") }, () => ({}));
  const arriving = [...inState(facts, "starting", "warming").map(offered), ...unlisted];
  const parked = inState(facts, "parked").filter(({ failedStart }) => !isWaiting(failedStart, now));
  return {
    name: spec.name,
    priority: spec.kubernetes?.priority ?? 0,
    template: facts.template,
    zones: found.set.zones,
    zoneOffer: zoneOfferOf(facts),
    headroom: Math.max(0, max - running.length - arriving.length),
    startupTaints: spec.kubernetes?.startupTaints ?? [],
    running,
    arriving,
    parked: parked.map(({ zone }) => (abilities.namesPower ? { zone } : {})),
    after: facts.peers.find((peer) => mayFallBack(peer, facts.record))?.spec.name,
  };
}

/** Why the pool adds no machine for any pod, if it does not. */
export function growthBar({ spec, retiredBy }: Facts, { forgetting, refusal, rival }: Authority): string | undefined {
  if (!spec.kubernetes?.autoscale) return "it does not autoscale";
  if (retiredBy || forgetting) return "it is being retired";
  return refusal || rival ? "it is blocked" : undefined;
}

/** Nodes that may still look Ready, and whose machines are stopped or on their way out. */
export function unavailableNodes({ orphans, machines }: Facts): string[] {
  const isThere = (machine: Machine): boolean =>
    ["running", "starting", "warming"].includes(isHeldByProtection(machine) ? machine.stage : machine.state);
  // A read that hides a machine's state does not send the pods of its Ready Node looking for room.
  const isHidden = ({ state, node }: Machine): boolean => state === "unknown" && node?.ready === true;
  const away = machines.filter((machine) => !isThere(machine) && !isHidden(machine));
  return [...orphans.map(({ name }) => name), ...away.flatMap(({ node }) => node?.name ?? [])];
}
