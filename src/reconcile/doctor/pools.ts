import { linkedResourcesOf } from "../../model/agent-pool/linked-resources.ts";
import { groupBy } from "../../model/collections.ts";
import type { Check } from "../../model/diagnosis.ts";
import type { ManagedCluster } from "../../model/observation.ts";
import type { Azure } from "../../model/ports/azure.ts";
import type { PoolSummary } from "../../model/record.ts";
import { resourceOf } from "../../model/resource-id.ts";
import { FURTHER_RIGHTS, parseRoleScope, scopeId } from "../../model/rights.ts";
import { listed, quoted } from "../../model/wording.ts";
import { checkNeeds, type Need, permissionsFrom } from "./needs.ts";

/** Each costs a call, and the caller is waiting. */
const MOST_SCOPES = 100;

/** What the pools' writes take beyond the role on the scopes. */
export async function checkPoolWrites(
  azure: Pick<Azure, "listPermissions">,
  pools: readonly PoolSummary[],
  clusters: readonly ManagedCluster[],
): Promise<Check[]> {
  const linked = needsOfLinkedResources(pools, clusters);
  const needs = [...needsOfFlexibleSets(pools), ...linked.needs];
  const checks = await checkNeeds(permissionsFrom(azure), needs.slice(0, MOST_SCOPES));
  if (needs.length > MOST_SCOPES) {
    const message = `The pools name ${needs.length} resources and groups. Only the first ${MOST_SCOPES} were checked.`;
    checks.push({ subject: "rights", status: "warning", message, remedy: "Watch for pools blocked as Forbidden." });
  }
  return [...checks, ...linked.malformed, ...pools.flatMap((pool) => checkNodeGroupLock(pool, clusters))];
}

/** A Flexible set's machines and network interfaces lie beside it in its group, so that is where the rights count. */
function needsOfFlexibleSets(pools: readonly PoolSummary[]): Need[] {
  const flexible = pools.flatMap(({ spec, fingerprints }) => {
    const { kind, subscription, group } = resourceOf(spec);
    const isFlexible = kind === "scaleSet" && fingerprints?.orchestration === "Flexible";
    return isFlexible ? [{ pool: spec.name, scope: { subscription, group } }] : [];
  });
  return byKey(flexible, ({ scope }) => scopeId(scope)).map(({ first: { scope }, names }) => ({
    scope,
    purpose: `do all that Azure documents for Flexible sets (${names})`,
    actions: FURTHER_RIGHTS.flexible,
    optional: true,
    remedy:
      "Azure may not ask for these. If such a pool is blocked as Forbidden, set POOLKEEPER_FLEXIBLE_RIGHTS=true and deploy again.",
  }));
}

function needsOfLinkedResources(
  pools: readonly PoolSummary[],
  clusters: readonly ManagedCluster[],
): { needs: Need[]; malformed: Check[] } {
  const live = new Map(
    clusters.flatMap((cluster) => cluster.pools).map((pool) => [pool.resource.key, pool.properties]),
  );
  // A write sends the pool as it is, with the spec's properties on top.
  const links = pools.flatMap(({ spec }) =>
    [live.get(resourceOf(spec).key), spec.properties]
      .flatMap((properties) => linkedResourcesOf(properties ?? {}))
      .map((link) => ({ ...link, pool: spec.name })),
  );
  const needs: Need[] = [];
  const malformed: Check[] = [];
  for (const { first, names } of byKey(links, ({ id, action }) => `${id} ${action}`)) {
    const { id, action, isDocumented } = first;
    const scope = parseRoleScope(id);
    if (scope) {
      const purpose = `write the agent pools that name it (${names})`;
      needs.push({
        scope,
        purpose,
        actions: [action],
        optional: !isDocumented,
        remedy: remedyFor(action, isDocumented),
      });
    } else {
      const message = `${quoted(id)} is not the id of a resource, so no right on it was checked.`;
      malformed.push({ subject: `pool ${names}`, status: "warning", message, remedy: "Mend the pool's properties." });
    }
  }
  return { needs, malformed };
}

function remedyFor(action: string, isDocumented: boolean): string {
  if (action.includes("/subnets/")) return "Add this id to POOLKEEPER_NODE_SUBNETS and deploy again.";
  const doubt = isDocumented ? "" : "Azure probably asks for it. ";
  return `${doubt}Assign a role with ${action} there: see docs/rights.md, under What an agent pool names.`;
}

/** One entry for each key, in any letter case, with the names of the pools that share it. */
function byKey<T extends { pool: string }>(items: T[], keyOf: (item: T) => string): { first: T; names: string }[] {
  return [...groupBy(items, (item) => keyOf(item).toLowerCase()).values()].flatMap((group) => {
    const [first] = group;
    return first ? [{ first, names: listed([...new Set(group.map(({ pool }) => pool))]) }] : [];
  });
}

/** A deny assignment shows in no list of permissions, so the cluster's own setting is all there is to go by. */
function checkNodeGroupLock({ spec }: PoolSummary, clusters: readonly ManagedCluster[]): Check[] {
  const pool = resourceOf(spec);
  const isHome = ({ resource, nodeGroup }: ManagedCluster): boolean =>
    pool.kind === "agentPool"
      ? resource.key === pool.cluster.key
      : resource.subscription === pool.subscription && nodeGroup.toLowerCase() === pool.group.toLowerCase();
  const cluster = spec.allowAksManaged ? clusters.find(isHome) : undefined;
  if (!cluster?.nodeGroupLocked) return [];
  return [
    {
      subject: `pool ${spec.name}`,
      // An agent pool's other writes go through AKS.
      status: pool.kind === "agentPool" ? "warning" : "failed",
      message: `It has allowAksManaged, but the node group ${cluster.nodeGroup} is locked, so Azure refuses every write to its scale set.`,
      remedy:
        "Manage it as an agent pool without allowAksManaged, or lift the lock: `az aks update --nrg-lockdown-restriction-level Unrestricted`.",
    },
  ];
}
