// Each answer is the planner's or the validator's own, to a spec that asks for `scaleDownMode: Deallocate`.
import type { RawProperties } from "../../model/agent-pool/field.ts";
import type { ScaleSet } from "../../model/observation.ts";
import type { AgentPoolId } from "../../model/resource-id.ts";
import { policyOf } from "../../model/spec/policy.ts";
import { readSpec } from "../../model/spec/rules.ts";
import { abilitiesFound } from "../../plan/facts/abilities.ts";
import type { ParkingVerdict } from "./pool.ts";

const PARKING = { name: "discovered", scaleDownMode: "Deallocate" } as const;
const DISK_UNKNOWN = { canPark: null, whyNot: "Its OS disk is not shown, and an ephemeral one cannot be parked." };

export function scaleSetParking(set: ScaleSet): ParkingVerdict {
  const spec = { ...PARKING, resourceId: set.resource.id };
  const found = { kind: "found", set, machines: [], upgrading: false } as const;
  const { parkingObstacle, writeObstacle } = abilitiesFound(spec, policyOf(spec), found);
  const obstacle = parkingObstacle ?? writeObstacle;
  if (obstacle) return { canPark: false, whyNot: obstacle.message };
  return Object.values(set.osDisk).some(Boolean) ? { canPark: true, whyNot: null } : DISK_UNKNOWN;
}

export function agentPoolParking({ id }: AgentPoolId, { type, osDiskType }: RawProperties): ParkingVerdict {
  const { findings } = readSpec({ ...PARKING, resourceId: id, properties: { type, osDiskType } });
  const [finding] = findings ?? [];
  if (finding)
    return { canPark: false, whyNot: `A spec for that is refused: ${finding.path.join(".")} ${finding.message}.` };
  return osDiskType ? { canPark: true, whyNot: null } : DISK_UNKNOWN;
}
