import { digest } from "../../src/model/digest.ts";
import { resourceOf } from "../../src/model/resource-id.ts";
import { DAY } from "../support/world.ts";

export const keyOf = (kind, { resourceId }) => `${kind}~${digest(resourceOf({ resourceId }).key)}`;

export const keysIn = (table, partition, prefix = "") =>
  (table.partitions.get(partition)?.keys ?? []).filter((key) => key.startsWith(prefix));

/** Rewrites a row's columns as someone with a storage explorer might, and gives the row as it is then. */
export async function alter(table, partition, key, change) {
  const row = await table.get(partition, key);
  if (!row) throw new Error(`There is no row ${key} to alter.`);
  await table.transact(partition, [{ op: "upsert", key, fields: change(row.fields) }]);
  return table.get(partition, key);
}

export const edited = (column, edit) => (fields) => ({
  ...fields,
  [column]: JSON.stringify(edit(JSON.parse(fields[column]))),
});

const without = (column) => (fields) => Object.fromEntries(Object.entries(fields).filter(([name]) => name !== column));

/** Every way in which a column can be damaged, by name. */
export const damagesTo = (column) => ({
  "does not parse": (fields) => ({ ...fields, [column]: '{"cut sh' }),
  "is bytes that do not unzip": (fields) => ({ ...without(column)(fields), [`${column}0`]: Uint8Array.of(31, 139, 0) }),
  "is a list of the wrong things": edited(column, () => [[true]]),
  "has fields of the wrong type": edited(column, (value) =>
    Object.fromEntries(["x", ...Object.keys(value ?? {})].map((field) => [field, [null]])),
  ),
  "is missing": without(column),
  "has lost its format": without("format"),
});

export const laterFormat = (fields) => ({ ...fields, format: 3 });

/** Moves every time in a row's value a year ahead, and one that has been zeroed too. */
export const aYearAhead = (now) => (fields) => ({
  ...fields,
  value: JSON.stringify(JSON.parse(fields.value), (field, value) =>
    value > 1e12 || field === "expiresAt" ? now + 365 * DAY : value,
  ),
});

/** Counts a table's calls, and the rows and bytes that they give, from now on. */
export function meter(table) {
  const used = { calls: 0, scans: 0, rows: 0, bytes: 0 };
  for (const method of ["get", "list", "scan", "transact", "remove"]) {
    const call = table[method].bind(table);
    table[method] = async (...args) => {
      const result = await call(...args);
      const rows = [result].flat().filter((row) => row?.fields);
      used.calls++;
      used.scans += Number(method === "scan");
      used.rows += rows.length;
      used.bytes += rows.reduce((total, { fields }) => total + JSON.stringify(fields).length, 0);
      return result;
    };
  }
  return async (work) => {
    Object.assign(used, { calls: 0, scans: 0, rows: 0, bytes: 0 });
    const result = await work();
    return { ...used, result };
  };
}
