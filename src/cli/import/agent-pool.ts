import { newSpecFindings } from "../../model/agent-pool/refusals.ts";
import { agentPoolFindings } from "../../model/agent-pool/rules.ts";
import type { AgentPoolProperties } from "../../model/agent-pool/table.ts";
import { formatPath } from "../../model/input/fields.ts";
import type { AgentPoolId } from "../../model/resource-id.ts";
import { scalerByTag } from "../../model/tags.ts";
import { carryProperties } from "./carry.ts";
import type { ImportedSpec, LeftOut } from "./draft.ts";

const AUTOSCALER_FIELDS = ["enableAutoScaling", "minCount", "maxCount"];

/** `otherScaler` says why the size is someone else's, where only the source can tell. */
export function draftAgentPool(
  resource: AgentPoolId,
  source: Record<string, unknown>,
  otherScaler?: string,
): ImportedSpec {
  const carried = carryProperties(source);
  // A spec that said Running would restart the pool each time that someone stops it.
  const { count, powerState, type = "VirtualMachineScaleSets", ...settings } = carried.properties;
  if (type !== "VirtualMachineScaleSets") {
    const reason = `its type is ${type}, and poolkeeper manages only pools that have a scale set`;
    return { resource, leftOut: [{ field: "the pool", reason }] };
  }
  const { properties, leftOut } = withoutRefused(resource, settings);
  leftOut.unshift(...carried.leftOut);

  const isStopped = powerState?.code === "Stopped";
  const noCapacity =
    (settings.enableAutoScaling ? "AKS's autoscaler owns the size" : undefined) ??
    otherScaler ??
    scalerByTag(settings.tags ?? {}) ??
    (isStopped ? "the pool is stopped" : undefined);
  if (isStopped) leftOut.push({ field: "powerState", reason: "the pool stays stopped until someone starts it" });
  if (noCapacity)
    return { resource, spec: { properties }, leftOut: [...leftOut, { field: "capacity", reason: noCapacity }] };

  const min = settings.mode === "System" ? 1 : 0;
  const size = count === undefined ? {} : { max: Math.max(count, 1), desired: Math.max(count, min) };
  return { resource, spec: { capacity: { min, ...size }, properties }, leftOut };
}

/** An existing pool may be something that AKS no longer creates, such as a system pool of B-series VMs. */
function withoutRefused(
  { name }: AgentPoolId,
  settings: AgentPoolProperties,
): { properties: AgentPoolProperties; leftOut: LeftOut[] } {
  const findings = [
    ...agentPoolFindings({ poolName: name, properties: settings }),
    ...newSpecFindings({ properties: settings }),
  ].filter(({ path }) => path[0] !== "resourceId");
  const refused = findings.flatMap(({ path: [, field] }) =>
    settings.enableAutoScaling && AUTOSCALER_FIELDS.includes(String(field)) ? AUTOSCALER_FIELDS : [String(field)],
  );
  return {
    properties: Object.fromEntries(Object.entries(settings).filter(([field]) => !refused.includes(field))),
    leftOut: findings.map(({ path, message }) => ({ field: formatPath(path.slice(1)), reason: message })),
  };
}
