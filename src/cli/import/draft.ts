import { groupBy } from "../../model/collections.ts";
import { digest } from "../../model/digest.ts";
import { InputError } from "../../model/errors.ts";
import { toProblem } from "../../model/input/fields.ts";
import { LIMITS } from "../../model/limits.ts";
import type { PoolId } from "../../model/resource-id.ts";
import { readSpec } from "../../model/spec/rules.ts";
import type { PoolSpec } from "../../model/spec/schema.ts";

/** Something in the source that the pool file lacks. */
export interface LeftOut {
  field: string;
  reason: string;
}

/** A pool on its way into the file. Without `spec`, the whole pool is left out. */
export interface ImportedSpec {
  resource: PoolId;
  spec?: Record<string, unknown>;
  leftOut: LeftOut[];
}

export interface Imported {
  pools: PoolSpec[];
  notes: string[];
}

/** Names the drafts and reads them as `validate` would, so that what is printed is always a valid pool file. */
export function finishImport(drafts: readonly ImportedSpec[]): Imported {
  if (drafts.length > LIMITS.pools) {
    const message = `The input has ${drafts.length} pools, and the limit is ${LIMITS.pools}.`;
    throw new InputError([{ path: "", message }], "LimitExceeded");
  }
  const [twice] = [...groupBy(drafts, ({ resource }) => resource.key).values()].find((same) => same.length > 1) ?? [];
  if (twice) throw new InputError([{ path: "", message: `The input describes ${twice.resource.id} twice.` }]);

  const nameOf = namer(drafts.map(({ resource }) => resource));
  const pools = drafts.flatMap(({ resource, spec }) => {
    if (!spec) return [];
    const name = nameOf(resource);
    const { spec: pool, findings } = readSpec({ name, resourceId: resource.id, ...spec });
    if (pool) return [pool];
    throw new InputError(findings.map(({ path, message }) => toProblem({ path: [name, ...path], message })));
  });
  const notes = drafts.flatMap(({ resource, leftOut }) =>
    leftOut.map(({ field, reason }) => `${nameOf(resource)}: left out ${field}: ${reason}`),
  );
  return { pools, notes };
}

/** The shortest name that no other pool has: its own, then with its cluster's, then with a digest of its id. */
function namer(resources: readonly PoolId[]): (resource: PoolId) => string {
  const tidy = (text: string): string =>
    text
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, "-")
      .slice(0, 63);
  const own = (resource: PoolId): string => tidy(resource.name);
  const long = (resource: PoolId): string =>
    tidy(`${resource.kind === "agentPool" ? resource.cluster.name : resource.group}-${resource.name}`);
  const choices = [own, long].map((naming) => ({ naming, users: groupBy(resources, naming) }));
  return (resource) =>
    choices.find(({ naming, users }) => users.get(naming(resource))?.length === 1)?.naming(resource) ??
    `${long(resource).slice(0, 54)}-${digest(resource.key).slice(0, 8)}`;
}
