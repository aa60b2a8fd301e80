import { chunks } from "../model/collections.ts";
import { Refusal, unlessRefusal } from "../model/errors.ts";
import type { PlanInput } from "../model/plan.ts";
import { momentOf, type Services } from "../model/ports/services.ts";
import type { PoolRecord, PoolSummary, Resumption } from "../model/record.ts";
import { resourceOf } from "../model/resource-id.ts";
import { NO_CALLS } from "../model/tally.ts";
import { listed } from "../model/wording.ts";
import { emptyForecast, type PoolForecast } from "../plan/preview/forecast.ts";
import { playForward } from "../plan/preview/play.ts";
import { adopt, resume, unadopted } from "../plan/requests/resume.ts";
import { type FleetState, refuseFixedSuspension, suspensionOf } from "../plan/requests/suspension.ts";
import { withSuspension } from "../plan/status/suspension.ts";
import { hold } from "../plan/step.ts";
import { changePool, fleetState, requirePool } from "./changes.ts";
import type { Effects, PoolChange, Previewer } from "./previews.ts";

/** So many pools are read whatever Azure's buckets hold, and one that cannot be read leaves them all suspended. */
const ALWAYS_READ = 25;
/** Of a larger fleet, as many are read as the buckets have room for, up to what one request has time for. */
const MOST_READ = 200;
const POOLS_AT_ONCE = 10;

export interface ResumeRequest {
  adopt?: boolean;
  confirm?: boolean;
  by: string;
  previewer: Previewer;
}

function needsReading({ adopt, confirm, previewer }: ResumeRequest): boolean {
  return adopt || !confirm || previewer.isNeeded;
}

function effectsWith(changes: readonly PoolChange[], request: ResumeRequest): Effects {
  return { changes, notesOn: request.adopt ? unadopted : undefined };
}

/** Throws unless the caller has agreed to what resuming would do. */
async function requireConsent(changes: readonly PoolChange[], request: ResumeRequest): Promise<void> {
  await request.previewer.check(effectsWith(changes, request));
  if (request.adopt || request.confirm) return;
  const played = playForward(changes.flatMap(({ input }) => input ?? [])).forecasts;
  const forecasts = [...played, ...changes.flatMap(({ forecast }) => forecast ?? [])];
  const pools = forecasts.flatMap(({ name, calls }) =>
    calls.unasked > 0 ? { pool: name, machines: calls.unasked } : [],
  );
  if (pools.length === 0) return;
  const where = listed(pools.map(({ pool, machines }) => `${machines} from "${pool}"`));
  const message = `Resuming would remove machines: ${where}. Pass adopt to take what runs now as desired, or confirm to go ahead.`;
  throw new Refusal("WouldRemoveMachines", message, { pools });
}

interface Resuming {
  services: Services;
  request: ResumeRequest;
  fleet: FleetState;
  /** The pool was named, and is not merely one of all. */
  isNamed: boolean;
}

/** Without `read`, the pool's next pass does the adopting, and holds it to `most`. */
function resumed(
  { services, request, fleet, isNamed }: Resuming,
  before: PoolRecord,
  { read, most }: { read?: PlanInput; most?: Resumption["most"] },
): PoolChange & { after: PoolRecord } {
  // The name may have been given to another resource since the read.
  const input = read && resourceOf(read.record.spec).key === resourceOf(before.spec).key ? read : undefined;
  const adopted = input && request.adopt ? adopt({ ...input, record: before }, { mayLower: isNamed }) : before;
  const resumption = !input && (request.adopt || most) ? { adopt: request.adopt, most } : undefined;
  const after = resume(adopted, { by: request.by, fleet: fleet.suspension, resumption }, momentOf(services));
  return { before, after, input: input && { ...input, record: after, suspension: undefined } };
}

async function changeOfOne(services: Services, before: PoolRecord, request: ResumeRequest): Promise<PoolChange> {
  const fleet = await fleetState(services);
  refuseFixedSuspension(before, fleet);
  if (!suspensionOf(before, fleet)) return { before, after: before };
  const read = needsReading(request) ? await request.previewer.inputFor(before) : undefined;
  return resumed({ services, request, fleet, isNamed: true }, before, { read });
}

export async function effectsOfResuming(services: Services, name: string, request: ResumeRequest): Promise<Effects> {
  return effectsWith([await changeOfOne(services, await requirePool(services, name), request)], request);
}

export function resumePool(services: Services, name: string, request: ResumeRequest): Promise<PoolRecord> {
  return changePool(services, name, async (before) => {
    const change = await changeOfOne(services, before, request);
    if (change.after !== before) await requireConsent([change], request);
    return change.after ?? before;
  });
}

/** A pool that was suspended by itself stays so when all are resumed. */
function stays(pool: PoolSummary): boolean {
  return suspensionOf(pool, { observeOnly: false }) !== undefined;
}

async function changesOfAll(resuming: Resuming): Promise<{ changes: PoolChange[]; stillSuspended: string[] }> {
  const { services, request, fleet } = resuming;
  if (fleet.observeOnly)
    throw new Refusal("Suspended", "POOLKEEPER_OBSERVE_ONLY is set, which resume cannot override.");
  const all = await services.store.pools.records();
  const pools = all.filter((pool) => suspensionOf(pool, fleet) && !stays(pool));
  const reads = await readFleet(resuming, needsReading(request) ? pools : []);
  const changes = pools.map((before): PoolChange => {
    const read = reads.get(before);
    return read
      ? resumed(resuming, before, { read })
      : { before, after: before, forecast: lastKnown(before, resuming) };
  });
  return { changes, stillSuspended: all.filter(stays).map(({ spec }) => spec.name) };
}

function lastKnown(pool: PoolSummary, { fleet, request }: Resuming): PoolForecast {
  const { ifResumed, target } = withSuspension(pool, suspensionOf(pool, fleet));
  const counted = `These counts are from its last pass${request.adopt ? ", and adopting may make them smaller" : ""}`;
  const what = ifResumed ? counted : "What it would do is not known";
  const message = `${what}. If its next pass finds more to park or delete than is shown here, it stays suspended.`;
  const forecast = emptyForecast(pool.spec.name, [hold("NotReadAfresh", message)]);
  return { ...forecast, desired: pool.desired, target, calls: ifResumed ?? NO_CALLS };
}

async function readFleet(resuming: Resuming, pools: readonly PoolRecord[]): Promise<Map<PoolRecord, PlanInput>> {
  const { services, request, fleet } = resuming;
  const isQuiet = (pool: PoolRecord): boolean => withSuspension(pool, fleet.suspension).ifResumed?.unasked === 0;
  const likeliestFirst = pools.toSorted((a, b) => Number(isQuiet(a)) - Number(isQuiet(b))).slice(0, MOST_READ);
  const reads = new Map<PoolRecord, PlanInput>();
  const read = async (pool: PoolRecord): Promise<void> => void reads.set(pool, await request.previewer.inputFor(pool));
  const readIfPossible = async (pool: PoolRecord): Promise<void> => {
    if ((await services.azure.roomAt([resourceOf(pool.spec)], "routine")) > services.clock.now()) return;
    await read(pool).catch(unlessRefusal);
  };
  for (const batch of chunks(likeliestFirst, POOLS_AT_ONCE))
    await Promise.all(batch.map(pools.length <= ALWAYS_READ ? read : readIfPossible));
  return reads;
}

export async function effectsOfResumingAll(services: Services, request: ResumeRequest): Promise<Effects> {
  const { changes } = await changesOfAll({ services, request, fleet: await fleetState(services), isNamed: false });
  return effectsWith(changes, request);
}

/** Lifts the suspension of all pools. */
export async function resumeFleet(
  services: Services,
  request: ResumeRequest,
): Promise<{ resumed: string[]; stillSuspended: string[] }> {
  const fleet = await fleetState(services);
  const resuming = { services, request, fleet, isNamed: false };
  const { changes, stillSuspended } = await changesOfAll(resuming);
  await requireConsent(changes, request);
  const isBounded = request.previewer.isNeeded || !(request.adopt || request.confirm);
  const nameOf = ({ before }: PoolChange): string => before?.spec.name ?? "";
  const resumeOne = (change: PoolChange): Promise<PoolRecord> => {
    const { input: read, forecast } = change;
    const most = isBounded && forecast ? { park: forecast.calls.park, delete: forecast.calls.delete } : undefined;
    return changePool(services, nameOf(change), (record) =>
      stays(record) ? record : resumed(resuming, record, { read, most }).after,
    );
  };
  for (const batch of chunks(changes, POOLS_AT_ONCE)) await Promise.all(batch.map(resumeOne));
  if (!(await services.store.fleet.liftSuspension(fleet.suspension))) {
    throw new Refusal("Suspended", "Every pool was suspended again while they were being resumed, and they stay so.");
  }
  return { resumed: changes.map(nameOf), stillSuspended };
}
