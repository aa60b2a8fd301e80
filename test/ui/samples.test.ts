import { expect, test } from "vitest";
import { samplesOf } from "../../src/ui/pool/samples.ts";
import { DAY, HOUR, MINUTE, World } from "../support/world.ts";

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
