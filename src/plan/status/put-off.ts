// A pass that waits for room in Azure's throttle buckets makes no plan, so its wait is added to the last one's status.
import { firstBlocker, type Held } from "../../model/held.ts";
import type { Moment } from "../../model/plan.ts";
import type { PoolRecord, PoolSummary } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import { withHistory } from "../history.ts";
import { hold } from "../step.ts";
import { PUT_OFF } from "../timing.ts";
import { blockage, withVerdicts } from "./conditions.ts";
import { blockNotes } from "./report.ts";
import { setbackAfter } from "./setback.ts";

const WAITS = "Its pass is put off, since Azure's limit on reads is near.";

/** What the status should say of a pass that is put off `until` then, unless it says so already. */
export function heldByPacing(pool: PoolSummary, until: Instant, now: Instant): Held | undefined {
  const since = Math.min(now, passDueAt(pool));
  if (until < since + PUT_OFF.shownAfterMs) return undefined;
  const held =
    now < since + PUT_OFF.blocksAfterMs
      ? hold("PassPutOff", WAITS)
      : hold("Throttled", `${WAITS} Look for whatever else calls Azure so often.`);
  return pool.report.held.some(({ message }) => message === held.message) ? undefined : held;
}

export function withPassPutOff(record: PoolRecord, until: Instant, moment: Moment): PoolRecord {
  const { report: before, nextLookAt = Infinity } = record;
  const { now } = moment;
  const putOff = heldByPacing(record, until, now);
  if (!putOff) return record;
  const held = [putOff, ...before.held.filter(({ reason }) => reason !== "PassPutOff")];
  const isBlocker = firstBlocker(held) === putOff;
  const setback = isBlocker ? setbackAfter(before, held, { isShort: true, isTrying: true }, now) : before.setback;
  const conditions = withVerdicts(before.conditions, isBlocker ? [blockage(held, setback)] : [], now);
  const next = { ...record, report: { ...before, held, setback, conditions }, nextLookAt: Math.min(nextLookAt, now) };
  return withHistory(next, blockNotes(before.held, held), moment);
}

/** Each change by a user moves `nextLookAt` to its own time, so the first change that still waits counts. */
export function passDueAt({ nextLookAt = Infinity, report }: PoolSummary): Instant {
  return Math.min(nextLookAt, report.conditions.find(({ reason }) => reason === "PassPending")?.since ?? Infinity);
}
