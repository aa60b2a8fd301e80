import { type Check, diagnosisOf } from "../model/diagnosis.ts";
import { InputError, messageOf } from "../model/errors.ts";
import type { Services } from "../model/ports/services.ts";
import type { Diagnosis } from "../model/views.ts";
import { checkRights } from "../reconcile/doctor/rights.ts";
import { checkState, describeSettings } from "../reconcile/doctor/state.ts";
import { type Environment, readSettings } from "./environment.ts";
import { offlineArm } from "./offline.ts";
import { systemRuntime } from "./runtime.ts";
import { servicesFrom } from "./services.ts";

/** Checks what `serve` would run with: these settings, and whoever is signed in here. */
export async function diagnoseHere(env: Environment): Promise<Diagnosis> {
  try {
    const settings = readSettings(env);
    const [state, rights] = await Promise.all([checkStateHere(env), checkRights(offlineArm(env), settings)]);
    return diagnosisOf([describeSettings(settings), ...state, ...rights]);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const remedy = "Mend it in the environment. To check a running app instead, give its address with --url.";
    return diagnosisOf(
      error.problems.map(({ path, message }) => ({
        subject: "settings",
        status: "failed",
        message: `${path}: ${message}`,
        remedy,
      })),
    );
  }
}

async function checkStateHere(env: Environment): Promise<Check[]> {
  const subject = "storage";
  if (!Object.entries(env).some(([name, value]) => name.startsWith("AzureWebJobsStorage") && value)) {
    const message = "AzureWebJobsStorage is not set, so no pools or clusters are known here.";
    return [{ subject, status: "warning", message, remedy: "Start `serve`, then run this with --url." }];
  }
  let services: Services;
  try {
    services = servicesFrom(
      env,
      systemRuntime(() => undefined),
    );
  } catch (error) {
    return [{ subject, status: "failed", message: messageOf(error), remedy: "Mend AzureWebJobsStorage." }];
  }
  return checkState(services);
}
