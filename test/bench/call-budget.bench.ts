// poolkeeper and the baseline against one sandbox fleet, on a virtual clock, so the figures do not depend on the machine.
import { handleEvent } from "../../src/reconcile/events.ts";
import { DAY, HOUR, MINUTE, SECOND, World } from "../support/world.ts";
import { armEvent, enabled, fleet, refuseGraph, total, watchCalls, watchTable } from "../sweep/fleet.ts";
import { Baseline } from "./baseline.ts";
import { percentile, report } from "./measure.ts";

const sandbox = { auditLimit: 0 };

/** A fleet that is idle and known. The baseline repeats itself every five minutes, so it runs for the first hour only. */
async function idleCalls(sets: number, spanMs: number, { graph }: { graph: boolean }) {
  const world = await fleet(sets, { sandbox });
  if (!graph) refuseGraph(world);
  await world.advance(20 * MINUTE);
  const calls = watchCalls(world);
  const table = watchTable(world.storage.archive, watchTable(world.storage.state));
  const baseline = new Baseline(world.azure);
  await baseline.runFor(world, HOUR);
  await world.advance(spanMs - HOUR);
  const hours = spanMs / HOUR;
  return { ours: total(calls) / hours, baseline: baseline.calls, table: (table.reads + table.writes) / hours };
}

async function idle(): Promise<void> {
  for (const [sets, share] of [
    [10, 1],
    [100, 1 / 5],
    [1000, 1 / 20],
  ] as const) {
    const { ours, baseline, table } = await idleCalls(sets, DAY, { graph: true });
    report(`${sets} idle sets: the baseline`, baseline, "calls/h");
    report("  poolkeeper, over a day", ours, "calls/h", Math.min(300, Math.floor(baseline * share)));
    report("  its table calls, safety reads and pruning included", table, "calls/h");
    const hours = sets < 100 ? 24 : sets < 1000 ? 6 : 2;
    const fallback = await idleCalls(sets, hours * HOUR, { graph: false });
    report(`  without Resource Graph, over ${hours} h`, fallback.ours, "calls/h", fallback.baseline);
  }
}

/** One machine of each set is deallocated, at moments spread over five minutes. Noticed: a listing of ours shows it. */
async function noticing(): Promise<void> {
  const sets = 300;
  const world = await fleet(sets, { sandbox });
  const { azure } = world;
  await world.advance(20 * MINUTE);
  const stoppedAt = new Map<string, number>();
  const [ours, theirs] = [new Map<string, number>(), new Map<string, number>()];
  const note = (seen: Map<string, number>, id: string): void => {
    if (stoppedAt.has(id) && !seen.has(id)) seen.set(id, (world.now - (stoppedAt.get(id) ?? 0)) / SECOND);
  };
  azure.onCall(({ resourceId = "", served }) => {
    if (served?.machines?.some(({ power }) => power !== "running")) note(ours, resourceId);
  });
  // We start the machine again, so the baseline is given the benefit of any listing after the change.
  const baseline = new Baseline(azure);
  baseline.onInstances = (id) => note(theirs, id);
  for (let second = 0; second < 11 * 60; second++) {
    // A stride with no factor in common with the fleet's size, or with the baseline's five turns.
    const pool = second < sets ? world.pools[(second * 7) % sets] : undefined;
    if (pool) {
      azure.others.deallocate(azure.machines(pool).all[0]);
      stoppedAt.set(pool.resourceId, world.now);
    }
    await world.advance(SECOND);
    if (second % 60 === 59) baseline.tick();
  }
  if (ours.size < sets || theirs.size < sets) throw new Error("A deallocation went unnoticed.");
  report(`a deallocation with no event is noticed, p95 of ${sets}`, percentile([...ours.values()], 0.95), "s", 100);
  report("  by the baseline", percentile([...theirs.values()], 0.95), "s");
}

async function firstStart(how: "applied" | "tagged"): Promise<void> {
  const sets = 1000;
  const world = how === "applied" ? await fleet(sets, { sandbox }) : new World({ sandbox });
  for (let index = 0; how === "tagged" && index < sets; index++)
    world.azure.addScaleSet({ name: `pool-${index}`, running: 3, tags: enabled });
  const startedAt = world.now;
  let refused = 0;
  world.azure.onCall(({ status }) => {
    if (status === 429) refused++;
  });
  const known = async (): Promise<number> =>
    (await world.services.store.pools.summaries()).filter(({ fingerprints }) => fingerprints).length;
  while (world.now < startedAt + HOUR && (await known()) < sets) await world.advance(5 * SECOND);
  report(`first start with ${sets} ${how} sets: all known after`, (world.now - startedAt) / MINUTE, "min", 10);
  report("  answered with 429", refused, "calls", 0);
}

async function eventStorm(): Promise<void> {
  const world = await fleet(2, { sandbox });
  const [noisy, quiet] = world.pools;
  await world.advance(20 * MINUTE);
  let calls = 0;
  let [askedAt, writtenAt] = [Number.NaN, Number.NaN];
  world.azure.onCall(({ resourceId, applied }) => {
    if (resourceId === noisy.resourceId) calls++;
    else if (applied) writtenAt = world.now;
  });
  for (let event = 0; event < 10_000; event++) {
    await handleEvent(world.services, armEvent(noisy.resourceId));
    if (event === 5000) {
      askedAt = world.now;
      await quiet.scaleTo(4);
    }
    await world.advance(MINUTE / 10_000);
  }
  await world.advance(MINUTE);
  report("10,000 events for one pool in a minute", calls, "calls", 60);
  report("  delay of another pool's growth meanwhile", (writtenAt - askedAt) / SECOND, "s", 1);
}

await idle();
await noticing();
await firstStart("applied");
await firstStart("tagged");
await eventStorm();
