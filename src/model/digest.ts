import { createHash } from "node:crypto";
import { canonicalJson } from "./collections.ts";

/** A short, stable name for a value, safe in table keys and headers. */
export function digest(value: unknown): string {
  return createHash("sha256").update(canonicalJson(value)).digest("hex").slice(0, 32);
}

export function digestOfNames(named: readonly { name: string }[]): string {
  return digest(named.map(({ name }) => name).sort());
}
