import { describeFailure } from "../../model/failure.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import { allows } from "../../model/rights.ts";
import { type Instant, READ_LAG } from "../../model/time.ts";
import { namesOf, plural } from "../../model/wording.ts";
import { checkGraph } from "./graph-lag.ts";
import type { SentWrite } from "./scratch-set.ts";
import { describeSet, type Expectation, restsIn, StepFailed, seeThrough, type Trial } from "./step.ts";
import { TrialStopped } from "./waiting.ts";

/** One machine to act on, and one that those calls must leave alone. */
export const TRIAL_MACHINES = 2;
const VM_WRITE = "Microsoft.Compute/virtualMachines/write";

export async function tryGrowing(trial: Trial): Promise<[SeenMachine, SeenMachine]> {
  const { scratch, findings } = trial;
  trial.say(`Adding ${plural(TRIAL_MACHINES, "machine")}.`);
  const before = (await scratch.read()).set;
  const sent = await scratch.grow(TRIAL_MACHINES);
  if (before.orchestration === "Flexible") await learnFurtherRights(trial, sent);
  const { added, endedAt } = await seeGrowth(trial, sent, TRIAL_MACHINES, { check: "growth", measure: "create" });
  const [one, other] = added;
  if (!one || !other) throw new TrialStopped("The new machines are not listed.");
  findings.judge("growth", true, `The set gained ${namesOf(added)}.`);
  const outdated = namesOf(added.filter((machine) => machine.outdated));
  findings.judge("newMachinesCurrent", !outdated, `Read as outdated: ${outdated || "none"}.`);
  const { etag } = scratch.found.set;
  await checkGraph(trial, endedAt);

  const hasChanged = before.etag !== undefined && etag !== undefined && etag !== before.etag;
  findings.judge("etagChanges", hasChanged, `It was ${before.etag ?? "missing"}, and then ${etag ?? "missing"}.`);
  if (hasChanged) await tryStaleWrite(trial, before.etag);
  else findings.skip(["staleIfMatch"], "There was no stale ETag to send.");
  return [one, other];
}

/** The write asks for one more machine, as a pass that had missed our growth would. */
async function tryStaleWrite(trial: Trial, staleEtag: string): Promise<void> {
  const { scratch, findings } = trial;
  trial.say("Sending a write with a stale If-Match.");
  const sent = await scratch.grow(1, staleEtag);
  if (sent.kind === "accepted") {
    findings.judge("staleIfMatch", false, `Azure accepted If-Match: ${staleEtag}, so a write can undo another's.`);
    await seeGrowth(trial, sent, 1, {});
  } else if (sent.status === 412) {
    findings.judge("staleIfMatch", true, `Azure answered 412 ${sent.failure.code}.`);
  } else {
    findings.skip(["staleIfMatch"], `The write was refused for another reason. ${describeFailure(sent.failure)}`);
  }
}

/** Adds a machine after one was deleted, to see which of its names come back. */
export async function tryRegrowing(trial: Trial, deleted: SeenMachine): Promise<void> {
  const { scratch, findings } = trial;
  trial.say("Adding a machine in place of the deleted one.");
  const { added } = await seeGrowth(trial, await scratch.grow(1), 1, {}).catch((error: unknown) => {
    const isBack = scratch.found.machines.some(({ vmId }) => vmId === deleted.vmId);
    if (error instanceof StepFailed && !error.failure && isBack)
      findings.judge("uniqueVmIds", false, `The vmId of ${deleted.name} is listed again.`);
    throw error;
  });
  const detail = `${deleted.name} was deleted, and the next machine was ${namesOf(added)}.`;
  findings.judge("uniqueVmIds", true, `${namesOf(added)} has a vmId of its own.`);
  if (scratch.found.set.overprovisions && added[0]?.id !== deleted.id)
    findings.skip(["reuseInstanceIds"], "The set overprovisions, so a spare may have taken the id.");
  else findings.answer("reuseInstanceIds", added[0]?.id === deleted.id, detail);
}

async function seeGrowth(
  trial: Trial,
  sent: SentWrite,
  count: number,
  purpose: Pick<Expectation, "check" | "measure">,
): Promise<{ added: SeenMachine[]; endedAt: Instant }> {
  const { scratch, findings, resting } = trial;
  const { ownership } = scratch;
  const known = new Set([...ownership.first.machines.map(({ vmId }) => vmId), ...ownership.own.keys()]);
  const capacity = ownership.expected().length + count;
  const newIn = ({ machines }: Found): SeenMachine[] => machines.filter(({ vmId }) => !known.has(vmId));
  const shows = (found: Found): boolean => {
    if (found.set.capacity > capacity) throw new TrialStopped("Someone else has raised the set's capacity.");
    return (
      found.set.capacity === capacity && newIn(found).filter((machine) => restsIn(machine, "running")).length >= count
    );
  };
  const call = `The write of capacity ${capacity}`;
  const endedAt = await seeThrough(trial, sent, { ...purpose, call, shows }).catch(async (error: unknown) => {
    if (error instanceof StepFailed) await learnFromLackOfRoom(trial, sent, error, newIn);
    throw error;
  });

  // An overprovisioning set deletes its spares after the others run.
  const isExact = (found: Found): boolean =>
    shows(found) && newIn(found).length === count && ownership.unknownIn(found).length === 0;
  if (!isExact(scratch.found) && !(await scratch.until(isExact))) {
    const detail = `${call} left the set with ${describeSet(scratch.found)}.`;
    findings.judge("growth", false, detail);
    throw new TrialStopped(detail);
  }
  const added = newIn(scratch.found);
  for (const { vmId } of added) resting.set(vmId, "running");
  return { added, endedAt };
}

/** Only a login without that right can tell. */
async function learnFurtherRights({ scratch, findings, azure }: Trial, sent: SentWrite): Promise<void> {
  const question = "skuPatchNeedsFurtherRights";
  if (sent.kind === "refused") {
    if (sent.failure.code === "LinkedAuthorizationFailed")
      findings.answer(question, true, describeFailure(sent.failure));
    return;
  }
  const { subscription, group } = scratch.found.set.resource;
  const permissions = await azure.listPermissions({ subscription, group });
  if (!permissions.ok) findings.skip([question], describeFailure(permissions.failure));
  else if (allows(permissions.value, VM_WRITE)) findings.skip([question], `Your login has ${VM_WRITE}.`);
  else findings.answer(question, false, `The write was accepted from a login without ${VM_WRITE}.`);
}

/** The trial cannot cause a lack of room, but if it meets one it says how Azure reported it. */
async function learnFromLackOfRoom(
  { scratch, findings }: Trial,
  sent: SentWrite,
  { failure }: StepFailed,
  newIn: (found: Found) => SeenMachine[],
): Promise<void> {
  if (failure?.kind === "quota" && !/Subnet/i.test(failure.code)) {
    const isAtOnce = sent.kind === "refused";
    findings.answer("quotaFails", isAtOnce ? "atOnce" : "late", isAtOnce ? "It refused the call." : "It failed later.");
    findings.answer("quotaCode", failure.code, describeFailure(failure));
  }
  if (failure?.kind !== "allocation" || sent.kind === "refused") return;
  await scratch.waiter.pause(READ_LAG);
  // A listing that is short for a while looks like a capacity without machines.
  await scratch.until(({ set, machines }) => set.capacity <= machines.length);
  const { found } = scratch;
  const hasFailedMachine = newIn(found).some(({ provisioning }) => provisioning === "Failed");
  const without = found.set.capacity > found.machines.length ? "capacityOnly" : "nothing";
  findings.answer("failedCreateLeaves", hasFailedMachine ? "failedMachine" : without, `It left ${describeSet(found)}.`);
}
