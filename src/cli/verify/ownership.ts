import type { SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import { type Instant, READ_LAG } from "../../model/time.ts";

export interface TrialMachine {
  readonly machine: SeenMachine;
  listedAt: Instant;
  /** When we last sent, or saw the end of, a delete of it. */
  deleteAt?: Instant;
  /** A listing lacked it after that delete. */
  gone?: boolean;
}

/** A write of a higher capacity whose machines have not all been identified. */
interface OpenGrowth {
  capacity: number;
  awaited: number;
  /** Without an answer from Azure, only the very capacity that we wrote shows that the write landed. */
  accepted: boolean;
  /** A read with this ETag is from before the write. */
  etagBefore?: string;
  /** The `vmId`s of the new machines that were listed under the very capacity that we wrote. */
  shown: Set<string>;
  wasTakenBack?: boolean;
  ended?: { at: Instant; failed: boolean };
}

/**
 * Which machines the trial created. Azure does not say which write made a machine, so the new ones are ours only if
 * our write accounts for all of them. If there is one more, none is.
 */
export class TrialOwnership {
  readonly own = new Map<string, TrialMachine>();
  #growth: OpenGrowth | undefined;

  constructor(readonly first: Found) {}

  /** The machines that the set should have now. */
  expected(): SeenMachine[] {
    const own = [...this.own.values()].filter(({ gone }) => !gone);
    return [...this.first.machines, ...own.map(({ machine }) => machine)];
  }

  ownIn({ machines }: Found): SeenMachine[] {
    return machines.filter(({ vmId }) => this.own.has(vmId));
  }

  /** Neither there at first nor known to be ours. */
  unknownIn({ machines }: Found): SeenMachine[] {
    return machines.filter(({ vmId }) => !this.own.has(vmId) && !this.first.machines.some((old) => old.vmId === vmId));
  }

  openGrowth(capacity: number, accepted: boolean, etagBefore: string | undefined): void {
    this.#growth = { capacity, awaited: capacity - this.expected().length, accepted, etagBefore, shown: new Set() };
  }

  dropGrowth(): void {
    this.#growth = undefined;
  }

  /** Nothing is claimed before this, since an overprovisioning set shows spares while it grows. */
  endGrowth(at: Instant, failed: boolean): void {
    if (this.#growth) this.#growth.ended ??= { at, failed };
  }

  /** Whether a machine of ours may exist that no read has shown. */
  awaitsMachines(now: Instant): boolean {
    return this.#growth !== undefined && now <= (this.#growth.ended?.at ?? now) + READ_LAG;
  }

  noteRead(found: Found, now: Instant): void {
    this.#claim(found, now);
    for (const [vmId, own] of this.own) {
      if (found.machines.some((machine) => machine.vmId === vmId)) own.listedAt = now;
      else if (own.deleteAt !== undefined && found.set.capacity <= found.machines.length) own.gone = true;
    }
  }

  #claim(found: Found, now: Instant): void {
    const growth = this.#growth;
    if (!growth) return;
    const { capacity, etag } = found.set;
    const unknown = this.unknownIn(found).filter(({ provisioning }) => provisioning !== "Deleting");
    // Azure may take a failed growth back. What the set has gained since our capacity last showed may be someone else's.
    if (etag !== growth.etagBefore && capacity < growth.capacity) growth.wasTakenBack = true;
    if (capacity === growth.capacity && !growth.wasTakenBack) for (const { vmId } of unknown) growth.shown.add(vmId);
    if (!growth.ended) return;
    const added = growth.ended.failed ? unknown.filter(({ vmId }) => growth.shown.has(vmId)) : unknown;
    const isOurCapacity = growth.accepted ? capacity <= growth.capacity : capacity === growth.capacity;
    if (!isOurCapacity || unknown.length > growth.awaited) return;
    for (const machine of added) this.own.set(machine.vmId, { machine, listedAt: now });
    growth.awaited -= added.length;
    if (growth.awaited === 0) this.dropGrowth();
  }
}
