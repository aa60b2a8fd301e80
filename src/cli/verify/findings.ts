import { SECOND } from "../../model/time.ts";

/** What poolkeeper relies on, by the name of its check. */
export const ASSUMPTIONS = {
  growth: "A higher sku.capacity adds that many machines, and they show as running",
  etagChanges: "A change of capacity changes the set's ETag",
  staleIfMatch: "A write with a stale If-Match is refused with 412",
  newMachinesCurrent: "A new machine is read as made from the set's newest model",
  memberDetails: "The read of one Flexible member has its properties, where protection shows",
  parking: "A machine deallocated by id shows as deallocated",
  parkedInCapacity: "sku.capacity counts parked machines",
  starting: "A parked machine started by id runs again, with the same vmId",
  deleting: "A machine deleted by id leaves the list",
  deleteLowersCapacity: "A delete lowers sku.capacity",
  onlyNamedMachines: "A call that names machines leaves the others alone",
  uniqueVmIds: "A new machine never has a deleted one's vmId",
  statusUrls: "An accepted write has a status URL that reports its end",
  readLag: "Reads show a finished write within two minutes",
  resourceGraph: "Resource Graph answers the sweep's queries, and follows the set",
} as const;

/** What is not established about Azure. poolkeeper is built for every answer, so none of these can be broken. */
export const QUESTIONS = {
  operationsSendRetryAfter: "Does an accepted write carry Retry-After?",
  statusUrlExpires: "Does a status URL expire within the trial?",
  flexibleBatchPark: "Does a Flexible set accept a batch deallocate?",
  flexibleBatchStart: "Does a Flexible set accept a batch start?",
  bareMemberList: "Is a Flexible set's member list without properties?",
  protectedMemberListedBare: "Is a protected member's entry without them too?",
  flexibleMemberTellsModel: "Does the read of one Flexible member have latestModelApplied?",
  skuPatchNeedsFurtherRights: "Does growing a Flexible set need the right to write VMs?",
  anyWriteRenewsProfileTime: "Does a change of capacity renew the profile's timeCreated?",
  overlappingWrite: "What does a write do to one that is running on its machine?",
  ephemeralRefusalCode: "Which code refuses to deallocate an ephemeral disk?",
  capacityDrops: "When does a delete lower sku.capacity?",
  deleteChangesEtag: "Does a delete change the set's ETag?",
  vanishedIdStatus: "Which status refuses the id of a deleted machine?",
  vanishedIdFailsBatch: "Does that id fail a batch that also names a live machine?",
  reuseInstanceIds: "Does a new machine take a deleted one's instance id?",
  quotaFails: "Does a lack of quota refuse the call, or fail its operation?",
  quotaCode: "Which code reports a lack of quota?",
  failedCreateLeaves: "What stays behind when a new machine finds no room?",
  throttleBodyWrapped: "Does Compute's 429 body have an error wrapper?",
} as const;

export type Assumption = keyof typeof ASSUMPTIONS;
export type Question = keyof typeof QUESTIONS;
type Answer = string | number | boolean;

export interface TrialCheck {
  name: Assumption | Question;
  outcome: "held" | "broken" | "skipped";
  detail: string;
  /** Only for a question, and only if the answer was observed. */
  answer?: Answer;
}

/** A duration is known only to lie between two polls. */
export interface TimeRange {
  atLeastMs: number;
  atMostMs: number;
}

export const MEASURES = {
  create: "Create two machines at once",
  park: "Park a machine",
  start: "Start a parked machine",
  delete: "Delete a machine",
  readLag: "Longest lag of a read",
  graphLag: "Longest lag of Resource Graph",
} as const;

export type Measure = keyof typeof MEASURES;
export type Measurements = Record<Measure, { atLeastSeconds: number; atMostSeconds: number } | null>;

/** What a trial has found so far. A check that was broken once stays broken, and a skip replaces no finding. */
export class TrialFindings {
  readonly #checks = new Map<string, TrialCheck>();
  readonly #longest = new Map<Measure, TimeRange>();

  judge(name: Assumption, holds: boolean, detail: string): void {
    if (!this.isBroken(name)) this.#checks.set(name, { name, outcome: holds ? "held" : "broken", detail });
  }

  answer(name: Question, answer: Answer, detail: string): void {
    this.#checks.set(name, { name, outcome: "held", detail, answer });
  }

  skip(names: readonly (Assumption | Question)[], detail: string): void {
    for (const name of names) if (!this.#checks.has(name)) this.#checks.set(name, { name, outcome: "skipped", detail });
  }

  hasHeld(name: Assumption): boolean {
    return this.#checks.get(name)?.outcome === "held";
  }

  isBroken(name: Assumption): boolean {
    return this.#checks.get(name)?.outcome === "broken";
  }

  /** Keeps the longest of several. */
  measure(name: Measure, { atLeastMs, atMostMs }: TimeRange): void {
    const earlier = this.#longest.get(name);
    this.#longest.set(name, {
      atLeastMs: Math.max(atLeastMs, earlier?.atLeastMs ?? 0),
      atMostMs: Math.max(atMostMs, earlier?.atMostMs ?? 0),
    });
  }

  checks(): TrialCheck[] {
    const names = Object.keys({ ...ASSUMPTIONS, ...QUESTIONS }) as TrialCheck["name"][];
    const detail = "The trial did not get this far.";
    return names.map((name) => this.#checks.get(name) ?? { name, outcome: "skipped", detail });
  }

  measurements(): Measurements {
    const inSeconds = (bounds: TimeRange | undefined): Measurements[Measure] =>
      bounds
        ? { atLeastSeconds: Math.floor(bounds.atLeastMs / SECOND), atMostSeconds: Math.ceil(bounds.atMostMs / SECOND) }
        : null;
    const names = Object.keys(MEASURES) as Measure[];
    return Object.fromEntries(names.map((name) => [name, inSeconds(this.#longest.get(name))])) as Measurements;
  }
}
