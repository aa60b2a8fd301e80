import { createDefaultHttpClient } from "@azure/core-rest-pipeline";
import { createAzure } from "../../azure/azure.ts";
import type { ArmOptions } from "../../azure/connection.ts";
import { messageOf } from "../../model/errors.ts";
import type { Found, Orchestration } from "../../model/observation.ts";
import type { ScaleSetId } from "../../model/resource-id.ts";
import { cleanUpTrial, type Leftovers } from "./clean-up.ts";
import { tryDeleting, tryVanishedId } from "./deleting.ts";
import { readScratchSet } from "./eligibility.ts";
import { type ArmExchange, listeningClient } from "./exchanges.ts";
import { type Measurements, type TrialCheck, TrialFindings } from "./findings.ts";
import { tryGrowing, tryRegrowing } from "./growing.ts";
import { tryReadingMembers } from "./members.ts";
import { tryParking } from "./parking.ts";
import { judgeReplies, tryOldStatusUrl } from "./replies.ts";
import { ScratchSet } from "./scratch-set.ts";
import { StepFailed, type Trial } from "./step.ts";
import { Waiter } from "./waiting.ts";

const ONLY_FOR = {
  Uniform: ["uniqueVmIds", "reuseInstanceIds"],
  Flexible: [
    "memberDetails",
    "flexibleBatchPark",
    "flexibleBatchStart",
    "bareMemberList",
    "protectedMemberListedBare",
    "flexibleMemberTellsModel",
    "skuPatchNeedsFurtherRights",
  ],
} as const;

export interface TrialOptions {
  arm: ArmOptions;
  /** Receives every exchange, also those of a trial that is refused or fails. */
  exchanges: ArmExchange[];
  /** Throws unless the user agrees. No write comes before it. */
  confirm(found: Found): Promise<void>;
  say(line: string): void;
  /** Ends the steps. The clean-up still runs. */
  interrupt: AbortSignal;
  /** Ends the clean-up too. */
  abandon: AbortSignal;
}

export interface TrialReport {
  scaleSet: string;
  orchestration: Orchestration;
  firstSize: number;
  checks: TrialCheck[];
  measurements: Measurements;
  /** Why steps were left out. Empty if all ran. */
  problems: string[];
  /** Null if the set is at its first size. */
  left: Leftovers | null;
}

/** Tries poolkeeper's assumptions on a scratch set, through the controller's own adapters. Throws only before a write. */
export async function runTrial(id: ScaleSetId, options: TrialOptions): Promise<TrialReport> {
  const { arm, exchanges, say } = options;
  const { clock } = arm;
  const httpClient = listeningClient(arm.httpClient ?? createDefaultHttpClient(), exchanges);
  const azure = createAzure({ ...arm, httpClient });
  const first = await readScratchSet(azure, id, say);
  await options.confirm(first);

  const scratch = new ScratchSet(azure, arm, exchanges, first, new Waiter(clock, options.interrupt));
  const findings = new TrialFindings();
  const atRest = first.machines.filter(({ power }) => ["running", "stopped", "deallocated"].includes(power));
  const resting = new Map(atRest.map(({ vmId, power }) => [vmId, power]));
  const trial: Trial = { scratch, findings, azure, clock, exchanges, resting, say };

  const problems: string[] = [];
  await runSteps(trial, problems).catch((error: unknown) => problems.push(messageOf(error)));
  scratch.waiter = new Waiter(clock, options.abandon);
  const left = await cleanUpTrial(trial);
  if (!options.interrupt.aborted) await tryOldStatusUrl(trial);
  judgeReplies(trial);
  return {
    scaleSet: id.id,
    orchestration: first.set.orchestration,
    firstSize: first.set.capacity,
    checks: findings.checks(),
    measurements: findings.measurements(),
    problems,
    left: left ?? null,
  };
}

async function runSteps(trial: Trial, problems: string[]): Promise<void> {
  const { scratch, findings } = trial;
  const isUniform = scratch.found.set.orchestration === "Uniform";
  findings.skip(ONLY_FOR[isUniform ? "Flexible" : "Uniform"], `The set is ${scratch.found.set.orchestration}.`);
  const goOn = (error: unknown): void => {
    if (!(error instanceof StepFailed)) throw error;
    problems.push(error.message);
  };

  const [one, other] = await tryGrowing(trial);
  if (!isUniform) await tryReadingMembers(trial, one);
  await tryParking(trial, one, other).catch(goOn);
  await tryDeleting(trial, one);
  await tryVanishedId(trial, one, other).catch(goOn);
  if (isUniform) await tryRegrowing(trial, one);
}

export function trialPassed({ checks, problems, left }: TrialReport): boolean {
  return checks.every(({ outcome }) => outcome !== "broken") && problems.length === 0 && left === null;
}
