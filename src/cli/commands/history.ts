import type { HistoryView, RemovalView, WhereaboutsView } from "../../model/views.ts";
import { type Client, connect, lacksRoute, poolRoute, warnOfUnreadable } from "../client.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { Failure } from "../failure.ts";
import { historyTable, removalTable } from "../render/removals.ts";
import { presenceLine, renderWhereabouts, type WhereaboutsReport } from "../render/whereabouts.ts";
import { print, progress } from "../terminal.ts";

type ListOptions = GlobalOptions & { limit: number; instance?: string };

export async function removals(name: string, options: ListOptions): Promise<void> {
  const items = await newest<RemovalView>(poolRoute(name, "removals"), "removals", options);
  print(options, { removals: items }, (shown) => (items.length > 0 ? removalTable(shown.removals) : ["No removals."]));
}

export async function history(name: string | undefined, options: ListOptions): Promise<void> {
  if (name === undefined) return findMachine(options);
  const entries = await newest<HistoryView>(poolRoute(name, "history"), "entries", options);
  const found = options.instance ? await whereabouts(connect(options), options.instance) : undefined;
  const present = found?.present.filter(({ pool }) => pool === name);
  print(options, { entries, present }, (shown) => [
    ...(entries.length > 0 ? historyTable(shown.entries) : ["No history."]),
    ...(shown.present ?? []).flatMap((machine) => ["", presenceLine(machine)]),
  ]);
}

async function findMachine(options: ListOptions): Promise<void> {
  const { instance, limit } = options;
  if (!instance) throw new Failure("InvalidInput", "Give history a pool's name, or a machine's with --instance.");
  const found = await whereabouts(connect(options), instance);
  if (found && Math.max(found.removals.length, found.history.length) > limit) sayThereAreMore(limit);
  const report: WhereaboutsReport = found
    ? { present: found.present, removals: found.removals.slice(0, limit), history: found.history.slice(0, limit) }
    : { removals: await newest<RemovalView>("removals", "removals", options) };
  print(options, report, (shown) => renderWhereabouts(shown, instance));
}

/** Undefined from an older app, which can only search its ledgers. */
async function whereabouts(client: Client, instance: string): Promise<WhereaboutsView | undefined> {
  try {
    const found = await client.call<WhereaboutsView>("GET", `machines?${new URLSearchParams({ instance })}`);
    warnOfUnreadable(found);
    return found;
  } catch (error) {
    if (lacksRoute(error)) return undefined;
    throw error;
  }
}

async function newest<Item>(path: string, field: string, options: ListOptions): Promise<Item[]> {
  const { instance, limit } = options;
  const { items, more } = await connect(options).list<Item>(path, field, instance ? { instance } : {}, limit);
  if (more) sayThereAreMore(limit);
  return items;
}

function sayThereAreMore(limit: number): void {
  progress(`These are the newest ${limit}. Raise --limit to see more.`);
}
