import type { FleetListing, Store } from "../model/ports/store.ts";
import type { Suspension } from "../model/record.ts";

/** What is wrong with each row that a person must mend. Without a `listing`, the pools' rows are left out. */
export async function damageIn(
  { fleet }: Store,
  suspension: Suspension | undefined,
  listing?: FleetListing,
): Promise<string[]> {
  return [
    ...(suspension?.isPrecaution ? [suspension.reason] : []),
    ...(listing?.unreadable ?? []).map(({ message }) => message),
    ...(listing?.mayHaveUnreadableRows === false ? [] : await fleet.unreadableRows()),
  ];
}
