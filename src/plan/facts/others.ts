// What happened to the pool since the last read, by no call of ours.
import { describeDifferences } from "../../model/agent-pool/difference.ts";
import { DEPARTURES, SOMEONE_ELSE } from "../../model/history.ts";
import { isOpen } from "../../model/ledger.ts";
import { type MachineRecord, nameOf } from "../../model/machine.ts";
import { namesOf } from "../../model/wording.ts";
import type { Note } from "../history.ts";
import { isRenewingNodes } from "./agent-pool.ts";
import type { Facts, Tracked } from "./facts.ts";
import { evictedMachines, gainedMachines } from "./rivalry.ts";

/** For the history. A read shows what changed and not who changed it; Azure's Activity Log has that. */
export function changesByOthers(facts: Tracked, differences: Facts["differences"]): Note[] {
  const { record, remembered } = facts;
  if (record.report.observedAt === undefined) return [];
  const evicted = evictedMachines(facts);
  const { deleted, deallocated } = departures(facts, evicted);
  const gained = gainedMachines(facts);
  const started = gained.filter(({ vmId }) => remembered.has(vmId));
  const added = gained.filter(({ vmId }) => !remembered.has(vmId));
  const [who, by] = authorOf(facts);
  const note = (action: string, machines: readonly MachineRecord[]): Note[] => {
    const reason = `${who} ${action.toLowerCase()} ${namesOf(machines)}.`;
    return machines.length > 0 ? [{ action, reason, by, machines: machines.map(nameOf) }] : [];
  };
  const eviction = { action: DEPARTURES.evicted, reason: `Azure took back ${namesOf(evicted)}.`, by: "Azure" };
  return [
    ...(evicted.length > 0 ? [{ ...eviction, machines: evicted.map(nameOf) }] : resizing(facts)),
    ...note(DEPARTURES.deleted, deleted),
    ...note(DEPARTURES.deallocated, deallocated),
    ...note("Added", added),
    ...note("Started", started),
    ...drift(facts, differences),
  ];
}

/** The write that turns AKS's autoscaler off carries the autoscaler's last count, which AKS then fills. */
const BRING_NODES = ["powerState.code", "enableAutoScaling"];

function authorOf(facts: Tracked): [who: string, by: string] {
  const { found, record } = facts;
  if (found.upgrading || record.pacing.upgrading) return ["An upgrade", "Azure"];
  const written = record.operations.flatMap(({ put }) => put?.differences ?? []);
  const hasOurCount = record.operations.some(({ put }) => put && put.count === found.agentPool?.count);
  const weAsked = written.some(
    ({ field, disruptive }) => BRING_NODES.includes(field) || (disruptive && (hasOurCount || isRenewingNodes(facts))),
  );
  return weAsked ? ["AKS", "Azure"] : ["Someone else", SOMEONE_ELSE];
}

type Departures = Record<"deleted" | "deallocated", MachineRecord[]>;

function departures(facts: Tracked, evicted: readonly MachineRecord[]): Departures {
  const { record, machines, remembered } = facts;
  const entries = record.ledger.filter(isOpen);
  const weDelete = new Set([
    ...entries.flatMap(({ action, machine }) => (action === "Delete" ? machine.vmId : [])),
    ...record.operations.flatMap(({ kind, vmIds }) => (kind === "delete" ? vmIds : [])),
  ]);
  const weStop = new Set([
    ...entries.map(({ machine }) => machine.vmId),
    ...record.operations.flatMap(({ kind, vmIds }) => (kind === "start" ? [] : vmIds)),
  ]);
  const wasEvicted = new Set(evicted.map(({ vmId }) => vmId));
  // The nodes that AKS picks for a count of ours get ledger entries.
  const aksPicks = record.operations.some(({ put }) => put?.lowers);
  const besides = (ours: ReadonlySet<string>): MachineRecord[] =>
    aksPicks ? [] : [...remembered.values()].filter(({ vmId }) => !ours.has(vmId) && !wasEvicted.has(vmId));
  const stages = new Map(machines.map(({ vmId, stage }) => [vmId, stage]));
  const stageNow = ({ vmId }: MachineRecord): string => stages.get(vmId) ?? "deleting";
  const wasOn = ({ stage, boot }: MachineRecord): boolean =>
    stage === "stopped" || (boot?.readyAt !== undefined && stage !== "parking");
  return {
    // A machine that vanishes while it is created is a failed creation, or one of Azure's spares.
    deleted: besides(weDelete).filter(
      (was) => stageNow(was) === "deleting" && was.stage !== "deleting" && !was.newborn && !mayBeSpare(facts, was),
    ),
    deallocated: besides(weStop).filter((was) => ["parking", "parked"].includes(stageNow(was)) && wasOn(was)),
  };
}

/** A spare can run for a while before Azure takes it. The set has more machines than its capacity until then. */
function mayBeSpare({ found, record, policy, now }: Tracked, { createdAt = 0 }: MachineRecord): boolean {
  // The capacity follows our deletes late, so the machines that are being deleted count too.
  const hadSpares = found.set.overprovisions && record.machines.length > (record.pacing.lastCapacity ?? Infinity);
  return hadSpares && now < createdAt + policy.startTimeoutMs;
}

/** The capacity follows our deletes late, so only a move past the machines that we knew of is someone else's. */
function resizing({ record, found }: Tracked): Note[] {
  const [from, to] = [record.pacing.lastCapacity, found.set.capacity];
  if (from === undefined || found.upgrading || record.pacing.upgrading) return [];
  if (record.operations.some(({ growth, put }) => growth || put)) return [];
  const leaving = new Set(record.ledger.map(({ machine }) => machine.vmId));
  const staying = record.machines.filter(({ vmId, stage }) => stage !== "deleting" && !leaving.has(vmId)).length;
  // An eviction lowers the capacity too.
  const isTheirs = to > from ? to > record.machines.length : to < Math.min(from, staying) && !found.set.spot;
  const reason = `Someone else changed the scale set's capacity from ${from} to ${to}.`;
  return isTheirs ? [{ action: "Resized", reason, by: SOMEONE_ELSE }] : [];
}

/** Settings that matched the same spec at the last read. */
function drift({ record }: Tracked, differences: Facts["differences"]): Note[] {
  const { observedAt = 0, diff = [], conditions } = record.report;
  const specMayBeNew = record.declaredAt > observedAt || conditions.some(({ reason }) => reason === "PassPending");
  if (specMayBeNew || record.operations.some(({ put }) => put)) return [];
  const changed = differences.filter(({ field }) => !diff.some((known) => known.field === field));
  const reason = `Someone else changed the pool's settings. ${describeDifferences(changed)}`;
  return changed.length > 0 ? [{ action: "SettingsChanged", reason, by: SOMEONE_ELSE }] : [];
}
