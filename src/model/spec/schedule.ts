import * as z from "zod";
import type { Immutable } from "../collections.ts";
import { type Finding, fields, listOf, oneOf, spelled, text, wholeNumber } from "../input/fields.ts";
import { LIMITS } from "../limits.ts";

export const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"] as const;
const FULL_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

const weekday = z.preprocess(
  (day) => (typeof day === "string" ? (WEEKDAYS[FULL_WEEKDAYS.indexOf(day.trim().toLowerCase())] ?? day) : day),
  oneOf(WEEKDAYS),
);

const clockTime = spelled((written) => {
  const [, hours, minutes] = /^(\d{1,2}):([0-5]\d)(?::00)?$/.exec(written) ?? [];
  const time = `${hours?.padStart(2, "0")}:${minutes}`;
  return hours !== undefined && time <= "24:00" ? time : undefined;
}, "a time of day such as 07:30");

const localDate = spelled((written) => {
  const [, date, time] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::00)?)?$/.exec(written) ?? [];
  const whole = `${date}T${time ?? "00:00"}`;
  const parsed = new Date(`${whole}Z`);
  if (Number.isNaN(parsed.getTime()) || !parsed.toISOString().startsWith(whole)) return undefined;
  return time ? whole : date;
}, "a date such as 2027-03-01 or 2027-03-01T08:00, in the schedule's time zone");

let canonicalZones: Set<string> | undefined;

const timeZone = spelled((written) => {
  // Most names are in this list, which loads ten times faster than a formatter.
  canonicalZones ??= new Set(Intl.supportedValuesOf("timeZone"));
  if (canonicalZones.has(written)) return written;
  try {
    const known = new Intl.DateTimeFormat("en", { timeZone: written }).resolvedOptions().timeZone;
    // Keep the user's name for a zone that has two, and mend only its letter case.
    return known.toLowerCase() === written.toLowerCase() ? known : written;
  } catch {
    return undefined;
  }
}, "an IANA time zone such as Europe/Berlin");

const machines = wholeNumber(0, LIMITS.machinesPerPool);

export const scheduleSchema = fields({
  name: text(63),
  timeZone: timeZone.describe("The IANA zone that the times and dates are in."),
  days: listOf(weekday, 1, 7, "weekdays").optional().describe("The days on which it opens. Default: every day."),
  from: clockTime.optional().describe("When it opens. Default: 00:00."),
  to: clockTime.optional().describe("When it closes; before `from` means on the next day. Default: 24:00."),
  start: localDate.optional().describe("The first day, or moment, of a dated schedule."),
  end: localDate.optional().describe("The last day of a dated schedule, or the moment that it closes."),
  min: machines.optional(),
  max: machines.optional(),
  parkedMin: machines.optional(),
});

export type Schedule = Immutable<z.output<typeof scheduleSchema>>;

export function scheduleFindings({ days, from, to, start, end, min, max, parkedMin }: Schedule): Finding[] {
  const weekly = (days ?? from ?? to) !== undefined;
  const dated = (start ?? end) !== undefined;
  const closes = end?.includes("T") ? end : `${end}T24:00`;
  const opens = start?.includes("T") ? start : `${start}T00:00`;
  const rules: [broken: boolean, field: string | undefined, message: string][] = [
    [weekly === dated, undefined, "needs either days, from and to, or start and end"],
    [dated && !(start && end), start ? "end" : "start", "is required: a dated schedule has a start and an end"],
    [Boolean(start && end) && closes <= opens, "end", "must be after start"],
    [weekly && (from ?? "00:00") === (to ?? "24:00"), "to", "must differ from `from`; for whole days, leave both out"],
    [from === "24:00", "from", "must be before 24:00"],
    [(min ?? max ?? parkedMin) === undefined, undefined, "changes nothing: give it min, max or parkedMin"],
    [min !== undefined && max !== undefined && min > max, "min", `is ${min}, above max (${max})`],
  ];
  return rules.filter(([broken]) => broken).map(([, field, message]) => ({ path: field ? [field] : [], message }));
}
