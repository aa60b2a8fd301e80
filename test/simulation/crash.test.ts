import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../support/world.ts";
import { differs } from "./differences.ts";
import { story } from "./story.ts";

const scaleTo = (count) => ["PUT", "pools/red/desired", { count }];

const changes = [
  { name: "growing", set: { running: 1 }, request: scaleTo(3), end: { running: 3, everCreated: 2, desired: 3 } },
  { name: "parking", set: { running: 3 }, request: scaleTo(1), end: { running: 1, parked: 2, desired: 1 } },
  { name: "starting", set: { running: 1, parked: 2 }, request: scaleTo(2), end: { running: 2, parked: 1, desired: 2 } },
  {
    name: "removing",
    set: { running: 3 },
    request: ["POST", "pools/red/removals", { instances: ["1"], action: "Delete" }, { "Idempotency-Key": "once" }],
    end: { running: 2, everDeleted: 1, desired: 2 },
  },
];

/** Makes the change, and kills the host as the call at `step` lands. The caller tries again if it gets no answer. */
async function run({ set, request }, step) {
  // Without events and with a slow timer, every call is one that the change needs, and recovery has the least help.
  const { sim, pool, api } = await story({ set, hosts: 1, deliversEvents: false, settings: { sweepMs: 2 * MINUTE } });
  let steps = 0;
  sim.killedCallLands = () => true;
  sim.rates.hostKilled = ({ kind }) => kind !== "sweep" && ++steps === step;
  while ((await api(...request)).status === 0) await sim.run(SECOND);
  const isOver = () => !differs(pool) && pool.stored.ledger.length === 0 && sim.platform.running.size === 0;
  for (let waited = 0; waited < 40 && !isOver(); waited++) await sim.run(30 * SECOND);
  const stepsOfChange = steps;
  await sim.run(4 * MINUTE);
  const { all, ...census } = pool.truth();
  const machines = all.map(({ instanceId, power, boots }) => ({ instanceId, power, boots }));
  const { removals } = (await api("GET", "pools/red/removals")).body;
  const ledger = removals.map(({ instance, action, state }) => `${action} ${instance} ${state}`).sort();
  const end = { ...census, machines, ledger, desired: pool.stored.desired, violations: sim.violations };
  return { end, steps: stepsOfChange, killed: sim.fired.hostKilled };
}

test.each(changes)("$name ends the same whichever call the host dies after", async (change) => {
  const undisturbed = await run(change);
  expect(undisturbed.end).toMatchObject({ ...change.end, violations: [] });
  expect(undisturbed.steps).toBeGreaterThan(30);
  for (let step = 1; step <= undisturbed.steps; step++) {
    const { end, killed } = await run(change, step);
    expect({ step, killed, end }).toEqual({ step, killed: 1, end: undisturbed.end });
  }
});
