import { renderCluster } from "../../sandbox/aks/render.ts";
import { grants } from "../../sandbox/arm/gateway.ts";
import { type ArmCall, dig, type Json, refuse } from "../../sandbox/arm/protocol.ts";
import type { ScaleSetState } from "../../sandbox/compute/model.ts";
import type { GraphIndex } from "./graph-index.ts";

export type GraphRow = Json & { id: string };

const scopeFilter =
  /\| where subscriptionId in~ \(([^|]*?)\) or strcat\(subscriptionId, '\/', (?:resourceGroup|targetGroup)\) in~ \(([^|]*)\) \|/;
const laterOwnersFilter = /\| where strcmp\(owner, '([^']*)'\) > 0 \|/;

const powerSummary = `
  | extend power = tostring(properties.extended.instanceView.powerState.code)
  | summarize total = count(), running = countif(power =~ 'PowerState/running'),
      deallocated = countif(power =~ 'PowerState/deallocated') by id = owner
  | order by id asc`;

/** The sandbox has no KQL engine. It knows these queries word for word, so that a changed one cannot pass unseen. */
const known = new Map<string, (index: GraphIndex, call: ArmCall) => GraphRow[]>([
  [
    oneLine(`resources
      | where type in~ ('microsoft.compute/virtualmachinescalesets', 'microsoft.containerservice/managedclusters')
          or (type =~ 'microsoft.insights/autoscalesettings'
            and tostring(properties.targetResourceUri) contains '/virtualMachineScaleSets/')
      | extend target = tostring(properties.targetResourceUri)
      | extend targetGroup = iff(isempty(target), resourceGroup, tostring(split(target, '/')[4]))
      | project id, capacity = toint(sku.capacity), tags, nodeGroup = tostring(properties.nodeResourceGroup),
          profiles = properties.agentPoolProfiles, target, enabled = tostring(properties.enabled)
      | order by id asc`),
    (index, call) => [...setRows(index), ...clusterRows(index, call), ...autoscaleRows(index, call)],
  ],
  [
    oneLine(`computeresources
      | where type =~ 'microsoft.compute/virtualmachinescalesets/virtualmachines'
      | extend owner = tolower(strcat_array(array_slice(split(id, '/'), 0, 8), '/')) ${powerSummary}`),
    (index) => powerRows(index, "Uniform"),
  ],
  [
    oneLine(`resources
      | where type =~ 'microsoft.compute/virtualmachines' and isnotempty(properties.virtualMachineScaleSet.id)
      | extend owner = tolower(tostring(properties.virtualMachineScaleSet.id)) ${powerSummary}`),
    (index) => powerRows(index, "Flexible"),
  ],
]);

function oneLine(query: string): string {
  return query.replace(/\s+/g, " ").trim();
}

/** Every row of a query, in its order. */
export function rowsOf(index: GraphIndex, call: ArmCall, subscriptions: ReadonlySet<string>): GraphRow[] {
  const query = oneLine(String(call.body.query));
  const [filter = "", whole, groups] = scopeFilter.exec(query) ?? [];
  const [, after = ""] = laterOwnersFilter.exec(query) ?? [];
  const answer = known.get(query.replace(scopeFilter, "|").replace(laterOwnersFilter, "|"));
  if (!answer) refuse(400, "BadRequest", "The sandbox does not simulate this query.");
  const scopes = new Set([...`${whole} ${groups}`.toLowerCase().matchAll(/'([^']*)'/g)].map(([, scope]) => scope));
  const asked = ({ id, target }: GraphRow): boolean => {
    const place = filter.includes("targetGroup") && target ? String(target) : id;
    const [, , subscription = "", , group] = place.toLowerCase().split("/", 5);
    const inScope = whole === undefined || scopes.has(subscription) || scopes.has(`${subscription}/${group}`);
    return inScope && subscriptions.has(subscription) && id > after;
  };
  return answer(index, call)
    .filter(asked)
    .sort((a, b) => (a.id < b.id ? -1 : 1));
}

function setRows({ sets }: GraphIndex): GraphRow[] {
  return [...sets.values()].map(({ id, capacity, standbyInCapacity, tags }) => ({
    id,
    capacity: capacity + standbyInCapacity,
    tags: Object.keys(tags).length > 0 ? tags : null,
    nodeGroup: "",
    profiles: null,
    target: "",
    enabled: "",
  }));
}

function clusterRows(index: GraphIndex, call: ArmCall): GraphRow[] {
  return call.world.clusters.under("").map((cluster) => {
    const pools = [...cluster.pools.values()].flatMap((pool) => {
      const state = index.pools.get(pool.history.current.id);
      return state ? { pool, state } : [];
    });
    const { id, properties } = renderCluster(call, cluster, pools);
    const [nodeGroup, profiles] = [dig(properties, "nodeResourceGroup"), dig(properties, "agentPoolProfiles")];
    return { id: String(id), capacity: null, tags: null, nodeGroup, profiles, target: "", enabled: "" };
  });
}

function autoscaleRows({ autoscaleSettings }: GraphIndex, { world }: ArmCall): GraphRow[] {
  const mayRead = world.allowedActions?.some((action) => grants(action, "Microsoft.Insights/autoscalesettings/read"));
  if (mayRead === false) return [];
  return [...autoscaleSettings.values()].map(({ id, target, enabled }) => ({
    id,
    capacity: null,
    tags: null,
    nodeGroup: "",
    profiles: null,
    target,
    enabled: String(enabled),
  }));
}

function powerRows({ sets, machines }: GraphIndex, mode: ScaleSetState["mode"]): GraphRow[] {
  return [...machines]
    .filter(([setId]) => sets.get(setId)?.mode === mode)
    .map(([setId, members]) => {
      const row = { id: setId.toLowerCase(), total: members.size, running: 0, deallocated: 0 };
      for (const { power } of members.values()) if (power === "running" || power === "deallocated") row[power]++;
      return row;
    });
}
