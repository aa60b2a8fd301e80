import type { PoolSpec } from "../../model/spec/schema.ts";
import type { PoolView } from "../../model/views.ts";
import { connect } from "../client.ts";
import type { GlobalOptions } from "../definitions/options.ts";
import { EXIT } from "../exit-codes.ts";
import { Failure } from "../failure.ts";
import { readPools } from "../input-file.ts";
import { type Preview, previewOf } from "../preview.ts";
import { poolsNoLongerDeclared } from "../prune.ts";
import { type PlanReport, renderPlan } from "../render/plan.ts";
import { print } from "../terminal.ts";
import { forgetting } from "./forget.ts";

type PlanOptions = GlobalOptions & { file: string; prune?: string; exitCode?: boolean };

export async function planCommand(options: PlanOptions): Promise<void> {
  const { bytes, specs } = await readPools(options.file, { forApp: options.url !== undefined });
  // An empty address is a mistake in a script, and no wish to read Azure directly.
  const report =
    options.url === undefined ? await planDirectly(specs, options) : await planThroughApp(bytes, specs, options);
  print(options, report, renderPlan);
  const changed = report.plans.some(({ spec, diff }) => spec === "new" || spec === "changed" || diff.length > 0);
  if (options.exitCode && (changed || report.pruned.length > 0)) process.exitCode = EXIT.changesPlanned;
}

async function planThroughApp(bytes: Uint8Array, specs: PoolSpec[], options: PlanOptions): Promise<PlanReport> {
  const client = connect(options);
  const call = { body: bytes, repeatable: true };
  const { plans, previews } = await client.call<Pick<PlanReport, "plans" | "previews">>("POST", "plan", call);
  const stored = options.prune === undefined ? [] : (await client.list<PoolView>("pools", "pools")).items;
  const pruned = poolsNoLongerDeclared(stored, specs, options.prune);
  const prunedPreviews: Preview[] = [];
  for (const name of pruned) prunedPreviews.push(await previewOf(client, { ...forgetting(name), followsOthers: true }));
  return { plans, previews, pruned, prunedPreviews, storedState: true };
}

async function planDirectly(specs: PoolSpec[], { prune }: PlanOptions): Promise<PlanReport> {
  if (prune !== undefined)
    throw new Failure("NoUrl", "--prune needs the stored pools. Give the app's address with --url.");
  const { planOffline } = await import("../../app/offline.ts");
  return { plans: await planOffline(specs, process.env), pruned: [], storedState: false };
}
