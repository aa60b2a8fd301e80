import { MACHINE_STATES, type MachineCounts } from "../../model/machine.ts";
import type { PoolView, StatusView } from "../../model/views.ts";
import { colour } from "../terminal.ts";
import { table } from "./table.ts";

type ConditionView = StatusView["conditions"][number];

export function conditionOf({ status }: PoolView, type: ConditionView["type"]): ConditionView | undefined {
  return status.conditions.find((condition) => condition.type === type);
}

export function countsInWords(counts: MachineCounts): string {
  const present = MACHINE_STATES.filter((state) => counts[state] > 0);
  return present.map((state) => `${counts[state]} ${state}`).join(", ") || "no machines";
}

export function poolTable(pools: PoolView[]): string[] {
  return table(pools, {
    NAME: ({ name }) => name,
    DESIRED: ({ status }) => status.desired,
    TARGET: ({ status }) => status.target,
    RUNNING: ({ status }) => status.counts.running,
    STARTING: ({ status }) => status.counts.starting + status.counts.warming,
    PARKED: ({ status }) => status.counts.parked,
    LEAVING: ({ status: { counts } }) => counts.draining + counts.parking + counts.deleting,
    STATUS: headline,
  });
}

/** The one thing most worth knowing about the pool. */
export function headline(pool: PoolView): string {
  const { suspended, observedAt } = pool.status;
  const [ready, inSync, blocked] = (["Ready", "InSync", "Blocked"] as const).map((type) => conditionOf(pool, type));
  if (suspended) return colour.yellow(`Suspended by ${suspended.by}${suspended.reason && `: ${suspended.reason}`}`);
  if (blocked?.status === "True") return colour.red(`Blocked: ${blocked.message}`);
  if (!observedAt || !ready) return "Not observed yet";
  if (ready.status !== "True") return colour.yellow(`Not ready: ${ready.message}`);
  return inSync?.status === "False" ? colour.yellow(`Out of sync: ${inSync.message}`) : colour.green("Ready");
}
