// What the trial's steps share: seeing a write through, and judging an assumption by what came of it.
import { type CloudFailure, describeFailure, isLackOfRoom } from "../../model/failure.ts";
import type { Power, SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import type { MachineVerb } from "../../model/operation.ts";
import type { Azure } from "../../model/ports/azure.ts";
import type { Clock } from "../../model/ports/services.ts";
import { formatDuration, type Instant, READ_LAG } from "../../model/time.ts";
import { namesOf } from "../../model/wording.ts";
import type { ArmExchange } from "./exchanges.ts";
import type { Assumption, Measure, TrialFindings } from "./findings.ts";
import type { ScratchSet, SentWrite } from "./scratch-set.ts";
import { LONGEST_WAIT, TrialStopped } from "./waiting.ts";

export interface Trial {
  readonly scratch: ScratchSet;
  readonly findings: TrialFindings;
  readonly azure: Omit<Azure, "send">;
  readonly clock: Clock;
  readonly exchanges: readonly ArmExchange[];
  /** By vmId, the power state of each machine that no write of ours is changing. */
  readonly resting: Map<string, Power>;
  say(line: string): void;
  /** The first operation that succeeded. */
  oldestOperation?: { handle: string; endedAt: Instant };
  /** A delete took a machine that it did not name, so no other is sent. */
  deletesAreUnsafe?: boolean;
}

/** One step did not get through. Steps that do not build on it can still run. */
export class StepFailed extends TrialStopped {
  constructor(
    message: string,
    readonly failure?: CloudFailure,
  ) {
    super(message);
  }
}

export interface Expectation {
  /** The assumption that is broken if the write does not have its effect. None for a question's write. */
  check?: Assumption;
  measure?: Measure;
  /** The call, as the subject of a sentence. */
  call: string;
  shows(found: Found): boolean;
}

/** Waits for a write's operation and then for reads to show its effect. Returns when the work was first known to be done. */
export async function seeThrough(trial: Trial, sent: SentWrite, expected: Expectation): Promise<Instant> {
  const { scratch, findings } = trial;
  const { check, measure, call, shows } = expected;
  const fail = (detail: string, breaksIt: boolean, failure?: CloudFailure): StepFailed => {
    if (check && breaksIt) findings.judge(check, false, detail);
    else if (check) findings.skip([check], detail);
    return new StepFailed(detail, failure);
  };
  const failWith = (verb: string, failure: CloudFailure): StepFailed =>
    fail(`${call} ${verb}. ${describeFailure(failure)}`, !isCircumstance(failure), failure);

  if (sent.kind === "refused") throw failWith("was refused", sent.failure);
  const ending = await scratch.follow(sent);
  if (ending.kind === "failed") throw failWith("failed", ending.failure);
  if (ending.kind === "canceled") throw fail(`${call} was preempted by another operation.`, false);
  if (ending.kind === "unfinished")
    throw fail(`${call} was still running after ${formatDuration(LONGEST_WAIT.operation)}.`, true);

  const boundMs = ending.kind === "succeeded" ? LONGEST_WAIT.effect : LONGEST_WAIT.operation;
  const lag = await scratch.until(shows, boundMs);
  if (!lag) {
    const seen = `${formatDuration(boundMs)} later the set had ${describeSet(scratch.found)}`;
    throw fail(`${call} was accepted, and ${seen}.`, true);
  }
  if (ending.kind !== "succeeded") return trial.clock.now();
  if (sent.handle) trial.oldestOperation ??= { handle: sent.handle, endedAt: ending.at };
  if (measure) findings.measure(measure, ending.took);
  findings.measure("readLag", lag);
  if (lag.atLeastMs > READ_LAG)
    findings.judge(
      "readLag",
      false,
      `${call} had succeeded, and a read ${formatDuration(lag.atLeastMs)} later hid it.`,
    );
  else if (lag.atMostMs <= READ_LAG) findings.judge("readLag", true, "No read lagged for longer.");
  return ending.at;
}

/** A lack of room or rights, or the set's own extension, says nothing about how Azure behaves. */
export function isCircumstance(failure: CloudFailure): boolean {
  return isLackOfRoom(failure) || failure.kind === "forbidden" || /Extension|OSProvisioning/i.test(failure.code);
}

export function powerIn({ machines }: Found, { vmId }: SeenMachine): Power | undefined {
  return machines.find((machine) => machine.vmId === vmId)?.power;
}

/** A machine reaches a power state before its operation ends, and may take no other write until then. */
export function restsIn({ power, provisioning }: SeenMachine, wanted: Power): boolean {
  return power === wanted && provisioning !== "Creating" && provisioning !== "Updating";
}

/** Stops the trial if a call that named machines has changed another. */
export async function checkOthers(trial: Trial, verb: MachineVerb): Promise<void> {
  const { scratch, findings, resting } = trial;
  const others = scratch.ownership.expected().filter(({ vmId }) => resting.has(vmId));
  const changedIn = (found: Found): SeenMachine[] =>
    others.filter((machine) => powerIn(found, machine) !== resting.get(machine.vmId));
  if (others.length === 0) return;
  // One read can lag, or lack a machine or its power state.
  const isUnchanged = (found: Found): boolean => changedIn(found).length === 0;
  if (isUnchanged(scratch.found) || (await scratch.until(isUnchanged))) {
    findings.judge("onlyNamedMachines", true, "After each call, the other machines were as before.");
    return;
  }
  const changed = namesOf(changedIn(scratch.found));
  const detail = `A call to ${verb} did not name ${changed}, which changed all the same, unless someone else did that.`;
  findings.judge("onlyNamedMachines", false, detail);
  trial.deletesAreUnsafe = verb === "delete";
  throw new TrialStopped(detail);
}

export function describeSet({ set, machines }: Found): string {
  const states = machines.map(({ name, provisioning, power }) => `${name} (${provisioning}, power ${power})`);
  return `a capacity of ${set.capacity} and ${states.join(", ") || "no machines"}`;
}
