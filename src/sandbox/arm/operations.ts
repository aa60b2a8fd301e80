import type { Aim } from "../faults.ts";
import type { World } from "../world.ts";
import { raiseCallEvent } from "./events.ts";
import { type ArmCall, ArmRefusal, type ArmReply, type ErrorBody, refuse, timestamp } from "./protocol.ts";
import { strikes } from "./reads.ts";

export type Outcome = { status: "Succeeded" | "Failed" | "Canceled"; error?: ErrorBody };
export const succeeded: Outcome = { status: "Succeeded" };
export const failedOutcome = (error: ErrorBody): Outcome => ({ status: "Failed", error });
export const preempted: Outcome = {
  status: "Canceled",
  error: { code: "OperationPreempted", message: "Operation execution has been preempted by a more recent operation." },
};

/** What a fault has decided for an operation before its work begins. */
export type Fate =
  { kind: "fails"; error: ErrorBody } | { kind: "preempted" } | { kind: "hangs"; aim: Aim; era: number };

/** A long-running operation: it ends when the last of its parts has, with the first bad outcome among them. */
export class AsyncOperation {
  readonly startedAt: number;
  ended: (Outcome & { at: number }) | undefined;
  private outcome = succeeded;
  private openParts = 0;
  private readonly listeners: ((outcome: Outcome) => void)[] = [];

  constructor(
    private readonly world: World,
    readonly fate?: Fate,
  ) {
    this.startedAt = world.now;
    const done = this.addPart();
    world.timeline.after(world.timings.updateMs, () => this.unlessHung(() => done(outcomeOf(fate))));
  }

  /** Returns the function that ends the part. */
  addPart(): (outcome: Outcome) => void {
    this.openParts++;
    return (outcome) => {
      if (this.outcome === succeeded) this.outcome = outcome;
      if (--this.openParts > 0) return;
      this.ended = { ...this.outcome, at: this.world.now };
      for (const listener of this.listeners.splice(0)) listener(this.outcome);
    };
  }

  onEnd(listener: (outcome: Outcome) => void): void {
    this.listeners.push(listener);
  }

  /** Runs `next` now, or once the operation has stopped hanging. */
  unlessHung(next: () => void): void {
    const { fate, world } = this;
    if (fate?.kind === "hangs" && fate.era === world.faults.era) world.faults.hold(next, fate.aim.forMs);
    else next();
  }
}

function outcomeOf(fate: Fate | undefined): Outcome {
  if (fate?.kind === "fails") return failedOutcome(fate.error);
  return fate?.kind === "preempted" ? preempted : succeeded;
}

function drawFate(call: ArmCall): Fate | undefined {
  const failure = strikes(call, "operationFails");
  if (failure) {
    const code = failure.code ?? "InternalExecutionError";
    return { kind: "fails", error: { code, message: "The operation could not be completed. Please retry later." } };
  }
  if (strikes(call, "operationPreempted")) return { kind: "preempted" };
  const aim = strikes(call, "operationHangs");
  return aim && { kind: "hangs", aim, era: call.world.faults.era };
}

/** Starts the operation of an accepted call. `headers` has both polling headers, `statusHeaders` no Location. */
export function acceptCall(
  call: ArmCall,
  provider: "Microsoft.Compute" | "Microsoft.ContainerService",
  location: string,
): { operation: AsyncOperation; headers: Record<string, string>; statusHeaders: Record<string, string> } {
  const { world } = call;
  const id = world.random.guid();
  const operation = new AsyncOperation(world, drawFate(call));
  if (!strikes(call, "operationVanishes")) world.operations.set(id, operation);
  operation.onEnd((outcome) => raiseCallEvent(world, call.record, outcome.status, call.cause.by === "other"));
  forgetExpired(world);

  const base = `${world.origin}/subscriptions/${call.subscription}/providers/${provider}/locations/${location}`;
  const isCompute = provider === "Microsoft.Compute";
  const signed = `api-version=${isCompute ? call.query.get("api-version") : "2016-03-30"}&t=${world.now}&c=${certificate}&s=s&h=h`;
  const statusHeaders = { "azure-asyncoperation": `${base}/operations/${id}?${signed}`, ...retryAfter(world) };
  const result = isCompute ? `operations/${id}?monitor=true&` : `operationresults/${id}?`;
  return { operation, statusHeaders, headers: { ...statusHeaders, location: `${base}/${result}${signed}` } };
}

/** Real status URLs are signed and about 3 KB long, which whoever stores them has to bear. */
const certificate = "MIIH".repeat(700);

function retryAfter({ switches, timings }: World): Record<string, string> {
  return switches.operationsSendRetryAfter ? { "retry-after": String(Math.ceil(timings.pollAfterMs / 1000)) } : {};
}

function isExpired(world: World, { ended }: AsyncOperation): boolean {
  return ended !== undefined && world.now - ended.at > world.switches.operationLifetimeMs;
}

function forgetExpired(world: World): void {
  for (const [id, operation] of world.operations) {
    if (isExpired(world, operation)) world.operations.delete(id);
    else if (operation.ended) return;
  }
}

function findOperation({ world, names }: ArmCall): AsyncOperation {
  const operation = world.operations.get(names[1] ?? "");
  if (!operation || isExpired(world, operation))
    refuse(404, "NotFound", "The entity was not found in this Azure location.");
  return operation;
}

const notLatest = { code: "NotLatestOperation", message: "The expected goal state has not been saved yet." };

/** The Azure-AsyncOperation URL: 200 whatever the outcome. */
export function operationStatus(call: ArmCall, zone: "Z" | "+00:00"): ArmReply {
  const { startedAt, ended } = findOperation(call);
  const body = {
    startTime: timestamp(startedAt, zone),
    endTime: ended && timestamp(ended.at, zone),
    status: ended?.status ?? "InProgress",
    error: ended?.status === "Succeeded" && strikes(call, "errorOnSuccess") ? notLatest : ended?.error,
    name: call.names[1],
  };
  return { status: 200, headers: ended ? {} : retryAfter(call.world), body };
}

/** The Location URL: 202 until the end. */
export function operationResult(call: ArmCall, doneStatus: 200 | 204): ArmReply {
  const { ended } = findOperation(call);
  const location = `${call.world.origin}${call.record.path}?${call.record.query}`;
  if (!ended) return { status: 202, headers: { location, ...retryAfter(call.world) } };
  if (ended.error) throw new ArmRefusal(ended.status === "Canceled" ? 409 : 400, ended.error);
  return { status: doneStatus, headers: doneStatus === 204 ? { location } : {} };
}
