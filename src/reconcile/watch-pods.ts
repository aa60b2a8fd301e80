import { groupBy } from "../model/collections.ts";
import { digest } from "../model/digest.ts";
import { messageOf } from "../model/errors.ts";
import type { Services } from "../model/ports/services.ts";
import type { PoolSummary } from "../model/record.ts";
import { WITH_NODES } from "../model/relations.ts";
import { clusterOf } from "../model/spec/policy.ts";
import { type Instant, MINUTE, SECOND } from "../model/time.ts";
import { clusterDigestsOf } from "../plan/sweep/cluster-digests.ts";

export const POD_WATCH_INTERVAL = 10 * SECOND;
/** Nodes that turn idle or unready are noticed within this long. */
const FULL_READ_INTERVAL = MINUTE;
const READ_TIMEOUT = 30 * SECOND;

/** One cheap look at each cluster, with no ARM call. It only queues passes, and only for pools that have news. */
export async function watchPods(services: Services): Promise<void> {
  // A pool that no pass has joined to its cluster is due for one anyway.
  const pools = (await services.store.pools.linkedTo(WITH_NODES)).filter(
    ({ spec, nodes }) => nodes?.cluster === clusterOf(spec),
  );
  const watches = [...groupBy(pools, ({ nodes }) => nodes?.cluster ?? "")].map(([name, members]) =>
    watchCluster(services, name, members).catch((error: unknown) => {
      services.log({ event: "warning", message: `The look at the cluster ${name} failed. ${messageOf(error)}` });
    }),
  );
  await Promise.all(watches);
}

async function watchCluster({ cluster, store, clock }: Services, name: string, pools: PoolSummary[]): Promise<void> {
  const last = await store.clusters.watch(name);
  const autoscales = pools.some(({ spec }) => spec.kubernetes?.autoscale);
  const waiting = autoscales
    ? await clock.within(POD_WATCH_INTERVAL, (signal) => cluster(name).pendingPods(signal))
    : undefined;
  const pods = waiting?.kind === "read" ? waiting.value : [];
  // While pods wait, a pool that runs out of room is news for the others.
  const pending = digest([waiting?.kind, pods, pods.length > 0 && pools.map(({ nodes }) => nodes?.offer.headroom)]);
  // What a pass saw may be over before the next full read, which would then find no news.
  const isRecent = (at: Instant): boolean =>
    clock.now() < at + FULL_READ_INTERVAL && pools.every(({ report }) => (report.observedAt ?? 0) <= at);
  if (last?.pending === pending && isRecent(last.readAt)) return;

  const readAt = clock.now();
  const reading = await clock.within(READ_TIMEOUT, (signal) => cluster(name).read(signal));
  const { digests, outdated } = clusterDigestsOf(pools, reading);
  for (const [pool, seen] of Object.entries(digests)) {
    const isNewlyOutdated = pool in outdated && outdated[pool] !== last?.outdated?.[pool];
    if (seen !== last?.digests[pool] || isNewlyOutdated) await store.looks.request({ kind: "pass", pool });
  }
  await store.clusters.setWatch(name, { pending, readAt, digests, outdated });
}
