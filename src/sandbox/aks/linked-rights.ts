import { grants } from "../../sandbox/arm/gateway.ts";
import { type ArmCall, dig, refuse } from "../../sandbox/arm/protocol.ts";

const JOIN_SUBNET = "Microsoft.Network/virtualNetworks/subnets/join/action";

/** Each property that names another resource, with the right that ARM wants on that resource. */
const documented: Record<string, string> = {
  vnetSubnetID: JOIN_SUBNET,
  podSubnetID: JOIN_SUBNET,
  proximityPlacementGroupID: "Microsoft.Compute/proximityPlacementGroups/write",
};
const inferred: Record<string, string> = {
  capacityReservationGroupID: "Microsoft.Compute/capacityReservationGroups/write",
  hostGroupID: "Microsoft.Compute/hostGroups/write",
  nodePublicIPPrefixID: "Microsoft.Network/publicIPPrefixes/join/action",
  "creationData.sourceResourceId": "Microsoft.ContainerService/snapshots/read",
  "networkProfile.applicationSecurityGroups": "Microsoft.Network/applicationSecurityGroups/joinIpConfiguration/action",
};

/** ARM checks every id in the body of a pool's PUT, whether or not the PUT changes it. */
export function checkLinkedRights({ world, cause, body, record }: ArmCall): void {
  if (cause.by !== "call") return;
  const checked = world.switches.poolWriteChecksEveryLink ? { ...documented, ...inferred } : documented;
  for (const [field, action] of Object.entries(checked)) {
    for (const id of [dig(body, "properties", ...field.split("."))].flat()) {
      if (typeof id !== "string" || world.actionsOn(id).some((pattern) => grants(pattern, action))) continue;
      refuse(
        403,
        "LinkedAuthorizationFailed",
        `The client has permission to perform action '${record.rbacAction}' on scope '${record.path}'; however, it does not have permission to perform action(s) '${action}' on the linked scope(s) '${id}' (respectively) or the linked scope(s) are invalid.`,
      );
    }
  }
}
