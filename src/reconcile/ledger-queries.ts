import { compareText } from "../model/collections.ts";
import { poolNotFound } from "../model/errors.ts";
import { type HistoryEntry, ORDERED_ID } from "../model/history.ts";
import type { Entry } from "../model/ledger.ts";
import { aliasesOf, type MachineName } from "../model/machine.ts";
import type { Services } from "../model/ports/services.ts";
import type { Page } from "../model/ports/store.ts";
import type { PoolRecord } from "../model/record.ts";

// The record is read before the archive: whatever leaves the one has already been added to the other.

const MOST_PAGES_SEARCHED = 20;

export interface Paged<T> {
  items: T[];
  next?: string;
}

export interface Query extends Page {
  /** Any name of a machine. */
  instance?: string;
}

export function byNewestId<T extends { id: string }>(...sources: (readonly T[])[]): T[] {
  return [...new Map(sources.flat().map((item) => [item.id, item])).values()].sort((a, b) => compareText(b.id, a.id));
}

export function isCalled(instance: string | undefined, machines: readonly MachineName[] = []): boolean {
  return instance === undefined || machines.some((machine) => aliasesOf(machine).includes(instance.toLowerCase()));
}

async function mergedPage<T extends { id: string }>(
  unarchived: readonly T[],
  archived: (page: Page) => Promise<T[]>,
  query: Page,
  matches: (item: T) => boolean,
): Promise<Paged<T>> {
  const items: T[] = [];
  let before = query.before;
  for (let pages = 0; pages < MOST_PAGES_SEARCHED; pages++) {
    const limit = pages === 0 ? query.limit + 1 : 1000;
    const upper = before;
    const page = byNewestId(
      unarchived.filter(({ id }) => !upper || id < upper),
      await archived({ before, limit }),
    ).slice(0, limit);
    items.push(...page.filter(matches));
    if (items.length > query.limit) return { items: items.slice(0, query.limit), next: items[query.limit - 1]?.id };
    if (page.length < limit) return { items };
    before = page.at(-1)?.id;
  }
  return { items, next: before };
}

/** A forgotten pool's ledger and history stay readable. */
async function recordIfKnown({ store }: Services, name: string): Promise<PoolRecord | undefined> {
  const record = await store.pools.read(name);
  if (!record && (await store.archive.history(name, { limit: 1 })).length === 0) throw poolNotFound(name);
  return record;
}

export async function listEntries(services: Services, name: string, query: Query): Promise<Paged<Entry>> {
  const unarchived = (await recordIfKnown(services, name))?.ledger ?? [];
  return mergedPage(
    unarchived,
    (page) => services.store.archive.entries(name, page),
    query,
    ({ machine }) => isCalled(query.instance, [machine]),
  );
}

export async function listHistory(services: Services, name: string, query: Query): Promise<Paged<HistoryEntry>> {
  const unarchived = (await recordIfKnown(services, name))?.history ?? [];
  return mergedPage(
    unarchived,
    (page) => services.store.archive.history(name, page),
    query,
    ({ machines }) => isCalled(query.instance, machines),
  );
}

export async function entriesById({ store }: Services, record: PoolRecord, ids: readonly string[]): Promise<Entry[]> {
  const found = new Map(record.ledger.map((entry) => [entry.id, entry]));
  for (const id of ids
    .filter((candidate) => ORDERED_ID.test(candidate))
    .sort()
    .reverse()) {
    if (found.has(id)) continue;
    // The entries of one request lie side by side, so one page usually holds the rest.
    for (const entry of await store.archive.entries(record.spec.name, { before: id, orAt: true, limit: ids.length }))
      found.set(entry.id, entry);
  }
  return ids.flatMap((id) => found.get(id) ?? []);
}
