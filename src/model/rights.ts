import { isSegment, parseScope, type Scope } from "./resource-id.ts";

export { default as FURTHER_RIGHTS } from "../../infra/further-rights.json";
export { default as RIGHTS } from "../../infra/rights.json";

/** What one role assignment allows on a scope. */
export interface Permission {
  actions: string[];
  notActions: string[];
}

function covers(patterns: string[], action: string): boolean {
  return patterns.some((pattern) =>
    new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*")}$`, "i").test(action),
  );
}

/** `notActions` only narrows its own role: another role may still allow the action. */
export function allows(permissions: readonly Permission[], action: string): boolean {
  return permissions.some(({ actions, notActions }) => covers(actions, action) && !covers(notActions, action));
}

/** Where a role can be assigned: a subscription, a group, or one resource of any type. */
export interface RoleScope extends Scope {
  /** What follows the group in the resource's id, from `providers` on. */
  readonly resource?: string;
}

export function scopeId({ subscription, group, resource }: RoleScope): string {
  return `/subscriptions/${subscription}${group ? `/resourceGroups/${group}` : ""}${resource ? `/${resource}` : ""}`;
}

/** The scope of one resource. Its id goes into a URL, so it may hold only what Azure allows in names. */
export function parseRoleScope(id: string): RoleScope | undefined {
  const segments = id.split("/").filter(Boolean);
  const [scope, rest] = [parseScope(segments.slice(0, 4).join("/")), segments.slice(4)];
  const isResource = rest[0]?.toLowerCase() === "providers" && rest.length >= 4 && rest.length % 2 === 0;
  return scope && isResource && rest.every(isSegment) ? { ...scope, resource: rest.join("/") } : undefined;
}
