// Waits that block nothing, and that someone must still hear of if they last.
import type { Delay } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import { namesOf, plural } from "../../model/wording.ts";
import type { Goal } from "../demand/target.ts";
import { isBeingCreated } from "../facts/agent-pool.ts";
import { awaited } from "../facts/counts.ts";
import type { Facts } from "../facts/facts.ts";

export function waitAtMaximum({ record, nodes, now }: Facts, { target }: Goal): Delay | undefined {
  const before = record.report.atMaximum;
  // Pods that cannot be seen may still be waiting.
  if (target?.pods && !nodes) return before;
  return target?.beyondMaximum ? { since: before?.since ?? now, message: target.beyondMaximum } : undefined;
}

export function poolCreation(before: Delay | undefined, now: Instant): Delay {
  return { since: before?.since ?? now, message: "AKS has not finished creating the pool." };
}

export function creationUnderWay(facts: Facts): Delay | undefined {
  const { machines, operations, record, found, now } = facts;
  if (isBeingCreated(found)) return poolCreation(record.report.creating, now);
  const creating = machines.filter(({ seen, stage }) => seen.provisioning === "Creating" && stage !== "deleting");
  if (creating.length > 0) {
    const since = Math.min(...creating.map(({ boot, activeSince = now }) => Math.min(boot?.at ?? now, activeSince)));
    return { since, message: `Azure has not finished creating ${namesOf(creating)}.` };
  }
  const unlisted = awaited(facts, "work") + awaited(facts, "parking");
  if (unlisted === 0) return undefined;
  const since = Math.min(...operations.flatMap(({ growth, sentAt }) => (growth?.awaited ? sentAt : [])));
  return { since, message: `Azure has agreed to create ${plural(unlisted, "machine")}, and lists none of them yet.` };
}
