// Every ARM call of a fleet that is resized all the time, the sweeps' included, divided by the resizes.
import { MINUTE, SECOND } from "../support/world.ts";
import { fleet, spec } from "../sweep/fleet.ts";
import { byKind, detail, detailOverTime, recordCalls, reportThrottled, throttled } from "./arm-calls.ts";
import { report } from "./measure.ts";

const POOLS = 100;
const EVERY = 10 * MINUTE;
const SIZES = [5, 3, 5, 3];

async function resizing(scaleDownMode: string) {
  const world = await fleet(POOLS, { sandbox: { auditLimit: 0 } });
  world.deliversEvents = true;
  for (const pool of world.pools) await pool.apply({ ...spec, scaleDownMode });
  const resizeAll = async (size: number): Promise<void> => {
    for (const pool of world.pools) {
      if (world.azure.machines(pool).running === size) throw new Error(`${pool.name} missed its last resize.`);
      await pool.scaleTo(size);
      await world.advance(EVERY / POOLS);
    }
  };
  await world.advance(20 * MINUTE);
  // Once round before counting: the parked machines then exist, and as much work runs into the count as out of it.
  for (const size of SIZES.slice(0, 2)) await resizeAll(size);
  const calls = recordCalls(world);
  const startedAt = world.now;
  for (const size of SIZES) await resizeAll(size);

  const resizes = POOLS * SIZES.length;
  detail(`${scaleDownMode}, for each resize: ${byKind(calls, resizes)}`);
  for (const [round, direction] of ["up", "down"].entries()) {
    const from = startedAt + round * EVERY;
    const own = calls.filter(
      ({ resourceId, at }) => resourceId === world.pools[0].resourceId && at >= from && at < from + EVERY,
    );
    detail(`one pool, ${direction}:`);
    detailOverTime(own, from, SECOND);
  }
  return { perResize: calls.length / resizes, throttled: throttled(calls) };
}

// The goal of 8 is for parking. Creating and deleting take twice as long, and their limit only keeps them from getting worse.
for (const [mode, limit] of [
  ["Deallocate", 8],
  ["Delete", 13],
] as const) {
  const { perResize, throttled } = await resizing(mode);
  report(`one resize of ${POOLS} every ten minutes, ${mode}`, perResize, "calls", limit);
  reportThrottled(throttled);
}
