import { randomUUID } from "node:crypto";
import { removalActionSchema } from "../../model/spec/schema.ts";
import type { InstanceView, PoolView, RemovalView } from "../../model/views.ts";
import { listed } from "../../model/wording.ts";
import { type Client, connect, PassingFailure, poolRoute } from "../client.ts";
import { type ReviewableChange, review, reviewAndSend, sendReviewed } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions, WaitOptions } from "../definitions/options.ts";
import { Failure } from "../failure.ts";
import { effectOnCount, removalTable } from "../render/removals.ts";
import { machineCalled } from "../render/whereabouts.ts";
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

const VERBS = { Delete: "deletes", Deallocate: "parks" };

export async function remove(name: string, instances: string[], options: RemoveOptions): Promise<void> {
  const { keepDesired, ignoreProtection, skipDrain, reason, idempotencyKey = randomUUID() } = options;
  const action = removalActionSchema.optional().safeParse(options.action);
  if (!action.success) throw new Failure("InvalidInput", "--action must be Delete or Deallocate.");
  if (!/^[!-~]+$/.test(idempotencyKey)) {
    throw new Failure("InvalidInput", "--idempotency-key takes ASCII letters, digits and punctuation.");
  }
  const client = connect(options);
  const change: ReviewableChange = {
    method: "POST",
    path: poolRoute(name, "removals"),
    body: { instances, action: action.data, keepDesired, ignoreProtection, skipDrain, reason },
    headers: { "idempotency-key": idempotencyKey },
    repeatable: true,
    pool: name,
    needsYes: "always",
  };
  if (!options.yes) {
    const verb = action.data ? VERBS[action.data] : "removes";
    const names = listed(await asListed(client, name, instances), 20);
    const undrained = skipDrain ? ["Nodes are not drained: their pods stop without notice."] : [];
    change.notes = [`This ${verb} ${names} of pool "${name}".`, ...undrained];
  }

  const [reviewed = change] = await review(client, [change], options);
  const admitted = await request(client, reviewed, idempotencyKey);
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

/** The names that `describe` shows, in place of instance ids and vmIds. */
async function asListed(client: Client, pool: string, instances: string[]): Promise<string[]> {
  let machines: InstanceView[] = [];
  try {
    machines = (await client.call<PoolView>("GET", poolRoute(pool))).status.instances ?? [];
  } catch (error) {
    // The key may allow only removals.
    if (!(error instanceof Failure) || error.code !== "Unauthorized") throw error;
  }
  return [...new Set(instances.map((given) => machineCalled(given, machines)?.name ?? given))];
}

async function request(client: Client, change: ReviewableChange, key: string): Promise<RemovalView[]> {
  try {
    return (await sendReviewed<{ removals: RemovalView[] }>(client, change)).removals;
  } catch (error) {
    if (!(error instanceof PassingFailure)) throw error;
    const advice = `The request may have been recorded. To send it again safely, add --idempotency-key ${key}`;
    throw new Failure(error.code, `${error.message}\n${advice}`, { idempotencyKey: key });
  }
}

export async function cancel(name: string, id: string, options: GlobalOptions & ConfirmOptions): Promise<void> {
  const change: ReviewableChange = {
    method: "DELETE",
    path: poolRoute(name, "removals", id),
    pool: name,
    needsYes: "never",
  };
  print(options, await reviewAndSend<RemovalView>(connect(options), change, options), (removal) => {
    const effect = effectOnCount(removal);
    return [...removalTable([removal]), ...(effect ? ["", `Desired count: ${effect}.`] : [])];
  });
}
