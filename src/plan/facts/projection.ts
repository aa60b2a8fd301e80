// The facts as they will be once a decision is committed, so that later steps can build on it. Each gives a new value.
import { type Entry, isOpen } from "../../model/ledger.ts";
import { stateOf } from "../../model/machine.ts";
import { advance } from "../ledger.ts";
import type { Facts, Machine, Tracked } from "./facts.ts";

/** With these entries added to the ledger, or put in place of their earlier selves. */
export function afterEntries<F extends Tracked>(facts: F, entries: readonly Entry[]): F {
  if (entries.length === 0) return facts;
  const ledger = new Map(facts.ledger.map((entry) => [entry.id, entry]));
  for (const entry of entries) ledger.set(entry.id, entry);
  const changed = new Map(entries.map((entry) => [entry.machine.vmId, entry]));
  const machines = facts.machines.map((machine) => {
    const latest = changed.get(machine.vmId);
    const entry = latest && isOpen(latest) ? latest : undefined;
    return latest ? { ...machine, entry, state: stateOf(machine, entry !== undefined) } : machine;
  });
  return { ...facts, machines, ledger: [...ledger.values()] };
}

export function afterCancelling(facts: Facts, removals: readonly { entry: Entry }[], why: string): Facts {
  const cancelled = removals.map(({ entry }) => advance(entry, { type: "cancel", why }, facts.now));
  return afterEntries(facts, cancelled);
}

export function afterStarts(facts: Facts, started: readonly Machine[]): Facts {
  const changed = afterChange(facts, started, (machine) => {
    const state = stateOf({ stage: "starting", warm: machine.warm }, false);
    return { ...machine, state, stage: "starting", stageSince: facts.now, trouble: undefined };
  });
  return { ...changed, plannedStarts: new Set(started.map(({ vmId }) => vmId)) };
}

/** With these warming machines kept at work instead of being parked. */
export function afterPutToWork(facts: Facts, warming: readonly Machine[]): Facts {
  return afterChange(facts, warming, (machine) => ({ ...machine, warm: undefined, state: machine.stage }));
}

function afterChange(facts: Facts, changed: readonly Machine[], change: (machine: Machine) => Machine): Facts {
  const chosen = new Set(changed);
  return { ...facts, machines: facts.machines.map((machine) => (chosen.has(machine) ? change(machine) : machine)) };
}
