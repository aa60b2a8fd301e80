import { plural } from "./wording.ts";

/** How many machines get each kind of call. */
export type Tally = Readonly<Record<"start" | "create" | "park" | "delete", number>>;

export const NO_CALLS: Tally = { start: 0, create: 0, park: 0, delete: 0 };

/** Such as "start 2 machines, create 1 and park 1". Empty if no machine is touched. */
export function describeTally(tally: Tally): string {
  const verbs = (["start", "create", "park", "delete"] as const).filter((verb) => tally[verb] > 0);
  const parts = verbs.map((verb, i) => `${verb} ${i === 0 ? plural(tally[verb], "machine") : tally[verb]}`);
  return parts.length > 1 ? `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}` : parts.join("");
}
