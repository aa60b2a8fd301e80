import { linksOf } from "../model/spec/links.ts";
import type { PoolSpec } from "../model/spec/schema.ts";

/** Orders pools so that each comes after those that it names. A valid file has no cycle. */
export function referredToFirst(specs: readonly PoolSpec[]): PoolSpec[] {
  const waiting = new Map(specs.map((spec) => [spec.name, spec]));
  const ordered: PoolSpec[] = [];
  for (let round = 0; round < specs.length && waiting.size > 0; round++) {
    for (const spec of waiting.values()) {
      if (linksOf(spec).some((name) => waiting.has(name))) continue;
      ordered.push(spec);
      waiting.delete(spec.name);
    }
  }
  return ordered;
}
