import { loginOptions } from "../../app/offline.ts";
import { messageOf } from "../../model/errors.ts";
import type { Found } from "../../model/observation.ts";
import { parseResourceId } from "../../model/resource-id.ts";
import { SECOND } from "../../model/time.ts";
import { quoted } from "../../model/wording.ts";
import type { ConfirmOptions, GlobalOptions } from "../definitions/options.ts";
import { EXIT } from "../exit-codes.ts";
import { Failure } from "../failure.ts";
import { ask } from "../prompt.ts";
import { describeTrial, renderTrial } from "../render/trial.ts";
import { print, progress } from "../terminal.ts";
import type { ArmExchange } from "../verify/exchanges.ts";
import { checkRecordingFile, saveRecording } from "../verify/recording.ts";
import { runTrial, trialPassed } from "../verify/trial.ts";

type Options = GlobalOptions & ConfirmOptions & { record?: string };

export async function verifyScaleSet(id: string, options: Options): Promise<void> {
  const set = parseResourceId(id);
  if (set?.kind !== "scaleSet") {
    const shape = "/subscriptions/…/virtualMachineScaleSets/NAME";
    throw new Failure("InvalidInput", `${quoted(id)} is not the resource id of a scale set (${shape}).`);
  }
  const { record } = options;
  const arm = loginOptions(process.env);
  if (record !== undefined) await checkRecordingFile(record);

  const exchanges: ArmExchange[] = [];
  const interrupt = new AbortController();
  const abandon = new AbortController();
  const confirm = async (found: Found): Promise<void> => {
    for (const line of describeTrial(found)) progress(line);
    if (!options.yes) await ask();
    catchSignals(interrupt, abandon);
  };
  try {
    const signals = { interrupt: interrupt.signal, abandon: abandon.signal };
    const report = await runTrial(set, { arm, exchanges, confirm, say: progress, ...signals });
    print(options, report, renderTrial);
    if (!trialPassed(report)) process.exitCode = EXIT.failed;
  } finally {
    if (record !== undefined) {
      await saveRecording(record, exchanges, set).catch((error: unknown) => {
        progress(`error: The recording was not saved. ${messageOf(error)}`);
        process.exitCode = EXIT.failed;
      });
    }
  }
}

/** The first signal ends the steps, and a second the clean-up. Either way the report says what is left. */
function catchSignals(interrupt: AbortController, abandon: AbortController): void {
  let firstAt: number | undefined;
  const onSignal = (): void => {
    if (firstAt === undefined) {
      firstAt = Date.now();
      progress("Stopping. verify first deletes the machines that it created. Press Ctrl-C again to leave them.");
      interrupt.abort();
    }
    // Under npx, one Ctrl-C arrives twice: from the terminal, and passed on by npm.
    if (Date.now() - firstAt > SECOND) abandon.abort();
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, onSignal);
}
