import { DateTime, IANAZone } from "luxon";
import type { Bounds } from "../../model/spec/policy.ts";
import { type Schedule, WEEKDAYS } from "../../model/spec/schedule.ts";
import { DAY, HOUR, type Instant, MINUTE } from "../../model/time.ts";

interface Window {
  schedule: Schedule;
  opens: Instant;
  closes: Instant;
}

export interface ScheduleState {
  readonly inForce?: Schedule;
  readonly nextChangeAt?: Instant;
  readonly next?: Schedule;
}

/** The spec's numbers, or those of the schedule in force. */
export interface Limits extends Bounds {
  readonly parkedMin: number;
  readonly schedule: ScheduleState;
}

/** A schedule claims no machines itself. It moves the limits that every claim is held within. */
export function limitsAt(schedules: readonly Schedule[], usual: Omit<Limits, "schedule">, now: Instant): Limits {
  const schedule = scheduleAt(schedules, now);
  const { min = usual.min, max = usual.max, parkedMin = usual.parkedMin } = schedule.inForce ?? {};
  return { min, max, parkedMin, schedule };
}

/** Read from the clock alone, so a missed timer loses nothing. Dated beats weekly, then the first listed. */
export function scheduleAt(schedules: readonly Schedule[], now: Instant): ScheduleState {
  const byPrecedence = [...schedules.filter(({ start }) => start), ...schedules.filter(({ start }) => !start)];
  const windows = byPrecedence.flatMap((schedule) => windowsOf(schedule, now));
  const inForceAt = (at: Instant): Schedule | undefined =>
    windows.find(({ opens, closes }) => opens <= at && at < closes)?.schedule;
  const inForce = inForceAt(now);
  // Weekly windows are laid out for a week ahead, and a dated boundary beyond that needs its own week.
  const boundaries = windows.flatMap(({ schedule, opens, closes }) =>
    [opens, closes].filter((at) => at > now && (schedule.start || at <= now + 7 * DAY + HOUR)),
  );
  for (const at of boundaries.sort((a, b) => a - b)) {
    const next = at <= now + 7 * DAY + HOUR ? inForceAt(at) : inForceFarAhead(byPrecedence, at);
    if (next !== inForce) return { inForce, nextChangeAt: at, next };
  }
  return { inForce };
}

function inForceFarAhead(byPrecedence: readonly Schedule[], at: Instant): Schedule | undefined {
  return byPrecedence.find((schedule) =>
    windowsOf(schedule, at).some(({ opens, closes }) => opens <= at && at < closes),
  );
}

function windowsOf(schedule: Schedule, now: Instant): Window[] {
  const { timeZone: zone, start, end, days = WEEKDAYS, from = "00:00", to = "24:00" } = schedule;
  if (start && end) {
    const closes = DateTime.fromISO(end, { zone: "utc" }).plus({ days: end.includes("T") ? 0 : 1 });
    const opens = DateTime.fromISO(start, { zone: "utc" });
    return [{ schedule, opens: instantOf(opens.toMillis(), zone), closes: instantOf(closes.toMillis(), zone) }];
  }
  // Asking for an offset is slow, and no zone changes its clocks twice within two weeks.
  const offset = offsetAt(now - 3 * DAY, zone);
  const steady = offset === offsetAt(now + 11 * DAY, zone);
  const instant = (wallClock: number): Instant => (steady ? wallClock - offset : instantOf(wallClock, zone));
  const today = Math.floor((now + (steady ? offset : offsetAt(now, zone))) / DAY);
  return Array.from({ length: 10 }, (_, i) => today - 1 + i)
    .filter((day) => days.some((name) => WEEKDAYS.indexOf(name) === (day + 3) % 7))
    .map((day) => ({
      schedule,
      opens: instant(day * DAY + sinceMidnight(from)),
      closes: instant((to <= from ? day + 1 : day) * DAY + sinceMidnight(to)),
    }));
}

function sinceMidnight(time: string): number {
  return Number(time.slice(0, 2)) * HOUR + Number(time.slice(3)) * MINUTE;
}

function offsetAt(instant: Instant, zone: string): number {
  return IANAZone.create(zone).offset(instant) * MINUTE;
}

/**
 * The first instant at which the zone's clocks read `wallClock` or later: a time that occurs twice is the first of
 * the two, and one that is skipped is the moment of the change.
 */
function instantOf(wallClock: number, zone: string): Instant {
  const [before, after] = [offsetAt(wallClock - DAY, zone), offsetAt(wallClock + DAY, zone)];
  if (before === after || offsetAt(wallClock - before, zone) === before) return wallClock - before;
  let instant = wallClock - after;
  while (offsetAt(instant, zone) !== after) instant += MINUTE;
  return instant;
}
