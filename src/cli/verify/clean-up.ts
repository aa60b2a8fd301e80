import { messageOf } from "../../model/errors.ts";
import { describeFailure } from "../../model/failure.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import type { ScaleSetId } from "../../model/resource-id.ts";
import { formatDuration, READ_LAG } from "../../model/time.ts";
import { listed, namesOf } from "../../model/wording.ts";
import type { Trial } from "./step.ts";
import { LONGEST_WAIT, TrialStopped } from "./waiting.ts";

const MOST_DELETES_PER_MACHINE = 3;

/** What keeps the set from being as it was found. */
export interface Leftovers {
  reason: string;
  /** As last read. */
  capacity: number;
  /** Instance ids of machines that the trial created and did not see go. */
  machines: string[];
  /** Instance ids of new machines that may be someone else's. */
  unclaimed: string[];
  /** What to do about it, with the commands. */
  advice: string[];
}

/** Deletes the trial's machines, and returns what is left if the set is not then at its first size. It never throws. */
export async function cleanUpTrial(trial: Trial): Promise<Leftovers | undefined> {
  if (!trial.scratch.hasWritten) return undefined;
  try {
    await removeOwnMachines(trial);
    const { found, ownership } = trial.scratch;
    const size = ownership.first.set.capacity;
    if (found.set.capacity === size && found.machines.length === size) return undefined;
    return leftovers(trial, "No machine is left that verify knows to be its own.");
  } catch (error) {
    return leftovers(trial, messageOf(error));
  }
}

async function removeOwnMachines(trial: Trial): Promise<void> {
  const { scratch, clock, say } = trial;
  const { ownership } = scratch;
  say("Putting the set back to its first size.");
  if (scratch.runningGrowth) await scratch.follow(scratch.runningGrowth);
  ownership.endGrowth(clock.now(), false);

  const deletes = new Map<string, number>();
  let problem = "";
  let busyAt = clock.now();
  for await (const _ of scratch.waiter.polls(LONGEST_WAIT.cleanUp)) {
    const found = await scratch.read();
    const remaining = ownership.ownIn(found);
    for (const machine of remaining.filter((each) => needsDelete(trial, each))) {
      const tries = deletes.get(machine.vmId) ?? 0;
      if (trial.deletesAreUnsafe) throw new TrialStopped("A delete took a machine that it did not name.");
      if (tries === MOST_DELETES_PER_MACHINE) continue;
      deletes.set(machine.vmId, tries + 1);
      problem = (await deleteOwn(trial, machine)) ?? problem;
      busyAt = clock.now();
    }
    if (remaining.length === 0 && isSettled(trial, found)) return;
    if (remaining.some(({ provisioning }) => provisioning === "Deleting")) busyAt = clock.now();
    if (clock.now() - busyAt <= LONGEST_WAIT.effect) continue;
    if (remaining.length === 0) return;
    throw new TrialStopped(`Azure did not delete ${namesOf(remaining)}. ${problem}`.trim());
  }
  throw new TrialStopped(`The deletes had not ended after ${formatDuration(LONGEST_WAIT.cleanUp)}.`);
}

/** A lagging read can list a machine whose id is already another's, so a delete is not repeated within that lag. */
function needsDelete({ scratch, clock }: Trial, { vmId, provisioning }: SeenMachine): boolean {
  const deleteAt = scratch.ownership.own.get(vmId)?.deleteAt;
  return provisioning !== "Deleting" && (deleteAt === undefined || clock.now() - deleteAt > READ_LAG);
}

/** One machine to a call, since an id that has vanished may fail a whole batch. Returns what went wrong. */
async function deleteOwn({ scratch, say }: Trial, machine: SeenMachine): Promise<string | undefined> {
  say(`Deleting ${machine.name}.`);
  const sent = await scratch.act("delete", [machine]);
  const ending = sent.kind === "accepted" ? await scratch.follow(sent) : sent;
  if (sent.kind === "accepted") scratch.noteDelete([machine]);
  return "failure" in ending ? describeFailure(ending.failure) : undefined;
}

/** Whether a read without our machines can be believed: it may lag, or be short of a machine. */
function isSettled({ scratch: { ownership }, clock }: Trial, found: Found): boolean {
  const now = clock.now();
  return (
    found.set.capacity === found.machines.length &&
    !ownership.awaitsMachines(now) &&
    ownership.unknownIn(found).every(({ provisioning }) => provisioning !== "Deleting") &&
    [...ownership.own.values()].every(({ gone, listedAt }) => gone || now - listedAt > READ_LAG)
  );
}

function leftovers({ scratch: { found, ownership }, clock }: Trial, reason: string): Leftovers {
  const { resource, capacity } = found.set;
  const own = ownership.ownIn(found);
  const unclaimed = ownership.unknownIn(found);
  const missing = ownership.first.machines.filter(({ vmId }) => !found.machines.some((now) => now.vmId === vmId));
  const idsOf = (machines: SeenMachine[]): string[] => machines.map(({ id }) => id);
  const az = (verb: string, rest: string): string => `  az vmss ${verb} ${setArguments(resource)} ${rest}`;
  const remove = (machines: SeenMachine[]): string =>
    az("delete-instances", `--instance-ids ${idsOf(machines).join(" ")}`);
  const size = ownership.first.set.capacity;

  const advice: string[] = [];
  if (own.length > 0) advice.push(`verify created ${namesOf(own)}. To delete:`, remove(own));
  if (unclaimed.length > 0)
    advice.push(`verify cannot tell who created ${namesOf(unclaimed)}. If nobody needs them:`, remove(unclaimed));
  if (ownership.awaitsMachines(clock.now())) {
    const first = listed(ownership.first.machines.map(({ name }) => name)) || "no machines";
    advice.push(
      `verify asked for machines that it has not seen. The set began with ${first}. To find the others, and delete them:`,
      az("list-instances", "--output table"),
      az("delete-instances", "--instance-ids ID..."),
    );
  } else if (capacity > found.machines.length) {
    advice.push(
      `The capacity is ${capacity}, above the machines listed. verify never lowers it, since Azure picks which machines go. To lower it:`,
      az("scale", `--new-capacity ${size}`),
    );
  }
  if (missing.length > 0) advice.push(`${namesOf(missing)} was in the set at first, and is no longer listed.`);
  return { reason, capacity, machines: idsOf(own), unclaimed: idsOf(unclaimed), advice };
}

/** A group's name may hold parentheses, which a shell would read. No name holds a quote or a dollar sign. */
function setArguments({ subscription, group, name }: ScaleSetId): string {
  return `--subscription "${subscription}" --resource-group "${group}" --name "${name}"`;
}
