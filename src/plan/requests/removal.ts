import { type Author, authorName, identityOf } from "../../model/author.ts";
import { groupBy } from "../../model/collections.ts";
import { InputError, Refusal, type RefusalCode } from "../../model/errors.ts";
import type { Held } from "../../model/held.ts";
import { type Entry, isOpen, type RemovalRequest } from "../../model/ledger.ts";
import { aliasesOf, countsTowardTarget, nameOf, type SeenMachine } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import type { Moment, PlanInput } from "../../model/plan.ts";
import type { PoolRecord } from "../../model/record.ts";
import { machineKey } from "../../model/resource-id.ts";
import { listed, namesOf, quoted } from "../../model/wording.ts";
import { adoptionOf } from "../authority.ts";
import type { Target } from "../demand/demand.ts";
import { counted, mayBeUnlisted } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { asOfRead } from "../facts/last-read.ts";
import { unreadAmong } from "../facts/members.ts";
import { advance, isCancellable, newEntry, waivesMore } from "../ledger.ts";
import { assess } from "../plan.ts";
import { GUARDS } from "../removal/guards/index.ts";
import { type Removal, termsOf } from "../removal/removal.ts";
import { awaitingPass, withEntries } from "./pending.ts";
import { takeBackEntry } from "./take-back.ts";

/** The guards' objections that turn a request away, most telling first. With any other, the request is stored and waits. */
const REFUSING: readonly [Held["reason"], RefusalCode][] = [
  ["UpgradeInProgress", "UpgradeInProgress"],
  ["DrainBlocked", "DrainUnavailable"],
  ["EphemeralDisk", "EphemeralDisk"],
  ["AksManaged", "AksManaged"],
  ["InstanceProtected", "InstanceProtected"],
  ["BelowMinimum", "BelowMinimum"],
];

export interface Admission {
  /** Absent when the request adds nothing to what the ledger holds. */
  record?: PoolRecord;
  entries: Entry[];
}

function indexByAlias<T>(items: readonly T[], aliases: (item: T) => string[]): (written: string) => T[] {
  const pairs = items.flatMap((item) => [...new Set(aliases(item))].map((alias) => ({ alias, item })));
  const index = groupBy(pairs, ({ alias }) => alias);
  return (written) => (index.get(machineKey(written) ?? written.toLowerCase()) ?? []).map(({ item }) => item);
}

/**
 * The open entries that answer a repeated request without a read of Azure, if all of it is a repeat.
 * While a delete runs we do not grow onto its id, but someone else may, and then the repeat takes nothing, which is safe.
 */
export function repeatedEntries({ ledger }: PoolRecord, request: RemovalRequest): Entry[] | undefined {
  const asked = ledger.filter((entry) => isOpen(entry) && entry.cause === "request" && !waivesMore(entry, request));
  const find = indexByAlias(asked, ({ machine, key }) => [...aliasesOf(machine), key]);
  const found = request.instances.map(find);
  return found.every((entries) => entries.length === 1) ? [...new Set(found.flat())] : undefined;
}

/** Admits a request whole, or throws the reason. Only the ledger and the desired count change; the next pass does the rest. */
export function admitRemoval(
  input: PlanInput,
  found: Found,
  request: RemovalRequest,
  { by, hasToken }: { by: Author; hasToken: boolean },
): Admission {
  const { record, now } = input;
  const { facts, goal } = assess(asOfRead(input), found).value;
  const isStored = input.storedAt !== undefined;
  const named = resolveNames(facts, request.instances);
  const open = new Map(record.ledger.filter(isOpen).map((entry) => [entry.machine.vmId, entry]));
  const fresh = named.filter(({ vmId }) => !open.has(vmId));
  const { keepDesired, ignoreProtection, skipDrain, reason = "Asked for by name." } = request;
  const asked = { requestedBy: authorName(by), ...identityOf(by), reason, keepDesired, ignoreProtection, skipDrain };
  const action = request.action ?? facts.abilities.mode;
  const terms = { ...asked, ...termsOf(facts, { action, cause: "request", reason }) };
  const removals = fresh.map((machine) => ({ machine, entry: terms }));
  const off = fresh.filter(({ stage }) => stage === "parked" || stage === "parking");
  // The token shows no stop for such a machine, and no limit holds back what a user has named.
  if (isStored && hasToken && action === "Deallocate" && off.length > 0)
    throw new Refusal(
      "AzureUnavailable",
      `It is not known whether ${namesOf(off)} is still parked. Ask again in a minute.`,
    );
  if (removals.length > 0) refuseUnsafe(facts, removals, goal.target);

  const adoption = adoptionOf(isStored ? record : goal.authority.record);
  const { desired, desiredIsProvisional } = adoption;
  const working = keepDesired ? [] : fresh.filter(({ state }) => countsTowardTarget(state));
  const present = counted(facts).length + facts.unlisted.filter(({ state }) => countsTowardTarget(state)).length;
  const isFirm = desired !== undefined && !desiredIsProvisional;
  const lowering = new Set(isFirm ? working.slice(Math.max(0, present - desired)) : []);
  const entries = named.map((machine, position): Entry => {
    const existing = open.get(machine.vmId);
    if (existing) return advance(existing, { type: "request", action: request.action, ...asked }, now);
    const entry = { ...newEntry(machine, terms, position, input), ...asked, fromLastRead: isStored || undefined };
    return { ...entry, lowered: lowering.has(machine) ? 1 : 0 };
  });
  const changed = entries.filter((entry) => entry !== open.get(entry.machine.vmId));
  if (changed.length === 0) return { entries };

  const lowered = { ...record, ...adoption, desired: desired && desired - lowering.size };
  const note = { action: "Remove", reason, by, machines: changed.map(({ machine }) => nameOf(machine)) };
  return { record: awaitingPass(withEntries(lowered, changed, now), note, input), entries };
}

/** The Flexible members that a request names, which must be read to refuse it for their protection. */
export function membersNamed(record: PoolRecord, found: Found, request: RemovalRequest): SeenMachine[] {
  if (request.ignoreProtection || found.set.orchestration === "Uniform") return [];
  const nodeNames = new Map(record.machines.map(({ vmId, nodeName }) => [vmId, nodeName]));
  const find = indexByAlias(found.machines, (seen) => [
    ...aliasesOf({ ...seen, nodeName: nodeNames.get(seen.vmId) }),
    seen.key,
  ]);
  return unreadAmong(found, request.instances.flatMap(find));
}

function resolveNames(facts: Facts, instances: readonly string[]): Machine[] {
  const find = indexByAlias(facts.machines, (machine) => [...aliasesOf(machine), machine.seen.key]);
  const missing = instances.filter((instance) => find(instance).length === 0);
  const dropped = facts.unlisted.filter(({ stage }) => stage !== "deleting");
  const findDropped = indexByAlias(dropped, aliasesOf);
  // A listing can also lack machines that no read has shown yet, whose names are unknown.
  const lacksStrangers = mayBeUnlisted(facts) > dropped.length;
  if (missing.length > 0 && (lacksStrangers || missing.every((instance) => findDropped(instance).length > 0))) {
    const message = `Azure's listing lacks ${listed(missing.map(quoted))}, which may still exist. Nothing was removed; ask again in a minute.`;
    throw new Refusal("AzureUnavailable", message);
  }
  if (missing.length > 0) {
    const message = `The pool "${facts.spec.name}" has no machine called ${listed(missing.map(quoted))}. Nothing was removed.`;
    throw new Refusal("InstanceNotFound", message, { instances: missing });
  }
  const ambiguous = instances.find((instance) => find(instance).length > 1);
  const message = `${quoted(ambiguous)} names more than one machine. Use its vmId.`;
  if (ambiguous) throw new InputError([{ path: "instances", message }]);
  return [...new Set(instances.flatMap(find))];
}

function refuseUnsafe(facts: Facts, removals: readonly Removal[], target: Target | undefined): void {
  const { writeObstacle } = facts.abilities;
  if (writeObstacle) throw new Refusal("AksManaged", writeObstacle.message);
  const clearances = GUARDS.map((guard) => guard(facts, removals, { when: "asked", target }));
  for (const [reason, code] of REFUSING) {
    const { held: [objection] = [], value: passed = [] } =
      clearances.find(({ held }) => held[0]?.reason === reason) ?? {};
    if (!objection) continue;
    const instances = removals.filter((removal) => !passed.includes(removal)).map(({ machine }) => machine.id);
    throw new Refusal(code, objection.message, code === "InstanceProtected" ? { instances } : undefined);
  }
}

type Cancellation = Pick<Admission, "record"> & { entry: Entry };

export function cancelRemoval(record: PoolRecord, entry: Entry, by: Author, moment: Moment): Cancellation {
  if (entry.state === "cancelled") return { entry };
  if (!isCancellable(entry, moment.now)) {
    const why = entry.state === "done" ? "is done" : "has been sent to Azure, and may take effect";
    throw new Refusal("AlreadySent", `The removal of ${entry.machine.name} ${why}, so it cannot be taken back.`);
  }

  return takeBackEntry(record, entry, { by, why: `${authorName(by)} took it back.` }, moment);
}
