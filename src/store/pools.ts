import { alreadyManaged, messageOf, Refusal, StorageError } from "../model/errors.ts";
import type { Runtime } from "../model/ports/services.ts";
import { type Change, type ChangeOptions, LeaseLost, type Pools } from "../model/ports/store.ts";
import type { PoolRecord, PoolSummary } from "../model/record.ts";
import { claimsOf } from "../model/relations.ts";
import { jitter } from "../model/retry.ts";
import { decode, encode } from "./codec.ts";
import { type TableLeases, unlessStorage } from "./leases.ts";
import {
  decodePool,
  encodePool,
  indexWrites,
  keys,
  POOL_PREFIX,
  type RequestRow,
  SUMMARY_COLUMNS,
  summaryOf,
} from "./pool-rows.ts";
import { overwrite, type Row, STATE_PARTITION, type Table, type TableWrite } from "./table.ts";

const MOST_TRIES = 25;
const MOST_STORAGE_ERRORS = 3;

export class TablePools implements Pools {
  constructor(
    private readonly table: Table,
    private readonly leases: TableLeases,
    private readonly runtime: Runtime,
  ) {}

  async read(name: string): Promise<PoolRecord | undefined> {
    return decodePool(await this.table.get(STATE_PARTITION, keys.pool(name))).record;
  }

  async summary(name: string): Promise<PoolSummary | undefined> {
    const row = await this.table.get(STATE_PARTITION, keys.pool(name), SUMMARY_COLUMNS);
    return row && summaryOf(row);
  }

  summaries(): Promise<PoolSummary[]> {
    return this.#each(summaryOf, SUMMARY_COLUMNS);
  }

  records(): Promise<PoolRecord[]> {
    return this.#each((row) => decodePool(row).record);
  }

  async #each<T>(read: (row: Row) => T | undefined, select?: string[]): Promise<T[]> {
    const rows = await this.table.list(STATE_PARTITION, { prefix: POOL_PREFIX, select });
    return rows.flatMap((row) => {
      try {
        return read(row) ?? [];
      } catch (error) {
        // One row that cannot be read must not hide the other pools.
        this.runtime.log({ event: "warning", pool: row.key.slice(POOL_PREFIX.length), message: messageOf(error) });
        return [];
      }
    });
  }

  async managerOf(resourceKey: string): Promise<string | undefined> {
    const row = await this.table.get(STATE_PARTITION, keys.claim(resourceKey));
    return row && decode<string>(row);
  }

  async linkedTo(linkKey: string): Promise<PoolSummary[]> {
    const links = await this.table.list(STATE_PARTITION, { prefix: keys.links(linkKey) });
    const pools = await Promise.all(links.map((link) => this.summary(decode<string>(link))));
    return pools.filter((pool) => pool !== undefined);
  }

  async entryIdsOfRequest(name: string, key: string): Promise<string[] | undefined> {
    const row = await this.table.get(STATE_PARTITION, keys.request(name, key));
    return row && decode<RequestRow>(row).entryIds;
  }

  async change<T>(
    name: string,
    decide: (record: PoolRecord | undefined) => Change<T> | Promise<Change<T>>,
    options: ChangeOptions = {},
  ): Promise<T> {
    const { lease, renamedFrom } = options;
    const attempts = new Map<string, Change<T>>();
    let storageErrors = 0;
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const row = await this.table.get(STATE_PARTITION, keys.pool(name));
      const stored = decodePool(row);
      const stillOurs = !lease || tries === 0 || (await this.leases.refresh(lease));
      const landed = stored.writes.map((token) => attempts.get(token)).find(Boolean);
      if (landed) return landed.result;
      if (!stillOurs) throw new LeaseLost(`Another host took over the pool "${name}".`);

      const sourceRow =
        renamedFrom && !stored.record ? await this.table.get(STATE_PARTITION, keys.pool(renamedFrom)) : undefined;
      const source = decodePool(sourceRow);
      const before = stored.record ?? source.record;
      const change = await decide(before);
      if (change.record === undefined || change.record === before) {
        const keyOnly = this.#requestWrites(name, change);
        if (keyOnly.length > 0 && (await this.table.transact(STATE_PARTITION, keyOnly)) === "conflict") continue;
        return change.result;
      }
      const after = change.record ?? undefined;
      await this.#refuseRivalClaims(before, after);

      const token = this.runtime.uuid().slice(0, 13);
      attempts.set(token, change);
      const writes: TableWrite[] = [
        ...(lease ? [this.leases.fence(lease, change.release ?? false)] : []),
        overwrite(keys.pool(name), encodePool({ record: after, writes: [...stored.writes, token] }), row),
        ...(renamedFrom && source.record
          ? [overwrite(keys.pool(renamedFrom), encodePool({ writes: source.writes }), sourceRow)]
          : []),
        ...indexWrites(before, after),
        ...this.#requestWrites(name, change),
      ];
      const written = await this.table.transact(STATE_PARTITION, writes).catch(unlessStorage);
      if (Array.isArray(written)) {
        if (lease) Object.assign(lease, { etag: written[0], released: change.release });
        return change.result;
      }
      if (written instanceof StorageError && ++storageErrors >= MOST_STORAGE_ERRORS) throw written;
      await this.runtime.clock.sleep(jitter(token) * 20 * Math.min(tries, 10));
    }
    throw new Refusal("Contended", `The pool "${name}" is being changed by too many callers at once. Try again.`);
  }

  async #refuseRivalClaims(before: PoolSummary | undefined, after: PoolSummary | undefined): Promise<void> {
    const held = before ? claimsOf(before) : [];
    for (const claim of after ? claimsOf(after).filter((key) => !held.includes(key)) : []) {
      const manager = await this.managerOf(claim);
      // Our own name there means that a racing write made this pool; the transaction will say so.
      if (manager && manager !== after?.spec.name) throw alreadyManaged(claim, manager);
    }
  }

  #requestWrites(name: string, { request }: Change<unknown>): TableWrite[] {
    if (!request) return [];
    const value: RequestRow = { at: this.runtime.clock.now(), entryIds: request.entryIds };
    return [{ op: "insert", key: keys.request(name, request.key), fields: encode({ value }) }];
  }
}
