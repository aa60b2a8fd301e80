import { grants } from "../../sandbox/arm/gateway.ts";
import { type ArmCall, dig, refuse } from "../../sandbox/arm/protocol.ts";

/** Microsoft documents "Compute VM Write, Network" for Flexible sets. Which network actions that means is inferred. */
export const furtherRightsOfFlexibleSets = [
  "Microsoft.Compute/virtualMachines/write",
  "Microsoft.Network/networkInterfaces/write",
  "Microsoft.Network/virtualNetworks/subnets/join/action",
];

/** Refuses a write to a Flexible set by a caller who may not create its VMs. The sandbox asks for them on the set's group. */
export function checkFurtherRights({ world, cause, body, scope, record }: ArmCall): void {
  const writesProfile = dig(body, "properties", "virtualMachineProfile") !== undefined;
  const isChecked = writesProfile || (body.sku !== undefined && world.switches.skuPatchNeedsFurtherRights);
  if (cause.by !== "call" || !isChecked) return;
  const granted = world.actionsOn(record.path);
  const missing = furtherRightsOfFlexibleSets.filter((action) => !granted.some((pattern) => grants(pattern, action)));
  if (missing.length === 0) return;
  const message = `The client has permission to perform action '${record.rbacAction}' on scope '${record.path}'; however, it does not have permission to perform action(s) '${missing.join(",")}' on the linked scope(s) '${scope}' (respectively) or the linked scope(s) are invalid.`;
  refuse(403, "LinkedAuthorizationFailed", message);
}
