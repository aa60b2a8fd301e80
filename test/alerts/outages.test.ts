// Each alert in the outage that it is for: from the sandbox, through the log, to the deployed rule and to health.
import { describe, expect, test } from "vitest";
import { ALERT_AFTER } from "../../src/model/alert.ts";
import { HOUR, MINUTE, world } from "../support/world.ts";
import * as outage from "./outages.ts";
import { Pager } from "./pager.ts";

const { owner } = outage;
const blocked = (reason, pool = "runners") => ({ alert: "pool-blocked", pool, reason, owner });
const atMaximum = { alert: "pool-at-maximum", pool: "work", owner };
const stalledCreation = (pool) => ({ alert: "creation-stalled", pool, owner });
const [stalledWorker, degraded] = [{ alert: "worker-stalled" }, { alert: "sweep-degraded" }];

/** The outage, the alert that it is for, and those that rightly come along. */
const OUTAGES = [
  ["no quota", outage.noQuota, blocked("QuotaExceeded")],
  ["quota for half of the growth", outage.quotaForSome, blocked("QuotaExceeded")],
  ["no room for new machines", outage.noRoom, blocked("AllocationFailed")],
  ["no room for parked machines either", outage.noRoomToStart, blocked("AllocationFailed")],
  ["operations that fail", outage.failingWrites, blocked("WriteFailed")],
  ["a pool that cannot be read", outage.unreadable, blocked("AzureUnreadable")],
  ["no quota for an agent pool", outage.agentPoolWithoutQuota, blocked("QuotaExceeded", "batch")],
  ["pods beyond a scale set's maximum", outage.podsBeyondMaximum(false), atMaximum],
  ["pods beyond an agent pool's maximum", outage.podsBeyondMaximum(true), atMaximum],
  [
    "a full fallback",
    outage.fullFallback,
    { ...atMaximum, pool: "spare", owner: "team-spare" },
    blocked("AllocationFailed"),
  ],
  ["machines that stay in creation", outage.hungGrowth, stalledCreation("runners"), blocked("RepairHalted")],
  [
    "an agent pool that stays in creation",
    outage.hungPoolCreation,
    stalledCreation("gpu"),
    blocked("OperationStuck", "gpu"),
  ],
  ["a worker that takes no messages", outage.stoppedWorker, stalledWorker],
  ["passes that never finish", outage.failingPasses, stalledWorker],
  ["a queue that takes no messages", outage.refusingQueue, stalledWorker, degraded],
  ["lists that fail", outage.failingLists, degraded],
  ["a timer that has stopped", outage.stoppedTimer, { alert: "sweep-stopped" }],
].map(([name, stage, ...expected]) => ({ name, stage, expected }));

describe.each(OUTAGES)("$name", ({ stage, expected }) => {
  const [main] = expected;
  const afterMs = ALERT_AFTER[main.alert];
  // Long enough for a pool's tries to be as far apart as they get.
  const hours = main.alert === "pool-blocked" ? 6 : 2;

  async function begun() {
    const { made, begin, end } = await stage();
    const pager = new Pager(made);
    await pager.listen(15 * MINUTE);
    const beganAt = made.now;
    await begin();
    return { pager, beganAt, end, shown: async () => (await made.ok("GET", "health")).alerts };
  }

  test(`raises ${main.alert} once, keeps it up for ${hours} hours, and resolves it afterwards`, async () => {
    const { pager, beganAt, end, shown } = await begun();
    await pager.listen(afterMs - MINUTE);
    expect([pager.pages, await shown()]).toEqual([[], []]);

    await pager.listen(6 * MINUTE);
    expect(pager.firing).toContainEqual(main);
    const { since } = (await shown()).find(({ alert }) => alert === main.alert);
    expect(Math.abs(Date.parse(since) - beganAt)).toBeLessThanOrEqual(3 * MINUTE);

    const inHealth = { ...main, since, message: expect.any(String) };
    await pager.listen(hours * HOUR, async () => expect(await shown()).toContainEqual(inHealth));
    expect(new Set(pager.firing)).toEqual(new Set(expected));
    expect(await shown()).toHaveLength(expected.length);

    await end();
    await pager.listen(35 * MINUTE);
    expect([pager.firing, await shown()]).toEqual([[], []]);
    expect(pager.pages.map(({ lapses }) => lapses)).toEqual(expected.map(() => 0));
  });

  test("pages nobody if it ends in time", async () => {
    const { pager, end, shown } = await begun();
    const isQuiet = async () => expect(await shown()).toEqual([]);
    await pager.listen(Math.min(...expected.map(({ alert }) => ALERT_AFTER[alert])) - 5 * MINUTE, isQuiet);
    await end();
    await pager.listen(HOUR, isQuiet);
    expect(pager.pages).toEqual([]);
  });
});

test("every alert but that for a poisoned message, which has its own tests, has an outage here", () => {
  const played = OUTAGES.map(({ expected }) => expected[0].alert);
  expect(new Set([...played, "message-poisoned"])).toEqual(new Set(Object.keys(ALERT_AFTER)));
});

test("a Spot pool that loses each machine as soon as it runs pages once, and not again and again", async () => {
  const made = await world({ running: 4, spot: "Delete", spec: { scaleDownMode: "Delete" } });
  const { azure, pool } = made;
  const pager = new Pager(made);
  await pager.listen(6 * HOUR, () => {
    for (const machine of azure.machines(pool).all) if (machine.power === "running") azure.others.evict(machine);
  });
  expect(pager.pages).toHaveLength(1);
  expect(pager.firing).toMatchObject([{ alert: "pool-blocked", reason: "SpotEvicted" }]);
});
