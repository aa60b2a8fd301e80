import type { CloudFailure } from "../model/failure.ts";
import type { Services } from "../model/ports/services.ts";
import { firstPass, waitForPass, warnOfPass } from "./first-pass.ts";
import type { Reading } from "./observe.ts";
import { runPass } from "./pass.ts";

type Outcome<T> = { kind: "admitted"; result: T } | { kind: "unreadable"; failure: CloudFailure } | { kind: "notRead" };

/**
 * Runs a pass, and stores the request between its read and its plan, so that one read serves both.
 * A request that `canDoWithout` the read waits for it no longer than for any first pass.
 */
export async function admitInPass<T>(
  services: Services,
  pool: string,
  store: (reading: Reading) => Promise<T>,
  { canDoWithout }: { canDoWithout: boolean },
): Promise<Outcome<T>> {
  const look = { kind: "pass", pool } as const;
  let outcome: Promise<Outcome<T>> = Promise.resolve({ kind: "notRead" });
  const admit = async (reading: Reading): Promise<void> => {
    const { observation } = reading;
    outcome =
      observation.kind === "unreadable"
        ? Promise.resolve({ kind: "unreadable", failure: observation.failure })
        : store(reading).then((result) => ({ kind: "admitted", result }));
    // A refusal is the caller's answer. The pass goes on, and stores its read for the requests that wait.
    await outcome.catch(() => undefined);
  };
  if (canDoWithout) {
    await firstPass(services, [look], { admit }).catch(warnOfPass(services, look));
    return outcome;
  }

  let isDone = false;
  await new Promise<void>((answer) => {
    const pass = runPass(services, pool, {
      async admit(reading) {
        await admit(reading);
        void waitForPass(services, pass).then(answer);
      },
    })
      .then(({ kind }) => (isDone = kind === "done"), warnOfPass(services, look))
      .finally(answer);
  });
  const result = await outcome;
  if (result.kind === "admitted" && !isDone) await services.store.looks.request(look).catch(warnOfPass(services, look));
  return result;
}
