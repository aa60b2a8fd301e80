// A preview is the planner itself, played pass after pass against an Azure and a cluster that oblige, until all is at rest.
import { groupBy, sum } from "../../model/collections.ts";
import type { ClusterSnapshot } from "../../model/kubernetes/objects.ts";
import type { PlanInput } from "../../model/plan.ts";
import type { PoolSummary } from "../../model/record.ts";
import { linksOf } from "../../model/spec/links.ts";
import { clusterOf, durationOr, policyOf } from "../../model/spec/policy.ts";
import { poolsToTell } from "../peers.ts";
import { clusterDigestsOf } from "../sweep/cluster-digests.ts";
import { DEFAULT_UNNEEDED_TIME, LONGEST_PLANNED_WAIT, shortestPollMs } from "../timing.ts";
import type { PoolForecast } from "./forecast.ts";
import { clusterAfter, NO_NODES } from "./obliging-cluster.ts";
import { asPeer, machinesIn, type PlayedPool, playFirstPass, playNextPass } from "./played-pool.ts";
import { unchangingPeer } from "./unchanging.ts";

/** Draining 1,000 busy nodes, a fifth at a time, takes about 200. */
const MOST_ROUNDS = 500;

export interface Play {
  /** In the order of the inputs. */
  readonly forecasts: readonly PoolForecast[];
  /** False if the passes ran out first. Then the forecasts are only a beginning. */
  readonly atRest: boolean;
  /** Pools that were not played, and that would get a pass for what the played ones did. */
  readonly affected: readonly string[];
}

export interface PlayOptions {
  /** Pools that are no longer there, whatever the inputs' peers say. */
  readonly gone?: readonly string[];
  readonly followsTags?: boolean;
  readonly mostRounds?: number;
}

export function playForward(inputs: readonly PlanInput[], options: PlayOptions = {}): Play {
  const plays = inGroups(inputs).map((group) => playGroup(group, options));
  const byName = new Map(plays.flatMap(({ forecasts }) => forecasts.map((forecast) => [forecast.name, forecast])));
  return {
    forecasts: inputs.flatMap(({ record }) => byName.get(record.spec.name) ?? []),
    atRest: plays.every(({ atRest }) => atRest),
    affected: [...new Set(plays.flatMap(({ affected }) => affected))].filter((name) => !byName.has(name)),
  };
}

/** Pools that name each other or share a cluster are played on one clock. */
function inGroups(inputs: readonly PlanInput[]): PlanInput[][] {
  const tiesOf = ({ record: { spec } }: PlanInput): string[] => {
    const cluster = clusterOf(spec);
    return [spec.name, ...linksOf(spec), ...(cluster ? [`cluster ${cluster}`] : [])];
  };
  const tied = groupBy(
    inputs.flatMap((input) => tiesOf(input).map((tie) => ({ tie, input }))),
    ({ tie }) => tie,
  );
  const left = new Set(inputs);
  const groups: PlanInput[][] = [];
  for (const first of left) {
    const group = new Set([first]);
    for (const member of group) {
      left.delete(member);
      for (const tie of tiesOf(member)) for (const { input } of tied.get(tie) ?? []) group.add(input);
    }
    groups.push([...group]);
  }
  return groups;
}

function playGroup(inputs: readonly PlanInput[], options: PlayOptions): Play {
  const { gone = [], followsTags = true, mostRounds = MOST_ROUNDS } = options;
  const start = Math.max(...inputs.map(({ now }) => now));
  const names = new Set([...gone, ...inputs.map(({ record }) => record.spec.name)]);
  const others = inputs.flatMap(({ peers }) => peers).filter(({ spec }) => !names.has(spec.name));
  const bystanders = [...new Map(others.map((peer) => [peer.spec.name, peer])).values()];
  const peersOf = (own: PoolSummary, played: readonly PoolSummary[]): PoolSummary[] =>
    [...played, ...bystanders].flatMap((peer) => (peer.spec.name === own.spec.name ? [] : unchangingPeer(peer, start)));

  const snapshots = snapshotsIn(inputs);
  const clusters = new Map(snapshots);
  const onCluster = (pool: PlayedPool): PlayedPool => {
    const name = clusterNameOf(pool.input);
    if (!name) return pool;
    const { plan, input } = pool;
    const before = clusters.get(name) ?? NO_NODES;
    const machines = machinesIn(input.observation);
    const after = clusterAfter(before, {
      ...input,
      record: plan.record,
      nodeActions: plan.nodeActions ?? [],
      machines,
    });
    clusters.set(name, after);
    return { ...pool, hasMoved: pool.hasMoved || after.pods !== before.pods };
  };

  const stored = inputs.map(({ record }) => record);
  const pools = inputs.map((input) =>
    onCluster(playFirstPass({ ...input, peers: peersOf(input.record, stored) }, { followsTags })),
  );
  const tickMs = shortestPollMs(inputs[0]?.leaseMs ?? 0);
  const quietMs = Math.max(...stored.map(longestWaitOf));
  let movedAt = start;
  let now = start + tickMs;
  let rounds = 0;
  for (; now <= movedAt + quietMs && rounds < mostRounds; rounds++) {
    for (const [position, pool] of pools.entries()) {
      if (pool.plan.forgotten) continue;
      const peers = peersOf(pool.input.record, pools.filter(({ plan }) => !plan.forgotten).map(asPeer));
      const snapshot = clusters.get(clusterNameOf(pool.input) ?? "");
      pools[position] = onCluster(playNextPass(pool, { now, peers, snapshot }));
    }
    const active = pools.filter(({ plan }) => !plan.forgotten);
    if (active.some(({ hasMoved }) => hasMoved)) movedAt = now;
    const dueAt = Math.min(...active.map(({ plan }) => plan.record.nextLookAt ?? Infinity));
    now = movedAt === now ? now + tickMs : Math.max(now + tickMs, dueAt);
  }

  const after = pools.map(asPeer);
  const told = stored.flatMap((before, position) => poolsToTell(before, after[position] ?? before));
  const sharing = [...snapshots].flatMap(([name, before]) =>
    withOtherDemand(bystanders, name, [stored, before], [after, clusters.get(name) ?? before]),
  );
  const forecasts = pools.map(({ forecast }) => forecast);
  return { forecasts, atRest: rounds < mostRounds, affected: [...told, ...sharing] };
}

function clusterNameOf({ record, cluster }: PlanInput): string | undefined {
  return clusterOf(record.spec) ?? cluster?.name;
}

function snapshotsIn(inputs: readonly PlanInput[]): Map<string, ClusterSnapshot> {
  const read = inputs.flatMap(({ cluster }) =>
    cluster?.snapshot.kind === "read" ? [[cluster.name, cluster.snapshot.value] as const] : [],
  );
  return new Map(read);
}

/** A pool that has done nothing for this long waits for nothing that time alone brings. */
function longestWaitOf({ spec }: PoolSummary): number {
  const { startTimeoutMs, warmUpMs } = policyOf(spec);
  const unneededMs = durationOr(spec.kubernetes?.unneededTime, DEFAULT_UNNEEDED_TIME);
  return sum([LONGEST_PLANNED_WAIT, 2 * startTimeoutMs, warmUpMs, unneededMs]);
}

type ClusterState = readonly [played: readonly PoolSummary[], snapshot: ClusterSnapshot];

/** The autoscaled pools among `bystanders` to which the cluster's pods come to mean something else. */
function withOtherDemand(bystanders: readonly PoolSummary[], cluster: string, ...states: ClusterState[]): string[] {
  const isMember = ({ nodes }: PoolSummary): boolean => nodes?.cluster === cluster;
  const autoscaled = bystanders.filter((peer) => isMember(peer) && peer.spec.kubernetes?.autoscale);
  if (autoscaled.length === 0) return [];
  const [before, after] = states.map(
    ([played, value]) => clusterDigestsOf([...played, ...bystanders].filter(isMember), { kind: "read", value }).digests,
  );
  return autoscaled.map(({ spec }) => spec.name).filter((name) => before?.[name] !== after?.[name]);
}
