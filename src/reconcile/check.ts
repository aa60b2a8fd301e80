import { machinesFingerprint, modelOf } from "../model/observation.ts";
import type { Services } from "../model/ports/services.ts";
import { NO_MEMORY } from "../model/sweep.ts";
import type { SweptPool } from "../plan/kinds/swept-pool.ts";
import { planPass } from "../plan/pass.ts";
import { mayBeAtRest, modelAgreedAt, unchangedRecord } from "../plan/sweep/at-rest.ts";
import { observe, planInput } from "./observe.ts";
import { isManageable } from "./scopes.ts";

/** The safety net's cheap form: lists the machines alone, and asks for a pass only if they changed. */
export async function checkMachines(services: Services, { name, resource, set, summary }: SweptPool): Promise<void> {
  const { azure, store } = services;
  const { fingerprints } = summary;
  if (!set || !fingerprints) return;
  const askForPass = (): Promise<void> => store.looks.request({ kind: "pass", pool: name });
  // The pass makes no call either, and says why in the pool's status.
  if (!(await isManageable(services, resource))) return askForPass();
  const machines = await azure.listMachines(set, fingerprints.orchestration);
  // A pass would meet the same throttle, and the pool has its next turn within minutes.
  if (!machines.ok && machines.failure.kind === "throttled") return;
  if (!machines.ok || machinesFingerprint(machines.value) !== fingerprints.machines) await askForPass();
}

/**
 * The safety read of a pool at rest: plans from the stored model and a fresh list of machines. False if that would change
 * anything, which then takes a pass. It makes no write to Azure, and so needs no lease.
 */
export async function confirmAtRest(services: Services, pool: SweptPool): Promise<boolean> {
  const { store, clock } = services;
  const listedAt = modelAgreedAt(pool, (await store.fleet.sweepMemory()) ?? NO_MEMORY, clock.now());
  if (listedAt === undefined) return false;
  return store.pools.change(pool.name, async (stored) => {
    const assumedSet = stored?.lastRead && modelOf(stored.lastRead.found.set);
    if (!assumedSet || !mayBeAtRest(stored)) return { result: false };
    const reading = await observe(services, stored, { poll: "none", assumedSet });
    const record = unchangedRecord(stored, planPass(planInput(services, stored, reading)), listedAt);
    return { record, result: record !== undefined };
  });
}
