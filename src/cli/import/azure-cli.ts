import { type ClusterId, parseResourceId } from "../../model/resource-id.ts";
import { quoted } from "../../model/wording.ts";
import { draftAgentPool } from "./agent-pool.ts";
import type { ImportedSpec } from "./draft.ts";
import { draftListedScaleSet } from "./scale-set.ts";
import { listedScaleSetOf } from "./scale-set-list.ts";
import { at, poolIn, type Source, textAt, without } from "./source.ts";

// az prints a pool's properties beside its id and name, so it has had to rename the `type` among them.
const POOL_TYPE = ["typePropertiesType", "agentPoolType"];
const ENVELOPE = ["id", "name", "type", "resourceGroup", "systemData", ...POOL_TYPE];

/** What `az aks nodepool show`, `az aks show` or `az vmss show` prints, or the same resources as ARM sends them. */
export function draftsFromAzure(source: Source, cluster: ClusterId | undefined): ImportedSpec[] {
  const { value } = source;
  const id = textAt(value, "id");
  const resource = id === undefined ? undefined : parseResourceId(id);
  const body = at(value, "properties") ?? value;

  const profiles = at(body, "agentPoolProfiles");
  if (Array.isArray(profiles)) {
    const owner = resource?.kind === "cluster" ? resource : cluster;
    return profiles.flatMap((profile) => draftsFromAzure({ ...source, value: profile }, owner));
  }
  if (resource?.kind === "scaleSet") return [draftListedScaleSet(listedScaleSetOf(source))];
  if (id !== undefined && resource?.kind !== "agentPool")
    throw source.refuse(`${quoted(id)} is not the id of an agent pool or a scale set.`);
  if (!["vmSize", "count", "mode", "osType"].some((field) => at(body, field) !== undefined)) {
    throw source.refuse(
      "This is not a pool. Give the JSON or YAML that `show` or `list` of `az aks nodepool` or `az vmss` prints, or Cluster API manifests.",
    );
  }
  const type = [...POOL_TYPE, "type"].map((name) => textAt(body, name)).find((text) => text && !text.includes("/"));
  const pool = resource?.kind === "agentPool" ? resource : poolIn(cluster, textAt(value, "name"), source);
  return [draftAgentPool(pool, { ...without(body, ENVELOPE), type })];
}
