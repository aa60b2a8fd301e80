import { digest } from "../model/digest.ts";
import type { PoolDetail, PoolRecord, PoolSummary } from "../model/record.ts";
import { claimsOf, linkKeysOf } from "../model/relations.ts";
import type { Instant } from "../model/time.ts";
import { columnsOf, decode, encode } from "./codec.ts";
import { detailFromFormat1, summaryFromFormat1 } from "./migrations.ts";
import type { Fields, Row, TableWrite } from "./table.ts";

export const POOL_PREFIX = "pool~";
export const CLAIM_PREFIX = "claim~";
export const REQUEST_PREFIX = "request~";
export const SUMMARY_COLUMNS = columnsOf("summary");

export const keys = {
  pool: (name: string): string => POOL_PREFIX + name,
  claim: (resourceKey: string): string => CLAIM_PREFIX + digest(resourceKey),
  links: (linkKey: string): string => `link~${digest(linkKey)}~`,
  request: (name: string, key: string): string => `${REQUEST_PREFIX}${digest([name, key])}`,
};

export interface RequestRow {
  at: Instant;
  entryIds: string[];
}

/** A forgotten pool keeps its row, with no summary, since a delete inside a transaction cannot be conditional. */
export interface PoolRow {
  record?: PoolRecord;
  /** The tokens of the latest writes, by which a writer whose reply was lost can tell whether its own landed. */
  writes: string[];
}

const WRITES_REMEMBERED = 64;

export function summaryOf(row: Row): PoolSummary | undefined {
  return decode(row, "summary", summaryFromFormat1) ?? undefined;
}

export function decodePool(row: Row | undefined): PoolRow {
  if (!row) return { writes: [] };
  const summary = summaryOf(row);
  return {
    record: summary && { ...summary, ...decode(row, "detail", detailFromFormat1(summary)) },
    writes: decode<string[]>(row, "writes"),
  };
}

export function encodePool({ record, writes }: PoolRow): Fields {
  const recent = writes.slice(-WRITES_REMEMBERED);
  if (!record) return encode({ summary: null, writes: recent });
  const { machines, operations, ledger, history, pacing, aks, model, ...summary } = record;
  const detail: PoolDetail = { machines, operations, ledger, history, pacing, aks, model };
  return encode({ summary, detail, writes: recent });
}

/** Keeps the rows that lead to a pool, from its resources and from the pools that it names, in step with its record. */
export function indexWrites(before: PoolSummary | undefined, after: PoolSummary | undefined): TableWrite[] {
  const rowsOf = (pool: PoolSummary | undefined): Map<string, string> => {
    if (!pool) return new Map();
    const { name } = pool.spec;
    return new Map(
      [...claimsOf(pool).map(keys.claim), ...linkKeysOf(pool).map((link) => keys.links(link) + name)].map((key) => [
        key,
        name,
      ]),
    );
  };
  const [was, is] = [rowsOf(before), rowsOf(after)];
  const changed = [...is].filter(([key, name]) => was.get(key) !== name);
  return [
    ...changed.map(
      ([key, value]): TableWrite => ({ op: was.has(key) ? "upsert" : "insert", key, fields: encode({ value }) }),
    ),
    ...[...was.keys()].filter((key) => !is.has(key)).map((key): TableWrite => ({ op: "delete", key })),
  ];
}
