import type { PoolView } from "../../model/views.ts";
import { connect, poolRoute } from "../client.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { describePool } from "../render/describe.ts";
import { poolNotes, poolTable } from "../render/pools.ts";
import { print } from "../terminal.ts";

export async function get(name: string | undefined, options: GlobalOptions): Promise<void> {
  const client = connect(options);
  if (name !== undefined)
    return print(options, await client.call<PoolView>("GET", poolRoute(name)), (pool) => overview([pool]));
  const { items } = await client.list<PoolView>("pools", "pools");
  print(options, { pools: items }, ({ pools }) =>
    pools.length > 0 ? overview(pools) : ["No pools yet. Declare some with `poolkeeper apply -f FILE`."],
  );
}

function overview(pools: PoolView[]): string[] {
  const notes = pools.flatMap(poolNotes);
  return [...poolTable(pools), ...(notes.length > 0 ? ["", ...notes] : [])];
}

export async function describeCommand(name: string, options: GlobalOptions): Promise<void> {
  print(options, await connect(options).call<PoolView>("GET", poolRoute(name)), describePool);
}
