import { isObject } from "./collections.ts";
import { InputError, type Problem } from "./errors.ts";
import { type Path, readDocuments, type SourceDocument } from "./input/documents.ts";
import { type Finding, formatPath, UNKNOWN_FIELD, unknownField } from "./input/fields.ts";
import { nearName } from "./input/suggestions.ts";
import { LIMITS } from "./limits.ts";
import { resourceOf } from "./resource-id.ts";
import { findCycle } from "./spec/links.ts";
import { readSpec } from "./spec/rules.ts";
import type { PoolSpec } from "./spec/schema.ts";
import { listed } from "./wording.ts";

const MOST_PROBLEMS = 100;

interface WrittenPool {
  value: unknown;
  locate(finding: Finding): Problem;
}

/** Reads `{pools: [...]}`, a list of pools, one pool, or several YAML documents of those. All or nothing. */
export function readPoolFile(bytes: Uint8Array, defaults: { name?: string } = {}): PoolSpec[] {
  const documents = readDocuments(bytes);
  if (documents.length === 0) {
    throw new InputError([{ path: "", message: "The file is empty. To declare no pools, write `pools: []`." }]);
  }
  const written = documents.flatMap(poolsOf);
  if (written.length > LIMITS.pools) {
    const message = `has ${written.length} pools, and the limit is ${LIMITS.pools}`;
    throw new InputError([{ path: "pools", message }], "LimitExceeded");
  }
  const specs = new Map<string, PoolSpec>();
  const managers = new Map<string, string>();
  const problems: Problem[] = [];
  for (const { value, locate } of written) {
    const { spec, findings } = readSpec(isObject(value) && !keyIn(value, "name") ? { ...defaults, ...value } : value);
    problems.push(...(findings ?? clashes(spec, specs, managers)).slice(0, MOST_PROBLEMS).map(locate));
    if (problems.length >= MOST_PROBLEMS) break;
    if (spec) {
      specs.set(spec.name, spec);
      managers.set(resourceOf(spec).key, spec.name);
    }
  }
  if (problems.length > 0) throw new InputError(problems);
  return [...specs.values()];
}

function keyIn(object: Record<string, unknown>, name: string): string | undefined {
  return Object.keys(object).find((key) => key.trim().toLowerCase() === name);
}

function poolsOf({ value, lineOf }: SourceDocument): WrittenPool[] {
  const at =
    (...prefix: Path) =>
    ({ path, message }: Finding): Problem => ({
      path: formatPath([...prefix, ...path]),
      line: lineOf([...prefix, ...path]),
      message,
    });
  if (Array.isArray(value)) return value.map((pool, index) => ({ value: pool, locate: at(index) }));
  if (!isObject(value)) return [{ value, locate: at() }];
  const key = keyIn(value, "pools");
  const stray = Object.keys(value).find((other) => other !== key && other !== "$schema");
  // A lone list under another key is a misspelt `pools`, not a pool.
  if (!key && !(stray && Array.isArray(value[stray]) && !keyIn(value, "resourceid"))) return [{ value, locate: at() }];
  if (stray || !key) throw new InputError([at(stray ?? "")({ path: [], message: strayMessage(stray ?? "", key) })]);
  const pools = value[key];
  if (!Array.isArray(pools)) throw new InputError([at(key)({ path: [], message: "must be a list of pools" })]);
  return pools.map((pool, index) => ({ value: pool, locate: at("pools", index) }));
}

function strayMessage(stray: string, poolsKey: string | undefined): string {
  if (poolsKey) return `${UNKNOWN_FIELD} beside "pools". A pool's fields go inside that pool.`;
  return nearName(stray, ["pools"])
    ? unknownField(stray, ["pools"])
    : `${UNKNOWN_FIELD}. A list of pools goes under "pools", and a single pool needs a resourceId.`;
}

function clashes(
  spec: PoolSpec,
  specs: ReadonlyMap<string, PoolSpec>,
  managers: ReadonlyMap<string, string>,
): Finding[] {
  const manager = managers.get(resourceOf(spec).key);
  const cycle = findCycle(spec, specs);
  if (specs.has(spec.name)) return [{ path: ["name"], message: `"${spec.name}" is used twice` }];
  if (manager) return [{ path: ["resourceId"], message: `already belongs to the pool "${manager}"` }];
  return cycle ? [{ path: [], message: cycleMessage(cycle) }] : [];
}

export function cycleMessage(cycle: string[]): string {
  return `fallbackTo and replaces form a cycle: ${listed(cycle, 10)}`;
}
