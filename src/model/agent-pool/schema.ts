import * as z from "zod";
import { fields, listOf } from "../input/fields.ts";
import type { Field, FieldTable } from "./field.ts";
import { type AgentPoolProperties, PROPERTIES } from "./table.ts";
import { mapOf } from "./values.ts";

function schemaOfTable(table: FieldTable): z.ZodType {
  return fields(Object.fromEntries(Object.entries(table).map(([name, field]) => [name, schemaOf(field).optional()])));
}

function schemaOf(field: Field): z.ZodType {
  switch (field.kind) {
    case "group":
      return schemaOfTable(field.members);
    case "namedGroups":
      return mapOf(schemaOfTable(field.members), /^[\w.-]{1,253}$/, "a DNS zone such as . or cluster.local");
    case "groupList":
      return listOf(schemaOfTable(field.members), 0, 100, "entries");
    case "readOnly":
    case "unsupported":
      return z.never({ error: field.reason });
    default:
      return field.schema;
  }
}

/** Built on first use, so that a file of scale sets does not pay for it. */
export const propertiesSchema = z.lazy(() => schemaOfTable(PROPERTIES)) as z.ZodType<AgentPoolProperties>;
