// ARM and Resource Graph answer 503 for an hour, and meanwhile 20 of 100 sets come off their target.
import { HOUR, MINUTE, SECOND } from "../support/world.ts";
import { fleet } from "../sweep/fleet.ts";
import { detail, detailOverTime, recordCalls, reportThrottled, throttled } from "./arm-calls.ts";
import { report } from "./measure.ts";

const [POOLS, OFF_TARGET, RUNNING] = [100, 20, 3];
/** Past the hour, so that the outage ends at several points of the sweep's minute and of the backoffs. */
const OVERRUNS = [SECOND, 7 * MINUTE + 20 * SECOND, 14 * MINUTE + 40 * SECOND, 22 * MINUTE + 59 * SECOND];

async function recovery(overrunMs: number) {
  const world = await fleet(POOLS, { sandbox: { auditLimit: 0 } });
  const { azure, pools } = world;
  world.deliversEvents = true;
  await world.advance(20 * MINUTE);
  const targets = new Map(pools.map((pool) => [pool, RUNNING]));
  const scaleTo = (count: number) => (pool) => targets.set(pool, count) && pool.scaleTo(count);
  const upsets = Object.entries({
    "scaled up": scaleTo(RUNNING + 2),
    "scaled down": scaleTo(RUNNING - 2),
    "a machine deallocated": (pool) => azure.others.deallocate(azure.machines(pool).all[0]),
    "a machine deleted": (pool) => azure.others.delete(azure.machines(pool).all[0]),
  });

  azure.faults.aim("serverError", { status: 503, times: Infinity });
  for (let index = 0; index < OFF_TARGET; index++) {
    await upsets[index % upsets.length][1](pools[index]);
    await world.advance(HOUR / OFF_TARGET);
  }
  await world.advance(overrunMs);
  const isOff = (pool): boolean => azure.machines(pool).running !== targets.get(pool);
  if (pools.filter(isOff).length !== OFF_TARGET) throw new Error(`Not ${OFF_TARGET} sets are off target.`);
  azure.faults.clear();

  const calls = recordCalls(world);
  const backAt = world.now;
  const reachedAt = new Map();
  await world.advance(HOUR, () => {
    for (const pool of pools) if (!reachedAt.has(pool) && !isOff(pool)) reachedAt.set(pool, world.now);
    return !pools.some(isOff);
  });
  const minutes = (world.now - backAt) / MINUTE;

  const after = (at = Number.NaN): number => Math.round((at - backAt) / SECOND);
  detail(
    `an outage of ${((HOUR + overrunMs) / MINUTE).toFixed(1)} min; seconds until first read/first write/at target`,
  );
  for (const [kind, [upset]] of upsets.entries()) {
    const times = pools
      .filter((_, index) => index < OFF_TARGET && index % upsets.length === kind)
      .map((pool) => {
        const own = calls.filter(({ resourceId }) => resourceId === pool.resourceId);
        return [own[0]?.at, own.find(({ applied }) => applied)?.at, reachedAt.get(pool)].map(after).join("/");
      });
    detail(`  ${upset}: ${times.join("  ")}`);
  }
  if (overrunMs === OVERRUNS[0]) detailOverTime(calls, backAt, 2 * MINUTE);
  await world.advance(5 * MINUTE);
  return { minutes, throttled: throttled(calls) };
}

const runs = [];
for (const overrunMs of OVERRUNS) runs.push(await recovery(overrunMs));
const minutes = runs.map((run) => run.minutes);
report(`all at target after an hour without ARM, worst of ${runs.length}`, Math.max(...minutes), "min", 4);
report("  the best", Math.min(...minutes), "min");
reportThrottled(runs.reduce((sum, run) => sum + run.throttled, 0));
