import { connect, poolRoute } from "../client.ts";
import { confirm } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions } from "../definitions/options.ts";
import { print } from "../terminal.ts";

export async function forget(name: string, options: GlobalOptions & ConfirmOptions): Promise<void> {
  const client = connect(options);
  await confirm([`This stops managing pool "${name}". Its machines and its history stay.`], options);
  await client.call("DELETE", poolRoute(name));
  print(options, { name, result: "forgotten" }, (shown) => [
    `Pool "${shown.name}" is no longer managed. It is listed until its last calls have ended.`,
  ]);
}
