import { groupBy } from "../../model/collections.ts";
import { InputError, Refusal } from "../../model/errors.ts";
import { type Entry, isOpen, type RemovalRequest } from "../../model/ledger.ts";
import { aliasesOf, countByState, countsTowardTarget, nameOf } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import type { Moment, PlanInput } from "../../model/plan.ts";
import type { PoolRecord } from "../../model/record.ts";
import { machineKey } from "../../model/resource-id.ts";
import { boundsOf } from "../../model/spec/policy.ts";
import type { RemovalAction } from "../../model/spec/schema.ts";
import { listed, plural, quoted } from "../../model/wording.ts";
import type { Draft, Machine } from "../draft.ts";
import { withHistory } from "../history.ts";
import { advance, isCancellable, waivesMore } from "../ledger.ts";
import { assess } from "../plan.ts";
import { AKS_MANAGED, canRemoveWorking, parkingObstacle, writesRefused } from "../rules/refusals.ts";
import { fewestNodes } from "../survey/agent-pool.ts";
import { adoptionOf } from "../survey/takeover.ts";
import { mayHoldPods } from "../survey/trouble.ts";
import { awaitingPass } from "./pending.ts";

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
  const find = indexByAlias(
    ledger.filter((entry) => isOpen(entry) && entry.cause === "request" && !waivesMore(entry, request)),
    ({ machine, key }) => [...aliasesOf(machine), key],
  );
  const found = request.instances.map(find);
  return found.every((entries) => entries.length === 1) ? [...new Set(found.flat())] : undefined;
}

/** Admits a request whole, or throws the reason. Only the ledger and the desired count change; the next pass does the rest. */
export function admitRemoval(input: PlanInput, found: Found, request: RemovalRequest, by: string): Admission {
  const { record, now } = input;
  const { draft, target } = assess(input, found);
  const named = resolve(draft, request.instances);
  const open = new Map(record.ledger.filter(isOpen).map((entry) => [entry.machine.vmId, entry]));
  const fresh = named.filter(({ vmId }) => !open.has(vmId));
  const action = request.action ?? draft.mode;
  const working = request.keepDesired ? [] : fresh.filter(({ state }) => countsTowardTarget(state));
  const counted = draft.counted().length;
  if (fresh.length > 0) refuseUnsafe(draft, fresh, action, request);
  const min = Math.max(target?.min ?? boundsOf(record.spec)?.min ?? 0, fewestNodes(found));
  if (working.length > 0 && counted - working.length < min) {
    const message = `Removing ${plural(working.length, "machine")} would leave ${counted - working.length}, below the minimum of ${min}. Lower the minimum, or pass keepDesired to have them replaced.`;
    throw new Refusal("BelowMinimum", message);
  }

  const { desired, desiredIsProvisional } = draft.record;
  const unlisted = draft.unlisted.filter(({ state }) => countsTowardTarget(state)).length;
  const lowering = new Set(
    desired === undefined || desiredIsProvisional ? [] : working.slice(Math.max(0, counted + unlisted - desired)),
  );
  const { keepDesired, ignoreProtection, skipDrain, reason = "Asked for by name." } = request;
  const terms = { requestedBy: by, reason, keepDesired, ignoreProtection, skipDrain };
  const entries = named.map((machine) => {
    const existing = open.get(machine.vmId);
    if (existing) return advance(existing, { type: "claim", action: request.action, ...terms }, now);
    return draft.open(machine, action, "request", reason, { ...terms, lowered: lowering.has(machine) ? 1 : 0 });
  });
  const changed = entries.filter((entry) => entry !== open.get(entry.machine.vmId));
  if (changed.length === 0) return { entries };

  const next = withEntries(
    { ...record, ...adoptionOf(draft.record), desired: desired === undefined ? undefined : desired - lowering.size },
    changed,
    now,
  );
  const note = { action: "Remove", reason, by, machines: changed.map(({ machine }) => nameOf(machine)) };
  return { record: withHistory(next, [note], input), entries };
}

function resolve(draft: Draft, instances: readonly string[]): Machine[] {
  const find = indexByAlias(draft.machines, (machine) => [...aliasesOf(machine), machine.seen.key]);
  const missing = instances.filter((instance) => find(instance).length === 0);
  const findUnlisted = indexByAlias(
    draft.unlisted.filter(({ stage }) => stage !== "deleting"),
    aliasesOf,
  );
  if (missing.length > 0 && missing.every((instance) => findUnlisted(instance).length > 0)) {
    const message = `Azure's listing lacks ${listed(missing.map(quoted))}, which may still exist. Nothing was removed; ask again in a minute.`;
    throw new Refusal("AzureUnavailable", message);
  }
  if (missing.length > 0) {
    const message = `The pool "${draft.spec.name}" has no machine called ${listed(missing.map(quoted))}. Nothing was removed.`;
    throw new Refusal("InstanceNotFound", message, { instances: missing });
  }
  const ambiguous = instances.find((instance) => find(instance).length > 1);
  if (ambiguous)
    throw new InputError([
      { path: "instances", message: `${quoted(ambiguous)} names more than one machine. Use its vmId.` },
    ]);
  return [...new Set(instances.flatMap(find))];
}

function refuseUnsafe(draft: Draft, machines: Machine[], action: RemovalAction, request: RemovalRequest): void {
  const { found } = draft;
  if (writesRefused(draft)) throw new Refusal("AksManaged", AKS_MANAGED);
  if (found.upgrading)
    throw new Refusal("UpgradeInProgress", "An upgrade is under way, and nothing is removed until it ends.");
  const undrained = request.skipDrain || canRemoveWorking(draft) ? [] : machines.filter(mayHoldPods);
  if (undrained.length > 0) {
    const message = `Nothing would drain ${listed(undrained.map(({ name }) => name))} first. Add kubernetes to the pool's spec, or pass skipDrain.`;
    throw new Refusal("DrainUnavailable", message);
  }
  const obstacle = action === "Deallocate" ? parkingObstacle(draft) : undefined;
  if (obstacle) throw new Refusal(obstacle.code, obstacle.message);

  const shielded = request.ignoreProtection ? [] : machines.filter(({ seen }) => seen.protected);
  if (shielded.length > 0) {
    const message = `Instance protection keeps ${listed(shielded.map(({ name }) => name))}. Lift it, or pass ignoreProtection.`;
    throw new Refusal("InstanceProtected", message, { instances: shielded.map(({ id }) => id) });
  }
}

/** Puts entries in the ledger, and shows their machines accordingly until a pass has looked. */
function withEntries(record: PoolRecord, entries: readonly Entry[], now: number): PoolRecord {
  const ids = new Set(entries.map(({ id }) => id));
  const byMachine = new Map(entries.map((entry) => [entry.machine.vmId, entry]));
  const machines = record.machines.map((machine) => {
    const entry = byMachine.get(machine.vmId);
    if (!entry || machine.stage === "deleting" || machine.stage === "parking") return machine;
    return { ...machine, state: isOpen(entry) ? ("draining" as const) : machine.stage, since: now };
  });
  const ledger = [...record.ledger.filter(({ id }) => !ids.has(id)), ...entries];
  return awaitingPass(
    { ...record, machines, ledger, report: { ...record.report, counts: countByState(machines) } },
    now,
  );
}

/** Takes back an entry that no call has touched, and gives back what it took from the desired count. */
export function cancelRemoval(
  record: PoolRecord,
  entry: Entry,
  by: string,
  moment: Moment,
): { record?: PoolRecord; entry: Entry } {
  if (entry.state === "cancelled") return { entry };
  if (!isCancellable(entry, moment.now)) {
    const why = entry.state === "done" ? "is done" : "has been sent to Azure, and may take effect";
    throw new Refusal("AlreadySent", `The removal of ${entry.machine.name} ${why}, so it cannot be taken back.`);
  }
  const cancelled = advance(entry, { type: "cancel", why: `${by} took it back.` }, moment.now);
  const max = boundsOf(record.spec)?.max ?? 0;
  const desired = record.desired === undefined ? undefined : Math.min(max, record.desired + entry.lowered);
  const note = {
    action: "Cancel",
    reason: `The removal of ${entry.machine.name} was taken back.`,
    by,
    machines: [entry.machine],
  };
  return {
    record: withHistory(withEntries({ ...record, desired }, [cancelled], moment.now), [note], moment),
    entry: cancelled,
  };
}
