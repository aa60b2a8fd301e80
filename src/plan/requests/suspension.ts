import { Refusal } from "../../model/errors.ts";
import type { Moment, PlanInput } from "../../model/plan.ts";
import type { PoolRecord, PoolSummary, Suspension } from "../../model/record.ts";
import { resourceOf } from "../../model/resource-id.ts";
import { plural } from "../../model/wording.ts";
import { adoptionOf } from "../authority.ts";
import { withHistory } from "../history.ts";
import { planPool } from "../plan.ts";
import { suspensionBySpec } from "../status/suspension.ts";
import { awaitingPass, withFreshStart } from "./pending.ts";

export interface FleetState {
  suspension?: Suspension;
  observeOnly: boolean;
}

/** A suspension that `resume` cannot lift. */
function fixedSuspension(pool: PoolSummary, { observeOnly }: FleetState): Suspension | undefined {
  if (!observeOnly) return suspensionBySpec(pool);
  return { by: "the deployment", reason: "POOLKEEPER_OBSERVE_ONLY is set", since: pool.declaredAt, fixed: true };
}

export function suspensionOf(pool: PoolSummary, fleet: FleetState): Suspension | undefined {
  const ofFleet = pool.resumedFrom === fleet.suspension?.since ? undefined : fleet.suspension;
  return fixedSuspension(pool, fleet) ?? pool.suspension ?? ofFleet;
}

export function suspend(record: PoolRecord, by: string, reason: string, moment: Moment): PoolRecord {
  if (record.suspension) return record;
  const next = { ...record, suspension: { by, reason, since: moment.now }, nextLookAt: moment.now };
  return withHistory(next, [{ action: "Suspend", reason, by }], moment);
}

export function refuseFixedSuspension(pool: PoolSummary, fleet: FleetState): void {
  const fixed = fixedSuspension(pool, fleet);
  const message = `"${pool.spec.name}" is suspended by ${fixed?.by} (${fixed?.reason}), which resume cannot override.`;
  if (fixed) throw new Refusal("Suspended", message);
}

/** Takes what runs now as desired. Without a listing, the pool's next pass does. */
export function adopt(record: PoolRecord, input: PlanInput | undefined): PoolRecord {
  // Here the pods decide the size, and the desired count is only a floor.
  if (record.spec.kubernetes?.autoscale) return record;
  const unset = { ...record, desired: undefined };
  // The name may have been given to another resource since the listing.
  if (!input || resourceOf(input.record.spec).key !== resourceOf(record.spec).key) return unset;
  return { ...unset, ...adoptionOf(planPool({ ...input, record: unset }).record) };
}

/** How many machines the pool would remove of its own accord, now or once it is able to. */
export function machinesAtRisk(input: PlanInput): number {
  const { ledger, report } = planPool({ ...input, suspension: undefined }).record;
  const sentBefore = new Set(input.record.ledger.filter(({ state }) => state === "sent").map(({ id }) => id));
  const open = ledger.filter(({ id, finishedAt }) => !finishedAt && !sentBefore.has(id));
  const own = open.filter(({ cause }) => cause !== "request" && cause !== "warmedUp");
  return own.length + surplusOf({ ...input.record, report });
}

export function surplusOf({ spec, report: { counts, target = Infinity } }: PoolSummary): number {
  return spec.scaleIn === "OnRequest" ? 0 : Math.max(0, counts.running + counts.starting + counts.unknown - target);
}

export function resume(record: PoolRecord, by: string, fleet: Suspension | undefined, moment: Moment): PoolRecord {
  const next = { ...withFreshStart(record), suspension: undefined, resumedFrom: fleet?.since };
  const reason = `Resumed${record.desired === undefined ? "" : `, with a desired count of ${record.desired}`}.`;
  return awaitingPass(next, { action: "Resume", reason, by }, moment);
}

/** Why a pool takes no removal just now, if it does not. */
export function refuseRemovalsWhileStopped(pool: PoolSummary, fleet: FleetState): void {
  const refuse = (why: string): never => {
    throw new Refusal("Suspended", `The pool "${pool.spec.name}" is ${why}, and takes no removals.`);
  };
  const suspension = suspensionOf(pool, fleet);
  if (suspension) refuse(`suspended by ${suspension.by}`);
  if (pool.forgettingSince !== undefined) refuse("being forgotten");
  if (pool.tagProblem) refuse("blocked by its tags");
}

/** A suspended pool writes nothing, so forgetting it would leave its Nodes cordoned for good. */
export function refuseForgettingWithMarks(pool: PoolSummary, fleet: FleetState): void {
  const marked = pool.nodes?.marked ?? 0;
  if (marked === 0 || !suspensionOf(pool, fleet)) return;
  const message = `"${pool.spec.name}" is suspended, and has ${plural(marked, "Node")} cordoned. Take capacity out of its spec and resume it, so that forgetting it can uncordon them.`;
  throw new Refusal("Suspended", message);
}
