import type { PassView } from "../../model/views.ts";
import { connect, poolRoute } from "../client.ts";
import type { GlobalOptions, WaitOptions } from "../definitions/options.ts";
import { Failure } from "../failure.ts";
import { passLines } from "../render/plan.ts";
import { print } from "../terminal.ts";
import { waitUntilReady } from "../wait.ts";

export async function reconcile(name: string | undefined, options: GlobalOptions & WaitOptions): Promise<void> {
  if (name === undefined && options.wait) throw new Failure("InvalidInput", "--wait needs a pool's name.");
  const client = connect(options);
  if (name === undefined)
    return print(options, await client.call("POST", "reconcile"), () => [
      "The sweep has queued each pool that needs a pass.",
    ]);

  const pass = await client.call<PassView>("POST", poolRoute(name, "reconcile"));
  const [settled] = options.wait ? await waitUntilReady(client, [name], options) : [];
  print(options, { ...pass, status: settled?.status ?? pass.status }, passLines);
}
