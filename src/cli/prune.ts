import type { PoolSpec } from "../model/spec/schema.ts";
import type { PoolView } from "../model/views.ts";

/** The names of the owner's stored pools that the file lacks. A pool that its tags declare is in no file, and stays. */
export function poolsNoLongerDeclared(stored: PoolView[], specs: PoolSpec[], owner: string | undefined): string[] {
  if (owner === undefined) return [];
  const declared = new Set(specs.map(({ name }) => name));
  return stored
    .filter(({ name, spec, status }) => status.source === "applied" && spec.owner === owner && !declared.has(name))
    .map(({ name }) => name);
}
