// Where a removal request learns which machines it names.
import { Refusal } from "../model/errors.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolRecord } from "../model/record.ts";
import { type Instant, SECOND } from "../model/time.ts";
import { recentRead } from "../plan/facts/last-read.ts";
import { stopCallsAllowedAt } from "../plan/kinds/calls.ts";
import { admitInPass } from "./admitting-pass.ts";
import { requirePool } from "./changes.ts";
import { unreadableRefusal } from "./dry-run.ts";
import { warnOfPass } from "./first-pass.ts";
import { observe, type Reading } from "./observe.ts";
import { roomToRead } from "./request-readings.ts";

/** How often a request looks for the read of another host's pass, before it makes its own. */
const OTHER_READ = { tries: 20, everyMs: SECOND / 2 };

/** Stores the request. Without a reading, it makes one of its own. */
export type Admit<T> = (reading?: Reading) => Promise<T>;

/** Admits a request on the read of a pass that it runs itself, or else on the last pass's, and sees that a pass follows. */
export async function admitWithPass<T>(services: Services, first: PoolRecord, admit: Admit<T>): Promise<T> {
  const { clock } = services;
  const { name } = first.spec;
  for (let record = first, tries = 1; ; record = await requirePool(services, name), tries++) {
    const stored = recentRead(record, clock.now());
    const roomAt = stored ? await roomToRead(services, record, "urgent") : 0;
    const passAt = stored ? Math.max(roomAt, stopCallsAllowedAt(record)) : 0;
    const inPass =
      passAt <= clock.now()
        ? await admitInPass(services, name, admit, { canDoWithout: stored !== undefined })
        : undefined;
    if (inPass?.kind === "admitted") return inPass.result;
    if (stored) {
      const mayRead = inPass?.kind !== "unreadable";
      return thenPass(services, name, await admitFromStored(services, record, admit, { mayRead }), passAt);
    }
    if (inPass?.kind === "unreadable") throw unreadableRefusal(name, inPass.failure);
    if (tries >= OTHER_READ.tries) return thenPass(services, name, await admit());
    await clock.sleep(OTHER_READ.everyMs);
  }
}

/** The pass checks an admitted removal again, and nothing checks a refusal, so a new read does if one can be made. */
async function admitFromStored<T>(
  services: Services,
  record: PoolRecord,
  admit: Admit<T>,
  { mayRead }: { mayRead: boolean },
): Promise<T> {
  try {
    return await admit(await observe(services, record, { poll: "none", stored: record.lastRead }));
  } catch (error) {
    if (!(error instanceof Refusal) || error.code === "Contended") throw error;
    // Callers that keep being refused must leave the bucket to the passes.
    if (mayRead && (await roomToRead(services, record, "safety")) <= services.clock.now()) return admit();
    if (error.code !== "InstanceNotFound") throw error;
    throw new Refusal(
      "AzureUnavailable",
      `The pool cannot be read just now, so ask again in a minute. As it was last read: ${error.message}`,
    );
  }
}

/** The record says that a pass is due, so the sweep makes up for a failure here. */
async function thenPass<T>(services: Services, pool: string, result: T, at?: Instant): Promise<T> {
  const look = { kind: "pass", pool } as const;
  await services.store.looks.request(look, { at }).catch(warnOfPass(services, look));
  return result;
}
