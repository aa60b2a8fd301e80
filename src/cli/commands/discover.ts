import { compareText } from "../../model/collections.ts";
import { InputError } from "../../model/errors.ts";
import { parseScope } from "../../model/resource-id.ts";
import { quoted } from "../../model/wording.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { discoverInFile } from "../discover/file.ts";
import { discoverLive } from "../discover/live.ts";
import type { Discovery } from "../discover/pool.ts";
import { Failure } from "../failure.ts";
import { readInput } from "../input-file.ts";
import { renderDiscovery } from "../render/discovery.ts";
import { print } from "../terminal.ts";

type Options = GlobalOptions & { file?: string };

export async function discoverPools(scope: string | undefined, options: Options): Promise<void> {
  const found = await read(scope, options.file).catch((error: unknown) => {
    throw error instanceof InputError ? new Failure(error.code, error.message, error.problems) : error;
  });
  const pools = found.pools.toSorted((a, b) => compareText(a.resourceId.toLowerCase(), b.resourceId.toLowerCase()));
  print(options, { ...found, pools }, renderDiscovery);
}

async function read(written: string | undefined, file: string | undefined): Promise<Discovery> {
  if (written === undefined && file !== undefined) return discoverInFile(await readInput(file));
  if (written === undefined || file !== undefined)
    throw new Failure("InvalidInput", "Give either a subscription or resource group, or -f FILE.");
  const scope = parseScope(written);
  if (!scope) {
    throw new Failure(
      "InvalidInput",
      `${quoted(written)} is not a subscription's id, /subscriptions/ID or /subscriptions/ID/resourceGroups/NAME. For a file, use -f.`,
    );
  }
  const { offlineArm } = await import("../../app/offline.ts");
  return discoverLive(offlineArm(process.env), scope);
}
