import type { Check } from "../../model/diagnosis.ts";
import { type CloudFailure, describeFailure, type Read } from "../../model/failure.ts";
import type { Azure } from "../../model/ports/azure.ts";
import { allows, type Permission, type RoleScope, scopeId } from "../../model/rights.ts";

/** Actions that the identity should have on one scope. */
export interface Need {
  scope: RoleScope;
  /** Completes "May ..." and "To ..., it lacks". */
  purpose: string;
  actions: readonly string[];
  remedy: string;
  /** The app works without them, or may, so their lack is a warning. */
  optional?: boolean;
}

export type PermissionsOn = (scope: RoleScope) => Promise<Read<Permission[]>>;

/** Asks ARM once for each scope, however many needs it has. */
export function permissionsFrom(azure: Pick<Azure, "listPermissions">): PermissionsOn {
  const asked = new Map<string, Promise<Read<Permission[]>>>();
  return (scope) => {
    const key = scopeId(scope).toLowerCase();
    const permissions = asked.get(key) ?? azure.listPermissions(scope);
    asked.set(key, permissions);
    return permissions;
  };
}

/** Nothing is tried out: the checks rest on ARM's list of the caller's permissions. */
export async function checkNeeds(permissionsOn: PermissionsOn, needs: readonly Need[]): Promise<Check[]> {
  const checks: Check[] = [];
  for (const need of needs) checks.push(checkNeed(need, await permissionsOn(need.scope)));
  return checks;
}

function checkNeed({ scope, purpose, actions, remedy, optional }: Need, permissions: Read<Permission[]>): Check {
  const subject = `rights on ${scopeId(scope)}`;
  if (!permissions.ok) {
    const { failure } = permissions;
    // Listing takes a right of its own, which a role for one resource may well lack.
    const status = optional || scope.resource ? "warning" : "failed";
    const message = `${describeFailure(failure)} So whether it may ${purpose} is unknown.`;
    return { subject, status, message, remedy: remedyFor(failure, scope) ?? remedy };
  }
  const missing = actions.filter((action) => !allows(permissions.value, action));
  if (missing.length === 0) return { subject, status: "ok", message: `May ${purpose}.` };
  const message = `To ${purpose}, it lacks ${missing.join(", ")}.`;
  return { subject, status: optional ? "warning" : "failed", message, remedy };
}

function remedyFor({ kind, code }: CloudFailure, { resource }: RoleScope): string | undefined {
  if (code === "NoToken") return "Sign in with `az login`. In Azure, AZURE_CLIENT_ID must name the app's identity.";
  if (kind === "forbidden") return undefined;
  if (kind === "notFound" || kind === "invalid")
    return `Check this id in ${resource ? "the pool's properties" : "POOLKEEPER_SCOPES"}.`;
  return "Check POOLKEEPER_ARM_ENDPOINT and the network, and try again in a minute.";
}
