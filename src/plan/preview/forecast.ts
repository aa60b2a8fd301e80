// What the passes of a preview add up to.
import { take } from "../../model/collections.ts";
import { BLOCKING_REASONS, type Held } from "../../model/held.ts";
import { isOpen } from "../../model/ledger.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Action, Plan } from "../../model/plan.ts";
import { type Calls, NO_CALLS } from "../../model/tally.ts";

const MOST_REASONS = 5;

export interface PoolForecast {
  readonly name: string;
  /** At rest. Absent for a count that is not ours. */
  readonly desired?: number;
  readonly target?: number;
  readonly calls: Calls;
  /** Why machines go that nobody named: the first reason of each cause. */
  readonly reasons: ReadonlyMap<string, string>;
  readonly held: readonly Held[];
}

export function emptyForecast(name: string, held: readonly Held[] = []): PoolForecast {
  return { name, calls: NO_CALLS, reasons: new Map(), held };
}

/** Keeps what blocked any pass, as it was first worded, and of the ordinary waits only this pass's. */
export function withPass(forecast: PoolForecast, { record, held }: Plan): PoolForecast {
  const blocking: readonly string[] = BLOCKING_REASONS;
  const earlier = forecast.held.filter(({ reason }) => blocking.includes(reason));
  const later = held.filter(({ reason }) => !earlier.some((each) => each.reason === reason));
  // A time on the preview's own clock means nothing to its reader.
  const all = [...earlier, ...later.map(({ reason, message }) => ({ reason, message }))];
  return { ...forecast, desired: record.desired, target: record.report.target, held: all };
}

type Listing = readonly SeenMachine[];

/** Counts by what became of the machines, since one write to AKS can start, create, park and delete. */
export function withCall(
  forecast: PoolForecast,
  plan: Plan,
  action: Action,
  before: Listing,
  after: Listing,
): PoolForecast {
  const powerBefore = new Map(before.map(({ vmId, power }) => [vmId, power]));
  const listed = new Set(after.map(({ vmId }) => vmId));
  const came = (to: SeenMachine["power"]): Listing =>
    after.filter(({ vmId, power }) => power === to && (powerBefore.get(vmId) ?? to) !== to);
  const parked = came("deallocated");
  const deleted = before.filter(({ vmId }) => !listed.has(vmId));

  const entries = new Map(plan.record.ledger.filter(isOpen).map((entry) => [entry.machine.vmId, entry]));
  const byAks = { cause: "count", reason: action.reason };
  const stops = [...parked, ...deleted].map(({ vmId }) => entries.get(vmId) ?? byAks);
  const unnamed = stops.filter(({ cause }) => cause !== "request");
  const reasons = new Map(forecast.reasons);
  for (const { cause, reason } of unnamed) {
    const key = `${cause} ${action.write.kind}`;
    if (!reasons.has(key)) reasons.set(key, reason);
  }
  const { calls } = forecast;
  return {
    ...forecast,
    reasons: new Map(take([...reasons], MOST_REASONS)),
    calls: {
      start: calls.start + came("running").length,
      create: calls.create + after.filter(({ vmId }) => !powerBefore.has(vmId)).length,
      park: calls.park + parked.length,
      delete: calls.delete + deleted.length,
      unasked: calls.unasked + unnamed.filter(({ cause }) => cause !== "warmedUp").length,
    },
  };
}
