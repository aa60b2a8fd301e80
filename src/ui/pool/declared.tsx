// What the owner declared: settings, schedules and the spec itself.
import type { VNode } from "preact";
import type { ChangeKind } from "../../model/agent-pool/difference.ts";
import type { Schedule } from "../../model/spec/schedule.ts";
import type { PoolView, StatusView } from "../../model/views.ts";
import { Badge } from "../../ui/parts/badge.tsx";
import { Card, DataTable } from "../../ui/parts/card.tsx";
import { Ago } from "../../ui/parts/time.tsx";

const OUTCOMES: Record<string, string> = {
  InPlace: "Changes in place",
  NeedsNewPool: "Needs a new pool",
  Downgrade: "Never moved to an older version",
  AheadOfControlPlane: "Upgrade the cluster first",
  Refused: "AKS would refuse it",
  GivenUp: "Keeps changing back; no longer written",
} satisfies Record<ChangeKind, string>;

function shown(value: unknown): VNode | string {
  return value === undefined || value === null ? "unset" : <code>{JSON.stringify(value)}</code>;
}

export function DiffCard({ status: { diff } }: { status: StatusView }): VNode | null {
  if (!diff?.length) return null;
  return (
    <Card title="Settings that differ from the spec">
      <DataTable columns={["Setting", "Difference", "Outcome"]}>
        {diff.map(({ field, live, wanted, change }) => (
          <tr key={field}>
            <th scope="row">{field}</th>
            <td>
              is {shown(live)}, should be {shown(wanted)}
            </td>
            <td>
              <Badge tone={change === "InPlace" ? "busy" : "warn"} icon={change === "InPlace" ? "changing" : "failed"}>
                {OUTCOMES[change] ?? change}
              </Badge>
            </td>
          </tr>
        ))}
      </DataTable>
    </Card>
  );
}

function windowOf({ days, from = "00:00", to = "24:00", start, end }: Schedule): string {
  return start ? `${start} to ${end}`.replaceAll("T", " ") : `${days?.join(", ") ?? "Every day"}, ${from} to ${to}`;
}

function overridesOf({ min, max, parkedMin }: Schedule): string {
  return Object.entries({ "at least": min, "at most": max, "parked at least": parkedMin })
    .flatMap(([words, value]) => (value === undefined ? [] : `${words} ${value}`))
    .join(", ");
}

export function SchedulesCard({ pool: { spec, status } }: { pool: PoolView }): VNode | null {
  if (!spec.schedules?.length) return null;
  const { inForce, next, nextChangeAt } = status.schedule ?? {};
  const change = nextChangeAt && <Ago time={nextChangeAt} />;
  return (
    <Card title="Schedules">
      <DataTable columns={["Name", "When", "Machines", "Now"]}>
        {spec.schedules.map((schedule) => (
          <tr key={schedule.name}>
            <th scope="row">{schedule.name}</th>
            <td>
              {windowOf(schedule)}
              <small>{schedule.timeZone}</small>
            </td>
            <td>{overridesOf(schedule)}</td>
            <td>
              <Badge
                {...(schedule.name === inForce ? { tone: "good", icon: "check" } : { tone: "plain", icon: "clock" })}
              >
                {schedule.name === inForce ? "In force" : "Not in force"}
              </Badge>
              {change && schedule.name === inForce && <small>Ends {change}</small>}
              {change && schedule.name !== inForce && schedule.name === next && <small>Begins {change}</small>}
            </td>
          </tr>
        ))}
      </DataTable>
    </Card>
  );
}

export function SpecCard({ pool }: { pool: PoolView }): VNode {
  return (
    <details class="card">
      <summary>Spec</summary>
      <pre>{JSON.stringify(pool.spec, null, 2)}</pre>
    </details>
  );
}
