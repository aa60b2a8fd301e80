// Where a machine is or went, from any of its names and without its pool's.
import { isDeparture } from "../model/history.ts";
import type { MachineRecord } from "../model/machine.ts";
import type { Services } from "../model/ports/services.ts";
import type { MachinePast } from "../model/ports/store.ts";
import type { PoolRecord } from "../model/record.ts";
import { byNewestId, isCalled, UnreadableRows } from "./ledger-queries.ts";

export interface MachineTrail extends MachinePast {
  present: { pool: string; machine: MachineRecord }[];
  /** Rows that may hold more. */
  unreadable?: string[];
}

/** The records are read before the archive: whatever leaves the one has already been added to the other. */
export async function whereaboutsOf({ store }: Services, instance: string): Promise<MachineTrail> {
  const alias = instance.toLowerCase();
  const { pools: records, unreadable } = await store.pools.recordsNaming(alias);
  const leftOut = new UnreadableRows(unreadable.map(({ message }) => message));
  const archived = await store.archive.ofMachine(alias, leftOut.add);
  const merged = <T extends { id: string }>(
    unarchived: (record: PoolRecord) => T[],
    older: { pool: string; entry: T }[],
  ): typeof older => {
    const recent = records.flatMap((record) => unarchived(record).map((entry) => ({ pool: record.spec.name, entry })));
    return byNewestId([...recent, ...older].map((found) => ({ ...found, id: found.entry.id })));
  };
  return {
    present: records.flatMap(({ spec, machines }) =>
      machines.filter((machine) => isCalled(instance, [machine])).map((machine) => ({ pool: spec.name, machine })),
    ),
    entries: merged(({ ledger }) => ledger.filter(({ machine }) => isCalled(instance, [machine])), archived.entries),
    departures: merged(
      ({ history }) => history.filter((entry) => isDeparture(entry) && isCalled(instance, entry.machines)),
      archived.departures,
    ),
    unreadable: leftOut.shown,
  };
}
