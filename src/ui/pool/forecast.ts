// What a request would do, in words. It goes by the last status; the app decides on a fresh read.
import { clamp, sum } from "../../model/collections.ts";
import { countsTowardTarget, MACHINE_STATES, type MachineCounts } from "../../model/machine.ts";
import { abilitiesOf, statedMode } from "../../model/spec/kinds.ts";
import { boundsOf } from "../../model/spec/policy.ts";
import type { RemovalAction } from "../../model/spec/schema.ts";
import type { InstanceView, PoolView } from "../../model/views.ts";
import { listed, plural } from "../../model/wording.ts";

export interface Forecast {
  sentences: string[];
  deletes: boolean;
}

export interface RemovalTerms {
  action: RemovalAction;
  keepDesired: boolean;
  skipDrain: boolean;
}

function counted(counts: MachineCounts): number {
  return sum(MACHINE_STATES.filter(countsTowardTarget).map((state) => counts[state]));
}

function boundsInForce({ spec, status }: PoolView): { min: number; max: number; schedule?: string } {
  const bounds = boundsOf(spec) ?? { min: 0, max: Infinity };
  const schedule = spec.schedules?.find(({ name }) => name === status.schedule?.inForce);
  return { min: schedule?.min ?? bounds.min, max: schedule?.max ?? bounds.max, schedule: schedule?.name };
}

export function forecastScale(pool: PoolView, count: number): Forecast {
  const { spec, status } = pool;
  const { min, max, schedule } = boundsInForce(pool);
  const target = clamp(count, min, max);
  const missing = target - counted(status.counts);
  const change = missing < 0 ? shrinking(pool, -missing) : { sentences: growing(pool, missing), deletes: false };
  const caveats = [
    schedule && target !== count && `The schedule "${schedule}" holds the target at ${target} for now.`,
    spec.kubernetes?.autoscale && "Pods that need more machines keep the target higher.",
    status.suspended && "The pool is suspended, so nothing happens until it is resumed.",
  ];
  return { ...change, sentences: [...change.sentences, ...caveats.filter((caveat) => typeof caveat === "string")] };
}

function growing({ status: { counts } }: PoolView, missing: number): string[] {
  if (missing === 0) return ["No machine is started or removed."];
  const started = Math.min(missing, counts.parked + counts.stopped + counts.warming);
  return [
    ...(started > 0 ? [`Starts ${plural(started, "parked machine")}.`] : []),
    ...(missing > started ? [`Creates ${plural(missing - started, "new machine")}.`] : []),
  ];
}

function shrinking({ spec, status }: PoolView, surplus: number): Forecast {
  if (spec.scaleIn === "OnRequest") {
    return { sentences: ["No running machine goes until it is named, since scaleIn is OnRequest."], deletes: false };
  }
  const machines = `up to ${plural(surplus, "machine")}`;
  const mode = statedMode(spec);
  if (!mode) return { sentences: [`Deletes or parks ${machines}, as the agent pool's own mode says.`], deletes: true };
  if (mode === "Delete") return { sentences: [`Deletes ${machines}, for good.`], deletes: true };
  const overCap = Math.min(surplus, status.counts.parked + surplus - (spec.parked?.max ?? Infinity));
  const deleting = overCap > 0 ? [`Deletes ${plural(overCap, "machine")} to stay within parked.max.`] : [];
  return { sentences: [`Parks ${machines}, keeping the disks.`, ...deleting], deletes: overCap > 0 };
}

export function forecastRemoval(pool: PoolView, machines: InstanceView[], terms: RemovalTerms): string[] {
  const names = listed(
    machines.map(({ name }) => name),
    10,
  );
  return [
    terms.action === "Delete" ? `Deletes ${names}, for good.` : `Parks ${names}, keeping the disks.`,
    ...forecastDrain(pool, machines, terms),
    forecastCount(pool, machines.filter(({ state }) => countsTowardTarget(state)).length, terms),
  ];
}

function forecastDrain({ spec }: PoolView, machines: InstanceView[], { skipDrain }: RemovalTerms): string[] {
  if (skipDrain) return ["Nodes are not drained: their pods stop without notice."];
  if (spec.kubernetes?.drain === "WhenIdle") return ["Nodes are cordoned first, and go when their pods have ended."];
  if (spec.kubernetes) return ["Nodes are cordoned first, and their pods evicted."];
  return abilitiesOf(spec).alwaysNodes && machines.some(({ state }) => countsTowardTarget(state))
    ? ["Without kubernetes in the spec nothing can drain a node, so this is refused unless you skip the drain."]
    : [];
}

function forecastCount(pool: PoolView, working: number, { keepDesired }: RemovalTerms): string {
  const { desired, counts } = pool.status;
  if (desired === null) return "Someone else owns this pool's count, and may replace what goes.";
  if (keepDesired) return `The desired count stays at ${desired}, and what the target calls for is replaced.`;
  const left = counted(counts) - working;
  const { min } = boundsInForce(pool);
  if (working > 0 && left < min) {
    return `That would leave ${left}, below the minimum of ${min}, so it is refused unless they are replaced.`;
  }
  const drop = Math.min(working, desired - left);
  return drop > 0
    ? `The desired count drops from ${desired} to ${desired - drop}.`
    : `The desired count stays at ${desired}.`;
}
