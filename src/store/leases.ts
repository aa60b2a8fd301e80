import { digest } from "../model/digest.ts";
import { StorageError } from "../model/errors.ts";
import type { Runtime } from "../model/ports/services.ts";
import type { Lease, Leases } from "../model/ports/store.ts";
import type { Instant } from "../model/time.ts";
import { decode, encode } from "./codec.ts";
import { overwrite, STATE_PARTITION, type Table, type TableWrite } from "./table.ts";

export const LEASE_PREFIX = "lease~";

export interface LeaseRow {
  owner: string;
  expiresAt: Instant;
}

export class TableLeases implements Leases {
  constructor(
    private readonly table: Table,
    private readonly runtime: Runtime,
    private readonly leaseMs: number,
  ) {}

  async acquire(resourceKey: string, forMs = Infinity): Promise<{ lease: Lease } | { busyUntil: Instant }> {
    const key = LEASE_PREFIX + digest(resourceKey);
    const row = await this.table.get(STATE_PARTITION, key);
    const now = this.runtime.clock.now();
    const busyUntil = row ? decode<LeaseRow>(row).expiresAt : 0;
    if (busyUntil > now) return { busyUntil };

    const lease: Lease = { key, owner: this.runtime.uuid(), etag: "" };
    const value: LeaseRow = { owner: lease.owner, expiresAt: now + Math.min(forMs, this.leaseMs) };
    const written = await this.table
      .transact(STATE_PARTITION, [overwrite(key, encode({ value }), row)])
      .catch(unlessStorage);
    if (Array.isArray(written)) return { lease: { ...lease, etag: written[0] ?? "" } };
    // A write whose reply was lost looks like a lost race, so ask whose name is on it.
    return (await this.refresh(lease)) ? { lease } : { busyUntil: value.expiresAt };
  }

  async release(lease: Lease): Promise<void> {
    if (lease.released) return;
    lease.released = true;
    // A lease that cannot be released expires.
    await this.table.transact(STATE_PARTITION, [this.fence(lease, true)]).catch(unlessStorage);
  }

  /** The write that makes a transaction fail unless the lease is still ours. It renews or releases the lease. */
  fence({ key, owner, etag }: Lease, release: boolean): TableWrite {
    const value: LeaseRow = { owner, expiresAt: release ? 0 : this.runtime.clock.now() + this.leaseMs };
    return { op: "replace", key, fields: encode({ value }), etag };
  }

  /** Is the lease still ours? If so, it learns the ETag that a write with a lost reply left. */
  async refresh(lease: Lease): Promise<boolean> {
    const row = await this.table.get(STATE_PARTITION, lease.key);
    if (!row || decode<LeaseRow>(row).owner !== lease.owner) return false;
    lease.etag = row.etag;
    return true;
  }
}

export function unlessStorage(error: unknown): StorageError {
  if (error instanceof StorageError) return error;
  throw error;
}
