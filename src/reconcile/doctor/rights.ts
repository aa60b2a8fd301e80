import type { Check } from "../../model/diagnosis.ts";
import type { ManagedCluster } from "../../model/observation.ts";
import type { Azure } from "../../model/ports/azure.ts";
import { isInScope, type Scope } from "../../model/resource-id.ts";
import { allows, RIGHTS, scopeId } from "../../model/rights.ts";
import type { Settings } from "../../model/settings.ts";
import { checkNeeds, type Need, type PermissionsOn, permissionsFrom } from "./needs.ts";

const ASSIGN =
  "Deploy the templates again, or assign a role with these actions there. A new role can take minutes to apply.";

/** The rights that follow from the settings alone, whichever pools there are. */
export async function checkRights(
  azure: Pick<Azure, "listPermissions" | "listClusters">,
  { scopes, observeOnly }: Settings,
): Promise<Check[]> {
  const managing = observeOnly
    ? { purpose: "observe pools", actions: RIGHTS.read }
    : { purpose: "manage pools", actions: [...RIGHTS.read, ...RIGHTS.write] };
  const permissionsOn = permissionsFrom(azure);
  const checks = await checkNeeds(permissionsOn, [
    ...scopes.map((scope) => ({ scope, ...managing, remedy: ASSIGN })),
    ...[...new Set(scopes.map(({ subscription }) => subscription))].flatMap(needsOfSubscription),
  ]);
  for (const scope of scopes) {
    // A scope that cannot be listed has failed its own check.
    const listing = await azure.listClusters(scope);
    const clusters = listing.ok ? listing.value : [];
    const nodeGroups = clusters.flatMap((cluster) => needsOfNodeGroup(cluster, scopes));
    checks.push(...(await checkNeeds(permissionsOn, nodeGroups)));
    checks.push(...(await warnOfAdminKeys(permissionsOn, scope, clusters)));
  }
  return checks;
}

function needsOfSubscription(subscription: string): Need[] {
  const scope = { subscription };
  return [
    { scope, purpose: "follow operations and look up machine sizes", actions: RIGHTS.subscription, remedy: ASSIGN },
    {
      scope,
      purpose: "find the scale sets that Azure Monitor autoscale manages",
      actions: RIGHTS.autoscale,
      optional: true,
      remedy: `Without it, such a scaler is noticed only once it undoes a change. ${ASSIGN}`,
    },
  ];
}

function needsOfNodeGroup({ resource, nodeGroup, nodeGroupLocked }: ManagedCluster, scopes: Scope[]): Need[] {
  const scope = { subscription: resource.subscription, group: nodeGroup };
  if (isInScope(scope, scopes)) return [];
  const how = nodeGroupLocked
    ? "assign a role with these actions on the subscription. The node group is locked, and probably refuses a role assignment, so leave it out of POOLKEEPER_NODE_GROUPS"
    : `add ${scopeId(scope)} to POOLKEEPER_NODE_GROUPS and deploy again`;
  const remedy = `If poolkeeper is to manage the cluster ${resource.name}, ${how}.`;
  return [{ scope, purpose: "read the nodes of agent pools", actions: RIGHTS.read, optional: true, remedy }];
}

async function warnOfAdminKeys(
  permissionsOn: PermissionsOn,
  scope: Scope,
  clusters: ManagedCluster[],
): Promise<Check[]> {
  const permissions = await permissionsOn(scope);
  if (!permissions.ok || !RIGHTS.clusterAccess.some((action) => allows(permissions.value, action))) return [];
  return clusters
    .filter(({ hasEntraId }) => !hasEntraId)
    .map(({ resource }) => ({
      subject: `rights on ${resource.id}`,
      status: "warning",
      message:
        "The cluster has no Entra ID, so the kubeconfig that this identity may fetch holds an administrator's key.",
      remedy: "Turn on Entra ID, or set POOLKEEPER_CLUSTER_ACCESS=false if no pool reads an AKS cluster's Nodes.",
    }));
}
