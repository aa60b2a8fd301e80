import type { PoolView } from "../../model/views.ts";
import { connect, poolRoute } from "../client.ts";
import { confirm } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions, WaitOptions } from "../definitions/options.ts";
import { deletionsByScale } from "../deletions.ts";
import { print } from "../terminal.ts";
import { waitUntilReady } from "../wait.ts";

export async function scale(
  name: string,
  count: number,
  options: GlobalOptions & WaitOptions & ConfirmOptions,
): Promise<void> {
  const client = connect(options);
  if (!options.yes)
    await confirm(deletionsByScale(await client.call<PoolView>("GET", poolRoute(name)), count), options);
  // Not sent twice: a second one could undo a removal that lowered the count in between.
  const scaled = await client.call<PoolView>("PUT", poolRoute(name, "desired"), { body: { count } });
  const [settled = scaled] = options.wait ? await waitUntilReady(client, [name], options) : [];
  print(options, settled, (pool) => [`The desired count of pool "${pool.name}" is ${pool.status.desired}.`]);
}
