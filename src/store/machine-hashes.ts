// A pool's row has a column with a short hash of every machine name in its record. A search for a machine lists that
// column alone, and reads only the records that it matches. It is written with the record, so it is never out of date.
import { aliasesOf } from "../model/machine.ts";
import type { PoolRecord } from "../model/record.ts";
import type { Row } from "./table.ts";

export const MACHINE_HASHES = "machineHashes";

/** As many as fit in one column, beside the largest record. */
const MOST_HASHES = 7000;
const WELL_FORMED = /^#(?:[\w-]{4})*$/;

/** 24 bits of FNV-1a. A digest of each name would cost more than the rest of a large pool's commit. */
function hashOf(alias: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < alias.length; i++) hash = Math.imul(hash ^ alias.charCodeAt(i), 0x01000193);
  return ((hash >>> 24) ^ hash) & 0xffffff;
}

function spelled(hashes: readonly number[]): string {
  const bytes = Buffer.alloc(3 * hashes.length);
  for (const [i, hash] of hashes.entries()) bytes.writeUIntBE(hash, 3 * i, 3);
  return bytes.toString("base64url");
}

/** Nothing if there are too many. */
export function machineHashesOf(record: PoolRecord | undefined): string | undefined {
  const { machines = [], ledger = [], history = [] } = record ?? {};
  const named = [machines, ledger.map(({ machine }) => machine), ...history.map((entry) => entry.machines ?? [])];
  const hashes = new Set<number>();
  for (const machine of named.flat()) for (const alias of aliasesOf(machine)) hashes.add(hashOf(alias));
  return hashes.size > MOST_HASHES ? undefined : `#${spelled([...hashes])}`;
}

/** A row without the column, as format 1 wrote them, may name any machine. */
export function mayName({ fields }: Row, alias: string): boolean {
  const hashes = fields[MACHINE_HASHES];
  return typeof hashes !== "string" || !WELL_FORMED.test(hashes) || hashes.includes(spelled([hashOf(alias)]));
}
