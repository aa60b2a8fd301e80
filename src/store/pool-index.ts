import { alreadyManaged, UnreadableRow } from "../model/errors.ts";
import type { PoolSummary } from "../model/record.ts";
import { claimsOf, linkKeysOf } from "../model/relations.ts";
import type { State } from "./cell.ts";
import { encode, isOfLaterFormat, laterFormatError, tryDecode, type ValueKind } from "./codec.ts";
import type { PoolReads } from "./pool-reads.ts";
import { CLAIM_PREFIX, keys, LINK_PREFIX } from "./pool-rows.ts";
import { SHAPES } from "./shapes.ts";
import { overwrite, type Row, STATE_PARTITION, type TableWrite } from "./table.ts";

const NAME: ValueKind<string> = { shape: SHAPES.name };

/** The keys of the rows that lead to one pool. */
export interface IndexRows {
  name: string;
  keys: readonly string[];
}

export function indexRowsOf(pool: PoolSummary): IndexRows {
  const { name } = pool.spec;
  const links = linkKeysOf(pool).map((link) => keys.links(link) + name);
  return { name, keys: [...new Set([...claimsOf(pool).map(keys.claim), ...links])] };
}

/** The rows that lead to a pool: claims from its resources, and links from its cluster and the pools that it names. */
export class PoolIndex {
  constructor(
    private readonly state: State,
    private readonly reads: PoolReads,
  ) {}

  /** Throws `UnreadableRow` if the resource is claimed, and it cannot be told by whom. */
  async managerOf(resourceKey: string): Promise<string | undefined> {
    const row = await this.state.table.get(STATE_PARTITION, keys.claim(resourceKey));
    return row && this.#claimant(row);
  }

  /** A link's key ends in the pool's name, so a link works whatever has become of its value. */
  async namesLinkedTo(linkKey: string): Promise<string[]> {
    const prefix = keys.links(linkKey);
    const links = await this.state.table.list(STATE_PARTITION, { prefix });
    const later = links.find(isOfLaterFormat);
    if (later) await this.state.faults.noteLaterFormat(later);
    for (const link of links) {
      const name = link.key.slice(prefix.length);
      if (!isOfLaterFormat(link) && tryDecode(link, NAME) !== name) await this.#rewrite(link, name);
    }
    return links.map(({ key }) => key.slice(prefix.length));
  }

  /** For a pool whose record no longer tells. It goes through every claim and link. */
  async search(name: string): Promise<IndexRows> {
    const { table } = this.state;
    const claims = await table.list(STATE_PARTITION, { prefix: CLAIM_PREFIX });
    const links = await table.list(STATE_PARTITION, { prefix: LINK_PREFIX, select: ["format"] });
    const own = [
      ...claims.filter((row) => tryDecode(row, NAME) === name),
      ...links.filter(({ key }) => key.endsWith(`~${name}`)),
    ];
    return { name, keys: own.map(({ key }) => key) };
  }

  /**
   * What keeps these rows in step with a pool's record. Throws if another pool has a resource that it would claim.
   * `isMending`: rows that the pool had are written too, and it takes a damaged claim that no other pool can show.
   */
  async writes(
    before: IndexRows | undefined,
    after: PoolSummary | undefined,
    isMending = false,
  ): Promise<TableWrite[]> {
    const had = before?.keys ?? [];
    const { name = "", keys: has = [] }: Partial<IndexRows> = after ? indexRowsOf(after) : {};
    const changed = has.filter((key) => isMending || before?.name !== name || !had.includes(key));
    const dropped = had.filter((key) => !has.includes(key));
    const writes: TableWrite[] = [];
    for (const key of [...changed, ...dropped]) {
      const row = await this.state.table.get(STATE_PARTITION, key);
      if (row && isOfLaterFormat(row)) throw await this.#noted(row);
      if (dropped.includes(key)) {
        if (row) writes.push({ op: "delete", key });
        continue;
      }
      const claim = after && !had.includes(key) && claimsOf(after).find((each) => keys.claim(each) === key);
      const manager = claim && row && (await this.#claimant(row, isMending ? name : undefined));
      // Our own name there means that a racing write made this pool; the transaction will say so.
      if (manager && manager !== name) throw alreadyManaged(claim, manager);
      writes.push(overwrite(key, encode({ value: name }), row));
    }
    return writes;
  }

  /** A damaged claim is made again from the pools' records. `mending` is an unreadable pool that may have it. */
  async #claimant(row: Row, mending?: string): Promise<string | undefined> {
    const stored = tryDecode(row, NAME);
    if (!(stored instanceof UnreadableRow)) return stored;
    if (stored.isOfLaterFormat) throw await this.#noted(row);
    const { pools, unreadable } = await this.reads.list();
    const known = [
      ...pools,
      ...unreadable.flatMap(({ remains: { spec, scaleSetId } }) => (spec ? { spec, scaleSetId } : [])),
    ];
    const name = known.find((pool) => claimsOf(pool).map(keys.claim).includes(row.key))?.spec.name;
    if (name) await this.#rewrite(row, name);
    if (name ?? mending) return name ?? mending;
    const candidate = unreadable.find(({ remains }) => !remains.spec);
    if (candidate) throw new UnreadableRow(`${stored.message} It may be that of "${candidate.pool}": mend that pool.`);
    await this.state.table.remove(STATE_PARTITION, row.key, row.etag);
    return undefined;
  }

  async #rewrite(row: Row, value: string): Promise<void> {
    await this.state.table.transact(STATE_PARTITION, [overwrite(row.key, encode({ value }), row)]);
    this.state.log({ event: "warning", pool: value, message: `The row ${row.key} was damaged, and was made again.` });
  }

  async #noted(later: Row): Promise<UnreadableRow> {
    await this.state.faults.noteLaterFormat(later);
    return laterFormatError(later);
  }
}
