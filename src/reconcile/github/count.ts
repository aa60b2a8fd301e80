// A pool's work is the number of job rows that count for it. It is counted anew each time, so it cannot drift.
import type { SourceAnswer, WorkReading } from "../../model/demand.ts";
import { messageOf, StorageError } from "../../model/errors.ts";
import { type AccountPolling, accountOf } from "../../model/github-jobs.ts";
import type { ReadServices, Services } from "../../model/ports/services.ts";
import type { PoolSummary } from "../../model/record.ts";
import { WITH_WORK } from "../../model/relations.ts";
import { jobsByPool, withinTimeLimits } from "../../plan/demand/jobs.ts";
import { READING_LASTS } from "../source-log.ts";
import { accountsServedBy, type ServedAccount, scopeOfPool } from "./accounts.ts";
import { whyBehind } from "./pace.ts";
import { PollingTick } from "./poll.ts";

export async function countJobs(
  { store, clock, settings }: ReadServices,
  { name, pools, scopes }: ServedAccount,
  polling: AccountPolling | undefined,
): Promise<Map<PoolSummary, WorkReading>> {
  // Before the rows are read, so that of two counts the later one has all that the earlier one had.
  const at = clock.now();
  const byPool = jobsByPool(pools, withinTimeLimits(await store.jobs.open(name), at));
  const behind = new Map(scopes.map((scope) => [scope, settings.githubProblem ?? whyBehind(polling, scope, at)]));
  const readingOf = (pool: PoolSummary): WorkReading => ({
    work: byPool.get(pool.spec.name)?.length ?? 0,
    at,
    expiresAt: at + READING_LASTS,
    partialBecause: behind.get(scopeOfPool(pool)),
  });
  return new Map(pools.map((pool) => [pool, readingOf(pool)]));
}

/** What the timer will count once this spec is stored. Nothing is known of an account that has not been polled. */
export async function countJobsAhead(services: ReadServices, pool: PoolSummary): Promise<WorkReading | undefined> {
  const { pools, jobs } = services.store;
  const polling = await jobs.polling(accountOf(scopeOfPool(pool)));
  if (!polling) return undefined;
  const others = await pools.named((await pools.namesLinkedTo(WITH_WORK)).filter((name) => name !== pool.spec.name));
  const [account] = accountsServedBy([pool, ...others.pools]);
  return account && (await countJobs(services, account, polling)).get(pool);
}

/** For the timer. */
export async function pollAndCountJobs(
  services: Services,
  account: ServedAccount,
): Promise<Map<PoolSummary, SourceAnswer>> {
  const { jobs } = services.store;
  try {
    const [stored, rows] = await Promise.all([jobs.polling(account.name), jobs.open(account.name)]);
    const polling = await new PollingTick(services, account, stored).run(rows);
    if (polling !== stored) await jobs.setPolling(account.name, polling);
    return await countJobs(services, account, polling);
  } catch (error) {
    const problem = `Its jobs cannot be counted. ${messageOf(error)}`;
    if (!(error instanceof StorageError)) services.log({ event: "warning", message: `${account.name}: ${problem}` });
    return new Map(account.pools.map((pool) => [pool, { problem }]));
  }
}
