import { digest } from "../model/digest.ts";
import type { ClusterNotes, ClusterWatch, KnownAddress } from "../model/ports/store.ts";
import { Cell } from "./cell.ts";
import { decode } from "./codec.ts";
import { clusterWatchFromFormat1 } from "./migrations.ts";
import type { Table } from "./table.ts";

export function clusterNotes(table: Table): ClusterNotes {
  const address = (cluster: string): Cell<KnownAddress> => new Cell(table, `address~${digest(cluster)}`);
  const watch = (cluster: string): Cell<ClusterWatch> =>
    new Cell(table, `watch~${digest(cluster)}`, (row) => decode(row, "value", clusterWatchFromFormat1));
  return {
    address: (cluster) => address(cluster).read(),
    setAddress: async (cluster, known) => void (await address(cluster).update(() => known)),
    watch: (cluster) => watch(cluster).read(),
    setWatch: async (cluster, seen) => void (await watch(cluster).update(() => seen)),
  };
}
