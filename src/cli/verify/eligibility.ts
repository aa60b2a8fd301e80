import { describeFailure } from "../../model/failure.ts";
import type { Found, ScaleSet } from "../../model/observation.ts";
import type { Azure } from "../../model/ports/azure.ts";
import type { ScaleSetId } from "../../model/resource-id.ts";
import { isAksOwned, isEnabledByTag, ourTags, scalerByTag } from "../../model/tags.ts";
import { plural } from "../../model/wording.ts";
import { Failure } from "../failure.ts";

export const SCRATCH_TAG = "poolkeeper-scratch";
const MOST_MACHINES = 3;

/** Why the set's tags forbid a write, if they do. */
export function objectionByTags({ tags }: ScaleSet): string | undefined {
  if (ourTags(tags)[SCRATCH_TAG]?.toLowerCase() !== "true") return `It lacks the tag ${SCRATCH_TAG}=true.`;
  if (isAksOwned(tags)) return "AKS manages it.";
  if (isEnabledByTag(tags)) return "poolkeeper manages it (tag poolkeeper-enabled).";
  const scaler = scalerByTag(tags);
  return scaler && `It has another scaler: ${scaler}.`;
}

/** The set as it is before the trial. Throws unless a trial may write to it. */
export async function readScratchSet(
  azure: Omit<Azure, "send">,
  id: ScaleSetId,
  warn: (line: string) => void,
): Promise<Found> {
  const found = await azure.readPool(id, { checkUpgrade: true });
  if (found.kind === "unreadable")
    throw new Failure("AzureUnavailable", `Cannot read ${id.id}. ${describeFailure(found.failure)}`);
  if (found.kind !== "found") throw new Failure("NotFound", `There is no scale set ${id.id}.`);

  const objection =
    objectionByTags(found.set) ??
    objectionByServices(found) ??
    objectionBySize(found) ??
    (await objectionByAutoscale(azure, id, warn));
  if (objection) {
    const advice = "verify creates and deletes machines, so give it a set made for that, as infra/trial.bicep does.";
    throw new Failure("NotScratch", `${id.name} is not a scratch set. ${objection} Nothing was changed.\n${advice}`);
  }
  const unrest = unrestOf(found);
  if (unrest)
    throw new Failure("NotAtRest", `${id.name} ${unrest}. Nothing was changed. Try again once it is at rest.`);
  return found;
}

/** Each of these gives the set new machines that the trial would take for its own. */
function objectionByServices({ set, standby }: Found): string | undefined {
  if (standby) return "It has a standby pool, whose machines a growth would take.";
  if (set.repairsItself) return "Automatic repairs are on, and may replace its machines.";
  return set.rebalancesZones && "Zone rebalancing is on, and may replace its machines.";
}

function objectionBySize({ set, machines }: Found): string | undefined {
  const size = Math.max(set.capacity, machines.length);
  return size > MOST_MACHINES ? `It has ${size} machines, and the limit is ${MOST_MACHINES}.` : undefined;
}

/** A broken Resource Graph is one of the things that a trial is to find, so a failed query only warns. */
async function objectionByAutoscale(
  azure: Pick<Azure, "readGraph">,
  { subscription, group, key }: ScaleSetId,
  warn: (line: string) => void,
): Promise<string | undefined> {
  const rows = await azure.readGraph([{ subscription, group: group.toLowerCase() }], []);
  if (!rows.ok) warn(`Whether an autoscale setting scales the set is unknown. ${describeFailure(rows.failure)}`);
  const setting = rows.ok && rows.value.autoscaleSettings.find(({ target, enabled }) => enabled && target === key);
  return setting ? `It has another scaler: the autoscale setting ${setting.name}.` : undefined;
}

/** The trial knows its machines by their being new, so every other machine must be in the first listing. */
function unrestOf({ set, machines, upgrading }: Found): string | undefined {
  if (set.capacity !== machines.length)
    return `has a capacity of ${set.capacity} and lists ${plural(machines.length, "machine")}`;
  const isBusy = machines.some(({ provisioning }) => provisioning !== "Succeeded" && provisioning !== "Failed");
  return set.updating || upgrading || isBusy ? "has an operation in progress" : undefined;
}
