// What the passes of a preview add up to.
import { BLOCKING_REASONS, type Held } from "../../model/held.ts";
import { isOpen } from "../../model/ledger.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Action, Plan } from "../../model/plan.ts";
import { type Calls, NO_CALLS } from "../../model/tally.ts";
import { plural } from "../../model/wording.ts";

const MOST_REASONS = 5;

interface Stopped {
  readonly verb: "parked" | "deleted";
  readonly machines: number;
  /** Of the first of them. */
  readonly reason: string;
}

export interface PoolForecast {
  readonly name: string;
  /** At rest. Absent for a count that is not ours. */
  readonly desired?: number;
  readonly target?: number;
  readonly calls: Calls;
  /** The machines that go and that nobody named, by cause and by what becomes of them. */
  readonly stops: ReadonlyMap<string, Stopped>;
  readonly held: readonly Held[];
}

export function emptyForecast(name: string, held: readonly Held[] = []): PoolForecast {
  return { name, calls: NO_CALLS, stops: new Map(), held };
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
  const stops = new Map(forecast.stops);
  let { unasked } = forecast.calls;
  for (const { vmId } of [...parked, ...deleted]) {
    const { cause, reason } = entries.get(vmId) ?? byAks;
    if (cause === "request") continue;
    const verb = listed.has(vmId) ? "parked" : "deleted";
    const alike = stops.get(`${cause} ${verb}`) ?? { verb, reason, machines: 0 };
    stops.set(`${cause} ${verb}`, { ...alike, machines: alike.machines + 1 });
    if (cause !== "warmedUp") unasked++;
  }
  const { calls } = forecast;
  return {
    ...forecast,
    stops,
    calls: {
      start: calls.start + came("running").length,
      create: calls.create + after.filter(({ vmId }) => !powerBefore.has(vmId)).length,
      park: calls.park + parked.length,
      delete: calls.delete + deleted.length,
      unasked,
    },
  };
}

export function reasonsIn({ stops }: PoolForecast): string[] {
  const largest = [...stops.values()].sort((a, b) => b.machines - a.machines).slice(0, MOST_REASONS);
  return largest.map(({ machines, verb, reason }) => `${plural(machines, "machine")} ${verb}: ${reason}`);
}
