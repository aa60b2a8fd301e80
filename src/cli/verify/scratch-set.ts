import type { NonEmpty } from "../../model/collections.ts";
import { type CloudFailure, describeFailure } from "../../model/failure.ts";
import type { SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import type { MachineVerb, ScaleSetWrite } from "../../model/operation.ts";
import type { Azure } from "../../model/ports/azure.ts";
import type { Runtime } from "../../model/ports/services.ts";
import { type Instant, MINUTE, READ_LAG, SECOND } from "../../model/time.ts";
import { objectionByTags } from "./eligibility.ts";
import type { ArmExchange } from "./exchanges.ts";
import type { TimeRange } from "./findings.ts";
import { TrialOwnership } from "./ownership.ts";
import { LONGEST_WAIT, TrialStopped, type Waiter } from "./waiting.ts";

const MOST_TRIES = 5;
const BUSY_PAUSE = 30 * SECOND;
/** A write rests on a read that is no older than this. */
const FRESH_READ = 2 * SECOND;

export type RefusedWrite = { kind: "refused"; failure: CloudFailure; status?: number };
/** Without a handle, only reads can tell how it went. */
export type AcceptedWrite = { kind: "accepted"; at: Instant; handle?: string };
export type SentWrite = AcceptedWrite | RefusedWrite;

export type WriteEnding = { at: Instant } & (
  | { kind: "succeeded"; took: TimeRange }
  | { kind: "failed"; failure: CloudFailure }
  | { kind: "canceled" | "unknown" | "unfinished" }
);

/** Whether a refusal is one that passes when the set's other work ends. */
export function isBusyRefusal({ failure, status }: RefusedWrite): boolean {
  const saysBusy = /conflict|in progress|another operation/i.test(describeFailure(failure));
  return status === 412 || (failure.kind === "conflict" && saysBusy);
}

/**
 * The trial's only way to write. Each write follows a fresh read that still shows the scratch tag, and either raises
 * the capacity or names machines that the trial created.
 */
export class ScratchSet {
  readonly ownership: TrialOwnership;
  /** The newest read. */
  found: Found;
  /** The accepted growth whose end has not been seen. */
  runningGrowth: AcceptedWrite | undefined;
  hasWritten = false;
  #readAt = Number.NEGATIVE_INFINITY;
  /** Lists that disagree are lagging too, although the adapter reports them as unreadable. */
  #inconsistentAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly azure: Azure,
    private readonly runtime: Runtime,
    private readonly exchanges: readonly ArmExchange[],
    first: Found,
    public waiter: Waiter,
  ) {
    this.ownership = new TrialOwnership(first);
    this.found = first;
  }

  async read(): Promise<Found> {
    const { resource } = this.found.set;
    let problem = "";
    for await (const _ of this.waiter.polls(LONGEST_WAIT.outage)) {
      const found = await this.azure.readPool(resource, { checkUpgrade: false });
      if (found.kind === "found") {
        this.found = found;
        this.#readAt = this.runtime.clock.now();
        this.ownership.noteRead(found, this.#readAt);
        return found;
      }
      if (found.kind !== "unreadable") throw new TrialStopped(`${resource.name} no longer exists.`);
      if (found.failure.code === "InconsistentListing") this.#inconsistentAt = this.runtime.clock.now();
      problem = describeFailure(found.failure);
    }
    throw new TrialStopped(`${resource.name} cannot be read. ${problem}`);
  }

  /** Reads until the set shows something, and returns how long that took. Nothing if the bound passed first. */
  async until(shows: (found: Found) => boolean, boundMs = LONGEST_WAIT.effect): Promise<TimeRange | undefined> {
    const { clock } = this.runtime;
    const start = clock.now();
    let atLeastMs = 0;
    for await (const waitedMs of this.waiter.polls(boundMs)) {
      if (shows(await this.read()))
        return { atLeastMs: Math.max(atLeastMs, this.#inconsistentAt - start), atMostMs: clock.now() - start };
      atLeastMs = waitedMs;
    }
    return undefined;
  }

  /** Adds machines. With `staleEtag`, Azure is expected to refuse. */
  async grow(count: number, staleEtag?: string): Promise<SentWrite> {
    const { ownership } = this;
    const expected = ownership.expected();
    const capacity = expected.length + count;
    // The capacity is absolute: written over anything but the size that we know, it could make Azure remove machines.
    const isAsExpected = ({ set, machines }: Found): boolean =>
      set.capacity === expected.length &&
      machines.length === expected.length &&
      expected.every(({ vmId }) => machines.some((machine) => machine.vmId === vmId));
    let mayHaveLanded = false;
    let etag: string | undefined;
    const sent = await this.#send({
      prepare: async (found) => {
        if (mayHaveLanded && found.set.capacity === capacity) return undefined;
        ownership.dropGrowth();
        mayHaveLanded = false;
        if (!isAsExpected(found) && !(await this.until(isAsExpected)))
          throw new TrialStopped("Someone else has changed the set's size or machines.");
        etag = this.found.set.etag;
        return { kind: "grow", set: { ...this.found.set, etag: staleEtag ?? etag }, capacity };
      },
      onNoAnswer: () => {
        mayHaveLanded = staleEtag === undefined;
        if (mayHaveLanded) ownership.openGrowth(capacity, false, etag);
      },
      isExpected: ({ status }) => staleEtag !== undefined && status === 412,
    });
    if (sent.kind === "accepted") {
      ownership.openGrowth(capacity, !mayHaveLanded, etag);
      this.runningGrowth = sent;
      // If the growth fails and Azure takes it back, only this read tells which machines came from it.
      await this.read();
    }
    return sent;
  }

  /** Starts, parks or deletes machines of the trial's own. `isExpected` names the refusals that are not tried again. */
  async act(
    kind: MachineVerb,
    machines: NonEmpty<SeenMachine>,
    isExpected?: (refusal: RefusedWrite) => boolean,
  ): Promise<SentWrite> {
    const { own } = this.ownership;
    let didRemain = false;
    let mayHaveLanded = false;
    const sent = await this.#send({
      prepare: async (found) => {
        for (const { id, vmId, name } of machines) {
          const holder = found.machines.find((machine) => machine.id === id);
          if (!own.has(vmId) || (holder && holder.vmId !== vmId))
            throw new TrialStopped(`${name} is now a machine that verify did not create.`);
        }
        const remains = found.machines.some(
          ({ vmId, provisioning }) => provisioning !== "Deleting" && machines.some((named) => named.vmId === vmId),
        );
        if (mayHaveLanded && kind === "delete" && didRemain && !remains) return undefined;
        didRemain = remains;
        return { kind, set: found.set, machines };
      },
      onNoAnswer: () => {
        mayHaveLanded = true;
        if (kind === "delete") this.noteDelete(machines);
      },
      isExpected,
    });
    if (kind === "delete" && sent.kind === "accepted") this.noteDelete(machines);
    return sent;
  }

  noteDelete(machines: readonly SeenMachine[]): void {
    for (const { vmId } of machines) {
      const own = this.ownership.own.get(vmId);
      if (own) own.deleteAt = this.runtime.clock.now();
    }
  }

  /** Polls a write's operation to its end. */
  async follow(write: AcceptedWrite): Promise<WriteEnding> {
    const ending = await this.#poll(write);
    if (write === this.runningGrowth) {
      this.runningGrowth = undefined;
      this.ownership.endGrowth(ending.at, ending.kind === "failed" || ending.kind === "canceled");
    }
    return ending;
  }

  async isRunning({ handle }: AcceptedWrite): Promise<boolean> {
    const report = handle === undefined ? undefined : await this.azure.poll(handle);
    return report?.kind === "running" && !report.unanswered;
  }

  async #poll({ handle, at: sentAt }: AcceptedWrite): Promise<WriteEnding> {
    const { clock } = this.runtime;
    if (handle === undefined) return { kind: "unknown", at: clock.now() };
    let atLeastMs = 0;
    let isAnswered = false;
    // Retry-After is not waited for: it can be longer than what is being measured, and this pace is within the bucket.
    for await (const _ of this.waiter.polls(LONGEST_WAIT.operation)) {
      const askedAt = clock.now();
      const report = await this.azure.poll(handle);
      const at = clock.now();
      if (report.kind === "succeeded") return { kind: "succeeded", at, took: { atLeastMs, atMostMs: at - sentAt } };
      if (report.kind === "failed") return { ...report, at };
      if (report.kind === "lost") return { kind: this.#lastStatus() === 200 ? "canceled" : "unknown", at };
      isAnswered = !report.unanswered;
      if (isAnswered) atLeastMs = askedAt - sentAt;
    }
    return { kind: isAnswered ? "unfinished" : "unknown", at: clock.now() };
  }

  async #send({ prepare, onNoAnswer, isExpected }: WritePlan): Promise<SentWrite> {
    const { clock, uuid } = this.runtime;
    for (let tries = 1; ; tries++) {
      const write = await prepare(clock.now() - this.#readAt > FRESH_READ ? await this.read() : this.found);
      if (!write) return { kind: "accepted", at: clock.now() };
      const objection = objectionByTags(this.found.set);
      if (objection) throw new TrialStopped(`The set is no longer a scratch set. ${objection}`);
      this.waiter.stopIfInterrupted();

      const at = clock.now();
      const outcome = await this.azure.send(write, { correlationId: uuid(), deadline: at + MINUTE });
      this.#readAt = Number.NEGATIVE_INFINITY;
      this.hasWritten ||= outcome.kind !== "refused";
      if (outcome.kind === "accepted") return { kind: "accepted", at, handle: outcome.handle };

      const { failure } = outcome;
      let pauseMs = (failure.retryAt ?? 0) - clock.now();
      if (outcome.kind === "unanswered") {
        onNoAnswer();
        // After this long, a read shows whether it landed.
        pauseMs = READ_LAG;
      } else if (failure.kind !== "throttled") {
        const refusal = { ...outcome, status: this.#lastStatus() };
        if (isExpected?.(refusal) || !isBusyRefusal(refusal) || tries === MOST_TRIES) return refusal;
        pauseMs = BUSY_PAUSE;
      }
      if (tries === MOST_TRIES || pauseMs > LONGEST_WAIT.outage)
        throw new TrialStopped(`Azure does not take the call to ${write.kind}. ${describeFailure(failure)}`);
      await this.waiter.pause(pauseMs);
    }
  }

  #lastStatus(): number | undefined {
    return this.exchanges.at(-1)?.response.status;
  }
}

interface WritePlan {
  /** The write for this try, or nothing if the read shows that an unanswered try has landed. */
  prepare(found: Found): Promise<ScaleSetWrite | undefined>;
  onNoAnswer(): void;
  isExpected?(refusal: RefusedWrite): boolean;
}
