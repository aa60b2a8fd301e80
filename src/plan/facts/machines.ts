import { sum } from "../../model/collections.ts";
import { isOpen } from "../../model/ledger.ts";
import { isPoweredOn, type MachineRecord, wasLastSeenParked } from "../../model/machine.ts";
import { hasFailed, type Operation } from "../../model/operation.ts";
import type { Absence } from "../../model/pacing.ts";
import { withReports } from "../operations.ts";
import { type Step, step } from "../step.ts";
import { recentAbsences, trackAbsences } from "./absences.ts";
import type { Observed, Tracked } from "./facts.ts";
import { trackMachine } from "./machine.ts";

/** Joins the listing with the stored machines, operations and entries. */
export function trackMachines(observed: Observed): Step<Tracked> {
  const { record, found } = observed;
  const stored = [...record.machines, ...unlistedIn(record.pacing.absences)];
  const remembered = new Map(stored.map((machine) => [machine.vmId, machine]));
  const entries = new Map(record.ledger.filter(isOpen).map((entry) => [entry.machine.vmId, entry]));
  const deleted = new Set(recentAbsences(observed).flatMap(({ vmId, deleted }) => (deleted ? vmId : [])));
  let operations = withReports(observed);
  const latest = operationsByMachine(operations);
  const newcomers = found.machines.filter(({ vmId }) => !remembered.has(vmId)).length;
  // Azure's spares do not raise the capacity. Machines that someone else has added do.
  const extras = newcomers - sum(operations.map(({ growth }) => growth?.awaited ?? 0));
  const extrasAreSpares = found.set.overprovisions && extras <= found.machines.length - found.set.capacity;

  const machines = found.machines.map((seen) => {
    const previous = remembered.get(seen.vmId);
    const operation = latest.get(seen.vmId);
    const isDeleted = deleted.has(seen.vmId);
    const wokenByAks = found.agentPool && previous && wasLastSeenParked(previous) && isPoweredOn(seen) && !operation;
    const createdBy = (previous && !wokenByAks) || isDeleted ? undefined : sourceOf(operations, extrasAreSpares);
    if (createdBy) operations = afterDelivery(operations, createdBy);
    return trackMachine(observed, { seen, previous, operation, createdBy, isDeleted, entry: entries.get(seen.vmId) });
  });

  const absences = trackAbsences({ ...observed, machines, operations }, { stored, latest, entries });
  const unlisted = unlistedIn(absences.value);
  for (const { vmId } of unlisted) remembered.delete(vmId);
  for (const { vmId, streak } of absences.value) {
    const gone = streak.state === "missing" && !latest.has(vmId) && remembered.get(vmId);
    if (gone) operations = afterLoss(observed, operations, gone);
  }
  const pacing = { ...record.pacing, absences: absences.value, lastCapacity: found.set.capacity };
  return step({ ...observed, machines, unlisted, remembered, operations, ledger: record.ledger, pacing }, absences);
}

function unlistedIn(absences: readonly Absence[] = []): MachineRecord[] {
  return absences.flatMap(({ machine }) => machine ?? []);
}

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

/** The growth of ours that a new machine came from. */
function sourceOf(operations: readonly Operation[], extrasAreSpares: boolean): Operation | undefined {
  const growing = operations.filter(({ growth, phase }) => growth && phase !== "refused");
  const owing = growing.filter(({ growth }) => growth?.awaited);
  const source =
    owing.find(({ phase }) => phase !== "failed" && phase !== "unanswered") ?? owing.at(-1) ?? growing.at(-1);
  // A machine beyond those that we asked for may be someone else's, and so is not one to park.
  const isExtra = source?.growth?.awaited === 0 && !extrasAreSpares;
  return isExtra && source.growth ? { ...source, growth: { ...source.growth, forParking: false } } : source;
}

/** Of the writes that were conditional on one ETag only one can land, so none of them still owes the new machine. */
function afterDelivery(operations: Operation[], source: Operation): Operation[] {
  const etag = source.growth?.etag;
  return operations.map((operation) => {
    const { growth } = operation;
    const owes = growth?.awaited && (operation === source || (etag !== undefined && growth.etag === etag));
    return owes ? { ...operation, growth: { ...growth, awaited: growth.awaited - 1 } } : operation;
  });
}

/** A machine that vanishes while it is created is owed again, so that we wait to hear why before asking for another. */
function afterLoss({ found }: Observed, operations: Operation[], { newborn, stage, boot }: MachineRecord): Operation[] {
  const source = operations.find(({ phase, sentAt, growth }) => phase === "accepted" && sentAt === boot?.at && growth);
  // Azure takes back the spares of a set that overprovisions, and those were never owed.
  const wasSpare = found.set.overprovisions && found.machines.length >= found.set.capacity;
  if (!newborn || stage !== "starting" || !source?.growth || wasSpare) return operations;
  const growth = { ...source.growth, awaited: source.growth.awaited + 1 };
  return operations.with(operations.indexOf(source), { ...source, growth });
}
