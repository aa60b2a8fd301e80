import type { Check } from "../../model/diagnosis.ts";
import { type CloudFailure, describeFailure } from "../../model/failure.ts";
import type { Azure } from "../../model/ports/azure.ts";
import { isInScope, type Scope } from "../../model/resource-id.ts";
import { allows, RIGHTS, scopeId } from "../../model/rights.ts";
import type { Settings } from "../../model/settings.ts";

type Reader = Pick<Azure, "listPermissions" | "listClusters">;

interface NeededRights {
  scope: Scope;
  purpose: string;
  actions: string[];
  remedy: string;
  /** Only some pools need it, so its lack is a warning. */
  optional?: boolean;
}

const ASSIGN =
  "Deploy the templates again, or assign a role with these actions there. A new role can take minutes to apply.";

/** Asks ARM what the identity may do on each scope. Nothing is tried out. */
export async function checkRights(azure: Reader, { scopes, observeOnly }: Settings): Promise<Check[]> {
  const managing = observeOnly
    ? { purpose: "observe pools", actions: RIGHTS.read }
    : { purpose: "manage pools", actions: [...RIGHTS.read, ...RIGHTS.write] };
  const needs: NeededRights[] = [
    ...scopes.map((scope) => ({ scope, ...managing, remedy: ASSIGN })),
    ...[...new Set(scopes.map(({ subscription }) => subscription))].map((subscription) => ({
      scope: { subscription },
      purpose: "follow operations and look up machine sizes",
      actions: RIGHTS.subscription,
      remedy: ASSIGN,
    })),
    ...(await nodeGroupsOutside(azure, scopes)).map((scope) => ({
      scope,
      purpose: "read the nodes of agent pools",
      actions: RIGHTS.read,
      optional: true,
      remedy: `If poolkeeper is to manage that cluster, add ${scopeId(scope)} to POOLKEEPER_NODE_GROUPS and deploy again.`,
    })),
  ];
  const checks: Check[] = [];
  for (const need of needs) checks.push(await checkNeed(azure, need));
  return checks;
}

async function nodeGroupsOutside(azure: Reader, scopes: Scope[]): Promise<Scope[]> {
  const groups: Required<Scope>[] = [];
  for (const scope of scopes.filter(({ group }) => group)) {
    // A scope that cannot be listed fails its own check.
    const clusters = await azure.listClusters(scope);
    for (const { nodeGroup } of clusters.ok ? clusters.value : []) groups.push({ ...scope, group: nodeGroup });
  }
  return groups.filter((group) => !isInScope(group, scopes));
}

async function checkNeed(azure: Reader, { scope, purpose, actions, remedy, optional }: NeededRights): Promise<Check> {
  const subject = `rights on ${scopeId(scope)}`;
  const status = optional ? "warning" : "failed";
  const permissions = await azure.listPermissions(scope);
  if (!permissions.ok) {
    const { failure } = permissions;
    return { subject, status, message: describeFailure(failure), remedy: remedyFor(failure) ?? remedy };
  }
  const missing = actions.filter((action) => !allows(permissions.value, action));
  return missing.length === 0
    ? { subject, status: "ok", message: `May ${purpose}.` }
    : { subject, status, message: `To ${purpose}, it lacks ${missing.join(", ")}.`, remedy };
}

function remedyFor({ kind, code }: CloudFailure): string | undefined {
  if (code === "NoToken") return "Sign in with `az login`. In Azure, AZURE_CLIENT_ID must name the app's identity.";
  if (kind === "forbidden") return undefined;
  if (kind === "notFound" || kind === "invalid") return "Check this id in POOLKEEPER_SCOPES.";
  return "Check POOLKEEPER_ARM_ENDPOINT and the network, and try again in a minute.";
}
