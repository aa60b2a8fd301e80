import { describeFailure } from "../../model/failure.ts";
import type { Power } from "../../model/machine.ts";
import type { Found } from "../../model/observation.ts";
import { type GraphRows, NO_MACHINES } from "../../model/sweep.ts";
import { formatDuration, type Instant } from "../../model/time.ts";
import type { Trial } from "./step.ts";
import { LONGEST_WAIT } from "./waiting.ts";

/** Runs the sweep's queries until they show what the newest read does, and measures the lag from `changedAt`. */
export async function checkGraph({ scratch, findings, azure, clock, say }: Trial, changedAt: Instant): Promise<void> {
  if (findings.isBroken("resourceGraph")) return;
  say("Waiting for Resource Graph to show that.");
  const { found } = scratch;
  const { resource, orchestration } = found.set;
  const scope = { subscription: resource.subscription, group: resource.group.toLowerCase() };
  let atLeastMs = 0;
  let problem = "";
  for await (const _ of scratch.waiter.polls(LONGEST_WAIT.graph)) {
    const askedAt = clock.now();
    const rows = await azure.readGraph([scope], [orchestration]);
    if (rows.ok && showsSet(rows.value, found)) {
      findings.measure("graphLag", { atLeastMs, atMostMs: clock.now() - changedAt });
      return findings.judge("resourceGraph", true, "It showed the set's capacity and power states.");
    }
    problem = rows.ok ? "" : `The query failed. ${describeFailure(rows.failure)}`;
    if (rows.ok) atLeastMs = askedAt - changedAt;
    else if (rows.failure.kind === "invalid") return findings.judge("resourceGraph", false, problem);
    else if (rows.failure.kind === "forbidden") break;
  }
  if (problem) findings.skip(["resourceGraph"], problem);
  else findings.judge("resourceGraph", false, `It had not shown a change after ${formatDuration(LONGEST_WAIT.graph)}.`);
}

function showsSet({ sets, power }: GraphRows, { set, machines }: Found): boolean {
  const { key } = set.resource;
  const counts = power[set.orchestration]?.get(key) ?? NO_MACHINES;
  // The read may lack a machine's power state, so its counts are the least that the rows must show.
  const listed = (state: Power): number => machines.filter((machine) => machine.power === state).length;
  return (
    sets.some((row) => row.resource.key === key && row.capacity >= set.capacity) &&
    counts.running >= listed("running") &&
    counts.deallocated >= listed("deallocated")
  );
}
