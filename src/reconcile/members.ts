// Reads of single members of a Flexible set, which alone show their protection.
import { chunks } from "../model/collections.ts";
import type { SeenMachine } from "../model/machine.ts";
import type { Observation } from "../model/observation.ts";
import type { PlanInput } from "../model/plan.ts";
import type { ReadServices } from "../model/ports/services.ts";
import { planPool } from "../plan/plan.ts";

const READS_AT_ONCE = 10;

export async function withMembersRead<Read extends { observation: Observation }>(
  { azure }: ReadServices,
  read: Read,
  wanted: readonly SeenMachine[],
): Promise<Read> {
  const { observation: found } = read;
  if (found.kind !== "found" || wanted.length === 0) return read;
  const answers = new Map<string, Partial<SeenMachine>>();
  const readOne = async (machine: SeenMachine): Promise<void> => {
    const answer = await azure.readProtection(found.set.resource, machine);
    answers.set(machine.vmId, answer.ok ? { protected: answer.value } : { protectionFailure: answer.failure });
  };
  let outage: Partial<SeenMachine> | undefined;
  for (const batch of chunks(wanted, READS_AT_ONCE)) {
    // After a whole batch has failed, the rest would only spend the bucket.
    if (outage) for (const { vmId } of batch) answers.set(vmId, outage);
    else await Promise.all(batch.map(readOne));
    const given = batch.map(({ vmId }) => answers.get(vmId));
    if (given.every((answer) => answer?.protectionFailure)) outage = given[0];
  }
  const machines = found.machines.map((machine) => ({ ...machine, ...answers.get(machine.vmId) }));
  return { ...read, observation: { ...found, machines, membersRead: (found.membersRead ?? 0) + wanted.length } };
}

/** The input with the members that a pass would read, for a dry run or a preview. */
export async function withMembersPlanned(services: ReadServices, input: PlanInput): Promise<PlanInput> {
  const { observation, storedAt } = input;
  const hasMembers = observation.kind === "found" && observation.set.orchestration === "Flexible";
  const wanted = (hasMembers && storedAt === undefined && planPool(input).membersToRead) || [];
  return wanted.length > 0 ? withMembersPlanned(services, await withMembersRead(services, input, wanted)) : input;
}
