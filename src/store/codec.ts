import { gunzipSync, gzipSync } from "node:zlib";
import { StorageError } from "../model/errors.ts";
import type { Fields, Row } from "./table.ts";

/** The format of every row. A release that changes it must go on reading the earlier ones. */
const ROW_FORMAT = 2;

// A property holds 32K characters of text or 64 KiB of bytes, and an entity 1 MiB.
const MOST_CHARACTERS = 30_000;
const CHUNK_BYTES = 60_000;
const MOST_CHUNKS = 15;

/** The columns that one value can take up. */
export function columnsOf(name: string): string[] {
  return ["format", name, ...Array.from({ length: MOST_CHUNKS }, (_, i) => `${name}${i}`)];
}

/** Each value is readable JSON while it fits one column, and gzipped over several when it does not. */
export function encode(values: Record<string, unknown>): Fields {
  const fields: Fields = { format: ROW_FORMAT };
  let chunks = 0;
  for (const [name, value] of Object.entries(values)) {
    const json = JSON.stringify(value);
    if (json.length <= MOST_CHARACTERS) {
      fields[name] = json;
      continue;
    }
    const packed = gzipSync(json);
    for (let i = 0; i * CHUNK_BYTES < packed.length; i++, chunks++) {
      fields[`${name}${i}`] = packed.subarray(i * CHUNK_BYTES, (i + 1) * CHUNK_BYTES);
    }
  }
  if (chunks > MOST_CHUNKS) throw new StorageError("The record is too large for a table entity.");
  return fields;
}

export type Migration<T> = (stored: never) => T;

/** Without `fromFormat1`, the value is the same in both formats. */
export function decode<T>({ key, fields }: Row, name = "value", fromFormat1?: Migration<T>): T {
  if (fields.format !== 1 && fields.format !== ROW_FORMAT) {
    throw new StorageError(
      `The row ${key} has format ${fields.format}, and this release reads formats up to ${ROW_FORMAT}. Upgrade poolkeeper.`,
    );
  }
  try {
    const value = JSON.parse(jsonIn(fields, name));
    return fields.format === 1 && fromFormat1 ? fromFormat1(value as never) : value;
  } catch (cause) {
    throw new StorageError(`The row ${key} is damaged.`, { cause });
  }
}

function jsonIn(fields: Fields, name: string): string {
  const json = fields[name];
  if (typeof json === "string") return json;
  const chunks = columnsOf(name)
    .map((column) => fields[column])
    .filter((chunk) => chunk instanceof Uint8Array);
  return gunzipSync(Buffer.concat(chunks)).toString();
}
