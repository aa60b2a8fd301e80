import type { PoolView } from "../../model/views.ts";
import { connect, poolRoute } from "../client.ts";
import { reviewAndSend } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions, WaitOptions } from "../definitions/options.ts";
import { scaleNeedsYes } from "../needs-yes.ts";
import { print } from "../terminal.ts";
import { waitUntilReady } from "../wait.ts";

export async function scale(
  name: string,
  count: number,
  options: GlobalOptions & WaitOptions & ConfirmOptions,
): Promise<void> {
  const client = connect(options);
  const isGuarded = !options.yes && scaleNeedsYes(await client.call<PoolView>("GET", poolRoute(name)), count);
  const needsYes = isGuarded ? "ifItDeletes" : "never";
  // Not sent twice: a second one could undo a removal that lowered the count in between.
  const request = { method: "PUT", path: poolRoute(name, "desired"), body: { count } } as const;
  const scaled = await reviewAndSend<PoolView>(client, { ...request, pool: name, needsYes }, options);
  const [settled = scaled] = options.wait ? await waitUntilReady(client, [name], options) : [];
  print(options, settled, (pool) => [`The desired count of pool "${pool.name}" is ${pool.status.desired}.`]);
}
