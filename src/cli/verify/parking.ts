import type { NonEmpty } from "../../model/collections.ts";
import { describeFailure } from "../../model/failure.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import type { Instant } from "../../model/time.ts";
import { namesOf } from "../../model/wording.ts";
import { checkGraph } from "./graph-lag.ts";
import { isBusyRefusal, type SentWrite } from "./scratch-set.ts";
import { checkOthers, type Expectation, isCircumstance, restsIn, seeThrough, type Trial } from "./step.ts";

const POWER_AFTER = { start: "running", deallocate: "deallocated" } as const;
type PowerVerb = keyof typeof POWER_AFTER;

/** Parks and starts `one`, each time with `other` in the state that a call for all machines would change. */
export async function tryParking(trial: Trial, one: SeenMachine, other: SeenMachine): Promise<void> {
  const { scratch, findings } = trial;
  const { ephemeralDisk, orchestration, capacity } = scratch.found.set;
  if (ephemeralDisk) return tryParkingEphemeral(trial, one);
  findings.skip(["ephemeralRefusalCode"], "The set has no ephemeral disks.");

  trial.say(`Parking ${one.name}.`);
  const parkedAt = await setPower(trial, "deallocate", one, { check: "parking", measure: "park" });
  findings.judge("parking", true, `${one.name} was deallocated.`);
  await checkGraph(trial, parkedAt);
  await scratch.read();
  const countsParked = ({ set, machines }: Found): boolean => set.capacity >= Math.max(capacity, machines.length);
  const holds = countsParked(scratch.found) || (await scratch.until(countsParked)) !== undefined;
  const detail = `It was ${capacity} before parking, and ${scratch.found.set.capacity} after.`;
  findings.judge("parkedInCapacity", holds, detail);

  trial.say(`Parking ${other.name}, and starting ${one.name}.`);
  const isFlexible = orchestration === "Flexible";
  if (!(isFlexible && (await tryBatch(trial, "deallocate", [one, other]))))
    await setPower(trial, "deallocate", other, { check: "parking" });
  await setPower(trial, "start", one, { check: "starting", measure: "start" });
  findings.judge("starting", true, `${one.name} ran again.`);
  if (isFlexible) await tryBatch(trial, "start", [one, other]);
  await tryOverlap(trial, one);
}

type Purpose = Pick<Expectation, "check" | "measure">;

async function setPower(trial: Trial, verb: PowerVerb, machine: SeenMachine, purpose: Purpose): Promise<Instant> {
  return seePower(trial, await trial.scratch.act(verb, [machine]), verb, [machine], purpose);
}

async function seePower(
  trial: Trial,
  sent: SentWrite,
  verb: PowerVerb,
  machines: NonEmpty<SeenMachine>,
  purpose: Purpose,
): Promise<Instant> {
  for (const { vmId } of machines) trial.resting.delete(vmId);
  const endedAt = await seeThrough(trial, sent, {
    ...purpose,
    call: `The call to ${verb} ${namesOf(machines)}`,
    shows: (found) =>
      machines.every(({ vmId }) =>
        found.machines.some((seen) => seen.vmId === vmId && restsIn(seen, POWER_AFTER[verb])),
      ),
  });
  await checkOthers(trial, verb);
  for (const { vmId } of machines) trial.resting.set(vmId, POWER_AFTER[verb]);
  return endedAt;
}

/** Returns whether the Flexible set took the call. The controller calls each machine, so either answer will do. */
async function tryBatch(trial: Trial, verb: PowerVerb, machines: NonEmpty<SeenMachine>): Promise<boolean> {
  const question = verb === "start" ? "flexibleBatchStart" : "flexibleBatchPark";
  const sent = await trial.scratch.act(verb, machines);
  if (sent.kind === "accepted") {
    await seePower(trial, sent, verb, machines, {});
    trial.findings.answer(question, "accepted", `${namesOf(machines)} were ${POWER_AFTER[verb]} afterwards.`);
  } else if (isCircumstance(sent.failure) || isBusyRefusal(sent)) {
    trial.findings.skip([question], describeFailure(sent.failure));
  } else {
    trial.findings.answer(question, "refused", describeFailure(sent.failure));
  }
  return sent.kind === "accepted";
}

/** Parks a running machine, and starts it before that has ended. */
async function tryOverlap({ scratch, findings, resting, say }: Trial, machine: SeenMachine): Promise<void> {
  const skip = (detail: string): void => findings.skip(["overlappingWrite"], detail);
  const answer = (what: string, detail: string): void => findings.answer("overlappingWrite", what, detail);
  say(`Starting ${machine.name} while it is being parked.`);
  resting.delete(machine.vmId);
  const first = await scratch.act("deallocate", [machine]);
  if (first.kind === "refused") return skip(describeFailure(first.failure));
  const second = await scratch.act("start", [machine], isBusyRefusal);
  const didOverlap = await scratch.isRunning(first);
  const firstEnding = await scratch.follow(first);
  if (second.kind === "refused") {
    const detail = `The start was refused. ${describeFailure(second.failure)}`;
    return didOverlap && second.failure.kind === "conflict" ? answer("conflicts", detail) : skip(detail);
  }
  const secondEnding = await scratch.follow(second);
  if (firstEnding.kind === "canceled") answer("preempts", "The start canceled the deallocation.");
  else if (didOverlap && firstEnding.kind === "succeeded" && secondEnding.kind === "succeeded")
    answer("queues", "The start was accepted during the deallocation, and both succeeded.");
  else skip("The two operations were not seen to overlap and end.");
}

async function tryParkingEphemeral({ scratch, findings, resting, say }: Trial, machine: SeenMachine): Promise<void> {
  findings.skip(
    ["parking", "parkedInCapacity", "starting", "flexibleBatchPark", "flexibleBatchStart", "overlappingWrite"],
    "The set has ephemeral disks, which cannot be parked.",
  );
  say(`Asking to park ${machine.name}, which its ephemeral disk should forbid.`);
  resting.delete(machine.vmId);
  const sent = await scratch.act("deallocate", [machine]);
  const ending = sent.kind === "accepted" ? await scratch.follow(sent) : sent;
  if (!("failure" in ending)) findings.skip(["ephemeralRefusalCode"], "Azure did not refuse the call.");
  else if (/ephemeral/i.test(ending.failure.message))
    findings.answer("ephemeralRefusalCode", ending.failure.code, describeFailure(ending.failure));
  else findings.skip(["ephemeralRefusalCode"], describeFailure(ending.failure));
}
