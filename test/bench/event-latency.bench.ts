// Someone deallocates a pool's machine. Timed: from the first event's delivery to poolkeeper's first write to that pool.
import { setTimeout as sleep } from "node:timers/promises";
import { type Demo, type DemoOptions, speedUp } from "../../src/cli/demo/start.ts";
import { fasterTimings } from "../../src/sandbox/timings.ts";
import { startIdleFleet } from "./idle-fleet.ts";
import { percentile, report } from "./measure.ts";

const pools = 30;
const wakeMs = 60_000;

async function sample({ azure }: Demo, pool: string): Promise<number> {
  const { id } = azure.scaleSet(pool);
  let deliveredAt = Number.NaN;
  let writtenAt = Number.NaN;
  const stopEvents = azure.onEvent(({ eventGrid }) => {
    if (eventGrid.subject.toLowerCase().startsWith(`${id.toLowerCase()}/`)) deliveredAt ||= performance.now();
  });
  const stopCalls = azure.onCall((call) => {
    if (call.resourceId === id && call.applied) writtenAt ||= performance.now();
  });
  azure.others.deallocate(azure.machines(pool).all[0]);
  for (let waitedMs = 0; !writtenAt && waitedMs < 2 * wakeMs; waitedMs += 20) await sleep(20);
  stopEvents();
  stopCalls();
  if (!(writtenAt > deliveredAt)) throw new Error(`No write to ${pool} followed an event.`);
  return writtenAt - deliveredAt;
}

/** One sample of each pool, begun `gapMs` apart and a little more, so that each meets another point of the queue's polling. */
async function measure(options: Partial<DemoOptions>, gapMs: number, ready: () => Promise<unknown>): Promise<number[]> {
  const demo = await startIdleFleet(pools, 2, {
    // A health event comes as a deallocation begins, and no write is due until it ends. Here it has ended by then.
    sandbox: { timings: { ...fasterTimings(speedUp), deallocateMs: 1 }, throttling: true },
    // The timer is kept out of the way, so that only an event can set a pass off.
    settings: { POOLKEEPER_SWEEP_SECONDS: "3600" },
    ...options,
  });
  let throttled = 0;
  demo.azure.onCall(({ status }) => status === 429 && throttled++);
  try {
    await ready();
    const samples: Promise<number>[] = [];
    for (let index = 0; index < pools; index++) {
      samples.push(sample(demo, `pool-${index}`));
      await sleep(gapMs + ((index * 618) % 1000));
    }
    return await Promise.all(samples);
  } finally {
    await demo.close();
    report("calls answered with 429", throttled, "", 0);
  }
}

function reportLatency(samples: number[], atMostMs: number): void {
  report(`Event Grid delivery to first ARM write, median of ${pools}`, percentile(samples, 0.5), "ms");
  report("the 95th percentile", percentile(samples, 0.95), "ms", atMostMs);
}

console.log("  With a worker that is always awake:");
// A pool takes one event-driven pass in five seconds at most. The gap lets a sample's follow-ups end.
reportLatency(await measure({}, 4000, () => sleep(5000)), 300);

console.log(`  With a worker that is asleep, and takes ${wakeMs / 1000} s to wake:`);
let asleep = false;
const log: DemoOptions["log"] = (level, message) => {
  if (level === "error") console.error(message);
  if (message.startsWith('"worker" is')) asleep = message.includes("asleep");
};
async function untilAsleep(): Promise<void> {
  for (let waitedS = 0; !asleep; waitedS++) {
    if (waitedS > 300) throw new Error("The worker of an idle fleet did not fall asleep.");
    await sleep(1000);
  }
}
// All samples begin within 45 s, before the first one's message can have woken the worker.
reportLatency(await measure({ workerWakeMs: wakeMs, log }, 1000, untilAsleep), 2000);
