import type { PoolView } from "../../model/views.ts";
import { connect, lacksRoute, poolRoute } from "../client.ts";
import type { GlobalOptions, WaitOptions } from "../definitions/options.ts";
import { Failure } from "../failure.ts";
import { print } from "../terminal.ts";
import { waitUntilReady } from "../wait.ts";

export async function retryCommand(name: string, options: GlobalOptions & WaitOptions): Promise<void> {
  const client = connect(options);
  const retried = await client
    .call<PoolView>("POST", poolRoute(name, "retry"), { body: {}, repeatable: true })
    .catch((error: Failure) => {
      if (!lacksRoute(error)) throw error;
      const advice = "An older app has no retry. There, scaling the pool to its desired count ends its waits.";
      throw new Failure(error.code, `${error.message}\n${advice}`);
    });
  const [settled = retried] = options.wait ? await waitUntilReady(client, [name], options) : [];
  print(options, settled, (pool) => [
    pool.status.suspended
      ? `The waits of pool "${pool.name}" have ended, but it is suspended and tries nothing until it is resumed.`
      : `The waits of pool "${pool.name}" have ended, apart from any that Azure asked for with a 429.`,
  ]);
}
