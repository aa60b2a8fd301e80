import { machinesFingerprint } from "../model/observation.ts";
import type { Services } from "../model/ports/services.ts";
import type { SweptPool } from "../plan/kinds/swept-pool.ts";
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
