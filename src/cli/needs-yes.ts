// Which `scale` and `apply` a script must confirm with --yes if they delete machines; whether they do is the preview's to say.
// Scripts rely on every other request going through, also when no preview can be had, so these conditions must not widen.
import { wantedProperties } from "../model/agent-pool/rules.ts";
import { resourceOf } from "../model/resource-id.ts";
import { policyOf } from "../model/spec/policy.ts";
import type { PoolSpec } from "../model/spec/schema.ts";
import type { PoolView } from "../model/views.ts";

/** The count is below the pool's machines, by more than its spec lets it park. */
export function scaleNeedsYes({ spec, status: { counts } }: PoolView, count: number): boolean {
  const room = modeOf(spec) === "Deallocate" ? Math.max(policyOf(spec).parkedMax - counts.parked, 0) : 0;
  return spec.scaleIn !== "OnRequest" && count + room < counts.running + counts.starting + counts.unknown;
}

export function applyNeedsYes(spec: PoolSpec, stored: ReadonlyMap<string, PoolView>): boolean {
  const pool = stored.get(spec.name);
  const replaced = spec.replaces === pool?.spec.replaces ? undefined : stored.get(spec.replaces ?? "");
  if (replaced && Object.values(replaced.status.counts).some((machines) => machines > 0)) return true;
  return pool !== undefined && (lowersCount(pool, spec) || tightensParking(pool, spec) || lowersMaxAge(spec, pool));
}

function lowersCount(pool: PoolView, spec: PoolSpec): boolean {
  const { spec: was, status } = pool;
  const changed = (["desired", "max"] as const).filter((field) => spec.capacity?.[field] !== was.capacity?.[field]);
  const endsHold = (was.suspended && !spec.suspended) || (was.scaleIn === "OnRequest" && spec.scaleIn !== "OnRequest");
  return [...changed.map((field) => spec.capacity?.[field]), endsHold && status.target].some(
    (count) => typeof count === "number" && scaleNeedsYes({ ...pool, spec }, count),
  );
}

function tightensParking({ spec: stored, status: { counts } }: PoolView, spec: PoolSpec): boolean {
  const isAgentPool = resourceOf(spec).kind === "agentPool";
  if (isAgentPool && modeOf(spec) === "Delete" && modeOf(stored) !== "Delete") return counts.parked > 0;
  const { parkedMax } = policyOf(spec);
  return parkedMax !== policyOf(stored).parkedMax && counts.parked > parkedMax;
}

/** No preview clears this, since a preview leaves out the machines that reach the age later. */
export function lowersMaxAge(spec: PoolSpec, pool: PoolView | undefined): boolean {
  if (!pool || pool.status.counts.parked === 0) return false;
  return policyOf(spec).parkedMaxAgeMs < policyOf(pool.spec).parkedMaxAgeMs;
}

function modeOf(spec: PoolSpec): unknown {
  return wantedProperties(spec).scaleDownMode;
}
