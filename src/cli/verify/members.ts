// A Flexible set's lists show no protection, so the controller reads each member before it stops one.
import * as z from "zod";
import { describeFailure, type Read } from "../../model/failure.ts";
import type { SeenMachine } from "../../model/machine.ts";
import { memberListEntries } from "./replies.ts";
import { isCircumstance, type Trial } from "./step.ts";
import { LONGEST_WAIT } from "./waiting.ts";

const tellsModel = z.object({ properties: z.object({ latestModelApplied: z.boolean() }) });

export async function tryReadingMembers(trial: Trial, own: SeenMachine): Promise<void> {
  const { findings, exchanges } = trial;
  const read = await readMember(trial, own);
  if (!read.ok) {
    const { failure } = read;
    const detail = describeFailure(failure);
    if (!isCircumstance(failure) && !isPassing(read)) findings.judge("memberDetails", false, detail);
    return findings.skip(["memberDetails", "flexibleMemberTellsModel", "protectedMemberListedBare"], detail);
  }
  findings.judge("memberDetails", true, `${own.name} was read as ${read.value ? "protected" : "not protected"}.`);
  const tells = tellsModel.safeParse(exchanges.at(-1)?.response.body).success;
  findings.answer("flexibleMemberTellsModel", tells, `The reply for ${own.name} ${tells ? "had" : "lacked"} it.`);

  for (const machine of trial.scratch.ownership.first.machines) {
    const protection = await readMember(trial, machine);
    const entry = memberListEntries(exchanges).findLast(({ name }) => name === machine.name);
    if (!protection.ok || !protection.value || !entry) continue;
    const isBare = entry.properties === undefined;
    const detail = `${machine.name} is protected, and its entry had ${isBare ? "no " : ""}properties.`;
    return findings.answer("protectedMemberListedBare", isBare, detail);
  }
  findings.skip(["protectedMemberListedBare"], "None of the set's own machines was read as protected.");
}

async function readMember({ scratch, azure }: Trial, machine: SeenMachine): Promise<Read<boolean>> {
  const waits = scratch.waiter.polls(LONGEST_WAIT.effect);
  await waits.next();
  for (;;) {
    const read = await azure.readProtection(scratch.found.set.resource, machine);
    // A lagging read does not find a new machine.
    const mayPass = !read.ok && (isPassing(read) || read.failure.kind === "notFound");
    if (!mayPass || (await waits.next()).done) return read;
  }
}

function isPassing({ failure: { kind, code } }: Read<boolean> & { ok: false }): boolean {
  return kind === "throttled" || (kind === "transient" && code !== "BareMember" && code !== "OtherMember");
}
