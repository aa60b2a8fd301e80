import type { Difference } from "../../model/agent-pool/difference.ts";
import type { FieldTable } from "../../model/agent-pool/field.ts";
import { collectionOf, entriesOf, KEYED_COLLECTIONS, markedPools } from "../../model/agent-pool/keys.ts";
import { type AgentPoolProperties, PROPERTIES } from "../../model/agent-pool/table.ts";
import { compareVersions, versionOf } from "../../model/agent-pool/version.ts";
import { clamp, isObject } from "../../model/collections.ts";
import { fieldEdits, type PoolSettings, writable } from "../facts/settings/diff.ts";
import { editedPool } from "../facts/settings/edited.ts";

/** The `properties` of a pool PUT. */
export type PoolBody = Record<string, unknown> & { count: number };

const AUTOSCALER_FIELDS = ["enableAutoScaling", "minCount", "maxCount"];

/** The live pool, less what must not be sent, with those of `differences` mended that change in place. */
export function updateBody(update: PoolSettings & { differences: readonly Difference[]; count: number }): PoolBody {
  const chosen = new Set(writable(update.differences).map(({ field }) => field));
  const live = withoutReadOnly(PROPERTIES, update.live);
  // After an automatic upgrade, the version that was last asked for can be older than the one that runs.
  const running = versionOf(update.live);
  if (running && compareVersions(String(live.orchestratorVersion), running) < 0) live.orchestratorVersion = running;
  // Nobody documents whether AKS keeps or resets these when a PUT leaves them out.
  for (const name of ["enableAutoScaling", "scaleDownMode"] as const) live[name] ??= PROPERTIES[name].default;
  const body = editedPool({ ...update, live }, fieldEdits(update), chosen);

  const { minCount, maxCount, ...unbounded } = body;
  if (body.enableAutoScaling !== true) return { ...unbounded, count: update.count };
  const hasNewBounds = AUTOSCALER_FIELDS.some((field) => chosen.has(field));
  const count = hasNewBounds ? clamp(update.count, Number(minCount ?? 0), Number(maxCount ?? Infinity)) : update.count;
  return { ...body, count };
}

/** Without `count`, the pool starts at the size in its properties, or else at the autoscaler's minimum, or else at 1. */
export function createBody({ wanted, count }: { wanted: AgentPoolProperties; count?: number }): PoolBody {
  // AKS creates every pool running; stopping it is a later write.
  const { powerState: _, ...stated } = wanted;
  const body: Record<string, unknown> = { type: "VirtualMachineScaleSets", mode: "User", ...stated };
  // AKS picks an ephemeral disk wherever one fits, and that could never be deallocated.
  if ([wanted.scaleDownMode, wanted.scaleSetEvictionPolicy].includes("Deallocate")) body.osDiskType ??= "Managed";
  for (const collection of KEYED_COLLECTIONS.filter((name) => wanted[name] !== undefined)) {
    const entries = [...entriesOf(collection, wanted[collection]).values()];
    const ours = entries.filter((entry) => !markedPools(collection, entry));
    body[collection] = collectionOf(collection, ours);
  }
  const size = count ?? wanted.count ?? wanted.minCount ?? 1;
  return { ...body, count: clamp(size, wanted.minCount ?? 0, wanted.maxCount ?? Infinity) };
}

function withoutReadOnly(table: FieldTable, raw: Readonly<Record<string, unknown>>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(raw).flatMap(([name, value]) => {
      const field = table[name];
      if (field?.kind === "readOnly") return [];
      return [[name, field?.kind === "group" && isObject(value) ? withoutReadOnly(field.members, value) : value]];
    }),
  );
}
