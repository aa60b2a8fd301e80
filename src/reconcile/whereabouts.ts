// Where a machine is or went, from any of its names and without its pool's.
import { isDeparture } from "../model/history.ts";
import type { MachineRecord } from "../model/machine.ts";
import type { Services } from "../model/ports/services.ts";
import type { MachinePast } from "../model/ports/store.ts";
import type { PoolRecord } from "../model/record.ts";
import { byNewestId, isCalled } from "./ledger-queries.ts";

export interface MachineTrail extends MachinePast {
  present: { pool: string; machine: MachineRecord }[];
}

export async function whereaboutsOf(services: Services, instance: string): Promise<MachineTrail> {
  const records = await services.store.pools.records();
  const present = records.flatMap(({ spec, machines }) =>
    machines.filter((machine) => isCalled(instance, [machine])).map((machine) => ({ pool: spec.name, machine })),
  );
  return { present, ...(await pastOf(services, records, instance)) };
}

/** Only a pool that is at work has entries that the archive lacks, so no other is read whole. */
export async function entriesOfMachine(services: Services, instance: string): Promise<MachinePast["entries"]> {
  const { pools } = services.store;
  const busy = (await pools.summaries()).filter(
    ({ nextLookAt, report: { counts } }) =>
      nextLookAt !== undefined || counts.draining + counts.parking + counts.deleting > 0,
  );
  const records = await Promise.all(busy.map(({ spec }) => pools.read(spec.name)));
  return (
    await pastOf(
      services,
      records.filter((record) => record !== undefined),
      instance,
    )
  ).entries;
}

/** The records are read before the archive: whatever leaves the one has already been added to the other. */
async function pastOf({ store }: Services, records: readonly PoolRecord[], instance: string): Promise<MachinePast> {
  const archived = await store.archive.ofMachine(instance.toLowerCase());
  const merged = <T extends { id: string }>(
    unarchived: (record: PoolRecord) => T[],
    older: { pool: string; entry: T }[],
  ): typeof older => {
    const recent = records.flatMap((record) => unarchived(record).map((entry) => ({ pool: record.spec.name, entry })));
    return byNewestId([...recent, ...older].map((found) => ({ ...found, id: found.entry.id })));
  };
  return {
    entries: merged(({ ledger }) => ledger.filter(({ machine }) => isCalled(instance, [machine])), archived.entries),
    departures: merged(
      ({ history }) => history.filter((entry) => isDeparture(entry) && isCalled(instance, entry.machines)),
      archived.departures,
    ),
  };
}
