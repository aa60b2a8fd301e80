import { groupBy } from "../../model/collections.ts";
import { describeFailure, type Read } from "../../model/failure.ts";
import type { ManagedCluster, ScaleSet } from "../../model/observation.ts";
import type { Azure } from "../../model/ports/azure.ts";
import { isInScope, type Scope } from "../../model/resource-id.ts";
import { allows, scopeId } from "../../model/rights.ts";
import { type GraphRows, NO_MACHINES } from "../../model/sweep.ts";
import { agentPoolNameOf } from "../../model/tags.ts";
import { Failure } from "../failure.ts";
import {
  describeAgentPool,
  describeScaleSet,
  describeSetWithoutSize,
  NO_SURROUNDINGS,
  type SetSurroundings,
} from "./describe.ts";
import type { Discovery } from "./pool.ts";

type Reader = Pick<Azure, "listScaleSets" | "listClusters" | "readGraph" | "listPermissions">;

const READ_SETTINGS = "Microsoft.Insights/autoscalesettings/read";

/** A few lists and Resource Graph queries, however many pools there are. */
export async function discoverLive(azure: Reader, scope: Scope): Promise<Discovery> {
  const unknown: string[] = [];
  const known = <T>(what: string, read: Read<T>): T | undefined => {
    if (!read.ok) unknown.push(`${what} are unknown. ${describeFailure(read.failure)}`);
    return read.ok ? read.value : undefined;
  };

  const [setList, clusterList] = await Promise.all([azure.listScaleSets(scope), azure.listClusters(scope)]);
  if (!setList.ok && !clusterList.ok) {
    const code = setList.failure.kind === "notFound" ? "NotFound" : "AzureUnavailable";
    throw new Failure(code, `Cannot read ${scopeId(scope)}. ${describeFailure(setList.failure)}`);
  }
  const sets = known("The scale sets", setList) ?? [];
  const clusters = known("The agent pools", clusterList) ?? [];
  const nodeGroups = scope.group ? clusters.flatMap(nodeGroupOf) : [];
  for (const group of nodeGroups)
    sets.push(...(known(`The machines in ${group.group}`, await azure.listScaleSets(group)) ?? []));

  const orchestrations = [...new Set(sets.map(({ orchestration }) => orchestration))];
  const graph = known(
    "Autoscale settings and power states",
    await azure.readGraph([scope, ...nodeGroups], orchestrations),
  );
  const blindness = graph && (await whySettingsMayBeHidden(azure, scope));
  if (blindness) unknown.push(blindness);
  const surroundingsOf = surroundingsIn(graph, !blindness);

  const agentPools = clusters.flatMap((cluster) => {
    const byPool = groupBy(
      sets.filter(({ resource }) => isInScope(resource, nodeGroupOf(cluster))),
      ({ tags }) => agentPoolNameOf(tags),
    );
    return cluster.pools.map((pool) => {
      const [set, another] = byPool.get(pool.resource.name.toLowerCase()) ?? [];
      return set && !another
        ? describeAgentPool(pool, set, surroundingsOf(set))
        : describeAgentPool(pool, undefined, NO_SURROUNDINGS);
    });
  });
  const behindPools = new Set(agentPools.map(({ scaleSetId }) => scaleSetId));
  const ownSets = sets.filter(({ resource }) => isInScope(resource, [scope]) && !behindPools.has(resource.id));
  const withoutSize = graph?.setsWithoutSize?.filter((resource) => isInScope(resource, [scope])) ?? [];
  const scaleSets = ownSets.map((set) => describeScaleSet(set, surroundingsOf(set)));
  return { pools: [...scaleSets, ...withoutSize.map(describeSetWithoutSize), ...agentPools], unknown };
}

function nodeGroupOf({ resource: { subscription }, nodeGroup }: ManagedCluster): Scope[] {
  return nodeGroup ? [{ subscription, group: nodeGroup.toLowerCase() }] : [];
}

/** Resource Graph leaves out what the caller may not read, and a set's autoscale setting may lie in any resource group. */
async function whySettingsMayBeHidden(azure: Reader, { subscription }: Scope): Promise<string | undefined> {
  const permissions = await azure.listPermissions({ subscription });
  if (permissions.ok && allows(permissions.value, READ_SETTINGS)) return undefined;
  const cause = permissions.ok
    ? `your login lacks ${READ_SETTINGS} on the subscription.`
    : `your rights on the subscription cannot be read. ${describeFailure(permissions.failure)}`;
  return `There may be more autoscale settings: ${cause}`;
}

function surroundingsIn(graph: GraphRows | undefined, mayReadSettings: boolean): (set: ScaleSet) => SetSurroundings {
  const shown = new Set(graph?.sets.map(({ resource }) => resource.key));
  const settings = groupBy(graph?.autoscaleSettings ?? [], ({ target }) => target);
  return ({ resource: { key }, orchestration, capacity }) => ({
    // A missing row may mean that the machines are hidden from this login, or too new for Resource Graph.
    power: graph?.power[orchestration]?.get(key) ?? (capacity === 0 ? NO_MACHINES : undefined),
    autoscaleSettings: settings.get(key) ?? [],
    seesAllSettings: mayReadSettings && shown.has(key),
  });
}
