import type { ArmRoute } from "./protocol.ts";

/** The caller's own rights, which are the same on every scope. */
export const permissionRoutes: readonly ArmRoute[] = ["subscriptions", "subscriptions/resourceGroups"].map((scope) => ({
  name: "permission.list",
  method: "GET",
  shape: `${scope}/Microsoft.Authorization/permissions/`,
  rbacAction: "Microsoft.Authorization/permissions/read",
  policies: [],
  handle: ({ world }) => ({
    status: 200,
    body: { value: [{ actions: world.allowedActions ?? ["*"], notActions: [], dataActions: [], notDataActions: [] }] },
  }),
}));
