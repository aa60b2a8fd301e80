import type { SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import { type Operation, wasAccepted } from "../../model/operation.ts";
import type { PlanInput } from "../../model/plan.ts";
import type { Fingerprints, PoolSummary } from "../../model/record.ts";
import { powerFingerprint } from "../../model/sweep.ts";

const WRITES_REMEMBERED = 20;

type Hindsight = Pick<Fingerprints, "power" | "changedAt" | "seenWrites">;

/** Adds what lets the sweep and the event handler tell old news from a change. */
export function withHindsight(
  fingerprints: Omit<Fingerprints, keyof Hindsight>,
  { input, found, operations }: { input: PlanInput; found: Found; operations: readonly Operation[] },
): Fingerprints {
  const { record, now } = input;
  const before = record.fingerprints;
  const changed =
    before &&
    (before.set !== fingerprints.set ||
      before.machines !== fingerprints.machines ||
      before.agentPool !== fingerprints.agentPool);
  const open = new Set(operations.map(({ id }) => id));
  const seen = record.operations.filter((write) => wasAccepted(write) && now < write.expiresAt && !open.has(write.id));
  return {
    ...fingerprints,
    power: powerOf(found.machines),
    changedAt: changed ? now : before?.changedAt,
    seenWrites: [...(before?.seenWrites ?? []), ...seen.map(({ id }) => shortId(id))].slice(-WRITES_REMEMBERED),
  };
}

function powerOf(machines: readonly SeenMachine[]): string | undefined {
  const count = (wanted: SeenMachine["power"]): number => machines.filter(({ power }) => power === wanted).length;
  if (count("unknown") > 0) return undefined;
  return powerFingerprint({ total: machines.length, running: count("running"), deallocated: count("deallocated") });
}

/** The operations of one pass differ only in their last digits. */
function shortId(operationId: string): string {
  return (operationId.slice(0, 8) + operationId.slice(-3)).toLowerCase();
}

/**
 * An event about a write of ours whose effect we have already seen. Until then it is the first news that the write ended,
 * and a growth counts as seen while its machines are still starting.
 */
export function isOldEcho({ fingerprints, report }: PoolSummary, correlationId: string): boolean {
  return (
    report.counts.starting + report.counts.warming === 0 && !!fingerprints?.seenWrites?.includes(shortId(correlationId))
  );
}
