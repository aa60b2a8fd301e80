import { type Breaker, type Difference, WRITES_BEFORE_GIVING_UP } from "../../../model/agent-pool/difference.ts";
import type { RawProperties } from "../../../model/agent-pool/field.ts";
import { sameJson } from "../../../model/collections.ts";
import { writable } from "./diff.ts";

// Something else may undo a write every time: a policy, another tool, or AKS spelling a value in a way that we don't
// know. The breaker ends that loop for the one field, whatever its cause.

type WrittenValue = Pick<Difference, "field" | "wanted">;

function sameAim(a: WrittenValue, b: WrittenValue): boolean {
  return a.field === b.field && sameJson(a.wanted, b.wanted);
}

function writesFor(breaker: Breaker, aim: WrittenValue): number {
  return breaker.find((entry) => sameAim(entry, aim))?.writes ?? 0;
}

/** After a write has succeeded: counts it against each difference that it was meant to mend. */
export function countWrite(breaker: Breaker, written: readonly Difference[]): Breaker {
  const aims = writable(written);
  return [
    ...breaker.filter((entry) => !aims.some(({ field }) => field === entry.field)),
    ...aims.map((aim) => ({ field: aim.field, wanted: aim.wanted, writes: writesFor(breaker, aim) + 1 })),
  ];
}

/** After a read: forgets each difference that is gone, or whose wanted value has changed. */
export function forgetMended(breaker: Breaker, differences: readonly Difference[], live: RawProperties): Breaker {
  // A busy pool echoes what it was sent, which shows nothing about what will last.
  if (live.provisioningState !== "Succeeded") return breaker;
  return breaker.filter((entry) => differences.some((difference) => sameAim(entry, difference)));
}

export function applyBreaker(differences: readonly Difference[], breaker: Breaker): Difference[] {
  return differences.map((difference) =>
    difference.change === "InPlace" && writesFor(breaker, difference) >= WRITES_BEFORE_GIVING_UP
      ? { ...difference, change: "GivenUp" }
      : difference,
  );
}
