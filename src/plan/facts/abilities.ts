import { wantedProperties } from "../../model/agent-pool/rules.ts";
import type { Held } from "../../model/held.ts";
import type { Found } from "../../model/observation.ts";
import { type Abilities, abilitiesOf, NEEDS_SCALE_SET_WRITES } from "../../model/spec/kinds.ts";
import type { Policy } from "../../model/spec/policy.ts";
import type { PoolSpec, RemovalAction } from "../../model/spec/schema.ts";
import { isAksOwned } from "../../model/tags.ts";
import { hold } from "../step.ts";

/** What can be done with this pool. Later steps ask these, and never which kind of pool it is. */
export interface PoolAbilities extends Abilities {
  /** What scale-in does: as the spec says, or else as the agent pool is set. */
  readonly mode: RemovalAction;
  /** Why a machine that we name cannot be parked. */
  readonly parkingObstacle?: Held;
  /** Why the pool takes no write at all. */
  readonly writeObstacle?: Held;
  /** Scale-in can name the machines that go. Otherwise it can only lower the count, and AKS picks. */
  readonly namesVictims: boolean;
  /** Growth for work starts every parked machine before it creates one. */
  readonly wakesParked: boolean;
  /** AKS refuses to empty a system pool, whatever the spec allows. */
  readonly fewestMachines: number;
}

const AKS_OWNED =
  "AKS owns this scale set, and Microsoft does not support writes to it. Manage its agent pool instead, or accept that with allowAksManaged.";
const EPHEMERAL_DISK =
  "Machines with ephemeral OS disks cannot be deallocated. Use Delete, or give the pool managed disks.";
const AKS_DELETES = "AKS deletes parked nodes unless the pool's scaleDownMode is Deallocate. Set that first.";

export function abilitiesFound(spec: PoolSpec, { parkedMax }: Policy, found: Found): PoolAbilities {
  const { agentPool, set } = found;
  const abilities = abilitiesOf(spec);
  const parks = (wantedProperties(spec).scaleDownMode ?? agentPool?.properties.scaleDownMode) === "Deallocate";
  const parkingObstacle = obstacleToParking(abilities, found, parks);
  const isAksSet = !agentPool && isAksOwned(set.tags) && !spec.allowAksManaged;
  return {
    ...abilities,
    mode: parks ? "Deallocate" : "Delete",
    parkingObstacle,
    writeObstacle: isAksSet ? hold("AksManaged", AKS_OWNED) : undefined,
    namesVictims: !agentPool || (spec.kubernetes !== undefined && (!parks || parkedMax === 0 || !parkingObstacle)),
    wakesParked: agentPool !== undefined,
    fewestMachines: agentPool?.properties.mode === "System" ? 1 : 0,
  };
}

function obstacleToParking({ namesPower }: Abilities, { set, agentPool }: Found, parks: boolean): Held | undefined {
  if (set.ephemeralDisk) return hold("EphemeralDisk", EPHEMERAL_DISK);
  if (!namesPower) return hold("AksManaged", `${NEEDS_SCALE_SET_WRITES}. Or ask for the action Delete.`);
  // Also while the spec's Delete has yet to be written, or the fate of a node would hang on which call goes first.
  const keepsParked = !agentPool || (parks && agentPool.properties.scaleDownMode === "Deallocate");
  return keepsParked ? undefined : hold("AksManaged", AKS_DELETES);
}
