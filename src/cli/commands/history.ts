import type { HistoryView, RemovalView } from "../../model/views.ts";
import { connect, poolRoute } from "../client.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { Failure } from "../failure.ts";
import { historyTable, removalAccount, removalTable } from "../render/removals.ts";
import { print, progress } from "../terminal.ts";

type ListOptions = GlobalOptions & { limit: number; instance?: string };

export async function removals(name: string, options: ListOptions): Promise<void> {
  const items = await newest<RemovalView>(poolRoute(name, "removals"), "removals", options);
  print(options, { removals: items }, (shown) => (items.length > 0 ? removalTable(shown.removals) : ["No removals."]));
}

export async function history(name: string | undefined, options: ListOptions): Promise<void> {
  if (name === undefined) return whoRemoved(options);
  const entries = await newest<HistoryView>(poolRoute(name, "history"), "entries", options);
  print(options, { entries }, (shown) => (entries.length > 0 ? historyTable(shown.entries) : ["No history."]));
}

async function whoRemoved(options: ListOptions): Promise<void> {
  if (!options.instance)
    throw new Failure("InvalidInput", "Give history a pool's name, or a machine's with --instance.");
  const items = await newest<RemovalView>("removals", "removals", options);
  print(options, { removals: items }, (shown) =>
    items.length > 0
      ? shown.removals.flatMap((removal) => ["", ...removalAccount(removal)]).slice(1)
      : ["No pool's ledger, which goes back 30 days, has that machine. Azure's Activity Log shows what others did."],
  );
}

async function newest<Item>(path: string, field: string, options: ListOptions): Promise<Item[]> {
  const { instance, limit } = options;
  const { items, more } = await connect(options).list<Item>(path, field, instance ? { instance } : {}, limit);
  if (more) progress(`These are the newest ${limit}. Raise --limit to see more.`);
  return items;
}
