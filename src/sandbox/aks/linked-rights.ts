import { grants } from "../../sandbox/arm/gateway.ts";
import { type ArmCall, refuse } from "../../sandbox/arm/protocol.ts";

/** Each type of resource that a pool can name, with the right that ARM wants on it. */
const documented: Record<string, string> = {
  "Microsoft.Network/virtualNetworks/subnets": "join/action",
  "Microsoft.Compute/proximityPlacementGroups": "write",
};
const inferred: Record<string, string> = {
  "Microsoft.Compute/capacityReservationGroups": "write",
  "Microsoft.Compute/hostGroups": "write",
  "Microsoft.Network/publicIPPrefixes": "join/action",
  "Microsoft.ContainerService/snapshots": "read",
  "Microsoft.Network/applicationSecurityGroups": "joinIpConfiguration/action",
};

/** ARM checks every id in the body of a pool's PUT, whether or not the PUT changes it. */
export function checkLinkedRights({ world, cause, body, record }: ArmCall): void {
  if (cause.by !== "call") return;
  const checked = Object.entries(world.switches.poolWriteChecksEveryLink ? { ...documented, ...inferred } : documented);
  for (const id of idsIn(body.properties)) {
    const action = checked.find(([type]) => type.toLowerCase() === typeOf(id))?.join("/");
    if (!action || world.actionsOn(id).some((pattern) => grants(pattern, action))) continue;
    refuse(
      403,
      "LinkedAuthorizationFailed",
      `The client has permission to perform action '${record.rbacAction}' on scope '${record.path}'; however, it does not have permission to perform action(s) '${action}' on the linked scope(s) '${id}' (respectively) or the linked scope(s) are invalid.`,
    );
  }
}

/** An id in a tag is only text. */
function idsIn(value: unknown): string[] {
  if (typeof value === "string") return /^\/subscriptions\//i.test(value) ? [value] : [];
  return Object.entries(Object(value)).flatMap(([name, inner]) => (name === "tags" ? [] : idsIn(inner)));
}

function typeOf(id: string): string {
  const [provider, ...rest] = (id.toLowerCase().split("/providers/")[1] ?? "").split("/");
  return [provider, ...rest.filter((_, index) => index % 2 === 0)].join("/");
}
