import type { PoolSpec } from "../../model/spec/schema.ts";
import type { Instant } from "../../model/time.ts";
import { scheduleAt } from "./calendar.ts";
import type { Limits } from "./demand.ts";

/** A schedule claims no machines itself. It moves the limits that every claim is held within. */
export function limitsAt({ schedules = [] }: PoolSpec, usual: Omit<Limits, "schedule">, now: Instant): Limits {
  const schedule = scheduleAt(schedules, now);
  const { min = usual.min, max = usual.max, parkedMin = usual.parkedMin } = schedule.inForce ?? {};
  return { min, max, parkedMin, schedule };
}
