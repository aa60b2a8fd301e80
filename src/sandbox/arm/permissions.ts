import type { ArmRoute } from "./protocol.ts";

const GROUP = "subscriptions/resourceGroups";

/** What an agent pool can name. The sandbox holds no such resources, so any name in a known group is answered for. */
const LINKED_TYPES = [
  "Microsoft.Network/virtualNetworks/subnets",
  "Microsoft.Network/publicIPPrefixes",
  "Microsoft.Network/applicationSecurityGroups",
  "Microsoft.Compute/proximityPlacementGroups",
  "Microsoft.Compute/capacityReservationGroups",
  "Microsoft.Compute/hostGroups",
  "Microsoft.ContainerService/snapshots",
];

const SCOPES = ["subscriptions", GROUP, ...LINKED_TYPES.map((type) => `${GROUP}/${type}`)];

/** The caller's own rights on a scope, inherited ones included. */
export const permissionRoutes: readonly ArmRoute[] = SCOPES.map((scope) => ({
  name: "permission.list",
  method: "GET",
  shape: `${scope}/Microsoft.Authorization/permissions/`,
  rbacAction: "Microsoft.Authorization/permissions/read",
  policies: [],
  handle: ({ world, record }) => ({
    status: 200,
    body: { value: [{ actions: world.actionsOn(record.path), notActions: [], dataActions: [], notDataActions: [] }] },
  }),
}));
