import type { Goal } from "../demand/target.ts";
import { inState } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";
import { missingConsents } from "../peers.ts";
import { hold, type Wait } from "../step.ts";
import { RECHECK } from "../timing.ts";

/** Says which parts of the spec have no effect, where a person has to step in. */
export function unmetSpec(facts: Facts, { authority, target }: Goal): Wait {
  const { spec, abilities, replacement, policy } = facts;
  const { parkingObstacle, mode } = abilities;
  // Without a warm pool, AKS can do the parking itself.
  const cannotPark =
    (target?.parkedMin ?? 0) > 0 || (mode === "Deallocate" && parkingObstacle?.reason === "EphemeralDisk");
  const running = inState(facts, "running");
  const allFailed = running.length > 0 && running.every(({ seen }) => seen.provisioning === "Failed");
  const unproven = `"${spec.replaces}" is not retired yet: the last operation failed on every running machine of this pool. Replace one, or add one.`;
  const unowned = `"${replacement?.name}" replaces this pool, but its count is someone else's. Give it capacity, so that it can be retired.`;
  const unread = `"${replacement?.name}" replaces this pool, and has not been read for hours, or its record cannot be read. The count is left alone until it is.`;
  return [
    cannotPark && parkingObstacle,
    missingConsents(facts.record, facts.peers),
    allFailed && spec.replaces !== authority.record.retires && hold("MachineFailed", unproven),
    target && authority.rival,
    replacement && !policy.bounds && hold("OtherScaler", unowned),
    replacement?.expired && target && hold("Replacing", unread, facts.now + RECHECK.later),
  ];
}
