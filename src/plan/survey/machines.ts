import { sum } from "../../model/collections.ts";
import { isPoweredOn, type MachineRecord, nameOf } from "../../model/machine.ts";
import { hasFailed, type Operation } from "../../model/operation.ts";
import { MINUTE, READ_LAG } from "../../model/time.ts";
import type { Draft } from "../draft.ts";
import { trackMachine } from "./machine.ts";
import { trackUnlisted } from "./unlisted.ts";

const DEPARTED_MEMORY = 10 * MINUTE;

/** The latest operation that names each machine, by `vmId`. */
function operationsByMachine(operations: readonly Operation[]): Map<string, Operation> {
  const latest = new Map<string, Operation>();
  for (const operation of operations) {
    for (const vmId of operation.vmIds) {
      const earlier = latest.get(vmId);
      // A retry that was turned away says nothing about an earlier call that is still at work.
      if (!(earlier?.kind === operation.kind && hasFailed(operation) && earlier.phase === "unanswered"))
        latest.set(vmId, operation);
    }
  }
  return latest;
}

export function trackMachines(draft: Draft, known: readonly MachineRecord[]): void {
  const { record, found, now } = draft;
  const remembered = new Map(known.map((machine) => [machine.vmId, machine]));
  const operations = operationsByMachine(draft.operations);
  const departed = record.departed.filter(({ at }) => now < at + DEPARTED_MEMORY);
  const gone = new Set(departed.map(({ vmId }) => vmId));
  const extrasAreSpares = mayBeSpares(draft, found.machines.filter(({ vmId }) => !remembered.has(vmId)).length);

  draft.machines = found.machines.map((seen) => {
    const previous = remembered.get(seen.vmId);
    remembered.delete(seen.vmId);
    const woken = found.agentPool && previous?.stage === "parked" && isPoweredOn(seen) && !operations.has(seen.vmId);
    const createdBy = (previous && !woken) || gone.has(seen.vmId) ? undefined : creditGrowth(draft, extrasAreSpares);
    return trackMachine(draft, {
      seen,
      previous,
      createdBy,
      operation: operations.get(seen.vmId),
      departed: gone.has(seen.vmId),
    });
  });

  const lacking = [...remembered.values()];
  const hasNewcomers =
    found.machines.length + lacking.length > known.length ||
    known.some(({ activeSince = 0 }) => now < activeSince + draft.input.leaseMs);
  const left = trackUnlisted(draft, lacking, { operations, hasNewcomers });
  for (const machine of left) if (!operations.has(machine.vmId)) debitGrowth(draft, machine);
  const wasDeleted = ({ vmId, stage }: MachineRecord): boolean =>
    stage === "deleting" || operations.get(vmId)?.kind === "delete";
  const deleted = left.filter((machine) => !gone.has(machine.vmId) && wasDeleted(machine));
  record.departed = [...departed, ...deleted.map((machine) => ({ ...nameOf(machine), at: now }))];
  const missed = [
    ...(draft.pacing.missed ?? []).filter(({ vmId, at }) => now < at + READ_LAG && !remembered.has(vmId)),
    ...lacking.filter((machine) => !deleted.includes(machine)).map(({ vmId }) => ({ vmId, at: now })),
  ];
  draft.pacing.missed = missed.length > 0 ? missed : undefined;
}

/** Azure's spares do not raise the capacity. Machines that someone else has added do. */
function mayBeSpares({ found: { set, machines }, operations }: Draft, newcomers: number): boolean {
  const owed = sum(operations.map(({ growth }) => growth?.awaited ?? 0));
  return set.overprovisions && newcomers - owed <= machines.length - set.capacity;
}

/** Finds the growth of ours that a new machine came from, and counts the machine as delivered. */
function creditGrowth(draft: Draft, extrasAreSpares: boolean): Operation | undefined {
  const growing = draft.operations.filter(({ growth, phase }) => growth && phase !== "refused");
  const owing = growing.filter(({ growth }) => growth?.awaited);
  const source =
    owing.find(({ phase }) => phase !== "failed" && phase !== "unanswered") ?? owing.at(-1) ?? growing.at(-1);
  if (!source?.growth) return undefined;
  // A machine beyond those that we asked for may be someone else's, and so is not one to park.
  if (source.growth.awaited === 0)
    return extrasAreSpares ? source : { ...source, growth: { ...source.growth, forParking: false } };
  // Of the writes that were conditional on one eTag, only one can land, so no other still owes this machine.
  const { etag } = source.growth;
  draft.operations = draft.operations.map((operation) => {
    const { growth } = operation;
    const owes = growth?.awaited && (operation === source || (etag !== undefined && growth.etag === etag));
    return owes ? { ...operation, growth: { ...growth, awaited: growth.awaited - 1 } } : operation;
  });
  return source;
}

/** A machine that vanishes while it is created is owed again, so that we wait to hear why before asking for another. */
function debitGrowth({ operations, found }: Draft, { newborn, stage, boot }: MachineRecord): void {
  const index = operations.findIndex(
    (operation) => operation.phase === "accepted" && operation.sentAt === boot?.at && operation.growth,
  );
  const source = operations[index];
  if (!newborn || stage !== "starting" || !source?.growth) return;
  // Azure takes back the spares of a set that overprovisions, and those were never owed.
  const delivered = found.machines.length >= found.set.capacity && found.set.overprovisions;
  if (!delivered) operations[index] = { ...source, growth: { ...source.growth, awaited: source.growth.awaited + 1 } };
}
