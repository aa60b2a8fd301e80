import type * as z from "zod";
import type { Field, FieldTable } from "../../model/agent-pool/field.ts";
import {
  collectionOf,
  entriesOf,
  isReserved,
  KEYED_COLLECTIONS,
  type KeyedCollection,
  markedPools,
} from "../../model/agent-pool/keys.ts";
import { type AgentPoolProperties, PROPERTIES } from "../../model/agent-pool/table.ts";
import { isObject } from "../../model/collections.ts";
import type { Path } from "../../model/input/documents.ts";
import { formatPath } from "../../model/input/fields.ts";
import { quoted } from "../../model/wording.ts";
import type { LeftOut } from "./draft.ts";

type LeaveOut = (path: Path, reason: string) => undefined;

/**
 * As much of a pool's properties as a spec can state, under ARM's names. The Azure CLI and Cluster API differ from
 * those in letter case. Nulls, empty values and what AKS only reports say nothing, so they go without a note.
 */
export function carryProperties(source: Record<string, unknown>): {
  properties: AgentPoolProperties;
  leftOut: LeftOut[];
} {
  const leftOut: LeftOut[] = [];
  const properties = carryGroup(PROPERTIES, [], source, (path, reason) => {
    leftOut.push({ field: formatPath(path), reason });
  });
  return { properties: properties ?? {}, leftOut };
}

export function isBlank(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).every(isBlank) : (value ?? "") === "";
}

function unlessEmpty(entries: [string, unknown][]): Record<string, unknown> | undefined {
  const kept = entries.filter(([, value]) => value !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

function carryGroup(
  table: FieldTable,
  path: Path,
  source: unknown,
  leaveOut: LeaveOut,
): Record<string, unknown> | undefined {
  if (!isObject(source)) return leaveOut(path, `must be a set of fields, not ${quoted(source)}`);
  const known = new Map(Object.entries(table).map((entry) => [entry[0].toLowerCase(), entry]));
  return unlessEmpty(
    Object.entries(source).map(([written, value]) => {
      const [name = written, field] = known.get(written.trim().toLowerCase()) ?? [];
      // A label or tag with no value still has its key.
      if (isBlank(value) && !(field?.kind === "keys" && value)) return [name, undefined];
      if (!field)
        return [name, leaveOut([...path, name], "poolkeeper does not know this field, and leaves it as it is")];
      return [name, carryField(field, [...path, name], value, leaveOut)];
    }),
  );
}

function carryField(field: Field, path: Path, source: unknown, leaveOut: LeaveOut): unknown {
  switch (field.kind) {
    case "readOnly":
      return undefined;
    case "unsupported":
      return leaveOut(path, field.reason);
    case "group":
      return carryGroup(field.members, path, source, leaveOut);
    case "namedGroups":
      if (!isObject(source)) return leaveOut(path, `must be a set of fields, not ${quoted(source)}`);
      return unlessEmpty(
        Object.entries(source).map(([name, group]) => [
          name,
          carryGroup(field.members, [...path, name], group, leaveOut),
        ]),
      );
    case "groupList":
      if (!Array.isArray(source)) return leaveOut(path, `must be a list, not ${quoted(source)}`);
      return source.map((group, index) => carryGroup(field.members, [...path, index], group, leaveOut) ?? {});
    default: {
      const collection = KEYED_COLLECTIONS.find((name) => name === path[0]);
      return collection ? carryKeys(collection, source, leaveOut) : carryValue(field.schema, path, source, leaveOut);
    }
  }
}

function carryValue(schema: z.ZodType, path: Path, source: unknown, leaveOut: LeaveOut): unknown {
  const { data, error } = schema.safeParse(source);
  return error ? leaveOut(path, error.issues.map(({ message }) => message).join("; ")) : data;
}

// Entry by entry, so that one odd key does not cost the others.
function carryKeys(collection: KeyedCollection, source: unknown, leaveOut: LeaveOut): unknown {
  const { schema } = PROPERTIES[collection];
  const hasShape = collection === "nodeTaints" ? Array.isArray(source) : isObject(source);
  if (!hasShape) return carryValue(schema, [collection], source, leaveOut);
  const kept = [...entriesOf(collection, source).values()].filter((entry) => {
    const path = [collection, entry.name];
    if (markedPools(collection, entry)) return false;
    if (isReserved(collection, entry)) return leaveOut(path, "only AKS sets it");
    return carryValue(schema, path, collectionOf(collection, [entry]), leaveOut) !== undefined;
  });
  return kept.length > 0 ? carryValue(schema, [collection], collectionOf(collection, kept), leaveOut) : undefined;
}
