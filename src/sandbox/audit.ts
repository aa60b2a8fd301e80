import type { PoolState } from "./aks/model.ts";
import type { ScaleSetState, VmState } from "./compute/model.ts";

/** References to the immutable states that a read was answered from. */
export type Served = {
  /** Earlier than the call when the read lagged. */
  asOf: number;
  sets?: readonly ScaleSetState[];
  machines?: readonly VmState[];
  pools?: readonly PoolState[];
  /** The vmIds whose instance view or power state was left out. */
  obscured?: string[];
  /** Those of them that had no instance view at all. */
  withoutView?: string[];
  page?: { first: boolean; last: boolean };
};

/** Something in a pool PUT that a careful client would not have sent, or left out. */
export type PutFlaw = {
  kind:
    | "rollback"
    | "readOnlyField"
    | "droppedField"
    | "droppedAksEntry"
    | "omittedScalar"
    | "countUnderAutoscaler"
    | "olderVersion";
  field: string;
};

export type CallRecord = {
  /** One sequence numbers calls and changes alike. */
  sequence: number;
  at: number;
  caller: string;
  method: string;
  path: string;
  query: string;
  /** The kind of call, such as `scaleSet.deallocate`. */
  name: string;
  /** The set, pool or cluster concerned, in its true spelling. */
  resourceId?: string;
  body: unknown;
  ifMatch?: string;
  correlationId: string;
  status: number;
  errorCode?: string;
  /** True when a write was accepted, even if its caller was told otherwise. */
  applied: boolean;
  rbacAction?: string;
  buckets: string[];
  refusedBy?: { bucket: string; until: number };
  /** The machines that it started, parked or deleted, as they were just before. */
  hit: VmState[];
  /** Those of `hit` that the call did not name. */
  victims: VmState[];
  /** The VMs of a standby pool that a write named, even if it was then refused. */
  standbyNamed?: VmState[];
  /** The vmIds of the machines that it created, or took from a standby pool. */
  created: string[];
  served?: Served;
  findings?: PutFlaw[];
};

export type Cause = {
  by:
    | "call"
    | "other"
    | "azureChoice"
    | "aksChoice"
    | "aks"
    | "overprovisioning"
    | "eviction"
    | "guest"
    | "reboot"
    | "setup";
  /** The call that set it off, also when Azure chose the machine. */
  call?: CallRecord;
};

export type StateChange =
  | { kind: "machine"; cause: Cause; before?: VmState; after: VmState }
  | { kind: "standbyVm"; cause: Cause; before?: VmState; after: VmState }
  | { kind: "scaleSet"; cause: Cause; before?: ScaleSetState; after: ScaleSetState }
  | { kind: "agentPool"; cause: Cause; before?: PoolState; after: PoolState };

export type ChangeRecord = StateChange & { sequence: number; at: number };

export class Audit {
  /** Every call that came through `handle`, oldest first. */
  readonly calls: CallRecord[] = [];
  /** The calls made through `others`. */
  readonly otherCalls: CallRecord[] = [];
  readonly changes: ChangeRecord[] = [];
  /** Counted even when nothing is kept. */
  readonly callCounts: Record<string, number> = {};
  readonly callListeners = new Set<(call: CallRecord) => void>();
  readonly changeListeners = new Set<(change: ChangeRecord) => void>();
  private sequence = 0;

  constructor(private readonly keep: number) {}

  /** The mutating calls, refused ones included. */
  writes(): CallRecord[] {
    return this.calls.filter(
      (call) => call.method !== "GET" && !/(\/read|Credential\/action)$/.test(call.rbacAction ?? ""),
    );
  }

  nextSequence(): number {
    return this.sequence++;
  }

  recordCall(call: CallRecord): void {
    this.callCounts[call.name] = (this.callCounts[call.name] ?? 0) + 1;
    this.append(this.calls, call);
    for (const listener of this.callListeners) listener(call);
  }

  recordOtherCall(call: CallRecord): void {
    this.append(this.otherCalls, call);
  }

  recordChange(change: StateChange, at: number): void {
    const record = { ...change, sequence: this.nextSequence(), at };
    this.append(this.changes, record);
    for (const listener of this.changeListeners) listener(record);
  }

  private append<T>(log: T[], record: T): void {
    // Trimming in bulk keeps an append cheap; a bounded log holds between `keep` and twice that.
    if (log.push(record) > 2 * this.keep) log.splice(0, log.length - this.keep);
  }
}
