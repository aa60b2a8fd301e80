import type { Runtime } from "../model/ports/services.ts";
import type { Store } from "../model/ports/store.ts";
import { TableArchive } from "./archive.ts";
import { clusterNotes } from "./clusters.ts";
import { TableFleet } from "./fleet.ts";
import { TableLeases } from "./leases.ts";
import { QueuedLooks } from "./looks.ts";
import { TablePools } from "./pools.ts";
import { TablePruning } from "./pruning.ts";
import type { Storage } from "./table.ts";
import { TableThrottles } from "./throttles.ts";

export function createStore({ state, archive, queue }: Storage, runtime: Runtime, leaseMs: number): Store {
  const leases = new TableLeases(state, runtime, leaseMs);
  const archived = new TableArchive(archive);
  return {
    leases,
    clusters: clusterNotes(state),
    pools: new TablePools(state, leases, runtime),
    archive: archived,
    fleet: new TableFleet(state),
    throttles: new TableThrottles(state, runtime.clock),
    looks: new QueuedLooks(state, queue, runtime),
    pruning: new TablePruning(state, archived, runtime),
  };
}
