import { connect, poolRoute } from "../client.ts";
import { type ReviewableChange, reviewAndSend } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions } from "../definitions/options.ts";
import { print } from "../terminal.ts";

export async function forget(name: string, options: GlobalOptions & ConfirmOptions): Promise<void> {
  await reviewAndSend(connect(options), forgetting(name), options);
  print(options, { name, result: "forgotten" }, (shown) => [
    `Pool "${shown.name}" is no longer managed. It is listed until its last calls have ended.`,
  ]);
}

export function forgetting(pool: string): ReviewableChange {
  const notes = [`This stops managing pool "${pool}". Its machines and its history stay.`];
  return { method: "DELETE", path: poolRoute(pool), pool, notes, needsYes: "always" };
}
