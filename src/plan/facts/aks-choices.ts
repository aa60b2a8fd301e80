import { CONTROLLER, orderedId } from "../../model/history.ts";
import { type Entry, isOpen } from "../../model/ledger.ts";
import { nameOf } from "../../model/machine.ts";
import { machineKey } from "../../model/resource-id.ts";
import type { Tracked } from "./facts.ts";

/** When we lower a count, AKS picks the nodes. Each gets an entry once it has gone, so that its name leads to the cause. */
export function aksChoices({ record, machines, remembered, found, now, nonce }: Tracked): Entry[] {
  const lowering = record.operations.find(({ put, phase }) => put?.lowers && phase !== "refused");
  if (!lowering) return [];
  const ours = new Set(record.ledger.filter(isOpen).map(({ machine }) => machine.vmId));
  const stages = new Map(machines.map(({ vmId, stage }) => [vmId, stage]));
  const gone = [...remembered.values()].filter(({ vmId, stage: before, parkedAt }) => {
    const wasJustParked = stages.get(vmId) === "parked" && before !== "parked" && parkedAt === undefined;
    return (!stages.has(vmId) || wasJustParked) && !ours.has(vmId);
  });
  return gone.map((machine, position) => ({
    id: orderedId(now, nonce, position),
    machine: nameOf(machine),
    key: machineKey(`${found.set.resource.id}/virtualMachines/${machine.id}`) ?? "",
    action: stages.has(machine.vmId) ? "Deallocate" : "Delete",
    state: "done",
    cause: "scaleIn",
    requestedBy: CONTROLLER,
    reason: `The pool's count was lowered to ${lowering.put?.count}, and AKS picks the nodes that go.`,
    evidence: `Seen ${stages.has(machine.vmId) ? "deallocated" : "gone from a complete listing"} while AKS worked on that.`,
    requestedAt: lowering.sentAt,
    sentAt: lowering.sentAt,
    finishedAt: now,
    operationId: lowering.id,
    lowered: 0,
  }));
}
