// Whether a machine that is not needed is parked or deleted.
import type { Terms } from "../../model/ledger.ts";
import type { Leaving } from "../facts/counts.ts";
import type { Facts, Machine } from "../facts/facts.ts";
import { warmPool } from "../facts/parked.ts";
import type { Proposal } from "./removal.ts";

export function parkOrDelete(
  { abilities }: Facts,
  machines: readonly Machine[],
  why: Omit<Terms, "action">,
): Proposal[] {
  // Where only AKS can park, and it cannot be told which node, a machine that we name is deleted.
  const parks = abilities.mode === "Deallocate" && abilities.parkingObstacle?.reason !== "AksManaged";
  const entry: Terms = { ...why, action: parks ? "Deallocate" : "Delete" };
  return machines.map((machine) => ({ machine, entry, orDelete: parks }));
}

/** A delete lapses when the machine could be parked after all. */
export function parkableInstead(facts: Facts, { entry }: Leaving): string | undefined {
  const { abilities, policy } = facts;
  if (entry.action !== "Delete" || abilities.mode !== "Deallocate" || abilities.parkingObstacle) return undefined;
  const hasRoom = policy.parkedMax === Infinity || (policy.parkedMax > 0 && warmPool(facts).length < policy.parkedMax);
  return hasRoom ? "it can now be parked instead." : undefined;
}
