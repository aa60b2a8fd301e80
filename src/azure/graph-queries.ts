import type { Orchestration } from "../model/observation.ts";
import type { Scope } from "../model/resource-id.ts";

/** Sets, clusters and the autoscale settings of sets. A setting is in scope if its set is, wherever it lies itself. */
export function resourcesQuery(scopes: readonly Scope[]): string {
  return `resources
| where type in~ ('microsoft.compute/virtualmachinescalesets', 'microsoft.containerservice/managedclusters')
    or (type =~ 'microsoft.insights/autoscalesettings'
      and tostring(properties.targetResourceUri) contains '/virtualMachineScaleSets/')
| extend target = tostring(properties.targetResourceUri)
| extend targetGroup = iff(isempty(target), resourceGroup, tostring(split(target, '/')[4]))${within(scopes, "targetGroup")}
| project id, capacity = toint(sku.capacity), tags, nodeGroup = tostring(properties.nodeResourceGroup),
    profiles = properties.agentPoolProfiles, target, enabled = tostring(properties.enabled)
| order by id asc`;
}

/** The two kinds of machine are in different tables, and a union across tables is not documented to work. */
const MACHINES = {
  Uniform: {
    table: "computeresources",
    filter: "type =~ 'microsoft.compute/virtualmachinescalesets/virtualmachines'",
    owner: "strcat_array(array_slice(split(id, '/'), 0, 8), '/')",
  },
  Flexible: {
    table: "resources",
    filter: "type =~ 'microsoft.compute/virtualmachines' and isnotempty(properties.virtualMachineScaleSet.id)",
    owner: "tostring(properties.virtualMachineScaleSet.id)",
  },
};

/** One row for each set whose key sorts after `after`, however many machines it has. Paging needs a column called `id`. */
export function powerQuery(scopes: readonly Scope[], orchestration: Orchestration, after?: string): string {
  const { table, filter, owner } = MACHINES[orchestration];
  const later = after ? `\n| where strcmp(owner, ${literals([after])}) > 0` : "";
  return `${table}${within(scopes, "resourceGroup")}
| where ${filter}
| extend owner = tolower(${owner})${later}
| extend power = tostring(properties.extended.instanceView.powerState.code)
| summarize total = count(), running = countif(power =~ 'PowerState/running'),
    deallocated = countif(power =~ 'PowerState/deallocated') by id = owner
| order by id asc`;
}

/** The request names the subscriptions, so only resource groups call for a filter. */
function within(scopes: readonly Scope[], groupColumn: string): string {
  const groups = scopes.flatMap(({ subscription, group }) => (group ? `${subscription}/${group}` : []));
  const whole = scopes.flatMap(({ subscription, group }) => (group ? [] : subscription));
  if (groups.length === 0) return "";
  return `\n| where subscriptionId in~ (${literals(whole)}) or strcat(subscriptionId, '/', ${groupColumn}) in~ (${literals(groups)})`;
}

/** KQL has no empty list, so that becomes a name that nothing has. */
function literals(texts: readonly string[]): string {
  return texts.map((text) => `'${text.replace(/['\\]/g, "\\$&").replace(/\s/g, " ")}'`).join(", ") || "''";
}
