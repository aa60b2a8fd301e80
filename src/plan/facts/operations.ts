import { type Backoff, type CloudFailure, isLackOfRoom } from "../../model/failure.ts";
import { isOpen } from "../../model/ledger.ts";
import type { MachineRecord } from "../../model/machine.ts";
import { hasFailed, type Operation, wasAccepted } from "../../model/operation.ts";
import { formatDuration } from "../../model/time.ts";
import { namesOf } from "../../model/wording.ts";
import { backOff, hasFaded, isWaiting } from "../backoff.ts";
import { failureNote, type Settled } from "../operations.ts";
import { LASTING_FAULT } from "../timing.ts";
import { settlePut } from "./agent-pool.ts";
import type { Facts, Machine, Tracked } from "./facts.ts";
import { paceGrowth, settleGrowth } from "./growth.ts";
import { refusesMachine, tookEffect } from "./machine.ts";
import { evictedMachines } from "./rivalry.ts";
import { isDown, isPastGrace } from "./trouble.ts";

/** Turns what went wrong since the last pass into backoffs, and drops the operations that are over. */
export function settleOperations(facts: Tracked): Pick<Facts, "operations" | "pacing" | "notes"> {
  const machines = new Map(facts.machines.map((machine) => [machine.vmId, machine]));
  const backoffs = { ...facts.pacing.backoffs, read: undefined };
  for (const name of ["start", "grow", "eviction", "update", "nodes"] as const)
    if (hasFaded(backoffs[name], facts.now)) backoffs[name] = undefined;

  let { growthStep } = facts.pacing;
  const operations: Operation[] = [];
  for (const operation of facts.operations) {
    const paced = paceGrowth({ growthStep }, operation);
    growthStep = paced.growthStep;
    if (paced.failure) backoffs.grow = backOff(backoffs.grow, paced.failure, facts);
    const settled = settle(facts, operation, machines);
    for (const [name, failure] of settled.backoffs) backoffs[name] = failure && backOff(backoffs[name], failure, facts);
    if (settled.kept) operations.push(settled.kept);
  }
  backoffs.grow = afterFailedMachines(facts, afterFreedQuota(facts, backoffs.grow));

  const answered = facts.operations.filter(({ phase, vmIds }) => phase !== "unanswered" || vmIds.length === 0);
  const notes = answered.flatMap(failureNote);
  const evicted = evictedMachines(facts);
  if (evicted.length > 0) {
    const message = `Azure took back ${namesOf(evicted)}`;
    backoffs.eviction = backOff(backoffs.eviction, { kind: "transient", code: "SpotEviction", message }, facts);
  }
  return { operations, pacing: { ...facts.pacing, backoffs, growthStep }, notes };
}

function settle(facts: Tracked, operation: Operation, machines: ReadonlyMap<string, Machine>): Settled {
  const { kind, phase, failure, put, growth } = operation;
  if (put) return settlePut(facts, operation, put);
  if (growth) return settleGrowth(facts, operation, growth);
  const over = hasFailed(operation) || facts.now >= operation.expiresAt;
  const poolFailure = over && failure && phase !== "failed" && !refusesMachine(failure) ? failure : undefined;
  const tellsOfStarts = kind === "start" && (poolFailure || wasAccepted(operation));
  const backoffs: Settled["backoffs"] = tellsOfStarts ? [["start", poolFailure]] : [];
  if (over) return { backoffs };
  // Whatever the machines show, an unanswered call may still be on its way.
  if (phase === "unanswered") return { kept: operation, backoffs };
  const vmIds = operation.vmIds.filter((vmId) => {
    const machine = machines.get(vmId);
    return machine ? !tookEffect(operation, machine.seen) : facts.unlisted.some((each) => each.vmId === vmId);
  });
  return { kept: vmIds.length > 0 ? { ...operation, vmIds } : undefined, backoffs };
}

/** A machine that we have deleted leaves room in a full quota. A repair may be of one that the quota itself had failed. */
function afterFreedQuota({ ledger, record, now }: Tracked, before: Backoff | undefined): Backoff | undefined {
  if (!isWaiting(before, now) || before.failure.kind !== "quota") return before;
  const wasOpen = new Set(record.ledger.filter(isOpen).map(({ id }) => id));
  const isFreed = ledger.some(
    ({ id, action, state, cause }) => action === "Delete" && state === "done" && cause !== "repair" && wasOpen.has(id),
  );
  return isFreed ? { ...before, until: now } : before;
}

/** A machine that fails slows growth down, and one that comes up well ends that. */
function afterFailedMachines(facts: Tracked, before: Backoff | undefined): Backoff | undefined {
  const { machines, remembered, now } = facts;
  const changed = machines.filter(({ vmId, stage }) => remembered.get(vmId)?.stage !== stage);
  const createdWell = changed.some(({ boot }) => boot?.by === "create" && boot.readyAt === now);
  let backoff = createdWell && !isWaiting(before, now) ? undefined : before;
  for (const machine of changed)
    if (machine.stage === "failed") backoff = backOff(backoff, machineFailure(facts, machine), facts);
  // A late machine may still join until its grace is over, so the wait before the next one runs from then.
  const isGivenUp = (machine?: MachineRecord): boolean =>
    machine?.stage === "failed" && !isDown(machine) && isPastGrace(facts, machine);
  const gaveUp = machines.some((machine) => isGivenUp(machine) && !isGivenUp(remembered.get(machine.vmId)));
  return backoff && gaveUp ? { ...backoff, until: Math.max(backoff.until, now + LASTING_FAULT) } : backoff;
}

function machineFailure({ policy }: Tracked, { seen, name, newborn, boot }: Machine): CloudFailure {
  if (seen.failure && isLackOfRoom(seen.failure)) return seen.failure;
  const kind = newborn || (boot !== undefined && boot.readyAt === undefined) ? "machine" : "transient";
  const what =
    seen.provisioning === "Failed" ? "failed" : `was not ready within ${formatDuration(policy.startTimeoutMs)}`;
  return { kind, code: seen.failure?.code ?? "MachineFailed", message: `${name} ${what}` };
}
