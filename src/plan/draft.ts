import type { Difference } from "../model/agent-pool/difference.ts";
import { wantedProperties } from "../model/agent-pool/rules.ts";
import type { Held } from "../model/held.ts";
import { CONTROLLER, orderedId } from "../model/history.ts";
import type { Node, NodeTemplate } from "../model/kubernetes/objects.ts";
import { type Entry, isOpen, type RemovalCause } from "../model/ledger.ts";
import {
  countsTowardTarget,
  type MachineRecord,
  type MachineState,
  nameOf,
  type SeenMachine,
} from "../model/machine.ts";
import type { Found } from "../model/observation.ts";
import type { Growth, Operation, Write } from "../model/operation.ts";
import type { Action, Moment, NodeAction, PlanInput } from "../model/plan.ts";
import type { NodesSummary, Pacing, PoolRecord } from "../model/record.ts";
import { type Abilities, abilitiesOf } from "../model/spec/kinds.ts";
import { type Policy, policyOf } from "../model/spec/policy.ts";
import type { PoolSpec, RemovalAction } from "../model/spec/schema.ts";
import type { Instant } from "../model/time.ts";
import type { Note } from "./history.ts";
import { advance, type EntryEvent } from "./ledger.ts";
import { NodeView } from "./nodes/node-view.ts";
import { newOperation, withReport } from "./operations.ts";
import { type Replacement, replacementOf } from "./peers.ts";

export interface Machine extends MachineRecord {
  readonly seen: SeenMachine;
  readonly node?: Node;
}

/** A listed machine with its open entry. */
export interface Leaving {
  machine: Machine;
  entry: Entry;
}

function evidenceOf({ seen, stage, node }: Machine): string {
  const why = seen.failure ? ` (${seen.failure.code})` : "";
  return `Seen ${stage}: provisioning ${seen.provisioning}${why}, power ${seen.power}${node ? `, Node ${node.ready ? "Ready" : "not Ready"}` : ""}.`;
}

/** It counts toward the target, so that nothing is created for it, and may yet prove to be parked or failed. */
export function isUnproven({ state, boot }: Machine): boolean {
  return state === "unknown" && boot?.readyAt === undefined;
}

/**
 * One plan while it is being made. The rules read and add to it in turn, so each sees what the earlier ones decided.
 * It copies whatever it changes, and the input stays as it was.
 */
export class Draft implements Moment {
  readonly now: Instant;
  readonly nonce: string;
  readonly spec: PoolSpec;
  readonly policy: Policy;
  readonly abilities: Abilities;
  /** What scale-in does: as the spec says, or else as the agent pool is set. */
  readonly mode: RemovalAction;
  /** Absent when the pool has no Nodes, and when they could not be read. */
  readonly nodes?: NodeView;
  readonly replacement?: Replacement;
  /** The name of its replacement, while that empties this pool. */
  readonly retiredBy?: string;
  readonly record: PoolRecord;
  readonly pacing: Pacing;
  readonly actions: Action[] = [];
  readonly nodeActions: NodeAction[] = [];
  readonly held: Held[] = [];
  readonly notes: Note[] = [];
  machines: Machine[] = [];
  /** Machines that this listing lacks, and that are not yet believed to be gone. */
  unlisted: MachineRecord[] = [];
  operations: Operation[];
  nextLookAt: Instant = Infinity;
  /** An agent pool's count and settings go in one PUT, so the rules leave their change of count here. */
  countChange?: { by: number; reason: string; growth?: Growth };
  differences: Difference[] = [];
  template?: NodeTemplate;
  orphans: NodesSummary["orphans"] = [];
  readonly #open = new Map<string, Entry>();
  readonly #finished: Entry[] = [];
  #entriesOpened = 0;

  constructor(
    readonly input: PlanInput,
    readonly found: Found,
  ) {
    const { record, now, reports } = input;
    this.now = now;
    this.nonce = input.nonce;
    this.spec = record.spec;
    this.replacement = replacementOf(record, input.peers, now);
    this.retiredBy = record.spec.capacity && !this.replacement?.expired ? this.replacement?.name : undefined;
    this.policy = { ...policyOf(record.spec), ...(this.retiredBy && { parkedMax: 0 }) };
    const snapshot = input.cluster?.snapshot;
    this.nodes = snapshot?.kind === "read" ? new NodeView(snapshot.value, record.spec.kubernetes ?? {}) : undefined;
    this.abilities = abilitiesOf(record.spec);
    const mode = wantedProperties(record.spec).scaleDownMode ?? found.agentPool?.properties.scaleDownMode;
    this.mode = mode === "Deallocate" ? "Deallocate" : "Delete";
    this.pacing = { ...record.pacing, backoffs: { ...record.pacing.backoffs }, rivalry: { ...record.pacing.rivalry } };
    this.record = { ...record, pacing: this.pacing };
    this.operations = record.operations.map((operation) => withReport(operation, reports.get(operation.id), now));
    for (const entry of record.ledger) this.#put(entry);
  }

  inState(...states: MachineState[]): Machine[] {
    return this.machines.filter(({ state }) => states.includes(state));
  }

  counted(): Machine[] {
    return this.machines.filter(({ state }) => countsTowardTarget(state));
  }

  entryOf({ vmId }: { vmId: string }): Entry | undefined {
    return this.#open.get(vmId);
  }

  openEntries(): Entry[] {
    return [...this.#open.values()];
  }

  leaving(): Leaving[] {
    const leaving = [];
    for (const machine of this.#open.size > 0 ? this.machines : []) {
      const entry = this.entryOf(machine);
      if (entry) leaving.push({ machine, entry });
    }
    return leaving;
  }

  ledger(): Entry[] {
    return [...this.#finished, ...this.#open.values()];
  }

  /** The machine table's upper rows: what we intend for a machine outranks what it is doing. */
  restate(machine: Machine): void {
    const { stage, warm } = machine;
    if (stage === "deleting" || stage === "parking") machine.state = stage;
    else if (this.entryOf(machine)) machine.state = "draining";
    else machine.state = warm && (stage === "running" || stage === "starting") ? "warming" : stage;
  }

  open(
    machine: Machine,
    action: RemovalAction,
    cause: RemovalCause,
    reason: string,
    request: Partial<Entry> = {},
  ): Entry {
    const entry: Entry = this.entryOf(machine) ?? {
      id: orderedId(this.now, this.nonce, this.#entriesOpened++),
      machine: nameOf(machine),
      key: machine.seen.key,
      action,
      state: "pending",
      cause,
      requestedBy: CONTROLLER,
      reason,
      evidence: evidenceOf(machine),
      requestedAt: this.now,
      lowered: 0,
      // Copying an entry is several times faster when no field has to be added, which counts with 1,000 of them.
      sentAt: undefined,
      operationId: undefined,
      mustDrain: this.spec.kubernetes !== undefined || (cause === "request" && this.abilities.alwaysNodes) || undefined,
      ...request,
    };
    this.#put(entry);
    this.restate(machine);
    return entry;
  }

  /** Records a removal that is already over. */
  enter(entry: Omit<Entry, "id">): void {
    this.#finished.push({ id: orderedId(this.now, this.nonce, this.#entriesOpened++), ...entry });
  }

  advance(entry: Entry, event: EntryEvent, machine: Machine | undefined): void {
    this.#open.delete(entry.machine.vmId);
    this.#put(advance(entry, event, this.now));
    if (machine) this.restate(machine);
  }

  /** Plans an ARM call, and returns the id of its operation. */
  write(write: Write, reason: string, aims: Pick<Operation, "growth" | "put"> = {}): string {
    const operation = { ...newOperation(write, this.actions.length, this.input), ...aims };
    this.operations.push(operation);
    this.actions.push({ operationId: operation.id, write, reason });
    return operation.id;
  }

  hold(reason: Held["reason"], message: string, lookAgainAt?: Instant): void {
    this.held.push({ reason, message, lookAgainAt });
  }

  /** Has `at` come? If not, the pool is looked at again then, so no rule can wait for a time that nobody watches. */
  hasCome(at: Instant): boolean {
    if (at > this.now) this.lookAgainAt(at);
    return at <= this.now;
  }

  lookAgainAt(at: Instant): void {
    this.nextLookAt = Math.min(this.nextLookAt, at);
  }

  #put(entry: Entry): void {
    if (isOpen(entry)) this.#open.set(entry.machine.vmId, entry);
    else this.#finished.push(entry);
  }
}
