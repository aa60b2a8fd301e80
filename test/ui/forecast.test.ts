// What the dashboard says will happen is held against what the controller then does.
import { expect, test } from "vitest";
import { forecastRemoval, forecastScale } from "../../src/ui/pool/forecast.ts";
import { samplesOf } from "../../src/ui/pool/samples.ts";
import { DAY, HOUR, MINUTE, World, world } from "../support/world.ts";

async function settled(setup) {
  const story = await world(setup);
  await story.settle();
  return { ...story, view: await story.ok("GET", `pools/${story.pool.name}`) };
}

const always = { name: "always", timeZone: "UTC", days: ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], min: 3 };

test.each([
  [
    { running: 2, parked: 2 },
    5,
    ["Starts 2 parked machines.", "Creates 1 new machine."],
    { everCreated: 1, parked: 0 },
  ],
  [{ running: 4 }, 1, ["Parks up to 3 machines, keeping the disks."], { parked: 3 }],
  [{ running: 4, spec: { scaleDownMode: "Delete" } }, 3, ["Deletes up to 1 machine, for good."], { everDeleted: 1 }],
  [
    { running: 4, parked: 1, spec: { parked: { max: 2 } } },
    1,
    ["Parks up to 3 machines, keeping the disks.", "Deletes 2 machines to stay within parked.max."],
    { parked: 2, everDeleted: 2 },
  ],
  [
    { running: 2, spec: { scaleIn: "OnRequest" } },
    0,
    ["No running machine goes until it is named, since scaleIn is OnRequest."],
    { running: 2 },
  ],
  [
    { running: 3, spec: { schedules: [always] } },
    1,
    ["No machine is started or removed.", 'The schedule "always" holds the target at 3 for now.'],
    { running: 3 },
  ],
])("scaling %j to %i", async (setup, count, sentences, outcome) => {
  const { azure, pool, settle, view } = await settled(setup);
  await pool.scaleTo(count);
  await settle();
  expect(azure.machines(pool)).toMatchObject(outcome);
  expect(forecastScale(view, count)).toEqual({ sentences, deletes: azure.machines(pool).everDeleted > 0 });
});

test.each([
  [{ running: 3 }, ["0", "1"], false, "The desired count drops from 3 to 1.", [202, 1]],
  [{ running: 3 }, ["0"], true, "The desired count stays at 3, and", [202, 3]],
  [{ running: 2, parked: 1 }, ["2"], false, "The desired count stays at 2.", [202, 2]],
  [
    { running: 4, spec: { scaleIn: "OnRequest", capacity: { desired: 3 } } },
    ["0", "1"],
    false,
    "The desired count drops from 3 to 2.",
    [202, 2],
  ],
  [{ running: 2, spec: { capacity: { min: 2 } } }, ["0"], false, "below the minimum of 2, so it is refused", [409, 2]],
])("removing from %j the machines %j, keepDesired %s", async (setup, ids, keepDesired, sentence, outcome) => {
  const { pool, view } = await settled(setup);
  const machines = view.status.instances.filter(({ id }) => ids.includes(id));
  const terms = { action: "Delete", keepDesired, skipDrain: false } as const;
  expect(forecastRemoval(view, machines, terms).at(-1)).toContain(sentence);
  expect([(await pool.remove(ids, terms)).status, (await pool.status()).desired]).toEqual(outcome);
});

test("the chart begins at the first reading, and a short span begins with the counts of that moment", async () => {
  const story = new World();
  const pool = await story.manage(story.azure.addScaleSet({ name: "runners", running: 4 }), { capacity: {} });
  await story.advance(HOUR);
  await pool.scaleTo(1);
  await story.advance(HOUR);
  const [history, status] = [await pool.history(), await pool.status()];

  const whole = samplesOf(history, status, story.now, DAY);
  expect([whole[0], whole.at(-1)]).toMatchObject([
    { target: 4, running: 4 },
    { target: 1, running: 1, at: story.now },
  ]);
  expect(samplesOf(history, status, story.now, 15 * MINUTE)).toEqual([
    { at: story.now - 15 * MINUTE, target: 1, running: 1, parked: 0 },
    { at: story.now, target: 1, running: 1, parked: 0 },
  ]);
});
