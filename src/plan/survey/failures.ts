import type { CloudFailure } from "../../model/failure.ts";
import { countsTowardTarget, type MachineRecord } from "../../model/machine.ts";
import { hasFailed, type Operation, wasAccepted } from "../../model/operation.ts";
import { formatDuration } from "../../model/time.ts";
import { listed } from "../../model/wording.ts";
import { backOff, hasFaded, isWaiting, LASTING_FAULT } from "../backoff.ts";
import type { Draft, Machine } from "../draft.ts";
import { failureNote } from "../operations.ts";
import { settlePut } from "./agent-pool.ts";
import { paceGrowth, settleGrowth } from "./growth.ts";
import { refusesMachine, tookEffect } from "./machine.ts";
import { isDown, isPastGrace } from "./trouble.ts";

type Remembered = ReadonlyMap<string, MachineRecord>;

/** Turns what went wrong since the last pass into backoffs, and drops the operations that are over. */
export function settleOperations(draft: Draft, remembered: Remembered): void {
  const { backoffs } = draft.pacing;
  backoffs.read = undefined;
  for (const name of ["start", "grow", "eviction", "update", "nodes"] as const) {
    const backoff = backoffs[name];
    if (backoff && hasFaded(backoff, draft.now)) backoffs[name] = undefined;
  }
  const machines = new Map(draft.machines.map((machine) => [machine.vmId, machine]));
  draft.operations = draft.operations.flatMap((operation) => {
    if (operation.phase !== "unanswered" || operation.vmIds.length === 0) draft.notes.push(...failureNote(operation));
    if (operation.growth) paceGrowth(draft, operation, operation.growth);
    if (operation.put) return settlePut(draft, operation, operation.put) ?? [];
    return (
      (operation.growth
        ? settleGrowth(draft, operation, operation.growth)
        : settleMachineWrite(draft, operation, machines)) ?? []
    );
  });
  noteFailedMachines(draft, remembered);
  noteEvictions(draft, remembered);
}

function settleMachineWrite(
  draft: Draft,
  operation: Operation,
  machines: ReadonlyMap<string, Machine>,
): Operation | undefined {
  const { kind, phase, failure } = operation;
  const { backoffs } = draft.pacing;
  const over = hasFailed(operation) || draft.now >= operation.expiresAt;
  if (kind === "start" && wasAccepted(operation)) backoffs.start = undefined;
  if (kind === "start" && over && failure && phase !== "failed" && !refusesMachine(failure)) {
    backoffs.start = backOff(backoffs.start, failure, draft);
  }
  if (over) return undefined;
  // Whatever the machines show, an unanswered call may still be on its way.
  if (phase === "unanswered") return operation;
  const vmIds = operation.vmIds.filter((vmId) => {
    const machine = machines.get(vmId);
    return machine ? !tookEffect(operation, machine.seen) : draft.unlisted.some((each) => each.vmId === vmId);
  });
  return vmIds.length > 0 ? { ...operation, vmIds } : undefined;
}

function noteFailedMachines(draft: Draft, remembered: Remembered): void {
  const { backoffs } = draft.pacing;
  const changed = draft.machines.filter(({ vmId, stage }) => remembered.get(vmId)?.stage !== stage);
  const createdWell = changed.some(
    ({ stage, boot }) => stage === "running" && boot?.by === "create" && boot.readyAt === draft.now,
  );
  if (createdWell && !isWaiting(backoffs.grow, draft.now)) backoffs.grow = undefined;
  for (const machine of changed.filter(({ stage }) => stage === "failed")) {
    backoffs.grow = backOff(backoffs.grow, failureOf(draft, machine), draft);
  }
  // A late machine may still join until its grace is over, so the wait before the next one runs from then.
  const isGivenUp = (machine?: MachineRecord): boolean =>
    machine?.stage === "failed" && !isDown(machine) && isPastGrace(draft, machine);
  if (backoffs.grow && draft.machines.some((machine) => isGivenUp(machine) && !isGivenUp(remembered.get(machine.vmId))))
    backoffs.grow = { ...backoffs.grow, until: Math.max(backoffs.grow.until, draft.now + LASTING_FAULT) };
}

function failureOf({ policy }: Draft, { seen, name, newborn, boot }: Machine): CloudFailure {
  if (seen.failure?.kind === "allocation" || seen.failure?.kind === "quota") return seen.failure;
  const neverCameUp = newborn || (boot !== undefined && boot.readyAt === undefined);
  const what =
    seen.provisioning === "Failed" ? "failed" : `was not ready within ${formatDuration(policy.startTimeoutMs)}`;
  return {
    kind: neverCameUp ? "machine" : "transient",
    code: seen.failure?.code ?? "MachineFailed",
    message: `${name} ${what}`,
  };
}

/** Working machines that went away, or were deallocated, without a ledger entry. */
export function lostMachines(draft: Draft, remembered: Remembered): MachineRecord[] {
  // AKS removes nodes of its own choice when we lower the count, and when it upgrades or stops a pool.
  const { agentPool, upgrading } = draft.found;
  if (
    upgrading ||
    agentPool?.stopped ||
    agentPool?.cluster.stopped ||
    draft.input.record.operations.some(({ put }) => put?.lowers)
  )
    return [];
  const stages = new Map(draft.machines.map(({ vmId, stage }) => [vmId, stage]));
  return [...remembered.values()].filter(({ vmId, state, boot, settled }) => {
    const stage = stages.get(vmId) ?? "deleting";
    const away = stage === "deleting" || stage === "parking" || stage === "parked";
    // One that goes right after its start is first taken for a stale read, and by then looks as if it were booting.
    const hasRun = boot?.readyAt !== undefined || settled?.kind === "start";
    return away && countsTowardTarget(state) && hasRun;
  });
}

function noteEvictions(draft: Draft, remembered: Remembered): void {
  const evicted = draft.found.set.spot ? lostMachines(draft, remembered) : [];
  if (evicted.length === 0) return;
  const message = `Azure took back ${listed(evicted.map(({ name }) => name))}`;
  const { backoffs } = draft.pacing;
  backoffs.eviction = backOff(backoffs.eviction, { kind: "transient", code: "SpotEviction", message }, draft);
  draft.notes.push({
    action: "Evicted",
    reason: `${message}.`,
    machines: evicted.map(({ id, vmId, name }) => ({ id, vmId, name })),
  });
}
