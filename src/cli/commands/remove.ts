import { randomUUID } from "node:crypto";
import { statedMode } from "../../model/spec/kinds.ts";
import { type RemovalAction, removalActionSchema } from "../../model/spec/schema.ts";
import type { PoolView, RemovalView } from "../../model/views.ts";
import { listed, plural } from "../../model/wording.ts";
import { type Client, connect, PassingFailure, poolRoute } from "../client.ts";
import { confirm } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions, WaitOptions } from "../definitions/options.ts";
import { Failure } from "../failure.ts";
import { removalTable } from "../render/removals.ts";
import { print } from "../terminal.ts";
import { waitUntilFinished } from "../wait.ts";

interface RemoveOptions extends GlobalOptions, WaitOptions, ConfirmOptions {
  action?: string;
  keepDesired?: boolean;
  ignoreProtection?: boolean;
  skipDrain?: boolean;
  reason?: string;
  idempotencyKey?: string;
}

export async function remove(name: string, instances: string[], options: RemoveOptions): Promise<void> {
  const { keepDesired, ignoreProtection, skipDrain, reason, idempotencyKey = randomUUID() } = options;
  const action = removalActionSchema.optional().safeParse(options.action);
  if (!action.success) throw new Failure("InvalidInput", "--action must be Delete or Deallocate.");
  if (!/^[!-~]+$/.test(idempotencyKey)) {
    throw new Failure("InvalidInput", "--idempotency-key takes ASCII letters, digits and punctuation.");
  }
  const client = connect(options);
  if (!options.yes) {
    const mode = action.data ?? (await modeOf(client, name));
    const verb = mode === "Delete" ? "deletes" : mode === "Deallocate" ? "parks" : "deletes or parks";
    const machines = `${plural(instances.length, "machine")} of pool "${name}": ${listed(instances, 20)}`;
    const count = keepDesired ? "stays" : "drops by one for each that counts toward it";
    const undrained = skipDrain ? ["Nodes are not drained: their pods stop without notice."] : [];
    await confirm([`This ${verb} ${machines}. The desired count ${count}.`, ...undrained], options);
  }

  const body = { instances, action: action.data, keepDesired, ignoreProtection, skipDrain, reason };
  const admitted = await request(client, name, body, idempotencyKey);
  const removals = options.wait ? await waitUntilFinished(client, name, admitted, options) : admitted;
  const cancelled = removals.filter(({ state }) => state === "cancelled").map((removal) => removal.name);
  if (options.wait && cancelled.length > 0) {
    throw new Failure(
      "Cancelled",
      `The removal of ${listed(cancelled)} was cancelled. See \`poolkeeper history ${name}\`.`,
      { removals },
    );
  }
  print(options, { removals }, (shown) => removalTable(shown.removals));
}

/** Unknown where an agent pool leaves it to AKS, or the key only allows removals. */
async function modeOf(client: Client, name: string): Promise<RemovalAction | undefined> {
  try {
    const { spec } = await client.call<PoolView>("GET", poolRoute(name));
    return statedMode(spec);
  } catch (error) {
    if (error instanceof Failure && error.code === "Unauthorized") return undefined;
    throw error;
  }
}

async function request(client: Client, name: string, body: object, key: string): Promise<RemovalView[]> {
  try {
    const call = { body, headers: { "idempotency-key": key }, repeatable: true };
    return (await client.call<{ removals: RemovalView[] }>("POST", poolRoute(name, "removals"), call)).removals;
  } catch (error) {
    if (!(error instanceof PassingFailure)) throw error;
    const advice = `The request may have been recorded. To send it again safely, add --idempotency-key ${key}`;
    throw new Failure(error.code, `${error.message}\n${advice}`, { idempotencyKey: key });
  }
}

export async function cancel(name: string, id: string, options: GlobalOptions): Promise<void> {
  const reply = await connect(options).call<RemovalView>("DELETE", poolRoute(name, "removals", id));
  print(options, reply, (removal) => removalTable([removal]));
}
