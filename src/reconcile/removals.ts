import { poolNotFound, Refusal } from "../model/errors.ts";
import type { Entry, RemovalRequest } from "../model/ledger.ts";
import { momentOf, type Services } from "../model/ports/services.ts";
import type { Change } from "../model/ports/store.ts";
import type { PoolRecord } from "../model/record.ts";
import { resourceOf } from "../model/resource-id.ts";
import { quoted } from "../model/wording.ts";
import { admitRemoval, cancelRemoval, repeatedEntries } from "../plan/requests/removal.ts";
import { refuseRemovalsWhileStopped } from "../plan/requests/suspension.ts";
import { fleetState } from "./changes.ts";
import { nudge } from "./follow-up.ts";
import { entriesById } from "./ledger-queries.ts";
import { planInput, type Reading } from "./observe.ts";
import { burstSpacingMs, readingForRemoval } from "./request-readings.ts";

export interface Caller {
  by: string;
  idempotencyKey?: string;
}

/** Admits a removal request in one write, with its entries, its key and the desired count together. */
export async function requestRemoval(
  services: Services,
  name: string,
  request: RemovalRequest,
  caller: Caller,
): Promise<Entry[]> {
  const admission = new RemovalAttempt(services, name, request, caller);
  const { pools } = services.store;
  let entries: Entry[];
  try {
    entries = await pools.change(name, (record) => admission.decide(record));
  } catch (error) {
    // A twin of this request may have been admitted while our own read was failing, or was already too late.
    const record = error instanceof Refusal ? await pools.read(name) : undefined;
    if (!record || !(await admission.existing(record))) throw error;
    entries = await pools.change(name, (latest) => admission.decide(latest));
  }
  await nudge(services, name, admission.inBurst ? burstSpacingMs(services) : 0);
  return entries;
}

class RemovalAttempt {
  inBurst = false;
  #reading?: Reading;

  constructor(
    private readonly services: Services,
    private readonly name: string,
    private readonly request: RemovalRequest,
    private readonly caller: Caller,
  ) {}

  async existing(record: PoolRecord): Promise<Entry[] | undefined> {
    return (await this.#entriesOfKey(record)) ?? repeatedEntries(record, this.request);
  }

  async decide(record: PoolRecord | undefined): Promise<Change<Entry[]>> {
    if (!record) throw poolNotFound(this.name);
    const known = await this.#entriesOfKey(record);
    if (known) return { result: known };
    refuseRemovalsWhileStopped(record, await fleetState(this.services));
    const repeated = repeatedEntries(record, this.request);
    const { record: next, entries } = repeated ? { record: undefined, entries: repeated } : await this.#admit(record);
    const key = this.caller.idempotencyKey;
    if (key === undefined) return { record: next, result: entries };
    // The key is stored even for a repeat, or its own late retry could take a machine that reuses the id.
    return { record: next, result: entries, request: { key, entryIds: entries.map(({ id }) => id) } };
  }

  async #entriesOfKey(record: PoolRecord): Promise<Entry[] | undefined> {
    const key = this.caller.idempotencyKey;
    const ids = key === undefined ? undefined : await this.services.store.pools.entryIdsOfRequest(this.name, key);
    // The key's write may be newer than the record that we hold.
    return ids && entriesById(this.services, (await this.services.store.pools.read(this.name)) ?? record, ids);
  }

  async #admit(record: PoolRecord): Promise<{ record?: PoolRecord; entries: Entry[] }> {
    const { services } = this;
    // The record remembers finished work for a lease period, which makes up for a reading that is a little older.
    const isRecent = this.#reading && services.clock.now() - this.#reading.startedAt < services.settings.leaseMs / 2;
    // Between two tries, the name may have been given to another resource.
    if (!isRecent || this.#reading?.resourceKey !== resourceOf(record.spec).key) {
      const { reading, inBurst } = readingForRemoval(services, record);
      this.inBurst = inBurst;
      this.#reading = await reading;
    }
    const input = planInput(services, record, this.#reading);
    if (input.observation.kind === "found") return admitRemoval(input, input.observation, this.request, this.caller.by);
    if (input.observation.kind === "unreadable")
      throw new Refusal("AzureUnavailable", `${input.observation.failure.message}.`);
    throw new Refusal("InstanceNotFound", `${record.spec.resourceId} does not exist, or has no scale set.`);
  }
}

export async function takeBackRemoval(services: Services, name: string, id: string, by: string): Promise<Entry> {
  const entry = await services.store.pools.change(name, async (record) => {
    if (!record) throw poolNotFound(name);
    const [found] = await entriesById(services, record, [id]);
    if (!found) throw new Refusal("RemovalNotFound", `The pool "${name}" has no removal with the id ${quoted(id)}.`);
    const cancelled = cancelRemoval(record, found, by, momentOf(services));
    return { record: cancelled.record, result: cancelled.entry };
  });
  await nudge(services, name);
  return entry;
}
