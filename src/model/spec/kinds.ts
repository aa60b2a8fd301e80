import { wantedProperties } from "../agent-pool/rules.ts";
import { resourceOf } from "../resource-id.ts";
import type { PoolSpec, RemovalAction } from "./schema.ts";

export interface Abilities {
  /** Start or park a machine that we name, and so keep a warm pool. */
  readonly namesPower: boolean;
  /** Hold `properties`, and `create` the pool. */
  readonly holdsSettings: boolean;
  /** Its machines are Nodes whether or not the spec says so, and a running one may not go undrained. */
  readonly alwaysNodes: boolean;
}

/** What each kind of pool can do. A spec or a request that asks for more is refused. */
const ABILITIES = {
  scaleSet: { namesPower: true, holdsSettings: false, alwaysNodes: false },
  agentPool: { namesPower: false, holdsSettings: true, alwaysNodes: true },
  agentPoolWithScaleSetWrites: { namesPower: true, holdsSettings: true, alwaysNodes: true },
} satisfies Record<string, Abilities>;

export function abilitiesOf(spec: PoolSpec): Abilities {
  const { kind } = resourceOf(spec);
  return ABILITIES[kind === "agentPool" && spec.allowAksManaged ? "agentPoolWithScaleSetWrites" : kind];
}

export const NEEDS_SCALE_SET_WRITES =
  "AKS's API cannot park or start a named node. That needs allowAksManaged, which lets poolkeeper write to the pool's scale set, unsupported by Microsoft";

/** Unknown where an agent pool leaves it to AKS. */
export function statedMode(spec: PoolSpec): RemovalAction | undefined {
  return wantedProperties(spec).scaleDownMode ?? (resourceOf(spec).kind === "scaleSet" ? "Delete" : undefined);
}
