import { durationOr } from "../../model/spec/policy.ts";
import { type Instant, timeOfDay } from "../../model/time.ts";
import { awaited, inState } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import type { NodeView } from "../facts/node-view.ts";
import { explanationDigest, type NodesAway, unneededAmong } from "../scheduling/removable-nodes.ts";
import { type Step, soonestAhead, step } from "../step.ts";
import { DEFAULT_UNNEEDED_TIME, RECHECK } from "../timing.ts";
import { isStray } from "./zones.ts";

interface Unneeded {
  readonly due: Machine[];
  readonly idle: Set<Machine>;
  readonly unneededSince: Map<string, Instant>;
  /** By `vmId`, why a machine that looks unneeded is not due. */
  readonly kept: Map<string, string>;
  readonly explained: string;
}

/** The clock runs only while a machine is running and unneeded, so it starts afresh after each boot. */
export function trackUnneeded(facts: Facts, view: NodeView, away: readonly NodesAway[]): Step<Unneeded> {
  const { now, policy } = facts;
  const running = new Map(inState(facts, "running").flatMap((each) => (each.node ? [[each.node.name, each]] : [])));
  const found = unneededAmong(view.snapshot, view.spec, [...running.keys()], away);
  const removable = found.removable.flatMap(({ name }) => running.get(name) ?? []);
  const unneeded = removable.filter(({ seen }) => !seen.protected);
  const idle = new Set(found.idle.flatMap((name) => running.get(name) ?? []));
  const waitMs = durationOr(view.spec.unneededTime, DEFAULT_UNNEEDED_TIME);
  // An evicted pod could land on a warming node and keep it at work, and the warm pool would call for the next, for ever.
  const isWarming = inState(facts, "warming").length + awaited(facts, "parking") > 0;
  const warmingMs = isWarming ? policy.startTimeoutMs + policy.warmUpMs : 0;
  const dueAt = (machine: Machine): Instant => {
    const { unneededSince = now, boot } = machine;
    if (!idle.has(machine)) return unneededSince + waitMs + warmingMs;
    // Nobody wanted a stray. One that has been at work for a while is a node like any other.
    return isStray(facts, machine) && now < (boot?.readyAt ?? 0) + waitMs ? now : unneededSince + waitMs;
  };
  const due = unneeded.filter((machine) => now >= dueAt(machine));
  const unneededSince = new Map(unneeded.map((machine) => [machine.vmId, machine.unneededSince ?? now]));

  const kept = new Map<string, string>();
  for (const { name, reason, looksUnneeded } of found.kept)
    if (looksUnneeded) kept.set(running.get(name)?.vmId ?? "", reason);
  for (const machine of removable) {
    if (machine.seen.protected) kept.set(machine.vmId, "its machine is protected from scale-in");
    else if (now < dueAt(machine)) kept.set(machine.vmId, `it must stay unneeded until ${timeOfDay(dueAt(machine))}`);
  }
  const explained = explanationDigest(view.snapshot, found);
  // The sweep cannot see protection being lifted.
  const recheckAt = unneeded.length < removable.length && now + RECHECK.afterPerson;
  return step({ due, idle, unneededSince, kept, explained }, soonestAhead(unneeded.map(dueAt), now), recheckAt);
}
