import { compareText } from "../../model/collections.ts";
import { DEPARTURES } from "../../model/history.ts";
import type { InstanceView, WhereaboutsView } from "../../model/views.ts";
import { colour, plain } from "../terminal.ts";
import { removalAccount } from "./removals.ts";
import { labelled, moment } from "./table.ts";

/** An older app knows only the removals. */
export type WhereaboutsReport = Pick<WhereaboutsView, "removals"> & Partial<WhereaboutsView>;

/** Where the machine is, then what befell it, newest first. Names are reused, so several machines may answer to one. */
export function renderWhereabouts({ present, removals, history }: WhereaboutsReport, asked: string): string[] {
  const past = [
    ...removals.map((removal) => ({ at: removal.requestedAt, lines: removalAccount(removal) })),
    ...(history ?? []).map((entry) => ({ at: entry.at, lines: departureAccount(entry, plain(asked)) })),
  ].sort((a, b) => compareText(b.at, a.at));
  const blocks = [
    ...(present ?? []).map((machine) => [colour.bold(presenceLine(machine)), ...labelled([["vmId:", machine.vmId]])]),
    ...past.map(({ lines }) => lines),
  ];
  if (blocks.length > 0) return blocks.flatMap((lines) => ["", ...lines]).slice(1);
  return [
    present
      ? "No pool has a machine of that name, or a record of one in the last 30 days."
      : "No pool's ledger, which goes back 30 days, has that machine. Azure's Activity Log shows what others did.",
  ];
}

export function presenceLine({ name, pool, state, since }: WhereaboutsView["present"][number]): string {
  return `${name} is in pool "${pool}": ${state} since ${moment(since)}`;
}

type Named = Pick<InstanceView, "id" | "vmId" | "name">;

export function machineCalled(given: string, machines: Named[]): Named | undefined {
  const isGiven = (alias: string): boolean => alias.toLowerCase() === given.toLowerCase();
  return machines.find(({ id, vmId, name }) => [id, vmId, name].some(isGiven));
}

function departureAccount(entry: WhereaboutsView["history"][number], asked: string): string[] {
  const { pool, action, by, at, reason, instances = [] } = entry;
  // An entry may be about several machines, and does not list their computer or Node names.
  const machine = instances.length === 1 ? instances[0] : machineCalled(asked, instances);
  return [
    colour.bold(`${machine?.name ?? asked} of pool "${pool}" was ${action.toLowerCase()} by ${by}`),
    ...labelled([
      ["Noticed:", moment(at)],
      ["What happened:", reason],
      ["Who:", action === DEPARTURES.evicted ? undefined : "Azure's Activity Log names the caller."],
      ["vmId:", machine?.vmId],
    ]),
  ];
}
