import * as z from "zod";
import { type Permission, type RoleScope, scopeId } from "../model/rights.ts";
import { type ArmConnection, allPages } from "./connection.ts";

const patterns = z.array(z.string()).default([]);
const pageSchema = z.object({
  value: z.array(z.object({ actions: patterns, notActions: patterns })),
  nextLink: z.string().nullish(),
});

/** The caller's own permissions, inherited ones included. Locks and deny assignments do not show here. */
export function listPermissions(arm: ArmConnection, scope: RoleScope): Promise<Permission[]> {
  async function* byPage(): AsyncIterable<Permission[]> {
    let link: string | null | undefined =
      `${encodeURI(scopeId(scope))}/providers/Microsoft.Authorization/permissions?api-version=2022-04-01`;
    while (link) {
      const { body } = await arm.compute(scope.subscription).pathUnchecked(link).get({ skipUrlEncoding: true });
      const page = pageSchema.parse(body);
      yield page.value;
      link = page.nextLink;
    }
  }
  return allPages({ byPage }, (permission) => permission);
}
