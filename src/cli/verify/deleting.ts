import { describeFailure } from "../../model/failure.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import { SECOND } from "../../model/time.ts";
import type { AcceptedWrite, RefusedWrite } from "./scratch-set.ts";
import { checkOthers, describeSet, powerIn, StepFailed, seeThrough, type Trial } from "./step.ts";

const WATCH_FOR_DELETING = 15 * SECOND;

export async function tryDeleting(trial: Trial, machine: SeenMachine): Promise<void> {
  const { scratch, findings } = trial;
  trial.say(`Deleting ${machine.name}.`);
  trial.resting.delete(machine.vmId);
  const before = (await scratch.read()).set;
  const sent = await scratch.act("delete", [machine]);
  const capacityMeanwhile = sent.kind === "accepted" ? await capacityDuring(trial, sent, machine) : undefined;
  await seeThrough(trial, sent, {
    check: "deleting",
    measure: "delete",
    call: `The call to delete ${machine.name}`,
    shows: (found) => powerIn(found, machine) === undefined,
  }).finally(() => scratch.noteDelete([machine]));
  findings.judge("deleting", true, `${machine.name} left the list.`);
  await checkOthers(trial, "delete");

  const isLowered = (found: Found): boolean =>
    powerIn(found, machine) === undefined && found.set.capacity === found.machines.length;
  if (!isLowered(scratch.found) && !(await scratch.until(isLowered))) {
    const detail = `After the delete the set kept ${describeSet(scratch.found)}.`;
    findings.judge("deleteLowersCapacity", false, detail);
    throw new StepFailed(detail);
  }
  const after = scratch.found.set;
  if (after.capacity !== before.capacity - 1) throw new StepFailed("Someone else has changed the set's size.");
  findings.judge("deleteLowersCapacity", true, `It went from ${before.capacity} to ${after.capacity}.`);

  if (before.etag === undefined || after.etag === undefined) findings.skip(["deleteChangesEtag"], "The set has none.");
  else
    findings.answer("deleteChangesEtag", after.etag !== before.etag, `It was ${before.etag}, and then ${after.etag}.`);
  if (capacityMeanwhile === undefined) findings.skip(["capacityDrops"], "No read showed the delete in progress.");
  else {
    const when = capacityMeanwhile < before.capacity ? "whenAccepted" : "whenDeleted";
    findings.answer("capacityDrops", when, `A read showed ${capacityMeanwhile} while the machine was being deleted.`);
  }
}

/** The capacity at a moment when the machine was certainly being deleted. */
async function capacityDuring(
  { scratch, azure }: Trial,
  sent: AcceptedWrite,
  { vmId }: SeenMachine,
): Promise<number | undefined> {
  for await (const _ of scratch.waiter.polls(WATCH_FOR_DELETING)) {
    const { set, machines } = await scratch.read();
    const isDeleting = machines.some((machine) => machine.vmId === vmId && machine.provisioning === "Deleting");
    // A pool's read takes the set before its machines, so the set is read once more.
    const again = isDeleting ? await azure.readScaleSet(set.resource) : undefined;
    if (!(await scratch.isRunning(sent))) return undefined;
    if (again?.ok) return again.value.capacity;
  }
  return undefined;
}

/** Names a deleted machine in a batch, as a pass does that has not yet seen it go. */
export async function tryVanishedId(trial: Trial, vanished: SeenMachine, live: SeenMachine): Promise<void> {
  const { scratch, findings } = trial;
  // A Uniform set may give the id to someone else's new machine, which a start cannot harm. A Flexible set never
  // reuses a name, and may take no batch but a delete.
  const verb = scratch.found.set.orchestration === "Uniform" ? "start" : "delete";
  const isAboutId = ({ failure }: RefusedWrite): boolean => failure.kind === "invalid" || failure.kind === "notFound";
  trial.say(`Naming the deleted ${vanished.name} in a call to ${verb}.`);

  const alone = await scratch.act(verb, [vanished]);
  if (alone.kind === "accepted") {
    const ending = await scratch.follow(alone);
    findings.answer("vanishedIdStatus", "accepted", `A ${verb} was accepted, and its operation ended ${ending.kind}.`);
  } else if (isAboutId(alone) && alone.status) {
    findings.answer("vanishedIdStatus", alone.status, `A ${verb} was refused. ${describeFailure(alone.failure)}`);
  } else {
    findings.skip(["vanishedIdStatus"], describeFailure(alone.failure));
  }

  trial.resting.delete(live.vmId);
  const mixed = await scratch.act(verb, [vanished, live]);
  if (mixed.kind === "refused") {
    const detail = `The ${verb} was refused. ${describeFailure(mixed.failure)}`;
    if (isAboutId(mixed)) findings.answer("vanishedIdFailsBatch", true, detail);
    else findings.skip(["vanishedIdFailsBatch"], detail);
    return;
  }
  await seeThrough(trial, mixed, {
    call: `The call to ${verb} ${vanished.name} and ${live.name}`,
    shows: (found) => powerIn(found, live) === (verb === "start" ? "running" : undefined),
  });
  findings.answer("vanishedIdFailsBatch", false, `The ${verb} went through for ${live.name}.`);
}
