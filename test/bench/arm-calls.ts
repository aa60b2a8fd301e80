// For the measures that run a busy fleet on the virtual clock, under the sandbox's documented buckets.
import type { CallRecord } from "../../src/sandbox/audit.ts";
import { SECOND, type World } from "../support/world.ts";
import { report } from "./measure.ts";

export type ArmCall = Pick<CallRecord, "at" | "name" | "resourceId" | "status" | "applied">;

/** The calls from now on. The sandbox's own log would also keep every machine that was served. */
export function recordCalls({ azure }: World): ArmCall[] {
  const calls: ArmCall[] = [];
  azure.onCall(({ at, name, resourceId, status, applied }) => calls.push({ at, name, resourceId, status, applied }));
  return calls;
}

export const throttled = (calls: ArmCall[]): number => calls.filter(({ status }) => status === 429).length;

/** No measure forces a throttle, so each 429 is of our own making. */
export function reportThrottled(count: number): void {
  report("  answered with 429", count, "calls", 0);
}

/** Prints a line that explains a figure, if `BENCH_DETAILS` is set. */
export function detail(line: string): void {
  if (process.env.BENCH_DETAILS) console.log(`      ${line}`);
}

/** As `member.list 12, scaleSet.get 3`, the commonest first. */
export function tallied(names: string[], per = 1): string {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  const sorted = [...counts].sort(([, a], [, b]) => b - a);
  return sorted.map(([name, count]) => `${name} ${Number((count / per).toFixed(1))}`).join(", ");
}

export const byKind = (calls: ArmCall[], per = 1): string =>
  tallied(
    calls.map(({ name }) => name),
    per,
  );

/** Prints the calls of each period of `stepMs` that has any. */
export function detailOverTime(calls: ArmCall[], from: number, stepMs: number): void {
  const stepOf = ({ at }: ArmCall): number => Math.floor((at - from) / stepMs);
  for (const step of new Set(calls.map(stepOf)))
    detail(`+${(step * stepMs) / SECOND} s: ${byKind(calls.filter((call) => stepOf(call) === step))}`);
}
