import { sameJson } from "../../model/collections.ts";
import { linksOf } from "../../model/spec/links.ts";
import type { PoolSpec } from "../../model/spec/schema.ts";
import type { PoolView } from "../../model/views.ts";
import { listed } from "../../model/wording.ts";
import { type Client, connect, poolRoute } from "../client.ts";
import { confirm } from "../confirm.ts";
import type { ConfirmOptions, GlobalOptions, WaitOptions } from "../definitions/options.ts";
import { deletionsByReplacing, deletionsBySpec } from "../deletions.ts";
import { Failure } from "../failure.ts";
import { readPools } from "../input-file.ts";
import { poolsNoLongerDeclared } from "../prune.ts";
import { aligned } from "../render/table.ts";
import { print, progress } from "../terminal.ts";
import { waitUntilReady } from "../wait.ts";

type ApplyOptions = GlobalOptions & WaitOptions & ConfirmOptions & { file: string; prune?: string };

interface Result {
  name: string;
  result: "created" | "changed" | "unchanged" | "forgotten";
}

export async function apply(options: ApplyOptions): Promise<void> {
  const { bytes, specs } = await readPools(options.file);
  const client = connect(options);
  await client.call("POST", "validate", { body: bytes, repeatable: true });
  const { items: pools } = await client.list<PoolView>("pools", "pools");
  const stored = new Map(pools.map((pool) => [pool.name, pool]));
  const pruned = poolsNoLongerDeclared(pools, specs, options.prune);
  const known = new Set([...stored.keys(), ...specs.map(({ name }) => name)]);
  for (const { name, fallbackTo } of specs) {
    if (fallbackTo && (!known.has(fallbackTo) || pruned.includes(fallbackTo)))
      progress(`Warning: "${name}" falls back to "${fallbackTo}", and no pool has that name.`);
  }
  const deletions = specs.flatMap((spec) => {
    const pool = stored.get(spec.name);
    return [...(pool ? deletionsBySpec(pool, spec) : []), ...deletionsByReplacing(spec, stored)];
  });
  await confirm([...deletions, ...pruned.map((name) => `This stops managing pool "${name}".`)], options);

  const results = await store(client, referredToFirst(specs), stored, pruned);
  const names = specs.map(({ name }) => name);
  if (options.wait) await waitUntilReady(client, names, options);
  print(options, { pools: results }, ({ pools }) =>
    pools.length > 0 ? aligned(pools.map(({ name, result }) => [name, result])) : ["The file declares no pools."],
  );
}

async function store(
  client: Client,
  specs: PoolSpec[],
  stored: Map<string, PoolView>,
  pruned: string[],
): Promise<Result[]> {
  const results: Result[] = [];
  try {
    for (const spec of specs) {
      const before = stored.get(spec.name)?.spec;
      await client.call("PUT", poolRoute(spec.name), { body: spec, repeatable: true });
      results.push({ name: spec.name, result: !before ? "created" : sameJson(before, spec) ? "unchanged" : "changed" });
    }
    for (const name of pruned) {
      await client.call("DELETE", poolRoute(name));
      results.push({ name, result: "forgotten" });
    }
    return results;
  } catch (error) {
    if (!(error instanceof Failure) || results.length === 0) throw error;
    const done = listed(
      results.map(({ name }) => name),
      20,
    );
    throw new Failure(error.code, `${error.message}\nAlready applied: ${done}. Applying the file again is safe.`, {
      pools: results,
    });
  }
}

/** Orders pools so that each comes after those that it names. A valid file has no cycle. */
function referredToFirst(specs: PoolSpec[]): PoolSpec[] {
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
