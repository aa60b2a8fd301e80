import { plural } from "./wording.ts";

/** How many machines get each kind of call. */
export type Tally = Readonly<Record<"start" | "create" | "park" | "delete", number>>;

export type Stops = Pick<Tally, "park" | "delete">;

export interface Calls extends Tally {
  /** Of the machines that are parked or deleted, those that nobody named and that were not made to be parked. */
  readonly unasked: number;
}

export const NO_CALLS: Calls = { start: 0, create: 0, park: 0, delete: 0, unasked: 0 };

export function stopsMore(calls: Stops, than: Stops): boolean {
  return calls.park > than.park || calls.delete > than.delete;
}

/** Such as "start 2 machines, create 1 and park 1". Empty if no machine is touched. */
export function describeTally(tally: Tally): string {
  const verbs = (["start", "create", "park", "delete"] as const).filter((verb) => tally[verb] > 0);
  const parts = verbs.map((verb, i) => `${verb} ${i === 0 ? plural(tally[verb], "machine") : tally[verb]}`);
  return parts.length > 1 ? `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}` : parts.join("");
}
