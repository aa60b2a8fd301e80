import type { PoolView } from "../../model/views.ts";
import { listed } from "../../model/wording.ts";
import { connect, poolRoute } from "../client.ts";
import { confirm } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions } from "../definitions/options.ts";
import { Failure } from "../failure.ts";
import { plain, print } from "../terminal.ts";

type SuspendFlags = GlobalOptions & { all?: boolean };
/** The reply for one pool, or for all. */
type Resumed = Partial<PoolView> & { stillSuspended?: string[] };

export async function suspendCommand(
  name: string | undefined,
  options: SuspendFlags & { reason?: string },
): Promise<void> {
  const path = pathOf("suspend", name, options);
  const reply = await connect(options).call("POST", path, { body: { reason: options.reason }, repeatable: true });
  print(options, reply, () => [`Suspended ${subject(name)}. Operations that Azure has already accepted still finish.`]);
}

export async function resumeCommand(
  name: string | undefined,
  options: SuspendFlags & ConfirmOptions & { adopt?: boolean },
): Promise<void> {
  const path = pathOf("resume", name, options);
  const client = connect(options);
  const reply = await client
    .call<Resumed>("POST", path, { body: { adopt: options.adopt } })
    .catch(async (error: unknown) => {
      if (!(error instanceof Failure) || error.code !== "WouldRemoveMachines") throw error;
      await confirm([error.message], options);
      return client.call<Resumed>("POST", path, { body: { adopt: options.adopt, confirm: true } });
    });
  print(options, reply, ({ status, stillSuspended = [] }) => {
    if (status?.suspended) return [`Still suspended by ${status.suspended.by}: ${status.suspended.reason}`];
    if (stillSuspended.length > 0)
      return [`Resumed, except for those suspended by name or by their spec: ${listed(stillSuspended, 20)}.`];
    return [`Resumed ${subject(name)}.`];
  });
}

// A script whose pool name comes out empty must not reach the whole fleet.
function pathOf(verb: string, name: string | undefined, { all = false }: SuspendFlags): string {
  if (all === (name !== undefined)) throw new Failure("InvalidInput", `Give ${verb} either a pool's name or --all.`);
  return name === undefined ? verb : poolRoute(name, verb);
}

function subject(name: string | undefined): string {
  return name === undefined ? "every pool" : `pool "${plain(name)}"`;
}
