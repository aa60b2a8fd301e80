import { isObject } from "../collections.ts";
import type { RawProperties } from "./field.ts";

/** A resource that an agent pool names. ARM checks the caller's right on it at each write, even one of the count alone. */
export interface LinkedResource {
  id: string;
  action: string;
  /** Microsoft lists this right. Otherwise it is the like of those that it does list. */
  isDocumented: boolean;
}

const JOIN_SUBNET = "Microsoft.Network/virtualNetworks/subnets/join/action";

export const LINKED_RIGHTS: Readonly<Record<string, Omit<LinkedResource, "id">>> = {
  vnetSubnetID: { action: JOIN_SUBNET, isDocumented: true },
  podSubnetID: { action: JOIN_SUBNET, isDocumented: true },
  proximityPlacementGroupID: { action: "Microsoft.Compute/proximityPlacementGroups/write", isDocumented: true },
  capacityReservationGroupID: { action: "Microsoft.Compute/capacityReservationGroups/write", isDocumented: false },
  hostGroupID: { action: "Microsoft.Compute/hostGroups/write", isDocumented: false },
  nodePublicIPPrefixID: { action: "Microsoft.Network/publicIPPrefixes/join/action", isDocumented: false },
  "creationData.sourceResourceId": { action: "Microsoft.ContainerService/snapshots/read", isDocumented: false },
  "networkProfile.applicationSecurityGroups": {
    action: "Microsoft.Network/applicationSecurityGroups/joinIpConfiguration/action",
    isDocumented: false,
  },
};

export function linkedResourcesOf(properties: RawProperties): LinkedResource[] {
  return Object.entries(LINKED_RIGHTS).flatMap(([path, right]) => {
    const value = path
      .split(".")
      .reduce<unknown>((inner, key) => (isObject(inner) ? inner[key] : undefined), properties);
    return [value].flat().flatMap((id) => (typeof id === "string" && id !== "" ? [{ id, ...right }] : []));
  });
}
