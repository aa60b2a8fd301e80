// Machines that ask for their own removal, one request each, as CI runners do when their job ends.
import { callApi } from "../support/api-client.ts";
import { MINUTE, SECOND, world } from "../support/world.ts";
import { byKind, detail, recordCalls, reportThrottled, tallied, throttled } from "./arm-calls.ts";
import { percentile, report } from "./measure.ts";

const HOSTS = 4;
const VARIANTS = ["Deallocate", "Delete"].flatMap((mode) =>
  [true, false].map((keepDesired) => ({ mode, keepDesired })),
);
type Variant = (typeof VARIANTS)[number];

/** A pool that has been idle for a while, and callers whose requests go to each of several hosts in turn. */
async function callers(size: number, { mode, keepDesired }: Variant) {
  const spec = { capacity: { min: 0, max: size }, scaleDownMode: mode };
  const made = await world({ running: size, spec, options: { sandbox: { auditLimit: 0 } } });
  await made.advance(20 * MINUTE);
  const hosts = Array.from({ length: HOSTS }, () => made.newHost());
  const calls = recordCalls(made);
  const startedAt = made.now;
  const waitingSince = new Map<string, number>();
  const waits: number[] = [];
  const refusals: string[] = [];
  let [asked, lastSentAt] = [0, startedAt];
  made.azure.onCall(({ name, hit }) => {
    for (const { vmId } of /\.(deallocate|delete)/.test(name) ? hit : []) {
      const since = waitingSince.get(vmId);
      if (since === undefined) continue;
      waitingSince.delete(vmId);
      waits.push(made.now - since);
      lastSentAt = made.now;
    }
  });

  async function ask({ vmId, name }: { vmId: string; name: string }): Promise<void> {
    waitingSince.set(vmId, made.now);
    const request = { instances: [name], keepDesired };
    const { status, body } = await callApi(hosts[asked++ % HOSTS], "POST", "pools/runners/removals", request);
    if (status === 202) return;
    waitingSince.delete(vmId);
    refusals.push(`${status} ${body.error?.code}`);
  }

  /** A removal that is still unsent after half an hour counts with the wait that it has had by then. */
  async function outcome() {
    await made.advance(30 * MINUTE, () => waitingSince.size === 0);
    const all = [...waits, ...[...waitingSince.values()].map((since) => made.now - since)];
    const result = {
      refused: refusals.length,
      refusedPercent: (100 * refusals.length) / asked,
      unsent: waitingSince.size,
      median: percentile(all, 0.5) / SECOND,
      p95: percentile(all, 0.95) / SECOND,
      lastSent: ((waitingSince.size > 0 ? made.now : lastSentAt) - startedAt) / MINUTE,
      throttled: throttled(calls),
    };
    const figures = Object.entries(result).map(([name, value]) => `${name} ${Number(value.toFixed(1))}`);
    detail(`${mode}${keepDesired ? " with keepDesired" : ""}: asked ${asked}, ${figures.join(", ")}`);
    detail(`  ${[byKind(calls), tallied(refusals)].filter(Boolean).join("; refused with ")}`);
    return result;
  }
  return { made, waitingSince, ask, outcome };
}

/** Without `keepDesired` the pool would soon be empty, so its owner asks for the whole size again each minute. */
async function steadyStream(variant: Variant) {
  const size = 50;
  const { made, waitingSince, ask, outcome } = await callers(size, variant);
  for (let second = 0; second < 20 * 60; second += 10) {
    if (!variant.keepDesired && second % 60 === 0) await made.pool.scaleTo(size);
    const machine = made.azure
      .machines(made.pool)
      .all.find(
        ({ power, provisioning, vmId }) =>
          power === "running" && provisioning === "Succeeded" && !waitingSince.has(vmId),
      );
    if (machine) await ask(machine);
    await made.advance(10 * SECOND);
  }
  return outcome();
}

async function burst(variant: Variant) {
  const size = 1000;
  const { made, ask, outcome } = await callers(size, variant);
  for (const machine of made.azure.machines(made.pool).all) {
    await ask(machine);
    await made.advance(MINUTE / size);
  }
  return outcome();
}

type Outcome = Awaited<ReturnType<typeof burst>>;

/** Runs each variant, and gives the worst of each figure. */
async function worstOf(run: (variant: Variant) => Promise<Outcome>): Promise<(figure: keyof Outcome) => number> {
  const outcomes: Outcome[] = [];
  for (const variant of VARIANTS) outcomes.push(await run(variant));
  return (figure) => Math.max(...outcomes.map((outcome) => outcome[figure]));
}

const steady = await worstOf(steadyStream);
report("50 machines, a removal every 10 s: refused", steady("refusedPercent"), "%", 0);
report("  wait for the ARM call, median", steady("median"), "s");
report("  wait for the ARM call, p95", steady("p95"), "s", 30);
report("  admitted and never sent", steady("unsent"), "removals", 0);
reportThrottled(steady("throttled"));

const sudden = await worstOf(burst);
report("1,000 machines, 1,000 removals in a minute: refused", sudden("refused"), "removals", 0);
report("  from the first request until the last was sent", sudden("lastSent"), "min", 6);
reportThrottled(sudden("throttled"));
