import fc from "fast-check";
import { expect, test } from "vitest";
import { WEEKDAYS } from "../../src/model/spec/schedule.ts";
import { DAY, MINUTE } from "../../src/model/time.ts";
import { scheduleAt } from "../../src/plan/demand/schedule.ts";

const schedule = (name, fields) => ({ name, timeZone: "Europe/Berlin", min: 1, ...fields });

function at(schedules, time) {
  const { inForce, nextChangeAt } = scheduleAt(schedules, Date.parse(`${time}Z`));
  return [inForce?.name, nextChangeAt && new Date(nextChangeAt).toISOString().slice(0, 16)];
}

test.each([
  ["a skipped hour opens at the change", "Europe/Berlin", "02:30", "05:00", "2027-03-28T01:00", "2027-03-28T03:00"],
  ["a repeated hour opens the first time", "Europe/Berlin", "02:30", "05:00", "2027-10-31T00:30", "2027-10-31T04:00"],
  ["a night is an hour shorter in spring", "Europe/Berlin", "22:00", "06:00", "2027-03-27T21:00", "2027-03-28T04:00"],
  ["a night is an hour longer in autumn", "Europe/Berlin", "22:00", "06:00", "2027-10-30T20:00", "2027-10-31T05:00"],
  [
    "a skipped half hour opens at the change",
    "Australia/Lord_Howe",
    "02:15",
    "03:00",
    "2027-10-02T15:30",
    "2027-10-02T16:00",
  ],
  [
    "a skipped midnight opens at the change",
    "America/Santiago",
    "00:00",
    "06:00",
    "2027-09-05T04:00",
    "2027-09-05T09:00",
  ],
])("%s", (_, timeZone, from, to, opens, closes) => {
  const schedules = [schedule("s", { timeZone, from, to })];
  const justBefore = new Date(Date.parse(`${opens}Z`) - 1).toISOString().slice(0, -1);
  expect([at(schedules, justBefore), at(schedules, opens)]).toEqual([
    [undefined, opens],
    ["s", closes],
  ]);
});

test("a window that crosses midnight belongs to the day on which it opens", () => {
  const friday = [schedule("s", { days: ["Fri"], from: "22:00", to: "06:00" })];
  expect(at(friday, "2027-01-08T02:00")).toEqual([undefined, "2027-01-08T21:00"]);
  expect(at(friday, "2027-01-09T02:00")).toEqual(["s", "2027-01-09T05:00"]);
});

test("whole days run into each other, and every day has no next change", () => {
  expect(at([schedule("s", { days: ["Sat", "Sun"] })], "2027-01-09T12:00")).toEqual(["s", "2027-01-10T23:00"]);
  expect(at([schedule("s", { days: [...WEEKDAYS] })], "2027-01-09T12:00")).toEqual(["s", undefined]);
});

test("dated beats weekly, then the first listed, and an end date is a whole day", () => {
  const schedules = [
    schedule("first", { from: "08:00", to: "12:00" }),
    schedule("second", { from: "08:00", to: "18:00" }),
    schedule("holiday", { start: "2027-12-01", end: "2027-12-31" }),
  ];
  expect(at(schedules, "2027-11-30T09:00")).toEqual(["first", "2027-11-30T11:00"]);
  expect(at(schedules, "2027-11-30T11:00")).toEqual(["second", "2027-11-30T17:00"]);
  expect(at(schedules, "2027-12-01T09:00")).toEqual(["holiday", "2027-12-31T23:00"]);
});

test("what is in force agrees with the zone's wall clock, and holds until the next change", () => {
  const zones = [
    "Europe/Berlin",
    "Australia/Lord_Howe",
    "America/St_Johns",
    "Asia/Kathmandu",
    "Pacific/Kiritimati",
    "Pacific/Pago_Pago",
  ];
  // From 04:00, past the hours that daylight saving skips or repeats.
  const time = fc.integer({ min: 4, max: 23 }).map((hour) => `${String(hour).padStart(2, "0")}:30`);
  const times = fc.uniqueArray(time, { minLength: 2, maxLength: 2 });
  const instant = fc.nat(365 * 24 * 60).map((minutes) => Date.UTC(2027, 0) + minutes * MINUTE);
  const check = (timeZone, days, [from, to], now) => {
    const clock = new Intl.DateTimeFormat("en-GB", { timeZone, weekday: "short", hour: "2-digit", minute: "2-digit" });
    const isOpen = (moment) => {
      const [day, wall] = clock.format(moment).split(/,? /);
      const yesterday = WEEKDAYS.at(WEEKDAYS.indexOf(day) - 1);
      if (from < to) return days.includes(day) && wall >= from && wall < to;
      return (days.includes(day) && wall >= from) || (days.includes(yesterday) && wall < to);
    };
    const { inForce, nextChangeAt } = scheduleAt([schedule("s", { timeZone, days, from, to })], now);
    const open = inForce !== undefined;
    expect([isOpen(now), isOpen(nextChangeAt - 1), isOpen(nextChangeAt)]).toEqual([open, open, !open]);
    expect(nextChangeAt - now).toBeLessThan(8 * DAY);
  };
  fc.assert(
    fc.property(fc.constantFrom(...zones), fc.subarray([...WEEKDAYS], { minLength: 1 }), times, instant, check),
    { seed: 3, numRuns: 500 },
  );
});
