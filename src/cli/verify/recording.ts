import { appendFile, writeFile } from "node:fs/promises";
import { version } from "../../../package.json";
import { messageOf } from "../../model/errors.ts";
import type { ScaleSetId } from "../../model/resource-id.ts";
import { quoted } from "../../model/wording.ts";
import { Failure } from "../failure.ts";
import type { ArmExchange } from "./exchanges.ts";
import { redactExchanges } from "./redaction.ts";

/** Throws unless the file can be written, so that a trial is not run for nothing. */
export async function checkRecordingFile(file: string): Promise<void> {
  if (file === "-") throw new Failure("InvalidInput", "--record needs a file, since the report goes to stdout.");
  await appendFile(file, "").catch((error: unknown) => {
    throw new Failure("InvalidInput", `Cannot record to ${quoted(file)}, so nothing was changed. ${messageOf(error)}`);
  });
}

export async function saveRecording(file: string, exchanges: readonly ArmExchange[], set: ScaleSetId): Promise<void> {
  const recording = { source: { command: "poolkeeper verify", version }, exchanges: redactExchanges(exchanges, set) };
  await writeFile(file, `${JSON.stringify(recording, undefined, 1)}\n`);
}
