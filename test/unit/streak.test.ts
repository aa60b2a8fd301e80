import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/model/time.ts";
import { extendStreak } from "../../src/plan/streak.ts";

const seenAfter = ({ seenMs, graceMs, gapMs }) =>
  extendStreak({ state: "missing", seenMs, readAt: 0 }, "missing", graceMs, { readAt: gapMs, now: gapMs }).seenMs;

test.each([
  { graceMs: 10 * SECOND, longestGapMs: 2 * MINUTE },
  { graceMs: 2 * MINUTE, longestGapMs: 4 * MINUTE },
  { graceMs: 20 * MINUTE, longestGapMs: 6 * MINUTE },
])("a streak toward $graceMs ms starts again after more than $longestGapMs ms without a read", (row) => {
  const streak = { seenMs: SECOND, graceMs: row.graceMs };
  expect(seenAfter({ ...streak, gapMs: row.longestGapMs })).toBeGreaterThan(SECOND);
  expect(seenAfter({ ...streak, gapMs: row.longestGapMs + 1 })).toBe(0);
});

test("a streak that has lasted is kept alive by a read every five minutes", () => {
  expect(seenAfter({ seenMs: MINUTE, graceMs: MINUTE, gapMs: 5 * MINUTE })).toBeGreaterThan(MINUTE);
});
