import { isUnsent } from "../../model/ledger.ts";
import { isPoweredOn } from "../../model/machine.ts";
import { hasEnded } from "../../model/operation.ts";
import type { Plan } from "../../model/plan.ts";
import { READ_LAG } from "../../model/time.ts";
import { namesOf } from "../../model/wording.ts";
import { parkedThatAksMayDelete } from "../facts/agent-pool.ts";
import { countAgainstOurs } from "../facts/aks-count.ts";
import { mayBeUnlisted, newlyUntold } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";

/** Why no preview can be made from this read and its plan, if none can. */
export function unknownIn(facts: Facts, { held }: Plan): string | undefined {
  // Whether such a call lands, and when, decides the order of the work, and that decides how many machines go.
  const inDoubt = held.find(({ reason }) => reason === "OutcomeUnknown");
  if (inDoubt) return inDoubt.message;
  const { spec, nodes, found } = facts;
  if (spec.kubernetes?.autoscale && !nodes) return `Pods decide the size of "${spec.name}", and they cannot be read.`;
  const untold = newlyUntold(facts);
  if (untold.length > 0) return `Azure's reply left out the state of ${namesOf(untold)}. Ask again.`;
  // A poll may have told of an end that came after a stored read.
  const ended = facts.operations.filter(
    (each) => hasEnded(each) && each.expiresAt - READ_LAG <= (facts.storedAt ?? Infinity),
  );
  const reportedParked = new Set(ended.flatMap(({ vmIds }) => vmIds));
  const awake = facts.machines.filter(
    ({ stage, seen, vmId, settled }) =>
      stage === "parking" && isPoweredOn(seen) && (reportedParked.has(vmId) || settled?.kind === "deallocate"),
  );
  if (awake.length > 0) return `${namesOf(awake)} was parked and reads as running, so it may have been started again.`;
  const doomed = parkedThatAksMayDelete(facts);
  if (doomed.length > 0)
    return `AKS is at work, and may delete ${namesOf(doomed)} now or at the next update. Ask again.`;
  const counts = countAgainstOurs(facts);
  if (counts) return `AKS is scaling to a count of ${counts.shown}, and was last sent ${counts.sent}. Ask again.`;
  // Another request may have had a later read than the stored one.
  const listed = new Set(found.machines.map(({ vmId }) => vmId));
  const newer = facts.record.ledger.flatMap((entry) =>
    facts.storedAt !== undefined && isUnsent(entry) && !listed.has(entry.machine.vmId) ? entry.machine : [],
  );
  if (newer.length > 0) return `${namesOf(newer)} is to be removed, and the last read lacks it. Ask again.`;
  const short = `The scale set of "${spec.name}" lists ${found.machines.length} of a capacity of ${found.set.capacity}.`;
  return mayBeUnlisted(facts) > 0 ? short : undefined;
}
