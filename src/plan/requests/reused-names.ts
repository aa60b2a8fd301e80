import { CONTROLLER } from "../../model/history.ts";
import type { Found } from "../../model/observation.ts";
import type { PlanInput } from "../../model/plan.ts";
import { CLOCK_SKEW } from "../../model/time.ts";
import { isCancellable } from "../ledger.ts";
import { takeBackEntry } from "./take-back.ts";

const WHY = "its name had come to mean another machine. Ask again to remove that one.";

/**
 * A request that was admitted on the last pass's read may have meant a newer machine with the same id. Its entry can
 * take neither, and the count that it lowered would make scale-in take a third.
 */
export function withoutMistakenEntries(input: PlanInput, { machines }: Found): PlanInput {
  const { ledger, lastRead, pacing, machines: remembered } = input.record;
  const unchecked = ledger.filter(
    (entry) =>
      entry.fromLastRead &&
      isCancellable(entry, input.now) &&
      (lastRead?.readAt ?? 0) <= entry.requestedAt + CLOCK_SKEW,
  );
  if (unchecked.length === 0) return input;
  const known = new Set([...remembered, ...(pacing.absences ?? [])].map(({ vmId }) => vmId));
  const newcomers = new Set(machines.filter(({ vmId }) => !known.has(vmId)).map(({ id }) => id));
  const record = unchecked
    .filter(({ machine }) => newcomers.has(machine.id))
    .reduce(
      (current, entry) => takeBackEntry(current, entry, { by: CONTROLLER, why: WHY }, input).record,
      input.record,
    );
  return { ...input, record };
}
