// What a pool's machines would say at their next check-in, and what their agents would show, if they oblige.
import type { CheckIn, CheckIns } from "../../model/check-in.ts";
import type { MachineRecord, SeenMachine } from "../../model/machine.ts";
import { type AgentsReading, type PipelineAgent, pipelinesSourceOf } from "../../model/pipelines.ts";
import type { PoolRecord } from "../../model/record.ts";
import type { Instant } from "../../model/time.ts";
import { isDown } from "../facts/trouble.ts";
import { isUsedUp } from "../facts/work.ts";
import { isWantedAtWork, openEntryOf } from "../requests/check-in.ts";

const DRAINED = { state: "drained", next: "finish" } as const;

/** A runner whose listener ended with its machine may have had a job, as `afterRunnerCall` will find. */
function hasGoneOff(record: PoolRecord, machine: MachineRecord): boolean {
  const { stage, work } = machine;
  const isSentOff = openEntryOf(record, machine)?.state === "sent";
  return isSentOff || isDown(machine) || stage === "parking" || stage === "parked" || work?.voidedAt !== undefined;
}

/** Its removal is counted, since the request's limit keeps a place for it. */
export function isSilentAndNamed(record: PoolRecord, machine: MachineRecord): boolean {
  return machine.work?.isSilent === true && openEntryOf(record, machine)?.cause === "request";
}

/** Each that is on checks in, unless it is silent. One that is asked to finish has, and any other that is busy stays so. */
export function afterCheckingIn(record: PoolRecord, before: CheckIns | undefined, now: Instant): CheckIns | undefined {
  if (!record.spec.checkIn) return undefined;
  const checkIns = record.machines.map((machine): CheckIn => {
    const { vmId, stage, work } = machine;
    const stored = before?.get(vmId);
    const checkIn = { ...stored, vmId, runner: undefined, runnerFault: undefined };
    if (stored?.runner?.id !== undefined && hasGoneOff(record, machine))
      return { ...checkIn, hasBeenBusy: true, last: { ...DRAINED, seq: 0, at: now } };
    const isHeard = stage === "running" || stage === "starting" || isSilentAndNamed(record, machine);
    if (!isHeard || work?.isSpent) return checkIn;
    const atWork = { state: work?.state === "busy" ? "busy" : "idle", next: "work" } as const;
    const isWanted = isWantedAtWork(record, machine) && !isUsedUp(record, checkIn);
    const said = isWanted ? atWork : DRAINED;
    return { ...checkIn, isUnreadable: undefined, last: { ...said, seq: 0, at: now } };
  });
  return new Map(checkIns.map((checkIn) => [checkIn.vmId, checkIn]));
}

/** Each machine has an Azure Pipelines agent. One that is being drained is disabled and idle, and any other stays as busy. */
export function obligingAgents(record: PoolRecord, machines: readonly SeenMachine[]): AgentsReading | undefined {
  const source = pipelinesSourceOf(record.spec);
  if (!source) return undefined;
  const draining = new Set(record.ledger.flatMap(({ state, machine }) => (state === "pending" ? [] : machine.vmId)));
  const busy = new Set(record.machines.flatMap(({ vmId, agent }) => (agent?.state === "busy" ? vmId : [])));
  const value = machines.map(({ vmId, name, computerName }, id): PipelineAgent => {
    const isEnabled = !draining.has(vmId);
    const ref = { organization: source.organization, poolId: 0, id, name };
    return { ...ref, computerName, isEnabled, isOnline: true, isAssigned: isEnabled && busy.has(vmId) };
  });
  return { source: source.key, agents: { ok: true, value } };
}
